//! The canonical encoding of keys, in state and for routing.
//!
//! It is a stored format. For values of one SQL type, equal values have equal bytes, bytes sort as
//! the values do, and no encoding is a prefix of another. Decimals must have their type's scale.

use bumpalo::collections::Vec as ArenaVec;
use ethnum::I256;
use smallvec::SmallVec;

use crate::pack::{Corrupt, read_array, read_byte, read_unsigned, tag, write_unsigned};
use crate::{Arena, Decimal, Value};

/// Ends text and lists. It sorts before every tag and every escaped byte.
const END: u8 = 0;
/// In text, stands before a byte that is 0 or 1, which is written one higher.
const ESCAPE: u8 = 1;

/// Any bytes, in a form that sorts as they do and is mostly compared as a few numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sortable {
    /// The first bytes, padded with zeros, and then how many they are.
    head: (u64, u64, u64),
    rest: SmallVec<[u8; 16]>,
}

impl Sortable {
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let mut words = [[0; 8]; 3];
        let (count, room) = words.as_flattened_mut().split_last_mut().expect("there are words");
        let (first, rest) = bytes.split_at(bytes.len().min(room.len()));
        room[..first.len()].copy_from_slice(first);
        *count = first.len() as u8;
        let rest = if rest.is_empty() { SmallVec::new() } else { SmallVec::from_slice(rest) };
        Self { head: words.map(u64::from_be_bytes).into(), rest }
    }
}

/// Writes the columns of a key, so that its first columns are a prefix of it.
#[inline]
pub fn write(columns: &[Value<'_>], out: &mut Vec<u8>) {
    for value in columns {
        write_value(value, out);
    }
}

/// Takes a key of `columns` columns from the front of `input`.
pub fn read<'a>(
    input: &mut &'a [u8],
    columns: usize,
    arena: &'a Arena,
) -> Result<&'a [Value<'a>], Corrupt> {
    Ok(arena.alloc_slice_try_fill_with(columns, |_| read_value(input, arena))?)
}

/// Eight bytes that sort as the number does.
#[inline]
pub fn write_i64(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(&(value ^ i64::MIN).to_be_bytes());
}

#[inline]
pub fn read_i64(input: &mut &[u8]) -> Result<i64, Corrupt> {
    Ok(i64::from_be_bytes(read_array(input)?) ^ i64::MIN)
}

/// The first byte string after all that start with `prefix`, if there is one.
pub fn successor(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

fn write_value(value: &Value<'_>, out: &mut Vec<u8>) {
    out.push(tag::of(value));
    match *value {
        Value::Null | Value::Boolean(_) => {}
        Value::Int(v) | Value::Date(v) | Value::Time(v) => {
            out.extend_from_slice(&(v ^ i32::MIN).to_be_bytes());
        }
        Value::BigInt(v) | Value::Timestamp(v) => write_i64(v, out),
        Value::Double(v) => {
            // Adding zero turns -0.0 into 0.0, which it equals.
            let canonical = if v.is_nan() { f64::NAN.abs() } else { v + 0.0 };
            write_i64(mirror_negative(canonical.to_bits() as i64), out);
        }
        Value::Decimal(v) => {
            write_unsigned(v.scale().into(), out);
            out.extend_from_slice(&(v.unscaled() ^ I256::MIN).to_be_bytes());
        }
        Value::String(v) => write_text(v.as_bytes(), out),
        Value::Bytes(v) => write_text(v, out),
        Value::Array(values) | Value::Struct(values) => {
            write(values, out);
            out.push(END);
        }
        Value::Map(entries) => {
            let encode = |&(key, value)| {
                let mut bytes = Vec::new();
                write(&[key, value], &mut bytes);
                bytes
            };
            let mut entries: Vec<_> = entries.iter().map(encode).collect();
            entries.sort();
            out.extend(entries.concat());
            out.push(END);
        }
    }
}

fn read_value<'a>(input: &mut &'a [u8], arena: &'a Arena) -> Result<Value<'a>, Corrupt> {
    let int = |input: &mut &[u8]| Ok(i32::from_be_bytes(read_array(input)?) ^ i32::MIN);
    Ok(match read_byte(input)? {
        tag::NULL => Value::Null,
        tag::FALSE => Value::Boolean(false),
        tag::TRUE => Value::Boolean(true),
        tag::INT => Value::Int(int(input)?),
        tag::BIGINT => Value::BigInt(read_i64(input)?),
        tag::DOUBLE => Value::Double(f64::from_bits(mirror_negative(read_i64(input)?) as u64)),
        tag::DECIMAL => {
            let scale = u32::try_from(read_unsigned(input)?).map_err(|_| Corrupt)?;
            let unscaled = I256::from_be_bytes(read_array(input)?) ^ I256::MIN;
            Value::decimal(Decimal::new(unscaled, scale), arena)
        }
        tag::STRING => {
            Value::String(str::from_utf8(read_text(input, arena)?).map_err(|_| Corrupt)?)
        }
        tag::BYTES => Value::Bytes(read_text(input, arena)?),
        tag::DATE => Value::Date(int(input)?),
        tag::TIME => Value::Time(int(input)?),
        tag::TIMESTAMP => Value::Timestamp(read_i64(input)?),
        tag::ARRAY => Value::Array(read_list(input, arena)?),
        tag::STRUCT => Value::Struct(read_list(input, arena)?),
        tag::MAP => {
            let (pairs, _) = read_list(input, arena)?.as_chunks();
            Value::Map(arena.alloc_slice_fill_iter(pairs.iter().map(|&[key, value]| (key, value))))
        }
        _ => return Err(Corrupt),
    })
}

/// Turns a double's bits into an integer with the same order, and back.
fn mirror_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn write_text(text: &[u8], out: &mut Vec<u8>) {
    // A fold has no early exit, so it compiles to vector instructions.
    if text.iter().fold(u8::MAX, |least, &byte| least.min(byte)) > ESCAPE {
        out.extend_from_slice(text);
    } else {
        for &byte in text {
            if byte <= ESCAPE { out.extend([ESCAPE, byte + 1]) } else { out.push(byte) }
        }
    }
    out.push(END);
}

fn read_text<'a>(input: &mut &'a [u8], arena: &'a Arena) -> Result<&'a [u8], Corrupt> {
    let end = input.iter().position(|&byte| byte == END).ok_or(Corrupt)?;
    let mut escaped = &input[..end];
    *input = &input[end + 1..];
    if !escaped.contains(&ESCAPE) {
        return Ok(escaped);
    }
    let mut text = ArenaVec::with_capacity_in(end, arena);
    while let Ok(byte) = read_byte(&mut escaped) {
        text.push(if byte == ESCAPE { read_byte(&mut escaped)? - 1 } else { byte });
    }
    Ok(text.into_bump_slice())
}

fn read_list<'a>(input: &mut &'a [u8], arena: &'a Arena) -> Result<&'a [Value<'a>], Corrupt> {
    let mut values = ArenaVec::new_in(arena);
    while input.first() != Some(&END) {
        values.push(read_value(input, arena)?);
    }
    *input = &input[1..];
    Ok(values.into_bump_slice())
}
