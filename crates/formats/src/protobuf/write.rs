//! Writes columns as a Protobuf message, by steps compiled from both.

use prost_reflect::{Cardinality, FieldDescriptor, Kind, MessageDescriptor};
use weir_types::{Field, SqlType, Value};

use super::members::{self, Element, Member};
use super::single::{Single, raw_scalar};
use super::wire::{WireType, write_nested};
use crate::error::{Fault, Result};
use crate::fields::pair;
use crate::map;

/// In order of field number, as Java writes them.
pub struct Writer(Vec<FieldWrite>);

struct FieldWrite {
    number: u32,
    name: String,
    column: usize,
    /// The field's position in the column, if that is a `oneof`.
    choice: Option<usize>,
    write: Write,
    is_packed: bool,
    is_required: bool,
    /// A default value is written, since leaving it out would mean NULL or a shorter array.
    keeps_default: bool,
}

enum Write {
    Scalar(Kind, WireType),
    Single(Single),
    Message(Writer),
}

impl Writer {
    pub fn new(fields: &[Field], message: &MessageDescriptor) -> Result<Self> {
        let members = Member::all(message);
        let mut writes = Vec::new();
        for (member, column) in members.iter().zip(pair(fields, members.iter().map(Member::name))) {
            match (member, column.map(|column| (column, &fields[column].ty))) {
                (Member::Field(field), Some((column, ty))) => {
                    writes.push(FieldWrite::new(field, ty, column, None)?);
                }
                (Member::Field(field), None) if field.cardinality() == Cardinality::Required => {
                    return Err(Fault::missing().within(field.name()));
                }
                (Member::Oneof(_, choices), Some((column, SqlType::Struct(inner)))) => {
                    for (field, choice) in
                        choices.iter().zip(pair(inner, choices.iter().map(|field| field.name())))
                    {
                        if let Some(choice) = choice {
                            writes.push(FieldWrite::new(
                                field,
                                &inner[choice].ty,
                                column,
                                Some(choice),
                            )?);
                        }
                    }
                }
                (_, None) => {}
                (_, Some(_)) => return Err(Fault::unfit(false).within(member.name())),
            }
        }
        writes.sort_by_key(|write| write.number);
        Ok(Self(writes))
    }

    pub fn write(&self, row: &[Value<'_>], out: &mut Vec<u8>) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|field| field.all(row, out).map_err(|fault| fault.within(&field.name)))
    }
}

impl FieldWrite {
    fn new(
        field: &FieldDescriptor,
        ty: &SqlType,
        column: usize,
        choice: Option<usize>,
    ) -> Result<Self> {
        let is_repeated = members::is_repeated(field);
        let element = match ty {
            SqlType::Array(element) if is_repeated => Some((**element).clone()),
            SqlType::Map(key, value) if is_repeated => {
                Some(SqlType::Struct(map::entry_fields(key, value).into()))
            }
            SqlType::Array(_) | SqlType::Map(..) => None,
            _ => (!is_repeated).then(|| ty.clone()),
        };
        let write = match (Element::of(field), element) {
            (Element::Message(message), Some(SqlType::Struct(fields))) => {
                Writer::new(&fields, &message).map(Write::Message)
            }
            (Element::Single(Single::Scalar(kind)), Some(_)) => {
                Ok(Write::Scalar(kind.clone(), WireType::of(&kind)))
            }
            (Element::Single(single), Some(_)) => Ok(Write::Single(single)),
            _ => Err(Fault::unfit(false)),
        };
        Ok(Self {
            number: field.number(),
            name: field.name().into(),
            column,
            choice,
            write: write.map_err(|fault| fault.within(field.name()))?,
            is_packed: field.is_packed(),
            is_required: field.cardinality() == Cardinality::Required,
            keeps_default: is_repeated || field.supports_presence(),
        })
    }

    /// Writes every occurrence of the field.
    #[inline]
    fn all(&self, row: &[Value<'_>], out: &mut Vec<u8>) -> Result<()> {
        let value = match (row[self.column], self.choice) {
            (Value::Struct(choices), Some(choice)) => choices[choice],
            (value, _) => value,
        };
        match (value, &self.write) {
            (Value::Null, _) if self.is_required => Err(Fault::unfit(true)),
            (Value::Null | Value::Array([]), _) => Ok(()),
            (Value::Array(elements), Write::Scalar(kind, wire)) if self.is_packed => {
                write_nested(self.number, out, |out| {
                    elements.iter().try_for_each(|element| {
                        raw_scalar(kind, element).map(|raw| wire.write(raw, out))
                    })
                })
            }
            (Value::Array(elements), _) => {
                elements.iter().try_for_each(|element| self.one(element, out))
            }
            (Value::Map(entries), _) => entries
                .iter()
                .try_for_each(|&(key, value)| self.one(&Value::Struct(&[key, value]), out)),
            _ => self.one(&value, out),
        }
    }

    #[inline]
    fn one(&self, value: &Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        match (&self.write, *value) {
            (Write::Scalar(kind, wire), _) => {
                let raw = raw_scalar(kind, value)?;
                if self.keeps_default {
                    wire.write_tag(self.number, out);
                    wire.write(raw, out);
                } else {
                    wire.write_unless_default(self.number, raw, out);
                }
                Ok(())
            }
            (Write::Single(single), _) => {
                write_nested(self.number, out, |out| single.write_message(value, out))
            }
            (Write::Message(writer), Value::Struct(row)) => {
                write_nested(self.number, out, |out| writer.write(row, out))
            }
            (Write::Message(_), _) => Err(Fault::unfit(value.is_null())),
        }
    }
}
