//! Conversions between types.

use bumpalo::collections::String as ArenaString;
use weir_types::{Arena, Decimal, Rounding, SqlType, Value};

use crate::entries::Entries;
use crate::print::print;
use crate::time::calendar::DAY;
use crate::time::iso;
use crate::{Context, EvalError, Scalar, SignatureError};

type Result<T> = std::result::Result<T, EvalError>;

pub fn can_cast(from: &SqlType, to: &SqlType) -> bool {
    Cast::new(from, to).is_some()
}

/// A function of one argument. NULL stays NULL.
pub fn cast(from: &SqlType, to: &SqlType) -> std::result::Result<Box<dyn Scalar>, SignatureError> {
    let advice = match (from, to) {
        (SqlType::Bytes, SqlType::String) => "; use FROM_BYTES",
        (SqlType::String, SqlType::Bytes) => "; use TO_BYTES",
        (SqlType::Timestamp, SqlType::BigInt) => "; use UNIX_TIMESTAMP",
        (SqlType::BigInt, SqlType::Timestamp) => "; use FROM_UNIXTIME",
        _ => "",
    };
    match Cast::new(from, to) {
        Some(cast) => Ok(Box::new(cast)),
        None => Err(SignatureError(format!("{from} cannot be cast to {to}{advice}"))),
    }
}

pub(crate) enum Cast {
    Same,
    /// From a number, a string or a time, to this type.
    Scalar(SqlType),
    /// From this type.
    Print(SqlType),
    Array(Box<Cast>),
    Map(Box<Cast>, Box<Cast>),
    /// For each field of the result, the position of the one with its name, if any.
    Struct(Vec<Option<(usize, Cast)>>),
}

impl Scalar for Cast {
    fn call<'a>(&self, arguments: &[Value<'a>], cx: &Context<'a, '_>) -> Result<Value<'a>> {
        self.apply(arguments.first().copied().unwrap_or_default(), cx.arena)
    }
}

impl Cast {
    pub fn new(from: &SqlType, to: &SqlType) -> Option<Self> {
        use SqlType as T;
        let boxed = |from, to| Self::new(from, to).map(Box::new);
        Some(match (from, to) {
            // A decimal may have fewer places than its type, and a cast gives it them all.
            _ if from == to && !to.contains(&|ty| matches!(ty, T::Decimal { .. })) => Self::Same,
            (T::Null, _) => Self::Same,
            (T::Bytes, _) | (_, T::Bytes | T::Null) => return None,
            (_, T::String) => Self::Print(from.clone()),
            (T::Array(from), T::Array(to)) => Self::Array(boxed(from, to)?),
            (T::Map(k1, v1), T::Map(k2, v2)) => Self::Map(boxed(k1, k2)?, boxed(v1, v2)?),
            (T::Struct(from), T::Struct(to)) => {
                let fields =
                    to.iter().map(|to| match from.iter().position(|f| f.name == to.name) {
                        Some(at) => Some(Some((at, Self::new(&from[at].ty, &to.ty)?))),
                        None => Some(None),
                    });
                Self::Struct(fields.collect::<Option<_>>()?)
            }
            (T::Timestamp, T::Date | T::Time) | (T::Date, T::Timestamp) => Self::Scalar(to.clone()),
            (T::String, _) if !to.is_structured() => Self::Scalar(to.clone()),
            _ if from.is_numeric() && to.is_numeric() => Self::Scalar(to.clone()),
            _ => return None,
        })
    }

    pub fn apply<'a>(&self, value: Value<'a>, arena: &'a Arena) -> Result<Value<'a>> {
        Ok(match (self, value) {
            (_, Value::Null) => Value::Null,
            (Self::Scalar(to), _) => convert(value, to, arena)?,
            (Self::Print(from), _) => {
                let mut text = ArenaString::with_capacity_in(24, arena);
                print(&value, from, &mut text)?;
                Value::String(text.into_bump_str())
            }
            (Self::Array(cast), Value::Array(values)) => {
                let values = values.iter().map(|&value| cast.apply(value, arena));
                Value::Array(arena.alloc_slice_try_fill_iter(values)?)
            }
            (Self::Map(key_cast, value_cast), Value::Map(entries)) => {
                let mut map = Entries::new(arena);
                for &(key, value) in entries {
                    map.insert(key_cast.apply(key, arena)?, value_cast.apply(value, arena)?);
                }
                Value::Map(map.finish())
            }
            (Self::Struct(fields), Value::Struct(values)) => {
                Value::Struct(arena.alloc_slice_try_fill_iter(fields.iter().map(|field| {
                    field
                        .as_ref()
                        .map_or(Ok(Value::Null), |(at, cast)| cast.apply(values[*at], arena))
                }))?)
            }
            _ => value,
        })
    }
}

fn convert<'a>(value: Value<'a>, to: &SqlType, arena: &'a Arena) -> Result<Value<'a>> {
    let value = if let Value::String(text) = value { Value::String(trim(text)) } else { value };
    let int = |wide: i64| i32::try_from(wide).map_err(|_| EvalError::OVERFLOW);
    Ok(match (to, value) {
        (SqlType::Int, _) => Value::Int(int(to_integer(value)?)?),
        (SqlType::BigInt, _) => Value::BigInt(to_integer(value)?),
        (SqlType::Double, _) => Value::Double(to_double(value)?),
        (&SqlType::Decimal { precision, scale }, _) => {
            Value::decimal(to_decimal(value)?.fit(precision, scale, Rounding::HalfUp)?, arena)
        }
        (SqlType::Boolean, Value::String(text)) => {
            let starts =
                |word: &str| word.get(..text.len()).is_some_and(|w| w.eq_ignore_ascii_case(text));
            Value::Boolean(!text.is_empty() && (starts("true") || starts("yes")))
        }
        (SqlType::Date, Value::String(text)) => Value::Date(iso::parse_date(text)?),
        (SqlType::Time, Value::String(text)) => Value::Time(iso::parse_time(text)?),
        (SqlType::Timestamp, Value::String(text)) => Value::Timestamp(iso::parse_timestamp(text)?),
        (SqlType::Date, Value::Timestamp(millis)) => Value::Date(int(millis.div_euclid(DAY))?),
        (SqlType::Time, Value::Timestamp(millis)) => Value::Time(millis.rem_euclid(DAY) as i32),
        (SqlType::Timestamp, Value::Date(days)) => Value::Timestamp(i64::from(days) * DAY),
        _ => value,
    })
}

/// As Java trims: spaces and control characters.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|character| character <= ' ')
}

const NOT_A_NUMBER: EvalError = EvalError("the value is not a number");

/// Drops a fraction.
pub(crate) fn to_integer(value: Value<'_>) -> Result<i64> {
    match value {
        Value::Int(v) => Ok(v.into()),
        Value::BigInt(v) => Ok(v),
        Value::Double(v) if (i64::MIN as f64..-(i64::MIN as f64)).contains(&v) => Ok(v as i64),
        Value::Double(v) if !v.is_nan() => Err(EvalError::OVERFLOW),
        Value::Decimal(v) => {
            v.rescale(0, Rounding::Down)?.unscaled().try_into().map_err(|_| EvalError::OVERFLOW)
        }
        Value::String(text) => text.parse().map_err(|_| EvalError("the text is not an integer")),
        _ => Err(NOT_A_NUMBER),
    }
}

fn to_double(value: Value<'_>) -> Result<f64> {
    match value {
        Value::Decimal(v) => Ok(v.to_f64()),
        Value::String(text) => {
            let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text).parse().ok();
            number.filter(|number: &f64| number.is_finite()).ok_or(NOT_A_NUMBER)
        }
        _ => Ok(to_integer(value)? as f64),
    }
}

fn to_decimal(value: Value<'_>) -> Result<Decimal> {
    Ok(match value {
        Value::Decimal(v) => *v,
        Value::Double(v) => Decimal::from_f64(v)?,
        Value::String(text) => text.parse()?,
        _ => to_integer(value)?.into(),
    })
}
