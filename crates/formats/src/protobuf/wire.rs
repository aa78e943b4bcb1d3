//! Protobuf's wire format: a tag, then a number or bytes, for each field.

use prost_reflect::Kind;
use weir_types::pack::{self, Corrupt};

use crate::error::{Fault, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WireType {
    Varint = 0,
    Fixed64 = 1,
    Bytes = 2,
    Fixed32 = 5,
}

/// A field's value before its type is known. The default is that of an absent field.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a> {
    pub number: u64,
    pub bytes: &'a [u8],
}

impl WireType {
    pub fn of(kind: &Kind) -> Self {
        match kind {
            Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => Self::Fixed64,
            Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => Self::Fixed32,
            Kind::String | Kind::Bytes | Kind::Message(_) => Self::Bytes,
            _ => Self::Varint,
        }
    }

    /// Takes a value from the front of `input`.
    #[inline(always)]
    pub fn read<'a>(self, input: &mut &'a [u8]) -> Result<Raw<'a>, Corrupt> {
        let number = match self {
            Self::Varint => pack::read_unsigned(input)?,
            Self::Fixed64 => u64::from_le_bytes(pack::read_array(input)?),
            Self::Fixed32 => u32::from_le_bytes(pack::read_array(input)?).into(),
            Self::Bytes => return Ok(Raw { number: 0, bytes: pack::read_bytes(input)? }),
        };
        Ok(Raw { number, bytes: &[] })
    }

    #[inline]
    pub fn write(self, raw: Raw<'_>, out: &mut Vec<u8>) {
        match self {
            Self::Varint => pack::write_unsigned(raw.number, out),
            Self::Fixed64 => out.extend_from_slice(&raw.number.to_le_bytes()),
            Self::Fixed32 => out.extend_from_slice(&(raw.number as u32).to_le_bytes()),
            Self::Bytes => pack::write_bytes(raw.bytes, out),
        }
    }

    #[inline]
    pub fn write_tag(self, field: u32, out: &mut Vec<u8>) {
        pack::write_unsigned(u64::from(field) << 3 | self as u64, out);
    }

    /// Writes a field, unless it has the value of an absent one.
    #[inline]
    pub fn write_unless_default(self, field: u32, raw: Raw<'_>, out: &mut Vec<u8>) {
        if raw.number != 0 || !raw.bytes.is_empty() {
            self.write_tag(field, out);
            self.write(raw, out);
        }
    }
}

impl Raw<'_> {
    pub fn number(number: u64) -> Self {
        Self { number, bytes: &[] }
    }
}

/// Takes a field from the front of `input`: its number, how it was written, and its value.
#[inline(always)]
pub fn read_field<'a>(input: &mut &'a [u8]) -> Result<(u64, WireType, Raw<'a>)> {
    let tag = pack::read_unsigned(input)?;
    let wire = match tag & 7 {
        _ if tag >> 3 == 0 => return Err(Corrupt.into()),
        0 => WireType::Varint,
        1 => WireType::Fixed64,
        2 => WireType::Bytes,
        5 => WireType::Fixed32,
        _ => {
            return Err(Fault::new(
                "the record is not Protobuf, or has a group, which is not read",
            ));
        }
    };
    Ok((tag >> 3, wire, wire.read(input)?))
}

/// The fields of a small message that are numbered from 1 to `N`.
pub fn read_first_fields<const N: usize>(mut message: &[u8]) -> Result<[Raw<'_>; N]> {
    let mut fields = [Raw::default(); N];
    while !message.is_empty() {
        let (number, _, raw) = read_field(&mut message)?;
        if let Some(field) = fields.get_mut(number as usize - 1) {
            *field = raw;
        }
    }
    Ok(fields)
}

/// Writes a field whose bytes come from `write`, after their length.
pub fn write_nested(
    field: u32,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    WireType::Bytes.write_tag(field, out);
    let start = out.len();
    write(out)?;
    let end = out.len();
    pack::write_unsigned((end - start) as u64, out);
    let length_bytes = out.len() - end;
    out[start..].rotate_right(length_bytes);
    Ok(())
}
