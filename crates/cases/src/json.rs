//! A JSON value whose fractions are exact and keep their scale: what a case gives and expects.

use std::fmt;
use std::str::FromStr;

use bigdecimal::BigDecimal;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use weir_types::{JavaDouble, limits};

/// The largest power of ten in a number: beyond a double's range, and cheap to write out in full.
const MAX_EXPONENT: u64 = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Integer(i64),
    /// A number with a fraction or an exponent, or an integer that is too long for `Integer`.
    Decimal(BigDecimal),
    /// A double decoded from a record, which is compared with a tolerance. Text never gives one.
    Double(f64),
    String(String),
    Array(Vec<Json>),
    /// In the order written.
    Object(Vec<(String, Json)>),
}

impl Json {
    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Json)>) -> Self {
        Self::Object(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// An object's field.
    pub fn get(&self, name: &str) -> Option<&Json> {
        match self {
            Self::Object(fields) => fields.iter().find(|(key, _)| key == name).map(|(_, v)| v),
            _ => None,
        }
    }

    /// A string without its quotes, and anything else as JSON.
    pub fn text(&self) -> String {
        match self {
            Self::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    /// Reads a number as it is spelt in JSON.
    pub fn number(text: &str) -> Result<Self, String> {
        if let Ok(integer) = text.parse() {
            return Ok(Self::Integer(integer));
        }
        match BigDecimal::from_str(text) {
            Ok(number) if number.fractional_digit_count().unsigned_abs() <= MAX_EXPONENT => {
                Ok(Self::Decimal(number))
            }
            Ok(_) => Err(format!("the exponent of {text} is past the limit of {MAX_EXPONENT}")),
            Err(_) => Err(format!("{text} is not a number")),
        }
    }

    fn from_raw(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        if depth > limits::NESTING {
            let limit = limits::NESTING;
            return Err(de::Error::custom(format!("nesting is past the limit of {limit}")));
        }
        let nested = |raw| Self::from_raw(raw, depth + 1);
        let text = raw.get();
        Ok(match text.bytes().next() {
            Some(b'n') => Self::Null,
            Some(b't' | b'f') => Self::Bool(text == "true"),
            Some(b'"') => Self::String(serde_json::from_str(text)?),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::Array(items.into_iter().map(nested).collect::<Result<_, _>>()?)
            }
            Some(b'{') => {
                let fields = serde_json::Deserializer::from_str(text).deserialize_map(RawFields)?;
                let fields = fields.into_iter().map(|(name, raw)| Ok((name, nested(raw)?)));
                Self::Object(fields.collect::<serde_json::Result<_>>()?)
            }
            _ => Self::number(text).map_err(de::Error::custom)?,
        })
    }
}

/// Splits an object into its fields, leaving their values as text.
struct RawFields;

impl<'de> Visitor<'de> for RawFields {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// Works with `serde_json` only, which alone hands over a number's text.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_raw(&Box::<RawValue>::deserialize(deserializer)?, 0).map_err(de::Error::custom)
    }
}

impl FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }
}

/// Compact JSON, with decimals in plain notation.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::Value::from(text);
        let comma = |position| if position == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Decimal(value) => value.write_plain_string(f),
            Self::Double(value) => JavaDouble(*value).fmt(f),
            Self::String(text) => quoted(text).fmt(f),
            Self::Array(items) => {
                f.write_str("[")?;
                for (position, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(position))?;
                }
                f.write_str("]")
            }
            Self::Object(fields) => {
                f.write_str("{")?;
                for (position, (name, value)) in fields.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(position), quoted(name))?;
                }
                f.write_str("}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fractions_keep_their_scale_and_fields_their_order() {
        let text = r#"{"z":[1,1.50,-0.000,12345678901234567890123],"a":{"é\n":null,"b":true}}"#;
        assert_eq!(text.parse::<Json>().unwrap().to_string(), text.replace("-0.000", "0.000"));
    }

    #[test]
    fn deep_nesting_and_huge_exponents_are_refused() {
        for text in ["[".repeat(200) + &"]".repeat(200), "1e999999999".into()] {
            assert!(text.parse::<Json>().unwrap_err().to_string().contains("limit"));
        }
    }
}
