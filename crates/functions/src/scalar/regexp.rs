//! Functions that take a regular expression.

use bumpalo::collections::{String as ArenaString, Vec as ArenaVec};
use weir_types::Value;

use crate::EvalError;
use crate::call::{Cached, Call, Flow, Outcome, Stop, check_size, finish};
use crate::library::Library;
use crate::regex::Regex;

pub(super) fn declare(library: &mut Library) {
    library
        .scalar("REGEXP_EXTRACT", "The first match, or a group of it. NULL if there is none.")
        .cached("pattern STRING, text STRING, [group INT] -> STRING", |call, last| {
            let mut first = Value::Null;
            extract(call, last, |found| {
                first = found;
                Ok(false)
            })?;
            Ok(first)
        })
        .example(r"REGEXP_EXTRACT('\d+', 'gate 42, bay 7')", "'42'")
        .example(r"REGEXP_EXTRACT('(\w+)@(\w+)', 'to ann@example', 2)", "'example'")
        .example(r"REGEXP_EXTRACT('(?<=#)\w+', 'a #tag')", "'tag'");
    library
        .scalar("REGEXP_EXTRACT_ALL", "Every match, or a group of each.")
        .cached("pattern STRING, text STRING, [group INT] -> ARRAY<STRING>", |call, last| {
            let mut all = ArenaVec::new_in(call.arena);
            extract(call, last, |found| {
                all.push(found);
                check_size(all.len(), 0).map(|()| true)
            })?;
            Ok(Value::Array(all.into_bump_slice()))
        })
        .example(r"REGEXP_EXTRACT_ALL('\d+', 'gate 42, bay 7')", "[42, 7]");
    library
        .scalar(
            "REGEXP_REPLACE",
            "Replaces every match. In the replacement `$1` and `${name}` stand for groups, and a \
             backslash makes the next character plain.",
        )
        .cached("text STRING, pattern STRING, replacement STRING -> STRING", replace)
        .example(r"REGEXP_REPLACE('2024-03', '(\d+)-(\d+)', '$2/$1')", "'03/2024'")
        .example("REGEXP_REPLACE('baa', 'a*', '-')", "'-b--'");
    library
        .scalar("REGEXP_SPLIT_TO_ARRAY", "The parts between matches.")
        .cached("text STRING, pattern STRING -> ARRAY<STRING>", split)
        .example("REGEXP_SPLIT_TO_ARRAY('a1b22c3', '[0-9]+')", "[a, b, c, ]")
        .example("REGEXP_SPLIT_TO_ARRAY('abc', '')", "[a, b, c]");
}

fn extract<'a>(
    call: &Call<'a, '_>,
    last: &Cached<Regex>,
    mut visit: impl FnMut(Value<'a>) -> Result<bool, EvalError>,
) -> Flow<()> {
    let (text, group) = (call.text(1)?, call.optional(2, Call::int, 0)? as usize);
    last.with(call.text(0)?, |regex| {
        if group >= regex.groups() {
            return Err(Stop::Null);
        }
        Ok(regex.each(text, group > 0, |_, groups| {
            visit(groups(group).map_or(Value::Null, |range| Value::String(&text[range])))
        })?)
    })
}

fn replace<'a>(call: &Call<'a, '_>, last: &Cached<Regex>) -> Outcome<'a> {
    let (text, replacement) = (call.text(0)?, call.text(2)?);
    last.with(call.text(1)?, |regex| {
        let template = template(replacement, regex, call);
        let captures = template.is_ok_and(|pieces| pieces.iter().any(|(_, group)| group.is_some()));
        let (mut replaced, mut copied) = (ArenaString::new_in(call.arena), None);
        regex.each(text, captures, |whole, groups| {
            replaced.reserve(text.len().saturating_sub(replaced.len()));
            replaced.push_str(text.get(copied.unwrap_or(0)..whole.start).unwrap_or_default());
            for &(plain, group) in template? {
                replaced.extend([plain, group.and_then(groups).map_or("", |range| &text[range])]);
                check_size(replaced.len(), text.len())?;
            }
            copied = Some(whole.end);
            Ok(true)
        })?;
        let Some(copied) = copied else { return Ok(Value::String(text)) };
        replaced.push_str(&text[copied..]);
        finish(replaced)
    })
}

/// A replacement as pieces of plain text, each perhaps followed by a group.
fn template<'a>(
    mut rest: &'a str,
    regex: &Regex,
    call: &Call<'a, '_>,
) -> Result<&'a [(&'a str, Option<usize>)], EvalError> {
    let malformed =
        EvalError("the replacement names no group after `$`; write `\\$` for a dollar sign");
    let (mut pieces, mut escaped) = (ArenaVec::new_in(call.arena), 0);
    while let Some(at) = rest[escaped..].find(['$', '\\']) {
        let (plain, marked) = rest.split_at(escaped + at);
        (rest, escaped) = (&marked[1..], 0);
        let group = if marked.starts_with('\\') {
            escaped = rest.chars().next().ok_or(malformed)?.len_utf8();
            None
        } else if let Some((name, after)) = rest.strip_prefix('{').and_then(|r| r.split_once('}')) {
            rest = after;
            Some(regex.group_named(name).ok_or(malformed)?)
        } else {
            // The longest run of digits that names a group.
            let named = |length| rest.get(..length)?.parse().ok().filter(|&n| n < regex.groups());
            let (length, group) =
                (1..).map_while(|n| Some((n, named(n)?))).last().ok_or(malformed)?;
            rest = &rest[length..];
            Some(group)
        };
        pieces.push((plain, group));
    }
    pieces.push((rest, None));
    Ok(pieces.into_bump_slice())
}

fn split<'a>(call: &Call<'a, '_>, last: &Cached<Regex>) -> Outcome<'a> {
    let text = call.text(0)?;
    let (mut parts, mut start) = (ArenaVec::with_capacity_in(8, call.arena), 0);
    last.with(call.text(1)?, |regex| {
        regex.each(text, false, |whole, _| {
            // An empty match at either end of the text separates nothing.
            if !whole.is_empty() || (1..text.len()).contains(&whole.start) {
                parts.push(Value::String(text.get(start..whole.start).unwrap_or_default()));
                start = whole.end;
            }
            check_size(parts.len(), 0).map(|()| true)
        })?;
        Ok(())
    })?;
    parts.push(Value::String(&text[start..]));
    Ok(Value::Array(parts.into_bump_slice()))
}
