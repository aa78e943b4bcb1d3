//! Why a record, or a declaration, is refused. No message holds a record's content.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{0}")]
    Invalid(String),
    /// Nothing is wrong with the record: call [`crate::Decoder::learn`], and decode it again.
    #[error("schema {0} has yet to be fetched")]
    NeedsSchema(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EncodeError(pub String);

/// A format cannot hold the columns, or does not take a property.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);
