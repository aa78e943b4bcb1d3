//! Why a request gets no answer, and how ksqlDB's API says so.

use std::fmt;

use serde_json::{Value, json};
use weir_formats::RegistryError;
use weir_runtime::LogError;
use weir_types::pack::Corrupt;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

/// Numbered as ksqlDB's error codes, whose first three digits are the HTTP status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    BadRequest = 40000,
    BadStatement = 40001,
    /// A query was sent to the endpoint for statements.
    WrongEndpoint = 40002,
    Unauthorized = 40100,
    Forbidden = 40300,
    NotFound = 40400,
    WrongMethod = 40500,
    NotAcceptable = 40600,
    TooSlow = 40800,
    TooLarge = 41300,
    TooMany = 42900,
    Internal = 50000,
    /// The same request may succeed later.
    Unavailable = 50300,
    /// A table took other columns while it was being read.
    Changed = 50310,
}

impl ErrorKind {
    pub fn because(self, message: impl fmt::Display) -> Error {
        Error { kind: self, message: message.to_string() }
    }

    pub fn status(self) -> u16 {
        self as u16 / 100
    }
}

impl Error {
    pub fn to_json(&self) -> Value {
        let tag = match self.kind {
            ErrorKind::BadStatement | ErrorKind::WrongEndpoint => "statement_error",
            _ => "generic_error",
        };
        json!({"@type": tag, "error_code": self.kind as u16, "message": self.message})
    }
}

impl From<weir_sql::Error> for Error {
    fn from(error: weir_sql::Error) -> Self {
        match error.kind() {
            weir_sql::ErrorKind::Unavailable => ErrorKind::Unavailable.because(error),
            _ => ErrorKind::BadStatement.because(error),
        }
    }
}

impl From<LogError> for Error {
    fn from(error: LogError) -> Self {
        match error {
            LogError::Refused(_) => ErrorKind::Forbidden.because(error),
            LogError::TooLarge { .. } => ErrorKind::TooLarge.because(error),
            _ => ErrorKind::Unavailable.because(error),
        }
    }
}

impl From<RegistryError> for Error {
    fn from(error: RegistryError) -> Self {
        match error {
            RegistryError::Unavailable(_) => ErrorKind::Unavailable.because(error),
            _ => ErrorKind::BadStatement.because(error),
        }
    }
}

impl From<Corrupt> for Error {
    fn from(_: Corrupt) -> Self {
        ErrorKind::Internal.because("a worker's answer could not be decoded")
    }
}
