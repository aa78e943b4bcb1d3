//! The compact encoding of values in state, changelogs and shuffles.
//!
//! It is a stored format: a tag byte, then a varint, eight bytes, or a length and contents.
//! Readers take their bytes from the front of `input`, and borrow text from it.

use crate::{Arena, Decimal, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("stored bytes are damaged")]
pub struct Corrupt;

/// The first byte of a value, here and in keys.
pub(crate) mod tag {
    pub const NULL: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const TRUE: u8 = 3;
    pub const INT: u8 = 4;
    pub const BIGINT: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const DECIMAL: u8 = 7;
    pub const STRING: u8 = 8;
    pub const BYTES: u8 = 9;
    pub const DATE: u8 = 10;
    pub const TIME: u8 = 11;
    pub const TIMESTAMP: u8 = 12;
    pub const ARRAY: u8 = 13;
    pub const MAP: u8 = 14;
    pub const STRUCT: u8 = 15;

    use crate::Value;

    #[inline]
    pub fn of(value: &Value<'_>) -> u8 {
        match value {
            Value::Null => NULL,
            Value::Boolean(false) => FALSE,
            Value::Boolean(true) => TRUE,
            Value::Int(_) => INT,
            Value::BigInt(_) => BIGINT,
            Value::Double(_) => DOUBLE,
            Value::Decimal(_) => DECIMAL,
            Value::String(_) => STRING,
            Value::Bytes(_) => BYTES,
            Value::Date(_) => DATE,
            Value::Time(_) => TIME,
            Value::Timestamp(_) => TIMESTAMP,
            Value::Array(_) => ARRAY,
            Value::Map(_) => MAP,
            Value::Struct(_) => STRUCT,
        }
    }
}

#[inline]
pub fn write_unsigned(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn read_unsigned(input: &mut &[u8]) -> Result<u64, Corrupt> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = read_byte(input)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Corrupt)
}

#[inline]
pub fn write_signed(value: i64, out: &mut Vec<u8>) {
    write_unsigned(((value << 1) ^ (value >> 63)) as u64, out);
}

#[inline]
pub fn read_signed(input: &mut &[u8]) -> Result<i64, Corrupt> {
    read_unsigned(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

#[inline]
pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_unsigned(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

#[inline]
pub fn read_bytes<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], Corrupt> {
    let length = read_length(input)?;
    input.split_off(..length).ok_or(Corrupt)
}

#[inline]
pub fn read_byte(input: &mut &[u8]) -> Result<u8, Corrupt> {
    input.split_off_first().copied().ok_or(Corrupt)
}

#[inline]
pub fn read_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Corrupt> {
    let (bytes, rest) = input.split_first_chunk().ok_or(Corrupt)?;
    *input = rest;
    Ok(*bytes)
}

/// A count of items that take at least a byte each, so that damage cannot ask for a huge buffer.
#[inline]
pub fn read_length(input: &mut &[u8]) -> Result<usize, Corrupt> {
    let length = read_unsigned(input)?;
    if length > input.len() as u64 { Err(Corrupt) } else { Ok(length as usize) }
}

pub fn write_row(row: &[Value<'_>], out: &mut Vec<u8>) {
    write_unsigned(row.len() as u64, out);
    for value in row {
        write_value(value, out);
    }
}

pub fn read_row<'a>(input: &mut &'a [u8], arena: &'a Arena) -> Result<&'a [Value<'a>], Corrupt> {
    let length = read_length(input)?;
    Ok(arena.alloc_slice_try_fill_with(length, |_| read_value(input, arena))?)
}

pub fn write_value(value: &Value<'_>, out: &mut Vec<u8>) {
    out.push(tag::of(value));
    match *value {
        Value::Null | Value::Boolean(_) => {}
        Value::Int(v) | Value::Date(v) | Value::Time(v) => write_signed(v.into(), out),
        Value::BigInt(v) | Value::Timestamp(v) => write_signed(v, out),
        Value::Double(v) => out.extend_from_slice(&v.to_le_bytes()),
        Value::Decimal(v) => {
            write_unsigned(v.scale().into(), out);
            v.with_be_bytes(|bytes| write_bytes(bytes, out));
        }
        Value::String(v) => write_bytes(v.as_bytes(), out),
        Value::Bytes(v) => write_bytes(v, out),
        Value::Array(values) | Value::Struct(values) => write_row(values, out),
        Value::Map(entries) => {
            write_unsigned(entries.len() as u64, out);
            for (key, value) in entries {
                write_value(key, out);
                write_value(value, out);
            }
        }
    }
}

pub fn read_value<'a>(input: &mut &'a [u8], arena: &'a Arena) -> Result<Value<'a>, Corrupt> {
    let int = |input: &mut &[u8]| i32::try_from(read_signed(input)?).map_err(|_| Corrupt);
    Ok(match read_byte(input)? {
        tag::NULL => Value::Null,
        tag::FALSE => Value::Boolean(false),
        tag::TRUE => Value::Boolean(true),
        tag::INT => Value::Int(int(input)?),
        tag::BIGINT => Value::BigInt(read_signed(input)?),
        tag::DOUBLE => Value::Double(f64::from_le_bytes(read_array(input)?)),
        tag::DECIMAL => Value::decimal(read_decimal(input)?, arena),
        tag::STRING => Value::String(str::from_utf8(read_bytes(input)?).map_err(|_| Corrupt)?),
        tag::BYTES => Value::Bytes(read_bytes(input)?),
        tag::DATE => Value::Date(int(input)?),
        tag::TIME => Value::Time(int(input)?),
        tag::TIMESTAMP => Value::Timestamp(read_signed(input)?),
        tag::ARRAY => Value::Array(read_row(input, arena)?),
        tag::STRUCT => Value::Struct(read_row(input, arena)?),
        tag::MAP => {
            let length = read_length(input)?;
            Value::Map(arena.alloc_slice_try_fill_with(length, |_| {
                Ok((read_value(input, arena)?, read_value(input, arena)?))
            })?)
        }
        _ => return Err(Corrupt),
    })
}

fn read_decimal(input: &mut &[u8]) -> Result<Decimal, Corrupt> {
    let scale = u32::try_from(read_unsigned(input)?).map_err(|_| Corrupt)?;
    Decimal::from_be_bytes(read_bytes(input)?, scale).map_err(|_| Corrupt)
}
