//! Time zones, by the identifiers that Java knows.

use super::iso::number;

/// Reads the seconds of `Z`, `+2`, `+02`, `+0230`, `+02:30`, `+023015` or `+02:30:15`.
pub fn parse_offset(text: &str) -> Option<i32> {
    let (sign, digits) = match text.split_at_checked(1)? {
        ("Z", "") => return Some(0),
        ("+", digits) => (1, digits),
        ("-", digits) => (-1, digits),
        _ => return None,
    };
    let pair = |start: usize| number(digits.get(start..start + 2)?);
    let (hours, minutes, seconds) = match digits.as_bytes() {
        [_] | [_, _] => (number(digits)?, 0, 0),
        [_, _, _, _] => (pair(0)?, pair(2)?, 0),
        [_, _, b':', _, _] => (pair(0)?, pair(3)?, 0),
        [_, _, _, _, _, _] => (pair(0)?, pair(2)?, pair(4)?),
        [_, _, b':', _, _, b':', _, _] => (pair(0)?, pair(3)?, pair(6)?),
        _ => return None,
    };
    let total = (hours * 60 + minutes) * 60 + seconds;
    (minutes < 60 && seconds < 60 && total <= 18 * 3600).then_some(sign * total)
}
