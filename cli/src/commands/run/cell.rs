//! Reads one value from the text that people and spreadsheets write for it.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use weir_types::{Arena, Decimal, Rounding, SqlType, Value};

/// An error says how such a value is written.
pub fn parse<'a>(text: &'a str, ty: &SqlType, arena: &'a Arena) -> Result<Value<'a>, String> {
    let word = text.trim();
    let whole = || {
        // Where a point separates thousands, 1.000 is not 1.
        let number = word.parse::<Decimal>().ok().filter(|number| number.scale() != 3)?;
        i64::try_from(number.rescale(0, Rounding::Exact).ok()?.unscaled()).ok()
    };
    let (value, form) = match ty {
        _ if text.is_empty() => return Ok(Value::Null),
        SqlType::String => return Ok(Value::String(text)),
        _ if word.is_empty() || word.eq_ignore_ascii_case("null") => return Ok(Value::Null),
        SqlType::Boolean => {
            (word.to_ascii_lowercase().parse().ok().map(Value::Boolean), "true or false")
        }
        SqlType::Int => (
            whole().and_then(|it| it.try_into().ok()).map(Value::Int),
            "a whole number that fits, like 1234",
        ),
        SqlType::BigInt => (whole().map(Value::BigInt), "a whole number that fits, like 1234"),
        SqlType::Double => (word.parse().ok().map(Value::Double), "a number like 1234.5"),
        &SqlType::Decimal { precision, scale } => {
            let fitted =
                word.parse().and_then(|it: Decimal| it.fit(precision, scale, Rounding::Exact));
            (fitted.ok().map(|it| Value::decimal(it, arena)), "a number that fits, like 1234.5")
        }
        SqlType::Date => (days(word).map(Value::Date), "a date like 2026-01-31"),
        SqlType::Time => (time_of_day(word).map(Value::Time), "a time like 17:45:00"),
        SqlType::Timestamp => (
            whole().or_else(|| instant(word)).map(Value::Timestamp),
            "a time like 2026-01-31T17:45:00Z, or milliseconds since 1970",
        ),
        SqlType::Bytes => {
            let quoted = arena.alloc_str(&serde_json::Value::from(word).to_string());
            (weir_formats::read_json(quoted, ty, arena).ok(), "base64")
        }
        _ => (weir_formats::read_json(word, ty, arena).ok(), "JSON of that type"),
    };
    value.ok_or_else(|| {
        let shown: String = word.chars().take(60).collect();
        format!("`{}` is not {ty}; write {form}", shown.escape_debug())
    })
}

/// A date or time as `parse` reads it, if it is one that a calendar has.
pub fn spell_time(value: &Value<'_>) -> Option<String> {
    let at = |millis| jiff::Timestamp::from_millisecond(millis).ok();
    let civil = |millis| Some(Offset::UTC.to_datetime(at(millis)?));
    match *value {
        Value::Date(days) => Some(civil(i64::from(days) * 86_400_000)?.date().to_string()),
        Value::Time(millis) => Some(civil(millis.into())?.time().to_string()),
        Value::Timestamp(millis) => Some(at(millis)?.to_string()),
        _ => None,
    }
}

/// A time without an offset is in UTC.
fn instant(text: &str) -> Option<i64> {
    let civil = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse().ok().or_else(civil).map(jiff::Timestamp::as_millisecond)
}

fn days(text: &str) -> Option<i32> {
    let since = text.parse::<Date>().ok()?.duration_since(Date::constant(1970, 1, 1));
    (since.as_hours() / 24).try_into().ok()
}

fn time_of_day(text: &str) -> Option<i32> {
    text.parse::<Time>().ok()?.duration_since(Time::midnight()).as_millis().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value_agree() {
        let arena = Arena::new();
        for (ty, value, spellings) in [
            (SqlType::Int, Value::Int(1200), ["1200", " +1200 ", "1200.0", "1.2E3"]),
            (SqlType::Double, Value::Null, ["", " ", "NULL", "null"]),
            (
                SqlType::Timestamp,
                Value::Timestamp(90_000_000),
                [
                    "90000000",
                    "1970-01-02T01:00:00Z",
                    "1970-01-02 01:00",
                    "1970-01-02T03:00:00+02:00",
                ],
            ),
        ] {
            for text in spellings {
                assert_eq!(parse(text, &ty, &arena), Ok(value), "{text}");
            }
        }
    }

    #[test]
    fn what_would_be_a_guess_or_a_loss_is_refused() {
        let money = SqlType::Decimal { precision: 6, scale: 2 };
        for (text, ty) in [
            ("1,234", SqlType::Double),
            ("1.5", SqlType::Int),
            ("1.000", SqlType::Int),
            ("3000000000", SqlType::Int),
            ("1.234", money),
            ("01/02/2026", SqlType::Date),
            ("46083", SqlType::Date),
        ] {
            assert!(parse(text, &ty, &Arena::new()).unwrap_err().contains(text));
        }
    }
}
