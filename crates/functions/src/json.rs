//! Reads parts of JSON text without building a tree, and writes JSON.

use bumpalo::collections::String as ArenaString;
use jiter::{Jiter, JiterError};
use weir_types::{Arena, SqlType, Value};

use crate::EvalError;
use crate::call::push;
use crate::print::{list, print};

type Result<T> = std::result::Result<T, EvalError>;

/// Text that starts with a value, unless it is empty or malformed. What follows that is ignored.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a str);

impl From<JiterError> for EvalError {
    fn from(_: JiterError) -> Self {
        Self("the text is not valid JSON")
    }
}

impl<'a> Json<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_ascii())
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn source(self) -> &'a str {
        self.0
    }

    /// The value alone, checked.
    pub fn first(self) -> Result<Self> {
        self.take(&mut Jiter::new(self.0.as_bytes()))
    }

    fn take(self, reader: &mut Jiter<'_>) -> Result<Self> {
        let peek = reader.peek()?;
        let start = reader.current_index();
        reader.known_skip(peek)?;
        Ok(Self(&self.0[start..reader.current_index()]))
    }

    /// Visits an array's elements, checked.
    pub fn elements(self, mut visit: impl FnMut(Self) -> Result<()>) -> Result<()> {
        let mut reader = Jiter::new(self.0.as_bytes());
        let mut next = reader.next_array()?;
        while next.is_some() {
            visit(self.take(&mut reader)?)?;
            next = reader.array_step()?;
        }
        Ok(())
    }

    /// Visits an object's names and values, checked.
    pub fn members(
        self,
        arena: &'a Arena,
        mut visit: impl FnMut(&'a str, Self) -> Result<()>,
    ) -> Result<()> {
        let mut reader = Jiter::new(self.0.as_bytes());
        let mut next = reader.next_object()?.map(|name| &*arena.alloc_str(name));
        while let Some(name) = next {
            visit(name, self.take(&mut reader)?)?;
            next = reader.next_key()?.map(|name| &*arena.alloc_str(name));
        }
        Ok(())
    }

    /// A string's content, or any other value's compact text. The value is a checked one.
    pub fn text(self, arena: &'a Arena) -> Result<&'a str> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(plain) if !plain.contains('\\') => Ok(plain),
            Some(_) => Ok(arena.alloc_str(Jiter::new(self.0.as_bytes()).next_str()?)),
            None => self.compact(arena),
        }
    }

    /// A checked value without spaces or needless escapes. Numbers stay as they were written.
    pub fn compact(self, arena: &'a Arena) -> Result<&'a str> {
        let is_loose = |byte: u8| byte <= b' ' || byte == b'\\';
        if !self.0.bytes().any(is_loose) {
            return Ok(self.0);
        }
        let (mut rest, mut out) = (self.0, ArenaString::with_capacity_in(self.0.len(), arena));
        while let Some(end) = rest.bytes().position(|byte| byte <= b' ' || byte == b'"') {
            out.push_str(&rest[..end]);
            rest = rest[end..].trim_ascii_start();
            if rest.starts_with('"') {
                let mut reader = Jiter::new(rest.as_bytes());
                write_string(reader.next_str()?, &mut out);
                rest = &rest[reader.current_index()..];
            }
        }
        out.push_str(rest);
        Ok(out.into_bump_str())
    }
}

pub fn write_string(mut text: &str, out: &mut ArenaString<'_>) {
    out.push('"');
    while let Some(at) = text.bytes().position(|byte| byte < b' ' || byte == b'"' || byte == b'\\')
    {
        out.push_str(&text[..at]);
        match text.as_bytes()[at] {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            0x08 => out.push_str("\\b"),
            0x0c => out.push_str("\\f"),
            control => push(out, format_args!("\\u{control:04X}")),
        }
        text = &text[at + 1..];
    }
    out.extend([text, "\""]);
}

/// Bytes, dates and times are strings, as a cast prints them.
pub fn write(value: &Value<'_>, ty: &SqlType, out: &mut ArenaString<'_>) -> Result<()> {
    match (*value, ty) {
        (Value::Array(values), SqlType::Array(element)) => {
            list(["[", ",", "]"], values, out, |value, out| write(value, element, out))
        }
        (Value::Map(entries), SqlType::Map(key_type, value_type)) => {
            list(["{", ",", "}"], entries, out, |(key, value), out| {
                write_quoted(key, key_type, out)?;
                out.push(':');
                write(value, value_type, out)
            })
        }
        (Value::Struct(values), SqlType::Struct(fields)) => {
            list(["{", ",", "}"], fields.iter().zip(values), out, |(field, value), out| {
                write_string(&field.name, out);
                out.push(':');
                write(value, &field.ty, out)
            })
        }
        (Value::Double(number), _) if !number.is_finite() => write_quoted(value, ty, out),
        (Value::Null | Value::Boolean(_), _) => print(value, ty, out),
        _ if ty.is_numeric() => print(value, ty, out),
        _ => write_quoted(value, ty, out),
    }
}

fn write_quoted(value: &Value<'_>, ty: &SqlType, out: &mut ArenaString<'_>) -> Result<()> {
    let mut printed = ArenaString::new_in(out.bump());
    let text = match value {
        Value::String(text) => text,
        _ => print(value, ty, &mut printed).map(|()| printed.as_str())?,
    };
    write_string(text, out);
    Ok(())
}
