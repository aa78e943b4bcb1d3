//! The STRING that stands for JSON of any other kind, as ksqlDB spells it.

use bumpalo::collections::String as ArenaString;
use weir_types::Arena;

use super::scan::Scanner;
use crate::error::Result;

/// An object is its JSON without blanks, and an array is `[a, b]` with its strings unquoted.
pub fn of<'a>(scanner: &mut Scanner<'a>, arena: &'a Arena) -> Result<&'a str> {
    match scanner.peek() {
        b'"' => scanner.string(arena),
        b'{' => Ok(without_blanks(scanner.raw()?, arena)),
        b'[' => {
            let mut text = ArenaString::from_str_in("[", arena);
            let mut separator = "";
            scanner.each(b']', |scanner| {
                text.push_str(std::mem::replace(&mut separator, ", "));
                text.push_str(of(scanner, arena)?);
                Ok(())
            })?;
            text.push(']');
            Ok(text.into_bump_str())
        }
        _ => scanner.raw(),
    }
}

fn without_blanks<'a>(json: &'a str, arena: &'a Arena) -> &'a str {
    if !json.bytes().any(|byte| byte <= b' ') {
        return json;
    }
    let (mut is_quoted, mut is_escaped) = (false, false);
    let kept = json.chars().filter(|&character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_quoted || character > ' '
    });
    ArenaString::from_iter_in(kept, arena).into_bump_str()
}
