//! What can go wrong when a call is compiled, and when it runs.

use weir_types::DecimalError;

/// A call that no overload accepts. The text says what would be accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SignatureError(pub String);

/// A call that failed for one row. The text is fixed, so it cannot hold a record's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(pub &'static str);

impl EvalError {
    /// Arithmetic and LIKE fail on NULL, which ends the lambda or condition around them. It is
    /// routine, and not worth reporting.
    pub const NULL_OPERAND: Self = Self("an operand is NULL");
    pub const OVERFLOW: Self = Self("the number does not fit its type; cast to a wider type first");
    pub const DIVISION_BY_ZERO: Self = Self("division by zero");
    pub const TOO_LARGE: Self =
        Self("the result would pass the limit of 1,000,000 elements or characters");
}

impl From<DecimalError> for EvalError {
    fn from(error: DecimalError) -> Self {
        match error {
            DecimalError::Syntax => Self("the value is not a decimal number"),
            DecimalError::Overflow => Self::OVERFLOW,
            DecimalError::Inexact => Self("the number has more decimal places than its type"),
            DecimalError::DivisionByZero => Self::DIVISION_BY_ZERO,
        }
    }
}
