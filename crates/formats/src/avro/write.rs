//! Writes values in an Avro schema, by steps compiled from it and their type.

use serde_json::Value as Json;
use weir_types::pack::write_signed;
use weir_types::{Field, Rounding, SqlType, Value, limits};

use super::schema::{Node, NodeId, RecordField, Scalar, Schema};
use crate::error::{Fault, Result};
use crate::fields::pair;
use crate::scalar;

pub enum Writer {
    Scalar(Scalar),
    /// Bytes that are the whole key or value, and so have no length.
    Unprefixed(SqlType),
    /// The positions in a union of null, if it has it, and of the branch for every other value.
    Nullable {
        null: Option<usize>,
        branch: usize,
        writer: Box<Writer>,
    },
    /// A STRUCT as a union: its first field that is not NULL picks the branch.
    Union {
        null: Option<usize>,
        branches: Vec<Branch>,
    },
    Array(Box<Writer>),
    Map(Box<[Writer; 2]>),
    Record(Vec<Member>),
}

pub struct Branch {
    position: usize,
    column: usize,
    writer: Writer,
}

pub struct Member {
    name: String,
    column: Option<(usize, Writer)>,
    /// The bytes for NULL: the union's null, or the field's default.
    when_null: Option<Vec<u8>>,
}

impl Writer {
    pub fn new(ty: &SqlType, schema: &Schema) -> Result<Self> {
        match schema.unprefixed_root() {
            Some(written) => Ok(Self::Unprefixed(written.clone())),
            None => Self::of(ty, schema, schema.root),
        }
    }

    fn of(ty: &SqlType, schema: &Schema, id: NodeId) -> Result<Self> {
        let inner = |ty: &SqlType, id: NodeId| Self::of(ty, schema, id);
        Ok(match (&schema[id], ty) {
            (Node::Scalar(scalar), _) if !ty.is_structured() => Self::Scalar(scalar.clone()),
            (Node::Union(branches), _) => {
                let null = schema.null_branch(branches);
                match (schema.only_branch(branches), ty) {
                    (Some(branch), _) => Self::Nullable {
                        null,
                        branch,
                        writer: inner(ty, branches[branch].1)?.into(),
                    },
                    (None, SqlType::Struct(fields)) => {
                        let columns = pair(fields, branches.iter().map(|(name, _)| name.as_str()));
                        let paired =
                            columns.into_iter().enumerate().filter_map(|(position, column)| {
                                let writer = inner(&fields[column?].ty, branches[position].1);
                                column
                                    .map(|column| Ok(Branch { position, column, writer: writer? }))
                            });
                        Self::Union { null, branches: paired.collect::<Result<_>>()? }
                    }
                    _ => return Err(Fault::unfit(false)),
                }
            }
            (Node::Array(id), SqlType::Array(ty)) => Self::Array(inner(ty, *id)?.into()),
            (Node::Array(id), SqlType::Map(key, value)) => match &schema[*id] {
                Node::Record(entry) if entry.is_pair() => Self::Map(Box::new([
                    inner(key, entry.fields[0].node)?,
                    inner(value, entry.fields[1].node)?,
                ])),
                _ => return Err(Fault::unfit(false)),
            },
            (Node::Map(id), SqlType::Map(_, ty)) => {
                let key = Self::Scalar(Scalar::Bytes { ty: SqlType::String, fixed: None });
                Self::Map(Box::new([key, inner(ty, *id)?]))
            }
            (Node::Record(record), SqlType::Struct(fields)) => {
                let members = record.fields.iter().zip(pair(fields, record.names()));
                let members = members.map(|(field, column)| {
                    Member::new(schema, field, fields, column)
                        .map_err(|fault| fault.within(&field.name))
                });
                Self::Record(members.collect::<Result<_>>()?)
            }
            _ => return Err(Fault::unfit(false)),
        })
    }

    #[inline]
    pub fn write(&self, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        let writer = match self {
            Self::Nullable { branch, writer, .. } if !value.is_null() => {
                write_size(*branch, out);
                writer
            }
            _ => self,
        };
        match writer {
            Self::Scalar(scalar) => write_scalar(scalar, value, out),
            _ => writer.nested(value, out),
        }
    }

    fn nested(&self, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        match (self, *value) {
            (Self::Record(members), Value::Struct(row)) => members.iter().try_for_each(|member| {
                member.write(row, out).map_err(|fault| fault.within(&member.name))
            }),
            (Self::Nullable { null, .. } | Self::Union { null, .. }, Value::Null) => {
                null.map(|null| write_size(null, out)).ok_or_else(|| Fault::unfit(true))
            }
            (Self::Union { branches, .. }, Value::Struct(row)) => {
                let Some(branch) = branches.iter().find(|branch| !row[branch.column].is_null())
                else {
                    return self.nested(&Value::Null, out);
                };
                write_size(branch.position, out);
                branch.writer.write(&row[branch.column], out)
            }
            (Self::Array(writer), Value::Array(elements)) => {
                write_block(elements.iter(), out, |element, out| writer.write(element, out))
            }
            (Self::Map(writers), Value::Map(entries)) => {
                write_block(entries.iter(), out, |(key, value), out| {
                    writers[0].write(key, out)?;
                    writers[1].write(value, out)
                })
            }
            (Self::Unprefixed(ty), _) => {
                with_bytes(value, ty, |bytes| out.extend_from_slice(bytes))
            }
            _ => Err(Fault::unfit(value.is_null())),
        }
    }
}

impl Member {
    fn new(
        schema: &Schema,
        field: &RecordField,
        fields: &[Field],
        column: Option<usize>,
    ) -> Result<Self> {
        let encode = |json| {
            let mut bytes = Vec::new();
            write_default(schema, field.node, json, 0, &mut bytes).map(|()| bytes)
        };
        let (null, default) = (encode(&Json::Null), field.default.as_ref().and_then(encode));
        let name = field.name.clone();
        Ok(match column {
            Some(column) => {
                let writer = Writer::of(&fields[column].ty, schema, field.node)?;
                Self { name, column: Some((column, writer)), when_null: null.or(default) }
            }
            None => {
                let bytes = default.or(null).ok_or_else(Fault::missing)?;
                Self { name, column: None, when_null: Some(bytes) }
            }
        })
    }

    #[inline]
    fn write(&self, row: &[Value<'_>], out: &mut Vec<u8>) -> Result<()> {
        match &self.column {
            Some((column, writer)) if !row[*column].is_null() => writer.write(&row[*column], out),
            _ => {
                out.extend_from_slice(self.when_null.as_ref().ok_or_else(|| Fault::unfit(true))?);
                Ok(())
            }
        }
    }
}

#[inline]
fn write_size(size: usize, out: &mut Vec<u8>) {
    write_signed(size as i64, out);
}

#[inline]
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_size(bytes.len(), out);
    out.extend_from_slice(bytes);
}

fn write_block<T, E>(
    mut elements: impl ExactSizeIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    if elements.len() > 0 {
        write_size(elements.len(), out);
    }
    elements.try_for_each(|element| write(element, out))?;
    out.push(0);
    Ok(())
}

#[inline]
fn write_scalar(written: &Scalar, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
    let unfit = || Fault::unfit(value.is_null());
    match (written, *value) {
        (Scalar::Bytes { fixed: None, .. }, Value::String(text)) => {
            write_bytes(text.as_bytes(), out)
        }
        (Scalar::Integer { .. }, _) => write_signed(scalar::integer(value).ok_or_else(unfit)?, out),
        (Scalar::Double, Value::Double(v)) => out.extend_from_slice(&v.to_le_bytes()),
        (Scalar::Float, Value::Double(v)) => out.extend_from_slice(&(v as f32).to_le_bytes()),
        (Scalar::Boolean, Value::Boolean(v)) => out.push(v.into()),
        (Scalar::Bytes { ty, fixed: None }, _) => {
            with_bytes(value, ty, |bytes| write_bytes(bytes, out))?
        }
        (Scalar::Bytes { ty, fixed: Some(size) }, _) => with_bytes(value, ty, |bytes| {
            let is_padded = matches!(value, Value::Decimal(_)) && *size <= limits::RECORD_BYTES;
            let padding =
                size.checked_sub(bytes.len()).filter(|&padding| is_padded || padding == 0)?;
            let sign = if bytes.first().is_some_and(|&byte| byte >= 0x80) { 0xff } else { 0 };
            out.extend(std::iter::repeat_n(sign, padding).chain(bytes.iter().copied()));
            Some(())
        })?
        .ok_or_else(unfit)?,
        (Scalar::Enum(symbols), Value::String(text)) => {
            write_size(symbols.iter().position(|symbol| symbol == text).ok_or_else(unfit)?, out);
        }
        _ => return Err(unfit()),
    }
    Ok(())
}

/// Gives `use_bytes` the bytes of a value that is written as bytes of type `ty`.
fn with_bytes<T>(value: &Value<'_>, ty: &SqlType, use_bytes: impl FnOnce(&[u8]) -> T) -> Result<T> {
    match (*value, ty) {
        (Value::Decimal(decimal), SqlType::Decimal { scale, .. }) => {
            Ok(decimal.rescale(*scale, Rounding::Exact)?.with_be_bytes(use_bytes))
        }
        (Value::Bytes(bytes), _) => Ok(use_bytes(bytes)),
        _ => Err(Fault::unfit(value.is_null())),
    }
}

/// Writes a default as a schema spells it, unless it is not of the type.
fn write_default(
    schema: &Schema,
    id: NodeId,
    json: &Json,
    depth: usize,
    out: &mut Vec<u8>,
) -> Option<()> {
    let inner = |id, json, out: &mut _| write_default(schema, id, json, depth + 1, out).ok_or(());
    match (&schema[id], json) {
        _ if depth > limits::NESTING || out.len() > limits::RECORD_BYTES => None,
        (Node::Null, Json::Null) => Some(()),
        (Node::Scalar(written), _) => {
            // Each character of a default for bytes is one byte.
            let bytes: Vec<_> =
                json.as_str().unwrap_or("").chars().map(|byte| byte as u8).collect();
            let value = match (written, json) {
                (Scalar::Integer { .. }, _) => Value::BigInt(json.as_i64()?),
                (Scalar::Float | Scalar::Double, _) => Value::Double(json.as_f64()?),
                (Scalar::Boolean, _) => Value::Boolean(json.as_bool()?),
                (_, Json::String(text)) if written.sql_type() == SqlType::String => {
                    Value::String(text)
                }
                (_, Json::String(_)) => Value::Bytes(&bytes),
                _ => return None,
            };
            write_scalar(written, &value, out).ok()
        }
        (Node::Union(branches), _) => {
            // Avro reads a default as the first branch; Connect also lets it be null.
            let position = if json.is_null() { schema.null_branch(branches)? } else { 0 };
            write_size(position, out);
            inner(branches.get(position)?.1, json, out).ok()
        }
        (Node::Array(id), Json::Array(elements)) => {
            write_block(elements.iter(), out, |element, out| inner(*id, element, out)).ok()
        }
        (Node::Map(id), Json::Object(entries)) => {
            write_block(entries.iter(), out, |(key, value), out| {
                write_bytes(key.as_bytes(), out);
                inner(*id, value, out)
            })
            .ok()
        }
        (Node::Record(record), Json::Object(_)) if record.is_hollow => Some(()),
        (Node::Record(record), Json::Object(given)) => record.fields.iter().try_for_each(|field| {
            inner(field.node, given.get(&field.name).or(field.default.as_ref())?, out).ok()
        }),
        _ => None,
    }
}
