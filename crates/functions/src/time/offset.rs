//! Offsets from UTC, as text.

use bumpalo::collections::String as ArenaString;

use super::iso::{number, write_padded};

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

/// One way to write an offset. Parts are hours, minutes and seconds.
#[derive(Clone, Copy)]
pub struct OffsetStyle {
    pub hour_digits: usize,
    pub separator: &'static str,
    /// So many parts are always written, and up to `most_parts` unless they are zero.
    pub least_parts: usize,
    pub most_parts: usize,
    /// What stands for no offset, if not digits.
    pub zero: Option<&'static str>,
}

impl OffsetStyle {
    pub const FULL: Self =
        Self { hour_digits: 2, separator: ":", least_parts: 2, most_parts: 3, zero: Some("Z") };

    pub fn write(&self, seconds: i32, out: &mut ArenaString<'_>) {
        if let (0, Some(zero)) = (seconds, self.zero) {
            return out.push_str(zero);
        }
        let total = u64::from(seconds.unsigned_abs());
        let parts = &[total / 3600, total / 60 % 60, total % 60][..self.most_parts];
        let needed = parts.iter().rposition(|&part| part != 0).map_or(0, |last| last + 1);
        out.push(if seconds < 0 { '-' } else { '+' });
        write_padded(parts[0], self.hour_digits, out);
        for &part in &parts[1..needed.max(self.least_parts)] {
            out.push_str(self.separator);
            write_padded(part, 2, out);
        }
    }

    /// Takes an offset's seconds from the front of `text`.
    pub fn take(&self, text: &mut &str) -> Option<i32> {
        let Some(signed) = text.strip_prefix(['+', '-']) else {
            *text = strip_word(text, self.zero?)?;
            return Some(0);
        };
        let digits = signed.bytes().take(2).take_while(u8::is_ascii_digit).count();
        let (hours, mut rest) = signed.split_at(digits);
        let (mut total, mut parts) =
            (number(hours).filter(|_| digits >= self.hour_digits)? * 3600, 1);
        while let Some((pair, after)) =
            rest.strip_prefix(self.separator).and_then(|r| r.split_at_checked(2))
            && let Some(part) = number(pair).filter(|&part| part < 60 && parts < self.most_parts)
        {
            total += if parts == 1 { part * 60 } else { part };
            (parts, rest) = (parts + 1, after);
        }
        let seconds = if text.starts_with('-') { -total } else { total };
        *text = rest;
        (parts >= self.least_parts && total <= 18 * 3600).then_some(seconds)
    }
}

/// What follows `word`, in either case, if the text starts with it.
#[inline]
pub fn strip_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}
