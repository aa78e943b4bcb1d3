//! A value that an aggregate keeps from one record to the next.

use std::cmp::Ordering;

use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Decimal, Value};

use super::state::{Stored, Wide};

/// Stored as `pack` writes the value.
#[derive(Clone, Debug)]
pub(super) enum Held {
    /// One that borrows nothing.
    Plain(Value<'static>),
    Decimal(Wide, u32),
    Packed(Vec<u8>),
}

impl Default for Held {
    fn default() -> Self {
        Self::Plain(Value::Null)
    }
}

impl Held {
    pub fn new(value: &Value<'_>) -> Self {
        let mut held = Self::default();
        held.set(value);
        held
    }

    /// Reuses the room of the value that it replaces.
    #[inline]
    pub fn set(&mut self, value: &Value<'_>) {
        *self = Self::Plain(match *value {
            Value::Null => Value::Null,
            Value::Boolean(v) => Value::Boolean(v),
            Value::Int(v) => Value::Int(v),
            Value::BigInt(v) => Value::BigInt(v),
            Value::Double(v) => Value::Double(v),
            Value::Date(v) => Value::Date(v),
            Value::Time(v) => Value::Time(v),
            Value::Timestamp(v) => Value::Timestamp(v),
            _ => return self.set_borrowed(value),
        });
    }

    fn set_borrowed(&mut self, value: &Value<'_>) {
        if let Value::Decimal(decimal) = value
            && let Ok(unscaled) = decimal.unscaled().try_into()
        {
            *self = Self::Decimal(Wide(unscaled), decimal.scale());
            return;
        }
        let mut bytes = if let Self::Packed(bytes) = self { std::mem::take(bytes) } else { vec![] };
        bytes.clear();
        pack::write_value(value, &mut bytes);
        *self = Self::Packed(bytes);
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Plain(Value::Null))
    }

    #[inline]
    pub fn view<R>(&self, look: impl FnOnce(&Value<'_>) -> R) -> R {
        match self {
            Self::Plain(value) => look(value),
            &Self::Decimal(unscaled, scale) => {
                look(&Value::Decimal(&Decimal::new(unscaled.0, scale)))
            }
            Self::Packed(bytes) => look(&unpack(bytes, &Arena::new())),
        }
    }

    pub fn get<'a>(&self, arena: &'a Arena) -> Value<'a> {
        match self {
            Self::Packed(bytes) => unpack(arena.alloc_slice_copy(bytes), arena),
            _ => self.view(|value| value.copy_to(arena)),
        }
    }

    #[inline]
    pub fn compare(&self, other: &Value<'_>) -> Ordering {
        self.view(|value| value.compare(other)).unwrap_or(Ordering::Equal)
    }
}

fn unpack<'a>(mut bytes: &'a [u8], arena: &'a Arena) -> Value<'a> {
    pack::read_value(&mut bytes, arena).expect("the bytes were packed from a value")
}

impl Stored for Held {
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Packed(bytes) => out.extend_from_slice(bytes),
            _ => self.view(|value| pack::write_value(value, out)),
        }
    }

    fn read(input: &mut &[u8]) -> Result<Self, Corrupt> {
        let (arena, mut rest) = (Arena::new(), *input);
        let held = Self::new(&pack::read_value(&mut rest, &arena)?);
        *input = &input[input.len() - rest.len()..];
        Ok(held)
    }

    fn heap_size(&self) -> usize {
        if let Self::Packed(bytes) = self { bytes.capacity() } else { 0 }
    }
}
