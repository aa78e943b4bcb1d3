//! A length of time, written as `100ms`, `30s`, `5m`, `1h` or `7d`.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const UNITS: [(&str, i64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span {
    pub millis: i64,
}

impl Span {
    /// What the API server accepts.
    pub const PATTERN: &str = "^[1-9][0-9]{0,8}(ms|s|m|h|d)$";
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = |(unit, size): (&str, i64)| {
            let count: u32 = text.strip_suffix(unit)?.parse().ok()?;
            (count > 0).then_some(Self { millis: i64::from(count) * size })
        };
        UNITS.into_iter().find_map(parse).ok_or_else(|| {
            format!("`{text}` is not a length of time; write it like 100ms, 30s, 5m, 1h or 7d")
        })
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = UNITS.into_iter().find(|(_, size)| self.millis % size == 0);
        let (unit, size) = whole.unwrap_or(("ms", 1));
        write!(f, "{}{unit}", self.millis / size)
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": Self::PATTERN})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_reads_back_as_it_was_written() {
        for (text, millis) in
            [("100ms", 100), ("90s", 90_000), ("5m", 300_000), ("7d", 604_800_000)]
        {
            let span = Span::try_from(text.to_owned()).unwrap();
            assert_eq!((span.millis, span.to_string().as_str()), (millis, text));
        }
    }

    #[test]
    fn a_span_needs_a_positive_count_and_a_unit() {
        for text in ["", "100", "ms", "0s", "-1s", "1.5s", "1w", "99999999999d"] {
            assert!(Span::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
