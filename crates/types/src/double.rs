//! Prints doubles as Java does, since the text shows in results.

use std::fmt;

/// Displays as `Double.toString`: `1.0`, `0.001`, `1.0E7`, `NaN`, `-Infinity`.
pub struct JavaDouble(pub f64);

impl fmt::Display for JavaDouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.0;
        if value.is_nan() {
            f.write_str("NaN")
        } else if value.is_infinite() {
            f.write_str(if value > 0.0 { "Infinity" } else { "-Infinity" })
        } else if value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
            f.write_str(ryu::Buffer::new().format_finite(value))
        } else {
            match format!("{value:E}") {
                text if text.contains('.') => f.write_str(&text),
                text => f.write_str(&text.replace('E', ".0E")),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exponent_is_used_outside_a_thousandth_to_ten_million() {
        let printed = [1.0, -0.0, 0.001, 0.00099, 9_999_999.5, 1e7, -1.25e300, f64::NEG_INFINITY]
            .map(|value| JavaDouble(value).to_string());
        assert_eq!(
            printed,
            ["1.0", "-0.0", "0.001", "9.9E-4", "9999999.5", "1.0E7", "-1.25E300", "-Infinity"]
        );
    }
}
