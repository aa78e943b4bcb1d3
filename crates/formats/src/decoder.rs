//! Decodes a key or a value into the columns that a plan reads.

use std::collections::BTreeMap;

use weir_plan::{Format, FormatKind};
use weir_types::{Arena, Value, limits};

use crate::delimited::Delimited;
use crate::error::{Fault, Result};
use crate::fields::Columns;
use crate::schema::Schema;
use crate::{DecodeError, Registry, RegistryError, Spec, schema_id};
use crate::{avro, json, kafka, protobuf};

/// The most writer schemas that are kept, since garbage can name any number of ids.
const MAX_WRITERS: usize = 4096;

pub struct Decoder {
    format: Format,
    columns: Columns,
    is_bare: bool,
    reader: Reader,
}

enum Reader {
    Void,
    Kafka,
    Delimited(Delimited),
    /// JSON_SR too: its records describe themselves, so their schemas are never fetched.
    Json(json::Reader),
    ProtobufNosr(Result<protobuf::Reader>),
    /// By schema id. An error is why records with that id cannot be read.
    Registered(BTreeMap<u32, Result<Writer, String>>),
}

/// A reader of the records that one registered schema wrote.
enum Writer {
    Avro(avro::Reader),
    Protobuf(protobuf::FileReader),
}

impl Decoder {
    /// `slots` says where each field goes in the row, or that it is not read.
    pub fn new(spec: Spec<'_>, slots: &[Option<usize>]) -> Self {
        let columns = Columns { fields: spec.fields.to_vec(), slots: slots.to_vec() };
        let is_bare = spec.bare().is_some();
        let reader = match spec.format.kind {
            _ if spec.is_void() => Reader::Void,
            FormatKind::None => Reader::Void,
            FormatKind::Kafka => Reader::Kafka,
            FormatKind::Delimited => Reader::Delimited(Delimited::new(spec.format)),
            FormatKind::Json | FormatKind::JsonSr => {
                Reader::Json(json::Reader::new(&columns, is_bare))
            }
            FormatKind::ProtobufNosr => Reader::ProtobufNosr(
                protobuf::declared(spec).map(|message| protobuf::Reader::new(&message, &columns)),
            ),
            FormatKind::Avro | FormatKind::Protobuf => Reader::Registered(BTreeMap::new()),
        };
        Self { format: spec.format.clone(), columns, is_bare, reader }
    }

    /// Sets every slot, to NULL if the record lacks its field. Gives false if the bytes spell a
    /// null in place of a record, which means the same as no bytes.
    pub fn decode<'a>(
        &self,
        bytes: &'a [u8],
        row: &mut [Value<'a>],
        arena: &'a Arena,
    ) -> Result<bool, DecodeError> {
        if bytes.len() > limits::RECORD_BYTES {
            return Err(Fault::too_large().into());
        }
        for &slot in self.columns.slots.iter().flatten() {
            row[slot] = Value::Null;
        }
        match &self.reader {
            Reader::Void => {}
            Reader::Kafka => {
                for (field, slot) in self.columns.fields.iter().zip(&self.columns.slots) {
                    let value = kafka::read(bytes, &field.ty)?;
                    if let Some(slot) = *slot {
                        row[slot] = value;
                    }
                }
            }
            Reader::Delimited(reader) => reader.read(bytes, &self.columns, row, arena)?,
            Reader::Json(reader) => {
                let text = if self.format.kind.is_framed() { unframe(bytes)?.1 } else { bytes };
                return Ok(reader.read(text, row, arena)?);
            }
            Reader::ProtobufNosr(reader) => {
                reader.as_ref().map_err(Fault::clone)?.read(bytes, row, arena)?;
            }
            Reader::Registered(writers) => {
                let (id, body) = unframe(bytes)?;
                match writers.get(&id).ok_or(DecodeError::NeedsSchema(id))? {
                    Ok(Writer::Avro(reader)) => return Ok(reader.read(body, row, arena)?),
                    Ok(Writer::Protobuf(reader)) => reader.read(body, row, arena)?,
                    Err(reason) => return Err(DecodeError::Invalid(reason.clone())),
                }
            }
        }
        Ok(true)
    }

    /// Fetches a schema that a record named. If the registry answers that it has none, or has one
    /// that cannot be used, such records are invalid from now on. After an error, ask again.
    pub fn learn(&mut self, id: u32, registry: &dyn Registry) -> Result<(), RegistryError> {
        let Reader::Registered(writers) = &mut self.reader else { return Ok(()) };
        let schema =
            registry.by_id(id).and_then(|text| Schema::load(&text, &self.format, registry));
        let writer = match schema {
            Ok(Schema::Avro(schema)) => {
                Ok(Writer::Avro(avro::Reader::new(schema, &self.columns, self.is_bare)))
            }
            Ok(Schema::Protobuf(schema)) => {
                Ok(Writer::Protobuf(protobuf::FileReader::new(&schema, &self.columns)))
            }
            Ok(Schema::Json(_)) => unreachable!("a schema is loaded only in its format's language"),
            Err(error @ (RegistryError::NotFound(_) | RegistryError::Incompatible(_))) => {
                Err(format!("the record names schema {id}, but {error}"))
            }
            Err(error) => return Err(error),
        };
        if writers.len() == MAX_WRITERS {
            writers.clear();
        }
        writers.insert(id, writer);
        Ok(())
    }
}

#[inline]
fn unframe(bytes: &[u8]) -> Result<(u32, &[u8])> {
    schema_id(bytes).ok_or_else(|| {
        Fault::new("the record does not start with a schema's id; check the topic's format")
    })
}
