//! Writes values as JSON, with each field's name spelt out beforehand.

use weir_types::{Field, SqlType, Value};

use super::chunks::find_special;
use super::schema::{Property, Shape};
use crate::error::{Fault, Result};
use crate::fields::pair;
use crate::scalar;

pub enum Writer {
    Scalar,
    Array(Box<Writer>),
    Map(Box<Writer>),
    /// A MAP as an array of objects with a key and a value, as JSON_SR has it.
    Entries(Box<Writer>),
    Object(Vec<Member>),
    /// A schema's `oneOf`: the first field of the STRUCT that is not NULL, by itself.
    Union(Vec<Writer>),
}

pub struct Member {
    name: String,
    /// `,"name":`
    label: Vec<u8>,
    column: Option<usize>,
    writer: Writer,
    when_null: WhenNull,
}

enum WhenNull {
    Write(Vec<u8>),
    Omit,
    Refuse,
}

/// Appends a value of a type as the JSON format writes it.
pub fn write_json(value: &Value<'_>, ty: &SqlType, out: &mut Vec<u8>) {
    Writer::new(ty).write(value, out).expect("only a schema refuses values");
}

impl Writer {
    pub fn new(ty: &SqlType) -> Self {
        match ty {
            SqlType::Array(element) => Self::Array(Box::new(Self::new(element))),
            SqlType::Map(_, value) => Self::Map(Box::new(Self::new(value))),
            SqlType::Struct(fields) => {
                let member = |(column, field): (usize, &Field)| {
                    let null = WhenNull::Write(b"null".into());
                    Member::new(&field.name, Some(column), Self::new(&field.ty), null)
                };
                Self::Object(fields.iter().enumerate().map(member).collect())
            }
            _ => Self::Scalar,
        }
    }

    /// Writes with the names, order and defaults of a schema.
    pub fn shaped(ty: &SqlType, shape: &Shape) -> Result<Self> {
        Ok(match (ty, shape) {
            (_, Shape::Nullable(shape)) => Self::shaped(ty, shape)?,
            (SqlType::Array(ty), Shape::Array(shape)) => {
                Self::Array(Self::shaped(ty, shape)?.into())
            }
            (SqlType::Map(_, ty), Shape::Map(shape)) => Self::Map(Self::shaped(ty, shape)?.into()),
            (SqlType::Map(_, ty), Shape::Entries(shape)) => {
                Self::Entries(Self::shaped(ty, shape)?.into())
            }
            (SqlType::Struct(fields), Shape::Object(properties)) => {
                let columns = pair(fields, properties.iter().map(|property| &*property.name));
                let members = properties.iter().zip(columns).map(|(property, column)| {
                    Member::shaped(property, fields, column).map_err(|f| f.within(&property.name))
                });
                Self::Object(members.collect::<Result<_>>()?)
            }
            (SqlType::Struct(fields), Shape::Union(choices)) => {
                let choices = fields.iter().zip(choices);
                let writers = choices.map(|(field, shape)| Self::shaped(&field.ty, shape));
                Self::Union(writers.collect::<Result<_>>()?)
            }
            (_, Shape::Scalar(_)) if !ty.is_structured() => Self::Scalar,
            _ => return Err(Fault::unfit(false)),
        })
    }

    #[inline]
    pub fn write(&self, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        match *value {
            Value::String(text) => write_string(text, out),
            Value::Null => out.extend_from_slice(b"null"),
            Value::Bytes(_) => write_quoted(value, out),
            Value::Double(number) if !number.is_finite() => write_quoted(value, out),
            Value::Array(_) | Value::Map(_) | Value::Struct(_) => return self.nested(value, out),
            _ => scalar::write_text(value, out),
        }
        Ok(())
    }

    fn nested(&self, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        // Every element is written after a comma, and the first comma becomes the bracket.
        let start = out.len();
        let [open, close] = match (self, *value) {
            (Self::Object(members), Value::Struct(row)) => {
                for member in members {
                    member.write(row, out).map_err(|fault| fault.within(&member.name))?;
                }
                *b"{}"
            }
            (Self::Array(writer), Value::Array(elements)) => {
                for element in elements {
                    out.push(b',');
                    writer.write(element, out)?;
                }
                *b"[]"
            }
            (Self::Map(writer), Value::Map(entries)) => {
                for (key, value) in entries {
                    out.push(b',');
                    match key {
                        Value::String(key) => write_string(key, out),
                        Value::Null => write_string("null", out),
                        key => write_quoted(key, out),
                    }
                    out.push(b':');
                    writer.write(value, out)?;
                }
                *b"{}"
            }
            (Self::Entries(writer), Value::Map(entries)) => {
                for (key, value) in entries {
                    out.extend_from_slice(br#",{"key":"#);
                    Self::Scalar.write(key, out)?;
                    out.extend_from_slice(br#","value":"#);
                    writer.write(value, out)?;
                    out.push(b'}');
                }
                *b"[]"
            }
            (Self::Union(writers), Value::Struct(row)) => {
                let chosen = writers.iter().zip(row).find(|(_, value)| !value.is_null());
                let (writer, value) = chosen.unwrap_or((self, &Value::Null));
                return writer.write(value, out);
            }
            _ => return Err(Fault::unfit(false)),
        };
        match out.get_mut(start) {
            Some(comma) => *comma = open,
            None => out.push(open),
        }
        out.push(close);
        Ok(())
    }
}

impl Member {
    fn new(name: &str, column: Option<usize>, writer: Writer, when_null: WhenNull) -> Self {
        let mut label = vec![b','];
        write_string(name, &mut label);
        label.push(b':');
        Self { name: name.into(), label, column, writer, when_null }
    }

    fn shaped(property: &Property, fields: &[Field], column: Option<usize>) -> Result<Self> {
        let is_nullable = matches!(property.shape, Shape::Nullable(_));
        let when_null = match &property.default {
            Some(default) if column.is_none() || !is_nullable => {
                WhenNull::Write(default.clone().into())
            }
            _ if is_nullable => WhenNull::Write(b"null".into()),
            _ if !property.is_required => WhenNull::Omit,
            _ if column.is_some() => WhenNull::Refuse,
            _ => return Err(Fault::missing()),
        };
        let writer = column.map(|column| Writer::shaped(&fields[column].ty, &property.shape));
        Ok(Self::new(&property.name, column, writer.unwrap_or(Ok(Writer::Scalar))?, when_null))
    }

    #[inline]
    fn write(&self, row: &[Value<'_>], out: &mut Vec<u8>) -> Result<()> {
        let value = self.column.and_then(|column| row.get(column)).filter(|value| !value.is_null());
        match (value, &self.when_null) {
            (Some(value), _) => {
                out.extend_from_slice(&self.label);
                return self.writer.write(value, out);
            }
            (None, WhenNull::Write(text)) => {
                out.extend_from_slice(&self.label);
                out.extend_from_slice(text);
            }
            (None, WhenNull::Omit) => {}
            (None, WhenNull::Refuse) => return Err(Fault::unfit(true)),
        }
        Ok(())
    }
}

/// Writes a scalar whose text needs no escapes as a string.
fn write_quoted(value: &Value<'_>, out: &mut Vec<u8>) {
    out.push(b'"');
    scalar::write_text(value, out);
    out.push(b'"');
}

/// Escapes as Jackson does, since the bytes of a key decide its partition.
#[inline]
fn write_string(text: &str, out: &mut Vec<u8>) {
    let mut rest = text.as_bytes();
    out.push(b'"');
    loop {
        let (plain, after) = rest.split_at(find_special(rest, 0));
        out.extend_from_slice(plain);
        let Some((&special, after)) = after.split_first() else { return out.push(b'"') };
        let hex = |digit: u8| b"0123456789ABCDEF"[usize::from(digit)];
        match special {
            b'"' | b'\\' => out.extend([b'\\', special]),
            0x08 => out.extend(b"\\b"),
            0x0c => out.extend(b"\\f"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            _ => out.extend([b'\\', b'u', b'0', b'0', hex(special >> 4), hex(special & 15)]),
        }
        rest = after;
    }
}
