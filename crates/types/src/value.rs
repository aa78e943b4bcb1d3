//! Values: borrowed while a record is processed, packed into bytes to be kept.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Decimal, pack};

/// Where values live that are not borrowed from a record. It is reset between records.
pub type Arena = bumpalo::Bump;

/// A SQL value. It owns nothing, so copying and dropping one are free.
///
/// `==` compares structure, with NULL equal to NULL. SQL's comparisons are in `weir-functions`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
// With a tag of a whole word, it is copied as three words and not in odd pieces.
#[repr(u64)]
pub enum Value<'a> {
    #[default]
    Null,
    Boolean(bool),
    Int(i32),
    BigInt(i64),
    Double(f64),
    Decimal(&'a Decimal),
    String(&'a str),
    Bytes(&'a [u8]),
    /// Days since 1970.
    Date(i32),
    /// Milliseconds since midnight.
    Time(i32),
    /// Milliseconds since 1970, in UTC.
    Timestamp(i64),
    Array(&'a [Value<'a>]),
    /// Entries with distinct keys.
    Map(&'a [(Value<'a>, Value<'a>)]),
    /// Fields in the order of the type, which has their names.
    Struct(&'a [Value<'a>]),
}

impl<'a> Value<'a> {
    pub fn decimal(decimal: Decimal, arena: &'a Arena) -> Self {
        Self::Decimal(arena.alloc(decimal))
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Orders two scalars of one type. NULL comes first, and NaN last.
    /// Structured values, and values of different types, have no order.
    pub fn compare(&self, other: &Value<'_>) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Null, Value::Null) => Ordering::Equal,
            (Self::Null, _) => Ordering::Less,
            (_, Value::Null) => Ordering::Greater,
            (Self::Boolean(a), Value::Boolean(b)) => a.cmp(b),
            (Self::Int(a), Value::Int(b))
            | (Self::Date(a), Value::Date(b))
            | (Self::Time(a), Value::Time(b)) => a.cmp(b),
            (Self::BigInt(a), Value::BigInt(b)) | (Self::Timestamp(a), Value::Timestamp(b)) => {
                a.cmp(b)
            }
            (Self::Double(a), Value::Double(b)) => {
                a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
            }
            (Self::Decimal(a), Value::Decimal(b)) => a.cmp(b),
            (Self::String(a), Value::String(b)) => a.cmp(b),
            (Self::Bytes(a), Value::Bytes(b)) => a.cmp(b),
            _ => return None,
        })
    }

    /// A deep copy that lives as long as `arena`.
    pub fn copy_to<'b>(&self, arena: &'b Arena) -> Value<'b> {
        let all = |values: &[Value<'a>]| -> &'b [Value<'b>] {
            arena.alloc_slice_fill_iter(values.iter().map(|value| value.copy_to(arena)))
        };
        match *self {
            Self::Null => Value::Null,
            Self::Boolean(v) => Value::Boolean(v),
            Self::Int(v) => Value::Int(v),
            Self::BigInt(v) => Value::BigInt(v),
            Self::Double(v) => Value::Double(v),
            Self::Decimal(v) => Value::decimal(*v, arena),
            Self::String(v) => Value::String(arena.alloc_str(v)),
            Self::Bytes(v) => Value::Bytes(arena.alloc_slice_copy(v)),
            Self::Date(v) => Value::Date(v),
            Self::Time(v) => Value::Time(v),
            Self::Timestamp(v) => Value::Timestamp(v),
            Self::Array(values) => Value::Array(all(values)),
            Self::Struct(values) => Value::Struct(all(values)),
            Self::Map(entries) => Value::Map(arena.alloc_slice_fill_iter(
                entries.iter().map(|(key, value)| (key.copy_to(arena), value.copy_to(arena))),
            )),
        }
    }
}

/// A value that outlives its record: a literal in a plan, or a cell of a result.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<u8>")]
pub struct OwnedValue(Box<[u8]>);

impl OwnedValue {
    pub fn new(value: Value<'_>) -> Self {
        let mut bytes = Vec::new();
        pack::write_value(&value, &mut bytes);
        Self(bytes.into())
    }

    pub fn get<'a>(&'a self, arena: &'a Arena) -> Value<'a> {
        pack::read_value(&mut &*self.0, arena).expect("checked when the value was made")
    }

    /// The bytes that it holds on the heap.
    pub fn size(&self) -> usize {
        self.0.len()
    }
}

impl TryFrom<Vec<u8>> for OwnedValue {
    type Error = pack::Corrupt;

    fn try_from(bytes: Vec<u8>) -> Result<Self, Self::Error> {
        pack::read_value(&mut bytes.as_slice(), &Arena::new())?;
        Ok(Self(bytes.into()))
    }
}

impl fmt::Debug for OwnedValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get(&Arena::new()).fmt(f)
    }
}
