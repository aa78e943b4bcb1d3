//! How the values of a store, and the numbers in its keys, are written.

use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Timestamp};

use super::bytes::Bytes;
use crate::flow::Row;

/// Turns the values of one store into bytes, and back.
pub(crate) trait Codec {
    type Value;

    fn write(&self, value: &Self::Value, out: &mut Vec<u8>);
    /// Takes a value from the front of `input`.
    fn read(&self, input: &mut &[u8]) -> Result<Self::Value, Corrupt>;
    /// Takes constant time.
    fn heap_size(&self, value: &Self::Value) -> usize;
}

/// Rows that outlive their record. Empty for a row that is absent.
#[derive(Clone, Default)]
pub(crate) struct Packed(Bytes);

impl Packed {
    pub fn new(row: Option<Row<'_>>, buffer: &mut Vec<u8>) -> Self {
        buffer.clear();
        if let Some(row) = row {
            pack::write_row(row, buffer);
        }
        Self::from_bytes(buffer)
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(Bytes::new(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_absent(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn row<'a>(&'a self, arena: &'a Arena) -> Result<Option<Row<'a>>, Corrupt> {
        (!self.is_absent()).then(|| pack::read_row(&mut self.bytes(), arena)).transpose()
    }
}

pub(crate) struct Rows;

impl Codec for Rows {
    type Value = Packed;

    fn write(&self, value: &Packed, out: &mut Vec<u8>) {
        pack::write_bytes(&value.0, out);
    }

    fn read(&self, input: &mut &[u8]) -> Result<Packed, Corrupt> {
        pack::read_bytes(input).map(Packed::from_bytes)
    }

    fn heap_size(&self, value: &Packed) -> usize {
        value.0.heap_size()
    }
}

pub(crate) struct Integers;

impl Codec for Integers {
    type Value = i64;

    fn write(&self, value: &i64, out: &mut Vec<u8>) {
        pack::write_signed(*value, out);
    }

    fn read(&self, input: &mut &[u8]) -> Result<i64, Corrupt> {
        pack::read_signed(input)
    }

    fn heap_size(&self, _: &i64) -> usize {
        0
    }
}

/// A row with its timestamp, and a number whose meaning is the operator's.
#[derive(Clone, Default)]
pub(crate) struct Stamped {
    pub row: Packed,
    pub time: Timestamp,
    pub mark: u64,
}

pub(crate) struct StampedRows;

impl Codec for StampedRows {
    type Value = Stamped;

    fn write(&self, value: &Stamped, out: &mut Vec<u8>) {
        pack::write_signed(value.time.0, out);
        pack::write_unsigned(value.mark, out);
        Rows.write(&value.row, out);
    }

    fn read(&self, input: &mut &[u8]) -> Result<Stamped, Corrupt> {
        let time = Timestamp(pack::read_signed(input)?);
        let mark = pack::read_unsigned(input)?;
        Ok(Stamped { row: Rows.read(input)?, time, mark })
    }

    fn heap_size(&self, value: &Stamped) -> usize {
        Rows.heap_size(&value.row)
    }
}

/// Writes a count of bytes and then those bytes, which sorts as the number does.
/// A negative number is written as 0.
#[inline]
pub(crate) fn write_ordered(number: i64, out: &mut Vec<u8>) {
    let number = number.max(0) as u64;
    let length = 8 - number.leading_zeros() as usize / 8;
    // Copying all eight bytes and cutting the spare ones off avoids a copy of unknown length.
    let end = out.len() + 1 + length;
    out.push(length as u8);
    out.extend_from_slice(&number.wrapping_shl(64 - 8 * length as u32).to_be_bytes());
    out.truncate(end);
}

#[inline]
pub(crate) fn read_ordered(input: &mut &[u8]) -> Result<i64, Corrupt> {
    let length = usize::from(pack::read_byte(input)?);
    let bytes = input.split_off(..length).ok_or(Corrupt)?;
    Ok(bytes.iter().fold(0, |number, &byte| number << 8 | i64::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordered_numbers_read_back_and_sort_as_numbers() {
        let numbers = [0, 1, 255, 256, 65_535, 65_536, 1 << 40, (1 << 56) - 1, 1 << 56, i64::MAX];
        let encoded = numbers.map(|number| {
            let mut bytes = Vec::new();
            write_ordered(number, &mut bytes);
            assert_eq!(read_ordered(&mut &*bytes), Ok(number));
            bytes
        });
        assert!(encoded.is_sorted());
    }
}
