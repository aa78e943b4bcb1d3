//! Why a record, or a declaration, is refused. No message holds a record's content.

use std::fmt;

use weir_types::pack::Corrupt;
use weir_types::{DecimalError, SqlType, limits};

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

/// What is wrong with a value, and in which field. It is boxed to keep results small.
#[derive(Clone, Debug)]
pub(crate) struct Fault(Box<Located>);

#[derive(Clone, Debug)]
struct Located {
    /// Innermost field first.
    path: Vec<String>,
    reason: String,
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    #[cold]
    pub fn new(reason: impl Into<String>) -> Self {
        Self(Box::new(Located { path: Vec::new(), reason: reason.into() }))
    }

    #[cold]
    pub fn mismatch(found: &str, wanted: &SqlType) -> Self {
        Self::new(format!("{found} cannot be read as {wanted}"))
    }

    #[cold]
    pub fn too_deep() -> Self {
        Self::new(format!("nesting is past the limit of {}", limits::NESTING))
    }

    #[cold]
    pub fn too_large() -> Self {
        Self::new(format!("the record is past the limit of {} bytes", limits::RECORD_BYTES))
    }

    /// A value to write that the field's schema has no form for.
    #[cold]
    pub fn unfit(is_null: bool) -> Self {
        Self::new(match is_null {
            true => "the schema allows no NULL here; filter it out, or replace it with IFNULL",
            false => "the value does not fit the schema's type",
        })
    }

    /// A field that every record must have, and that no column stands for.
    pub fn missing() -> Self {
        Self::new("the field is required and has no default; select a column of this name")
    }

    #[cold]
    pub fn within(mut self, field: &str) -> Self {
        self.0.path.push(format!("`{field}`"));
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: Vec<_> = self.0.path.iter().rev().map(String::as_str).collect();
        if !path.is_empty() {
            write!(f, "{}: ", path.join("->"))?;
        }
        f.write_str(&self.0.reason)
    }
}

impl From<Corrupt> for Fault {
    #[cold]
    fn from(_: Corrupt) -> Self {
        Self::new("the record is cut short, or does not follow its schema")
    }
}

impl From<DecimalError> for Fault {
    #[cold]
    fn from(error: DecimalError) -> Self {
        Self::new(error.to_string())
    }
}

impl From<Fault> for DecodeError {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self::Invalid(fault.to_string())
    }
}
