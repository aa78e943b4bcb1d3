//! A cursor in Avro's binary encoding, which takes scalars and skips anything.

use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, SqlType, Value, limits};

use super::schema::{Node, NodeId, Scalar, Schema};
use crate::error::{Fault, Result};
use crate::scalar;

/// The most elements in a record that take no bytes, such as those of an array of null.
const MAX_HOLLOW_ELEMENTS: u64 = 1 << 16;

pub struct Input<'a, 's> {
    bytes: &'a [u8],
    schema: &'s Schema,
    /// How many more elements the record can hold, so that a false count is refused at once.
    elements: u64,
}

impl<'a, 's> Input<'a, 's> {
    pub fn new(bytes: &'a [u8], schema: &'s Schema) -> Self {
        Self { bytes, schema, elements: bytes.len() as u64 + MAX_HOLLOW_ELEMENTS }
    }

    pub fn finish(&self) -> Result<()> {
        if self.bytes.is_empty() {
            Ok(())
        } else {
            Err(Fault::new("bytes follow the record's end"))
        }
    }

    #[inline(always)]
    pub fn long(&mut self) -> Result<i64> {
        Ok(pack::read_signed(&mut self.bytes)?)
    }

    #[inline(always)]
    pub fn double(&mut self) -> Result<f64> {
        Ok(f64::from_le_bytes(pack::read_array(&mut self.bytes)?))
    }

    /// Takes a string or bytes, which start with their length unless it is fixed.
    #[inline(always)]
    pub fn bytes(&mut self, fixed: Option<usize>) -> Result<&'a [u8]> {
        // A negative length becomes one that no record has.
        let length = match fixed {
            Some(length) => length,
            None => self.long()? as usize,
        };
        Ok(self.bytes.split_off(..length).ok_or(Corrupt)?)
    }

    /// Takes the position of a union's branch or an enum's symbol.
    #[inline(always)]
    pub fn choose<'c, T>(&mut self, choices: &'c [T]) -> Result<&'c T> {
        Ok(choices.get(self.long()? as usize).ok_or(Corrupt)?)
    }

    /// Calls `element` for each element of an array or a map.
    #[inline]
    pub fn each(&mut self, mut element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Ok(());
            }
            if count < 0 {
                // The block's size in bytes follows.
                self.long()?;
            }
            self.elements = self.elements.checked_sub(count.unsigned_abs()).ok_or(Corrupt)?;
            (0..count.unsigned_abs()).try_for_each(|_| element(self))?;
        }
    }

    /// Takes a scalar as a value of a column's type.
    pub fn scalar(
        &mut self,
        written: &Scalar,
        ty: &SqlType,
        arena: &'a Arena,
    ) -> Result<Value<'a>> {
        match written {
            Scalar::Boolean => match pack::read_byte(&mut self.bytes)? {
                byte @ (0 | 1) => scalar::from_boolean(byte == 1, ty),
                _ => Err(Corrupt.into()),
            },
            Scalar::Integer { per_milli, .. } => match ty {
                SqlType::Time | SqlType::Timestamp => {
                    scalar::from_integer(self.long()?.div_euclid(*per_milli), ty, arena)
                }
                _ => scalar::from_integer(self.long()?, ty, arena),
            },
            Scalar::Float => {
                let float = f32::from_le_bytes(pack::read_array(&mut self.bytes)?);
                scalar::from_double(float.into(), ty, arena)
            }
            Scalar::Double => scalar::from_double(self.double()?, ty, arena),
            Scalar::Bytes { ty: written, fixed } => {
                from_bytes(self.bytes(*fixed)?, written, ty, arena)
            }
            Scalar::Enum(symbols) => {
                scalar::from_bytes(arena.alloc_str(self.choose(symbols)?).as_bytes(), ty)
            }
        }
    }

    #[inline(always)]
    pub fn skip(&mut self, id: NodeId, depth: usize) -> Result<()> {
        let schema = self.schema;
        let node = match &schema[id] {
            Node::Union(branches) => &schema[self.choose(branches)?.1],
            node => node,
        };
        match node {
            Node::Null => Ok(()),
            Node::Scalar(Scalar::Integer { .. } | Scalar::Enum(_)) => self.long().map(drop),
            Node::Scalar(Scalar::Bytes { fixed, .. }) => self.bytes(*fixed).map(drop),
            Node::Scalar(Scalar::Boolean) => self.bytes(Some(1)).map(drop),
            Node::Scalar(Scalar::Float) => self.bytes(Some(4)).map(drop),
            Node::Scalar(Scalar::Double) => self.bytes(Some(8)).map(drop),
            nested => self.skip_nested(nested, depth + 1),
        }
    }

    fn skip_nested(&mut self, node: &Node, depth: usize) -> Result<()> {
        match node {
            _ if depth > limits::NESTING => Err(Fault::too_deep()),
            Node::Array(element) => self.each(|input| input.skip(*element, depth)),
            Node::Map(value) => {
                self.each(|input| input.bytes(None).and_then(|_| input.skip(*value, depth)))
            }
            Node::Record(record) if record.is_hollow => Ok(()),
            Node::Record(record) => {
                record.fields.iter().try_for_each(|field| self.skip(field.node, depth))
            }
            _ => Err(Corrupt.into()),
        }
    }
}

/// Reads bytes that were written for one type as a value of a column's type.
pub fn from_bytes<'a>(
    bytes: &'a [u8],
    written: &SqlType,
    ty: &SqlType,
    arena: &'a Arena,
) -> Result<Value<'a>> {
    match written {
        SqlType::Decimal { scale, .. } if *ty != SqlType::Bytes => {
            scalar::from_decimal(scalar::unscaled(bytes, (*scale).into())?, ty, arena)
        }
        _ => scalar::from_bytes(bytes, ty),
    }
}
