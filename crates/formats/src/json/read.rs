//! Reads a JSON value by its column's type.

use bumpalo::collections::Vec as ArenaVec;
use weir_types::{Arena, Decimal, Rounding, SqlType, Value};

use super::UNION_FIELD;
use super::object::Object;
use super::scan::{Number, POWERS_OF_TEN, Scanner};
use super::text;
use crate::error::{Fault, Result};
use crate::fields::Columns;
use crate::map::{self, Entries};
use crate::{DecodeError, scalar};

/// How to read one value. A value that nobody reads is still checked against its type, so that
/// whether a record is refused does not depend on the query.
pub struct Read {
    kind: Kind,
    ty: SqlType,
    is_kept: bool,
}

enum Kind {
    /// An unread STRING, which any JSON can be.
    Anything,
    String,
    Scalar,
    Array(Box<Read>),
    /// From an object, or from an array of objects with a key and a value.
    Map(Box<Read>),
    Struct(Object),
    /// A schema's `oneOf`: the value goes to the first field that it suits.
    Union(Object),
}

/// Reads one value of a type from JSON, by the rules of the JSON format.
pub fn read_json<'a>(
    text: &'a str,
    ty: &SqlType,
    arena: &'a Arena,
) -> Result<Value<'a>, DecodeError> {
    let mut scanner = Scanner::new(text);
    let value = Read::new(ty, true).value(&mut scanner, arena)?;
    scanner.finish()?;
    Ok(value)
}

impl Read {
    pub fn new(ty: &SqlType, is_kept: bool) -> Self {
        let object = |fields| {
            let mut columns = Columns::all(fields);
            if !is_kept {
                columns.slots.fill(None);
            }
            Object::new(&columns)
        };
        let kind = match ty {
            SqlType::String if is_kept => Kind::String,
            SqlType::String => Kind::Anything,
            SqlType::Array(element) => Kind::Array(Box::new(Self::new(element, is_kept))),
            SqlType::Map(_, value) => Kind::Map(Box::new(Self::new(value, is_kept))),
            SqlType::Struct(fields) if fields.iter().any(|field| is_choice(&field.name)) => {
                Kind::Union(object(fields))
            }
            SqlType::Struct(fields) => Kind::Struct(object(fields)),
            _ => Kind::Scalar,
        };
        Self { kind, ty: ty.clone(), is_kept }
    }

    /// The commonest values are read here, inside the caller's loop.
    #[inline(always)]
    pub fn value<'a>(&self, scanner: &mut Scanner<'a>, arena: &'a Arena) -> Result<Value<'a>> {
        match (&self.kind, scanner.peek()) {
            (Kind::Anything, _) => scanner.skip().map(|()| Value::Null),
            (Kind::String, b'"') => scanner.string(arena).map(Value::String),
            (Kind::Scalar, b'-' | b'0'..=b'9') => {
                let number = scanner.number()?;
                match (number.short, &self.ty) {
                    (_, SqlType::Double) if !self.is_kept => Ok(Value::Null),
                    (Some((unscaled, scale)), SqlType::Double)
                        if (1..1 << 53).contains(&unscaled.abs()) =>
                    {
                        // Both operands are exact, so the division rounds once.
                        Ok(Value::Double(unscaled as f64 / POWERS_OF_TEN[scale as usize] as f64))
                    }
                    (Some((integer, 0)), ty) => scalar::from_integer(integer, ty, arena),
                    _ => self.fraction(number, scanner.spelling(number), arena),
                }
            }
            (Kind::Scalar, b't') if self.ty == SqlType::Boolean => {
                scanner.word("true").map(|()| Value::Boolean(true))
            }
            (Kind::Scalar, b'f') if self.ty == SqlType::Boolean => {
                scanner.word("false").map(|()| Value::Boolean(false))
            }
            (_, b'n') => scanner.word("null").map(|()| Value::Null),
            _ => scanner.apart(|scanner| self.other(scanner, arena)),
        }
    }

    /// A number that is not a short integer. An integer column drops its fraction.
    fn fraction<'a>(
        &self,
        number: Number,
        spelling: &'a str,
        arena: &'a Arena,
    ) -> Result<Value<'a>> {
        let decimal = || match number.short {
            Some((unscaled, scale)) => Ok(Decimal::new(unscaled, scale)),
            None => spelling.parse(),
        };
        match self.ty {
            SqlType::Double => scalar::parse(spelling, &self.ty, arena),
            SqlType::Decimal { .. } => scalar::from_decimal(decimal()?, &self.ty, arena),
            _ => match decimal()?.rescale(0, Rounding::Down)?.unscaled().try_into() {
                Ok(integer) => scalar::from_integer(integer, &self.ty, arena),
                Err(_) => Err(Fault::mismatch("a number this far from zero", &self.ty)),
            },
        }
    }

    fn other<'a>(&self, scanner: &mut Scanner<'a>, arena: &'a Arena) -> Result<Value<'a>> {
        let row = |object: &Object| {
            let width = if self.is_kept { object.members.len() } else { 0 };
            arena.alloc_slice_fill_copy(width, Value::Null)
        };
        match (&self.kind, scanner.peek()) {
            (Kind::String, _) => text::of(scanner, arena).map(Value::String),
            (Kind::Scalar, b'"') if self.ty != SqlType::Boolean => {
                scalar::parse(scanner.string(arena)?, &self.ty, arena)
            }
            (Kind::Array(element), b'[') => {
                let mut elements = ArenaVec::new_in(arena);
                scanner.each(b']', |scanner| {
                    let value = element.value(scanner, arena)?;
                    if self.is_kept {
                        elements.push(value);
                    }
                    Ok(())
                })?;
                Ok(Value::Array(elements.into_bump_slice()))
            }
            (Kind::Map(value), first @ (b'{' | b'[')) => {
                let mut entries = Entries::new_in(arena);
                scanner.each(if first == b'{' { b'}' } else { b']' }, |scanner| {
                    let entry = match first {
                        b'{' => (Value::String(scanner.key(arena)?), value.value(scanner, arena)?),
                        _ => value.entry(scanner, arena)?,
                    };
                    if self.is_kept {
                        entries.push(entry);
                    }
                    Ok(())
                })?;
                Ok(map::distinct(entries))
            }
            (Kind::Struct(object) | Kind::Union(object), b'{')
                if !self.is_bare_choice(*scanner, arena) =>
            {
                let row = row(object);
                object.read(scanner, row, arena)?;
                Ok(Value::Struct(row))
            }
            (Kind::Union(object), _) => {
                let row = row(object);
                let start = *scanner;
                let found = start.clone().raw()?;
                let mut suited = object.members.iter().filter(|member| member.read.suits(found));
                let chosen = suited.find(|member| {
                    *scanner = start;
                    member.read(scanner, row, arena).is_ok()
                });
                chosen.ok_or_else(|| Fault::mismatch(describe(found), &self.ty))?;
                Ok(Value::Struct(row))
            }
            _ => Err(Fault::mismatch(describe(scanner.raw()?), &self.ty)),
        }
    }

    /// Reads `{"key": …, "value": …}`, where this reads the value.
    fn entry<'a>(
        &self,
        scanner: &mut Scanner<'a>,
        arena: &'a Arena,
    ) -> Result<(Value<'a>, Value<'a>)> {
        let malformed = || Fault::new("a MAP's entry must be an object with a key and a value");
        let (mut key, mut value) = (Value::Null, Value::Null);
        if scanner.peek() != b'{' {
            return Err(malformed());
        }
        scanner.each(b'}', |scanner| {
            match scanner.key(arena)? {
                "key" => key = Self::new(&SqlType::String, true).value(scanner, arena)?,
                "value" => value = self.value(scanner, arena)?,
                _ => return Err(malformed()),
            }
            Ok(())
        })?;
        Ok((key, value))
    }

    /// Whether the object at the cursor is one choice of a union, not the STRUCT written out.
    fn is_bare_choice<'a>(&self, mut scanner: Scanner<'a>, arena: &'a Arena) -> bool {
        matches!(self.kind, Kind::Union(_))
            && !scanner.open(b'}').and_then(|_| scanner.key(arena)).is_ok_and(is_choice)
    }

    /// Whether JSON of this type is spelt like `found`, with no coercion.
    fn suits(&self, found: &str) -> bool {
        match self.ty {
            SqlType::String | SqlType::Bytes => found.starts_with('"'),
            SqlType::Double | SqlType::Decimal { .. } => describe(found) == "a number",
            SqlType::Boolean | SqlType::Array(_) | SqlType::Map(..) | SqlType::Struct(_) => true,
            _ => found.parse::<i64>().is_ok(),
        }
    }
}

fn is_choice(name: &str) -> bool {
    name.get(..UNION_FIELD.len()).is_some_and(|start| start.eq_ignore_ascii_case(UNION_FIELD))
}

fn describe(json: &str) -> &'static str {
    match json.bytes().next() {
        Some(b'"') => "a string",
        Some(b'{') => "an object",
        Some(b'[') => "an array",
        Some(b't' | b'f') => "a boolean",
        _ => "a number",
    }
}
