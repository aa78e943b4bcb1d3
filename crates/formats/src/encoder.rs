//! Encodes columns as a key or a value.

use weir_plan::FormatKind;
use weir_types::{Value, limits};

use crate::delimited::Delimited;
use crate::error::{Fault, Result};
use crate::schema::{Schema, frame};
use crate::{EncodeError, Part, Registry, RegistryError, SchemaText, Spec, generate_schema};
use crate::{avro, json, kafka, protobuf};

pub struct Encoder {
    /// What every record starts with: its schema's id, and which of its messages this is.
    prefix: Vec<u8>,
    /// The only column is the whole key or value, so its NULL is Kafka's null.
    is_bare: bool,
    writer: Writer,
}

enum Writer {
    Void,
    Kafka,
    Delimited(Delimited),
    Json(json::Writer),
    Avro(avro::Writer),
    Protobuf(protobuf::Writer),
}

impl Encoder {
    /// Where the format has a registry, this registers the columns' schema under the subject, or
    /// the one that `format.schema_id` names.
    pub fn new(spec: Spec<'_>, registry: &dyn Registry) -> Result<Self, RegistryError> {
        let (writer, is_bare) = match spec.format.kind {
            _ if spec.is_void() => (Writer::Void, false),
            FormatKind::None => (Writer::Void, false),
            FormatKind::Kafka => (Writer::Kafka, true),
            FormatKind::Delimited => {
                let is_bare = spec.part == Part::Key && spec.fields.len() == 1;
                (Writer::Delimited(Delimited::new(spec.format)), is_bare)
            }
            FormatKind::Json => {
                (Writer::Json(json::Writer::new(&spec.ty())), spec.bare().is_some())
            }
            FormatKind::ProtobufNosr => {
                let message = protobuf::declared(spec)?;
                (Writer::Protobuf(protobuf::Writer::new(spec.fields, &message)?), false)
            }
            FormatKind::Avro | FormatKind::JsonSr | FormatKind::Protobuf => {
                return Self::registered(spec, registry);
            }
        };
        Ok(Self { prefix: Vec::new(), is_bare, writer })
    }

    fn registered(spec: Spec<'_>, registry: &dyn Registry) -> Result<Self, RegistryError> {
        let schema = match spec.format.schema_id {
            Some(id) => registry.by_id(id)?,
            None => generate_schema(spec)
                .map_err(|refusal| RegistryError::Incompatible(refusal.0))?
                .expect("these formats have schemas"),
        };
        let mut encoder = Self::with_schema(spec, &schema, registry)?;
        let subject = spec.part.subject(spec.topic);
        let id = match spec.format.schema_id {
            // This needs no right to write to the registry.
            Some(id) if registry.latest(&subject).is_ok_and(|latest| latest.id == id) => id,
            given => given.unwrap_or(registry.register(&subject, &schema)?),
        };
        encoder.prefix.splice(..0, frame(id));
        Ok(encoder)
    }

    /// An encoder that has yet to be given its schema's id.
    pub(crate) fn with_schema(
        spec: Spec<'_>,
        schema: &SchemaText,
        registry: &dyn Registry,
    ) -> Result<Self, RegistryError> {
        let mut prefix = Vec::new();
        let writer = match Schema::load(schema, spec.format, registry)? {
            Schema::Avro(schema) => Writer::Avro(avro::Writer::new(&spec.ty(), &schema)?),
            Schema::Json(shape) => Writer::Json(json::Writer::shaped(&spec.ty(), &shape)?),
            Schema::Protobuf(schema) => {
                let message = schema.message(spec.format.full_name.as_deref())?;
                prefix = protobuf::index(&message);
                Writer::Protobuf(protobuf::Writer::new(spec.fields, &message)?)
            }
        };
        Ok(Self { prefix, is_bare: spec.bare().is_some(), writer })
    }

    /// Appends the bytes of `row`, which has a value for each field, or gives false if the key or
    /// value is null. After an error `out` is as it was.
    pub fn encode(&mut self, row: &[Value<'_>], out: &mut Vec<u8>) -> Result<bool, EncodeError> {
        let whole = match row.first() {
            _ if !self.is_bare => Value::Struct(row),
            None | Some(Value::Null) => return Ok(false),
            Some(&only) => only,
        };
        let start = out.len();
        if !self.prefix.is_empty() {
            out.extend_from_slice(&self.prefix);
        }
        let written = match &self.writer {
            Writer::Void => return Ok(false),
            Writer::Kafka => kafka::write(&whole, out),
            Writer::Delimited(writer) => {
                writer.write(row, out);
                Ok(())
            }
            Writer::Json(writer) => writer.write(&whole, out),
            Writer::Avro(writer) => writer.write(&whole, out),
            Writer::Protobuf(writer) => writer.write(row, out),
        };
        let fault = match written {
            Ok(()) if out.len() - start <= limits::RECORD_BYTES => return Ok(true),
            Ok(()) => Fault::too_large(),
            Err(fault) => fault,
        };
        out.truncate(start);
        Err(EncodeError(fault.to_string()))
    }
}
