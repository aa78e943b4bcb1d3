//! Scalars as text, and as the type of the column that reads them.

use std::fmt::Display;
use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use weir_types::{Arena, Decimal, JavaDouble, Rounding, SqlType, Value};

use crate::error::{Fault, Result};

const MILLIS_A_DAY: i64 = 86_400_000;

#[inline]
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| Fault::new("the text is not UTF-8"))
}

/// Reads the text of a DELIMITED field, or of a JSON string.
pub fn parse<'a>(text: &'a str, ty: &SqlType, arena: &'a Arena) -> Result<Value<'a>> {
    let unreadable = || Fault::mismatch("the text", ty);
    match ty {
        SqlType::String => Ok(Value::String(text)),
        SqlType::Boolean => Ok(Value::Boolean(text.eq_ignore_ascii_case("true"))),
        SqlType::Double => parse_double(text).map(Value::Double).ok_or_else(unreadable),
        SqlType::Decimal { .. } => from_decimal(text.parse()?, ty, arena),
        SqlType::Bytes => {
            let bytes = arena.alloc_slice_fill_copy(base64::decoded_len_estimate(text.len()), 0);
            let length = STANDARD_PAD_INDIFFERENT.decode_slice(text, bytes);
            Ok(Value::Bytes(&bytes[..length.map_err(|_| Fault::new("the text is not base64"))?]))
        }
        _ => from_integer(text.parse().map_err(|_| unreadable())?, ty, arena),
    }
}

/// Accepts what Java's `Double.parseDouble` does, but for hexadecimal.
fn parse_double(text: &str) -> Option<f64> {
    let text = text.trim_ascii();
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    if number.ends_with(|last: char| last.is_ascii_digit() || last == '.') {
        return number.parse().ok();
    }
    matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity").then(|| text.parse().ok())?
}

#[inline]
pub fn from_integer<'a>(value: i64, ty: &SqlType, arena: &'a Arena) -> Result<Value<'a>> {
    let outside = || Fault::mismatch("a number this far from zero", ty);
    let int = || i32::try_from(value).map_err(|_| outside());
    Ok(match ty {
        SqlType::BigInt => Value::BigInt(value),
        SqlType::Int => Value::Int(int()?),
        SqlType::Timestamp => Value::Timestamp(value),
        SqlType::Date => Value::Date(int()?),
        SqlType::Time if (0..MILLIS_A_DAY).contains(&value) => Value::Time(value as i32),
        SqlType::Time => return Err(Fault::mismatch("a number outside a day's milliseconds", ty)),
        _ => return from_decimal(value.into(), ty, arena),
    })
}

pub fn from_decimal<'a>(value: Decimal, ty: &SqlType, arena: &'a Arena) -> Result<Value<'a>> {
    Ok(match *ty {
        SqlType::Decimal { precision, scale } => {
            Value::decimal(value.fit(precision, scale, Rounding::Exact)?, arena)
        }
        SqlType::Double => Value::Double(value.to_f64()),
        SqlType::String => display(value, arena),
        _ => return Err(Fault::mismatch("a number", ty)),
    })
}

/// Reads a decimal's two's complement. Its scale is bounded, since printing it takes that long.
pub fn unscaled(bytes: &[u8], scale: i64) -> Result<Decimal> {
    if scale.abs() > Decimal::MAX_DIGITS.into() {
        let limit = Decimal::MAX_DIGITS;
        return Err(Fault::new(format!("a decimal's scale is past the limit of {limit}")));
    }
    let places = scale.unsigned_abs() as u32;
    if scale >= 0 {
        return Ok(Decimal::from_be_bytes(bytes, places)?);
    }
    // A negative scale stands for zeros before the point.
    let shifted = Decimal::from_be_bytes(bytes, 0)?.rescale(places, Rounding::Exact)?;
    Ok(Decimal::new(shifted.unscaled(), 0))
}

pub fn from_double<'a>(value: f64, ty: &SqlType, arena: &'a Arena) -> Result<Value<'a>> {
    match ty {
        SqlType::Double => Ok(Value::Double(value)),
        SqlType::String => Ok(display(JavaDouble(value), arena)),
        _ => Err(Fault::mismatch("a floating-point number", ty)),
    }
}

pub fn from_boolean(value: bool, ty: &SqlType) -> Result<Value<'static>> {
    match ty {
        SqlType::Boolean => Ok(Value::Boolean(value)),
        SqlType::String => Ok(Value::String(if value { "true" } else { "false" })),
        _ => Err(Fault::mismatch("a boolean", ty)),
    }
}

/// Reads the string or the bytes of a binary format.
#[inline]
pub fn from_bytes<'a>(bytes: &'a [u8], ty: &SqlType) -> Result<Value<'a>> {
    match ty {
        SqlType::String => utf8(bytes).map(Value::String),
        SqlType::Bytes => Ok(Value::Bytes(bytes)),
        _ => Err(Fault::mismatch("a string", ty)),
    }
}

fn display(value: impl Display, arena: &Arena) -> Value<'_> {
    Value::String(bumpalo::format!(in arena, "{}", value).into_bump_str())
}

/// The number that stands for an integer, a date or a time.
#[inline]
pub fn integer(value: &Value<'_>) -> Option<i64> {
    match *value {
        Value::Int(v) | Value::Date(v) | Value::Time(v) => Some(v.into()),
        Value::BigInt(v) | Value::Timestamp(v) => Some(v),
        _ => None,
    }
}

/// Writes a scalar's text with no quotes. NULL and structured values have none.
#[inline]
pub fn write_text(value: &Value<'_>, out: &mut Vec<u8>) {
    let mut digits = itoa::Buffer::new();
    let text = match *value {
        Value::Int(v) | Value::Date(v) | Value::Time(v) => digits.format(v),
        Value::BigInt(v) | Value::Timestamp(v) => digits.format(v),
        Value::String(text) => text,
        Value::Boolean(true) => "true",
        Value::Boolean(false) => "false",
        Value::Double(v) => return write_display(JavaDouble(v), out),
        Value::Decimal(v) => return write_display(v, out),
        Value::Bytes(bytes) => return write_base64(bytes, out),
        Value::Null | Value::Array(_) | Value::Map(_) | Value::Struct(_) => "",
    };
    out.extend_from_slice(text.as_bytes());
}

fn write_display(value: impl Display, out: &mut Vec<u8>) {
    write!(out, "{value}").expect("a vector takes any bytes");
}

fn write_base64(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    STANDARD.encode_slice(bytes, &mut out[start..]).expect("there is room for the text");
}
