//! The values and types of literals.

use weir_plan::Expr;
use weir_types::{Decimal, SqlType, Value};

use crate::error::{Result, Span};

pub fn null(ty: SqlType) -> Expr {
    Expr::literal(Value::Null, ty)
}

pub fn string(text: &str) -> Expr {
    Expr::literal(Value::String(text), SqlType::String)
}

pub fn boolean(value: bool) -> Expr {
    Expr::literal(Value::Boolean(value), SqlType::Boolean)
}

/// A number with an exponent is a DOUBLE, one with a point a DECIMAL, and any other an integer.
pub fn number(text: &str, span: Span) -> Result<Expr> {
    if text.contains(['e', 'E']) {
        let double = text.parse().ok().filter(|double: &f64| double.is_finite());
        let double = double.ok_or_else(|| span.invalid("this number is too large for a DOUBLE"))?;
        return Ok(Expr::literal(Value::Double(double), SqlType::Double));
    }
    if text.contains('.') {
        return decimal(text).ok_or_else(|| {
            span.invalid(format!("a DECIMAL has at most {} digits", Decimal::MAX_DIGITS))
        });
    }
    integer(text).ok_or_else(|| {
        span.invalid("this number is too large for a BIGINT")
            .fix("end it with a point to make it a DECIMAL")
    })
}

/// An INT, or a BIGINT if it needs one.
pub fn integer(text: &str) -> Option<Expr> {
    let number: i64 = text.parse().ok()?;
    Some(match i32::try_from(number) {
        Ok(number) => Expr::literal(Value::Int(number), SqlType::Int),
        Err(_) => Expr::literal(Value::BigInt(number), SqlType::BigInt),
    })
}

/// Its precision counts a digit before the point, even a zero.
pub fn decimal(text: &str) -> Option<Expr> {
    let decimal: Decimal = text.parse().ok()?;
    let scale = decimal.scale();
    let precision = decimal.digits().max(scale + 1);
    Some(Expr::literal(Value::Decimal(&decimal), SqlType::Decimal { precision, scale }))
}
