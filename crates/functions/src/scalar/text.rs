//! Functions of strings alone.

use weir_types::Value;

use super::sequence::Sequence;
use crate::call::{Call, Outcome, Stop, check_size, finish};
use crate::cast::trim;
use crate::entries::Entries;
use crate::library::Library;

pub(super) fn declare(library: &mut Library) {
    library
        .scalar("LCASE", "The text in lower case.")
        .code("text STRING -> STRING", |call| Ok(Value::String(lower(call)?)))
        .example("LCASE('WeIR')", "'weir'")
        .example("LCASE('ÉCLUSE')", "'écluse'");
    library
        .scalar("UCASE", "The text in upper case.")
        .code("text STRING -> STRING", |call| {
            Ok(Value::String(recase(call, str::make_ascii_uppercase, str::to_uppercase)?))
        })
        .example("UCASE('weir')", "'WEIR'")
        .example("UCASE('Straße')", "'STRASSE'");
    library
        .scalar(
            "INITCAP",
            "Each word with a capital, then lower case. Space at the start is dropped.",
        )
        .code("text STRING -> STRING", |call| {
            let is_space = |character| matches!(character, ' ' | '\t'..='\r');
            let text = lower(call)?.trim_start_matches(is_space);
            let mut capitalized = call.new_text(text.len());
            for word in text.split_inclusive(is_space) {
                let mut rest = word.chars();
                rest.next()
                    .into_iter()
                    .flat_map(char::to_uppercase)
                    .for_each(|c| capitalized.push(c));
                capitalized.push_str(rest.as_str());
            }
            finish(capitalized)
        })
        .example("INITCAP('the MILL-race')", "'The Mill-race'");
    library
        .scalar("TRIM", "The text without spaces and control characters at its ends.")
        .code("text STRING -> STRING", |call| Ok(Value::String(trim(call.text(0)?))))
        .example("TRIM('  a b ')", "'a b'");
    library
        .scalar("REPLACE", "Replaces each occurrence of `old`.")
        .code("text STRING, old STRING, new STRING -> STRING", replace)
        .example("REPLACE('a-b-c', '-', '::')", "'a::b::c'")
        .example("REPLACE('ab', '', '.')", "'.a.b.'");
    library
        .scalar(
            "INSTR",
            "Where `part` starts, counting from 1. The search begins at `start`, and runs \
             backwards if that is negative. 0 if there is no such occurrence, or a string is NULL.",
        )
        .code("text STRING, part STRING, [start INT], [occurrence INT] -> INT", |call| {
            let (start, nth) = (call.optional(2, Call::int, 1)?, call.optional(3, Call::int, 1)?);
            let strings = call.text(0).ok().zip(call.text(1).ok());
            let before =
                strings.and_then(|(text, part)| Some(&text[..find(text, part, start, nth)?]));
            Ok(Value::Int(before.map_or(0, |before| before.length() as i32 + 1)))
        })
        .example("INSTR('banana', 'an')", "2")
        .example("INSTR('banana', 'ana', 1, 2)", "4")
        .example("INSTR('banana', 'an', -3)", "2");
    library
        .scalar(
            "SPLIT_TO_MAP",
            "Splits text into entries at `outer`, and each into a key and a value at `inner`. The \
             last of a key wins. NULL if the delimiters are empty or the same.",
        )
        .code("text STRING, outer STRING, inner STRING -> MAP<STRING, STRING>", |call| {
            let (text, outer, inner) = (call.text(0)?, call.text(1)?, call.text(2)?);
            if outer.is_empty() || inner.is_empty() || outer == inner {
                return Err(Stop::Null);
            }
            let entries = pieces(text, outer).filter_map(|entry| {
                let mut parts = pieces(entry, inner).map(Value::String);
                parts.next().zip(parts.next())
            });
            Ok(Value::Map(Entries::of(entries, call.arena).finish()))
        })
        .example("SPLIT_TO_MAP('a:1;b:2;a:3;c', ';', ':')", "{a=3, b=2}");
    library
        .scalar("CHR", "The character with a code point, or the text that `\\u` escapes spell.")
        .code("code_point INT -> STRING", |call| {
            let character = char::from_u32(call.int(0)? as u32).ok_or(Stop::Null)?;
            Ok(Value::String(call.arena.alloc_str(character.encode_utf8(&mut [0; 4]))))
        })
        .code("escapes STRING -> STRING", unescape)
        .example("CHR(87)", "'W'")
        .example("CHR('\\u00e9')", "'é'")
        .example("CHR('87')", "NULL");
}

fn lower<'a>(call: &Call<'a, '_>) -> Result<&'a str, Stop> {
    recase(call, str::make_ascii_lowercase, str::to_lowercase)
}

fn recase<'a>(
    call: &Call<'a, '_>,
    ascii: impl Fn(&mut str),
    unicode: impl Fn(&str) -> String,
) -> Result<&'a str, Stop> {
    let text = call.text(0)?;
    if !text.is_ascii() {
        return Ok(call.arena.alloc_str(&unicode(text)));
    }
    let copy = call.arena.alloc_str(text);
    ascii(copy);
    Ok(copy)
}

/// Where `part` first starts. Unlike `str::find`, it prepares nothing for a short text.
fn position(text: &str, part: &str) -> Option<usize> {
    match *part.as_bytes() {
        [byte] => memchr::memchr(byte, text.as_bytes()),
        _ => memchr::memmem::find(text.as_bytes(), part.as_bytes()),
    }
}

/// What lies between the occurrences of a delimiter, which is not empty.
fn pieces<'t>(text: &'t str, delimiter: &str) -> impl Iterator<Item = &'t str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = position(text, delimiter);
        rest = end.map(|end| &text[end + delimiter.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

fn replace<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    let kept: &mut dyn Iterator<Item = &str> =
        if old.is_empty() { &mut text.split("") } else { &mut pieces(text, old) };
    let first = kept.next().unwrap_or_default();
    if first.len() == text.len() && !old.is_empty() {
        return Ok(Value::String(text));
    }
    let mut replaced = call.new_text(text.len() + new.len());
    replaced.push_str(first);
    for piece in kept {
        replaced.extend([new, piece]);
        check_size(replaced.len(), text.len())?;
    }
    finish(replaced)
}

/// The byte at which the `nth` occurrence starts. Occurrences may overlap.
fn find(text: &str, part: &str, start: i32, nth: i32) -> Option<usize> {
    let skipped = (start.unsigned_abs() as usize).checked_sub(1).filter(|_| nth > 0)?;
    if start > 0 {
        let from = Some(text.cut(skipped).0.len()).filter(|&from| from < text.len())?;
        let next = |from: usize| Some(from + position(&text[from..], part)?);
        let after = |at: usize| next(at + text[at..].chars().next()?.len_utf8());
        (1..nth).try_fold(next(from)?, |at, _| after(at))
    } else {
        let kept = text.length().checked_sub(skipped).filter(|&kept| kept > 0)?;
        let before = |at: usize| {
            let (last, _) = text[..at + part.len()].char_indices().next_back()?;
            text[..last].rfind(part)
        };
        (1..nth).try_fold(text.cut(kept).0.rfind(part)?, |at, _| before(at))
    }
}

fn unescape<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let escapes = call.text(0)?.strip_prefix("\\u").ok_or(Stop::Null)?;
    let mut units = bumpalo::collections::Vec::new_in(call.arena);
    for escape in pieces(escapes, "\\u") {
        let (digits, plain) = escape.split_at_checked(4).ok_or(Stop::Null)?;
        units.push(u16::from_str_radix(digits, 16).map_err(|_| Stop::Null)?);
        units.extend(plain.encode_utf16());
    }
    let mut text = call.new_text(units.len());
    char::decode_utf16(units).for_each(|character| text.push(character.unwrap_or('?')));
    finish(text)
}
