//! JSON records that carry a format version, so that a newer one is refused and never misread.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use weir_plan::FORMAT_VERSION;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error(
        "{what} has format version {version}, and this Weir reads up to {FORMAT_VERSION}; upgrade Weir"
    )]
    Newer { what: &'static str, version: u8 },
    #[error("{what} cannot be read: {reason}")]
    Damaged { what: &'static str, reason: String },
}

pub(crate) fn check_version(what: &'static str, version: u8) -> Result<(), FormatError> {
    if version > FORMAT_VERSION { Err(FormatError::Newer { what, version }) } else { Ok(()) }
}

/// Reads JSON whose `version` field is the format version.
pub fn from_json<T: DeserializeOwned>(what: &'static str, json: &[u8]) -> Result<T, FormatError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u8,
    }
    let damaged =
        |error: serde_json::Error| FormatError::Damaged { what, reason: error.to_string() };
    check_version(what, serde_json::from_slice::<Versioned>(json).map_err(damaged)?.version)?;
    serde_json::from_slice(json).map_err(damaged)
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("stored records have string keys")
}
