//! Reads the escapes in a JSON string.

use bumpalo::collections::String as ArenaString;
use weir_types::Arena;

use super::chunks::find_special;
use super::scan::syntax;
use crate::error::Result;

/// The string whose first character is at `at`, and the position after its closing quote.
pub fn unescape<'a>(text: &str, mut at: usize, arena: &'a Arena) -> Result<(&'a str, usize)> {
    let mut unescaped = ArenaString::new_in(arena);
    loop {
        let end = find_special(text.as_bytes(), at);
        unescaped.push_str(&text[at..end]);
        if text[end..].starts_with('"') {
            return Ok((unescaped.into_bump_str(), end + 1));
        }
        let character;
        (character, at) = escape(text, end)?;
        unescaped.push(character);
    }
}

/// The character that is escaped at `at`, and the position after it.
/// Half of a surrogate pair becomes U+FFFD.
pub fn escape(text: &str, at: usize) -> Result<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u")?;
        digits.chars().try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)? as u16))
    };
    let character = match text.as_bytes()[at..] {
        [b'\\', same @ (b'"' | b'\\' | b'/'), ..] => same.into(),
        [b'\\', b'b', ..] => '\x08',
        [b'\\', b'f', ..] => '\x0c',
        [b'\\', b'n', ..] => '\n',
        [b'\\', b'r', ..] => '\r',
        [b'\\', b't', ..] => '\t',
        _ => {
            let first = unit(at).ok_or_else(|| syntax("an escape or a closing quote", at))?;
            let decoded = char::decode_utf16([first].into_iter().chain(unit(at + 6))).next();
            let character = decoded.and_then(Result::ok).unwrap_or(char::REPLACEMENT_CHARACTER);
            return Ok((character, at + 6 * character.len_utf16()));
        }
    };
    Ok((character, at + 2))
}
