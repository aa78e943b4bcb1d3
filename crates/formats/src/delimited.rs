//! The DELIMITED format: one line of CSV, with a field for each column.

use bumpalo::collections::String as ArenaString;
use weir_plan::Format;
use weir_types::{Arena, Value};

use crate::error::{Fault, Result};
use crate::fields::Columns;
use crate::scalar;

pub struct Delimited {
    delimiter: String,
}

impl Delimited {
    pub fn new(format: &Format) -> Self {
        Self { delimiter: format.delimiter.unwrap_or(',').into() }
    }

    pub fn read<'a>(
        &self,
        bytes: &'a [u8],
        columns: &Columns,
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<()> {
        let line = scalar::utf8(bytes)?.trim_matches(['\r', '\n']);
        let count = columns.fields.len();
        let miscounted = |side| Fault::new(format!("the record has {side} than {count} fields"));
        let mut rest = Some(line);
        for (field, slot) in columns.fields.iter().zip(&columns.slots) {
            let (text, after) = self.split(rest.ok_or_else(|| miscounted("fewer"))?, arena)?;
            rest = after;
            if !text.is_empty() {
                let value = scalar::parse(text, &field.ty, arena);
                let value = value.map_err(|fault| fault.within(&field.name))?;
                if let Some(slot) = *slot {
                    row[slot] = value;
                }
            }
        }
        if rest.is_some() { Err(miscounted("more")) } else { Ok(()) }
    }

    /// The first field's text, and what follows its delimiter if it has one.
    #[inline]
    fn split<'a>(&self, line: &'a str, arena: &'a Arena) -> Result<(&'a str, Option<&'a str>)> {
        if let Some(quoted) = line.strip_prefix('"') {
            let (text, after) = unquote(quoted, arena)?;
            let is_blank = |next| matches!(next, ' ' | '\t') && !self.delimiter.contains(next);
            let after = after.trim_start_matches(is_blank);
            return match after.strip_prefix(&self.delimiter) {
                None if !after.is_empty() => Err(Fault::new("text follows a closing quote")),
                rest => Ok((text, rest)),
            };
        }
        let Some(end) = self.find_break(line.as_bytes()) else { return Ok((line, None)) };
        match line.split_at(end) {
            (_, after) if after.starts_with(['\r', '\n']) => {
                Err(Fault::new("the record has more than one line"))
            }
            (text, after) => Ok((text, Some(&after[self.delimiter.len()..]))),
        }
    }

    /// The position of the first delimiter or line break.
    #[inline]
    fn find_break(&self, text: &[u8]) -> Option<usize> {
        let delimiter = self.delimiter.as_bytes();
        let first = delimiter[0];
        (0..text.len()).find(|&at| match text[at] {
            b'\r' | b'\n' => true,
            byte => byte == first && (byte.is_ascii() || text[at..].starts_with(delimiter)),
        })
    }

    pub fn write(&self, row: &[Value<'_>], out: &mut Vec<u8>) {
        for (position, value) in row.iter().enumerate() {
            if position > 0 {
                out.extend_from_slice(self.delimiter.as_bytes());
            }
            let start = out.len();
            scalar::write_text(value, out);
            if !value.is_null() && self.needs_quotes(&out[start..], position == 0) {
                quote(start, out);
            }
        }
    }

    /// The rule of Apache Commons CSV 1.4, so that the bytes equal ksqlDB's.
    fn needs_quotes(&self, text: &[u8], is_first: bool) -> bool {
        let (Some(first), Some(last)) = (text.first(), text.last()) else { return is_first };
        (is_first && !first.is_ascii_alphanumeric())
            || *first <= b'#'
            || *last <= b' '
            || text.contains(&b'"')
            || self.find_break(text).is_some()
    }
}

/// Takes a field from just after its opening quote, and gives what follows its closing one.
fn unquote<'a>(mut rest: &'a str, arena: &'a Arena) -> Result<(&'a str, &'a str)> {
    let mut text = ArenaString::new_in(arena);
    loop {
        let (piece, after) =
            rest.split_once('"').ok_or_else(|| Fault::new("a quoted field is never closed"))?;
        text.push_str(piece);
        match after.strip_prefix('"') {
            Some(after) => rest = after,
            None => return Ok((text.into_bump_str(), after)),
        }
        text.push('"');
    }
}

/// Puts quotes around the end of `out`, doubling those that it holds.
fn quote(start: usize, out: &mut Vec<u8>) {
    let end = out.len();
    out.push(b'"');
    for at in start..end {
        let byte = out[at];
        out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
    }
    out.push(b'"');
    out.drain(start..end);
}
