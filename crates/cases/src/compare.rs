//! Compares a decoded key or value with the one that a case expects, and says where they differ.

use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use crate::Json;

const TOLERANCE: f64 = 1e-6;

/// Whether a decimal's scale counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    Exact,
    /// Decimals are compared as doubles are.
    Approximate,
}

/// The first difference. `path` names the value in the message.
pub fn compare(path: &str, expected: &Json, actual: &Json, numbers: Numbers) -> Result<(), String> {
    let differs = |how: &str| Err(format!("{path} is {actual}, expected {expected}{how}"));
    match (expected, actual) {
        (Json::Object(wanted), Json::Object(found)) => {
            for (name, value) in wanted {
                let field = actual.get(name).or_else(|| actual.get(&name.to_uppercase()));
                match field {
                    None if !value.is_null() => return differs(&format!(": it has no {name}")),
                    None => {}
                    Some(field) => compare(&format!("{path}.{name}"), value, field, numbers)?,
                }
            }
            if wanted.len() != found.len() {
                return differs(&format!(": {} fields, not {}", found.len(), wanted.len()));
            }
            Ok(())
        }
        (Json::Array(wanted), Json::Array(found)) if wanted.len() == found.len() => {
            wanted.iter().zip(found).enumerate().try_for_each(|(index, (wanted, found))| {
                compare(&format!("{path}[{index}]"), wanted, found, numbers)
            })
        }
        _ if same_scalar(expected, actual, numbers) => Ok(()),
        (_, Json::Decimal(found)) if decimal(expected).as_ref() == Some(found) => {
            differs(": the decimal places differ")
        }
        _ => differs(""),
    }
}

fn same_scalar(expected: &Json, actual: &Json, numbers: Numbers) -> bool {
    match (expected, actual) {
        (Json::Decimal(wanted), Json::Integer(found)) => {
            wanted.with_scale_round(0, RoundingMode::Down).to_i64() == Some(*found)
        }
        (_, Json::Double(found)) => is_near(expected, *found),
        (_, Json::Decimal(found)) if numbers == Numbers::Approximate => {
            found.to_f64().is_some_and(|found| is_near(expected, found))
        }
        (Json::Integer(wanted), Json::Decimal(found)) => {
            found.fractional_digit_count() <= 0 && found.to_i64() == Some(*wanted)
        }
        (_, Json::Decimal(found)) => decimal(expected).is_some_and(|wanted| {
            wanted == *found && wanted.fractional_digit_count() == found.fractional_digit_count()
        }),
        _ => expected == actual,
    }
}

/// JSON has no NaN or infinity, so a case spells them as strings.
fn is_near(expected: &Json, found: f64) -> bool {
    match expected {
        Json::String(text) => !found.is_finite() && *text == Json::Double(found).to_string(),
        _ => decimal(expected)
            .and_then(|wanted| wanted.to_f64())
            .is_some_and(|wanted| (wanted - found).abs() <= TOLERANCE),
    }
}

fn decimal(value: &Json) -> Option<BigDecimal> {
    match value {
        Json::Integer(number) => Some((*number).into()),
        Json::Decimal(number) => Some(number.clone()),
        Json::String(text) => BigDecimal::from_str(text).ok(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(expected: &str, actual: &str) -> Option<String> {
        compare("value", &expected.parse().unwrap(), &actual.parse().unwrap(), Numbers::Exact).err()
    }

    #[test]
    fn a_decimal_needs_the_same_scale_and_an_integer_the_same_whole_part() {
        for (expected, actual) in [("1.50", "1.50"), ("\"1.50\"", "1.50"), ("7.9", "7")] {
            assert_eq!(difference(expected, actual), None);
        }
        for (expected, actual) in [("1.5", "1.50"), ("1", "1.0"), ("\"7\"", "7"), ("0", "null")] {
            assert!(difference(expected, actual).is_some(), "{expected} and {actual}");
        }
    }

    #[test]
    fn a_double_may_be_a_millionth_out() {
        let near = |found| same_scalar(&Json::Integer(2), &Json::Double(found), Numbers::Exact);
        assert!(near(2.000_000_9));
        assert!(!near(2.000_002) && !near(f64::NAN));
    }

    #[test]
    fn a_field_is_found_in_upper_case_and_an_extra_one_fails() {
        assert_eq!(difference(r#"{"a":1,"b":null}"#, r#"{"A":1,"B":null}"#), None);
        assert!(difference(r#"{"a":1}"#, r#"{"A":1,"B":2}"#).unwrap().contains("2 fields, not 1"));
    }

    #[test]
    fn a_difference_names_its_place() {
        let found = difference(r#"{"a":[1,{"b":"x"}]}"#, r#"{"a":[1,{"b":"y"}]}"#);
        assert_eq!(found.unwrap(), r#"value.a[1].b is "y", expected "x""#);
    }
}
