//! The Protobuf types that are one SQL scalar, and how each is read and written.

use jiff::SignedDuration;
use jiff::civil::{Date, date};
use prost_reflect::Kind;
use weir_types::{Arena, SqlType, Value};

use super::wire::{self, Raw, WireType};
use crate::error::{Fault, Result};
use crate::scalar;

const EPOCH: Date = date(1970, 1, 1);
const NANOS_A_MILLI: i64 = 1_000_000;

pub enum Single {
    Scalar(Kind),
    /// `google.protobuf.Int32Value` and its like.
    Wrapper(Kind),
    Timestamp,
    Date,
    Time,
    /// With the precision and scale that the field's options state.
    Decimal(SqlType),
}

impl Single {
    pub fn sql_type(&self) -> SqlType {
        match self {
            Self::Scalar(kind) | Self::Wrapper(kind) => match kind {
                Kind::Bool => SqlType::Boolean,
                Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => SqlType::Int,
                Kind::Double | Kind::Float => SqlType::Double,
                Kind::String | Kind::Enum(_) => SqlType::String,
                Kind::Bytes => SqlType::Bytes,
                _ => SqlType::BigInt,
            },
            Self::Timestamp => SqlType::Timestamp,
            Self::Date => SqlType::Date,
            Self::Time => SqlType::Time,
            Self::Decimal(ty) => ty.clone(),
        }
    }

    #[inline]
    pub fn read<'a>(&self, raw: Raw<'a>, ty: &SqlType, arena: &'a Arena) -> Result<Value<'a>> {
        match self {
            Self::Scalar(kind) => read_scalar(kind, raw, ty, arena),
            _ => self.read_message(raw.bytes, ty, arena),
        }
    }

    fn read_message<'a>(
        &self,
        bytes: &'a [u8],
        ty: &SqlType,
        arena: &'a Arena,
    ) -> Result<Value<'a>> {
        let fields = wire::read_first_fields::<4>(bytes)?;
        let [first, second, third, fourth] = fields.map(|raw| i64::from(raw.number as i32));
        let integer = match self {
            Self::Scalar(kind) | Self::Wrapper(kind) => {
                return read_scalar(kind, fields[0], ty, arena);
            }
            Self::Decimal(_) => {
                let decimal = scalar::unscaled(fields[0].bytes, third)?;
                return scalar::from_decimal(decimal, ty, arena);
            }
            Self::Timestamp => {
                let millis = i128::from(fields[0].number as i64) * 1000;
                i64::try_from(millis + i128::from(second.div_euclid(NANOS_A_MILLI))).ok()
            }
            Self::Date => days(first, second, third),
            Self::Time => {
                Some(((first * 60 + second) * 60 + third) * 1000 + fourth / NANOS_A_MILLI)
            }
        };
        scalar::from_integer(integer.ok_or_else(|| Fault::new("there is no such date"))?, ty, arena)
    }

    /// Writes the fields of a type that is a message.
    pub fn write_message(&self, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        let mut numbers = |numbers: &[i64]| {
            for (&number, field) in numbers.iter().zip(1..) {
                WireType::Varint.write_unless_default(field, Raw::number(number as u64), out);
            }
        };
        match (self, *value) {
            (Self::Wrapper(kind), _) => {
                WireType::of(kind).write_unless_default(1, raw_scalar(kind, value)?, out);
            }
            (Self::Timestamp, Value::Timestamp(millis)) => {
                numbers(&[millis.div_euclid(1000), millis.rem_euclid(1000) * NANOS_A_MILLI]);
            }
            (Self::Date, Value::Date(days)) => {
                let day = EPOCH.checked_add(SignedDuration::from_hours(i64::from(days) * 24));
                let day = day.map_err(|_| Fault::new("the year has more than four digits"))?;
                numbers(&[day.year().into(), day.month().into(), day.day().into()]);
            }
            (Self::Time, Value::Time(millis)) => {
                let (seconds, millis) = (i64::from(millis / 1000), i64::from(millis % 1000));
                numbers(&[seconds / 3600, seconds / 60 % 60, seconds % 60, millis * NANOS_A_MILLI]);
            }
            (Self::Decimal(_), Value::Decimal(decimal)) => {
                decimal.with_be_bytes(|bytes| {
                    WireType::Bytes.write_unless_default(1, Raw { number: 0, bytes }, out);
                });
                for (field, number) in [(2, decimal.digits()), (3, decimal.scale())] {
                    WireType::Varint.write_unless_default(field, Raw::number(number.into()), out);
                }
            }
            _ => return Err(Fault::unfit(value.is_null())),
        }
        Ok(())
    }
}

fn days(year: i64, month: i64, day: i64) -> Option<i64> {
    let day =
        Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(day.duration_since(EPOCH).as_hours() / 24)
}

#[inline]
fn read_scalar<'a>(kind: &Kind, raw: Raw<'a>, ty: &SqlType, arena: &'a Arena) -> Result<Value<'a>> {
    let Raw { number, bytes } = raw;
    let integer = match kind {
        Kind::String | Kind::Bytes | Kind::Message(_) => return scalar::from_bytes(bytes, ty),
        Kind::Double => return scalar::from_double(f64::from_bits(number), ty, arena),
        Kind::Float => return scalar::from_double(f32::from_bits(number as u32).into(), ty, arena),
        Kind::Bool => return scalar::from_boolean(number != 0, ty),
        Kind::Enum(symbols) => match symbols.get_value(number as i32) {
            Some(symbol) if *ty == SqlType::String => {
                return Ok(Value::String(arena.alloc_str(symbol.name())));
            }
            _ => (number as i32).into(),
        },
        Kind::Int32 | Kind::Sfixed32 => (number as i32).into(),
        Kind::Uint32 | Kind::Fixed32 => (number as u32).into(),
        Kind::Sint32 | Kind::Sint64 => (number >> 1) as i64 ^ -((number & 1) as i64),
        Kind::Int64 | Kind::Uint64 | Kind::Fixed64 | Kind::Sfixed64 => number as i64,
    };
    scalar::from_integer(integer, ty, arena)
}

#[inline]
pub fn raw_scalar<'a>(kind: &Kind, value: &Value<'a>) -> Result<Raw<'a>> {
    let integer = || scalar::integer(value);
    let number = match (kind, *value) {
        (Kind::String, Value::String(text)) => {
            return Ok(Raw { number: 0, bytes: text.as_bytes() });
        }
        (Kind::Bytes, Value::Bytes(bytes)) => return Ok(Raw { number: 0, bytes }),
        (Kind::Double, Value::Double(v)) => Some(v.to_bits()),
        (Kind::Float, Value::Double(v)) => Some((v as f32).to_bits().into()),
        (Kind::Bool, Value::Boolean(v)) => Some(v.into()),
        (Kind::Enum(symbols), Value::String(name)) => {
            symbols.get_value_by_name(name).map(|symbol| symbol.number() as u64)
        }
        (Kind::Sint32 | Kind::Sint64, _) => integer().map(|v| ((v << 1) ^ (v >> 63)) as u64),
        (Kind::Uint32 | Kind::Fixed32, _) => {
            integer().and_then(|v| u32::try_from(v).ok()).map(u64::from)
        }
        (
            Kind::Int32
            | Kind::Sfixed32
            | Kind::Int64
            | Kind::Uint64
            | Kind::Fixed64
            | Kind::Sfixed64,
            _,
        ) => integer().map(|v| v as u64),
        _ => None,
    };
    number.map(Raw::number).ok_or_else(|| Fault::unfit(value.is_null()))
}
