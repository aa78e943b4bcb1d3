//! A case's key or value as the bytes of its topic's format, and back.
//!
//! A schema format is written in its subject's latest schema and read by the schema that the bytes
//! name, never by the declared columns, so that a case sees what another client would.

mod schemas;
mod values;

pub use schemas::{derive, has_schema, register};

use std::str::FromStr;

use weir_formats::{DecodeError, Decoder, Encoder, MemoryRegistry, Registry, Spec};
use weir_formats::{can_unwrap, infer, schema_id};
use weir_plan::{Format, FormatKind};
use weir_types::{Arena, Field, JavaDouble, SqlType, Value};

use crate::Json;

pub fn encode(
    spec: Spec<'_>,
    json: &Json,
    registry: &MemoryRegistry,
) -> Result<Option<Vec<u8>>, String> {
    let (format, fields) = match spec.format.kind {
        _ if json.is_null() => return Ok(None),
        FormatKind::None => return Ok(None),
        FormatKind::Json => return Ok(Some(json.to_string().into())),
        FormatKind::Kafka if !is_text(spec) => (whole(spec.format), spec.fields.to_vec()),
        FormatKind::ProtobufNosr if !spec.fields.is_empty() => {
            (whole(spec.format), spec.fields.to_vec())
        }
        FormatKind::Kafka | FormatKind::Delimited | FormatKind::ProtobufNosr => {
            return Ok(Some(json.text().into()));
        }
        FormatKind::Avro | FormatKind::JsonSr | FormatKind::Protobuf => {
            derive(spec, registry)?;
            match registry.latest(&spec.part.subject(spec.topic)) {
                Ok(latest) => as_registered(spec, latest.id, registry)?,
                // A key with no columns has no schema, and is never read.
                Err(_) => return Ok(Some(json.text().into())),
            }
        }
    };
    let arena = Arena::new();
    let row = match format.unwrapped {
        true => &[values::from_json(json, &fields[0].ty, &arena)?],
        false => values::row_from_json(json, &fields, &arena)?,
    };
    let mut bytes = Vec::new();
    let mut encoder =
        Encoder::new(Spec { format: &format, fields: &fields, ..spec }, registry).map_err(text)?;
    Ok(encoder.encode(row, &mut bytes).map_err(text)?.then_some(bytes))
}

pub fn decode(
    spec: Spec<'_>,
    bytes: Option<&[u8]>,
    registry: &MemoryRegistry,
) -> Result<Json, String> {
    let Some(bytes) = bytes else { return Ok(Json::Null) };
    let as_text = || str::from_utf8(bytes).map_err(text);
    let (format, fields) = match spec.format.kind {
        FormatKind::None => return Ok(Json::Null),
        FormatKind::Json => return Json::from_str(as_text()?).map_err(text),
        FormatKind::Kafka if !is_text(spec) => (whole(spec.format), spec.fields.to_vec()),
        FormatKind::ProtobufNosr => (whole(spec.format), spec.fields.to_vec()),
        FormatKind::Kafka | FormatKind::Delimited => return Ok(Json::String(as_text()?.into())),
        FormatKind::Avro | FormatKind::JsonSr | FormatKind::Protobuf => {
            let (id, _) = schema_id(bytes).ok_or("it does not start with a schema's id")?;
            as_registered(spec, id, registry)?
        }
    };
    let slots: Vec<_> = (0..fields.len()).map(Some).collect();
    let mut decoder = Decoder::new(Spec { format: &format, fields: &fields, ..spec }, &slots);
    let (arena, mut row) = (Arena::new(), vec![Value::Null; fields.len()]);
    if let Err(DecodeError::NeedsSchema(id)) = decoder.decode(bytes, &mut row, &arena) {
        decoder.learn(id, registry).map_err(text)?;
    }
    decoder.decode(bytes, &mut row, &arena).map_err(text)?;
    let (value, ty) = match format.unwrapped {
        true => (row[0], fields[0].ty.clone()),
        false => (Value::Struct(&row), SqlType::Struct(fields)),
    };
    match value {
        Value::Double(double) if format.kind == FormatKind::Kafka && double.is_finite() => {
            Json::number(&JavaDouble(double).to_string())
        }
        Value::Struct(row) => {
            let present = |&value| if value == Value::Bytes(&[]) { Value::Null } else { value };
            values::to_json(Value::Struct(&row.iter().map(present).collect::<Vec<_>>()), &ty)
        }
        value => values::to_json(value, &ty),
    }
}

/// Whether a case gives this KAFKA key or value as text, which it does for BYTES too.
fn is_text(spec: Spec<'_>) -> bool {
    spec.fields.first().is_none_or(|only| matches!(only.ty, SqlType::String | SqlType::Bytes))
}

/// The format with the whole key or value as one column, if it allows that.
fn whole(format: &Format) -> Format {
    Format { unwrapped: can_unwrap(format.kind), ..format.clone() }
}

/// The format and the columns that hold everything in a registered schema.
fn as_registered(
    spec: Spec<'_>,
    id: u32,
    registry: &MemoryRegistry,
) -> Result<(Format, Vec<Field>), String> {
    let format = Format { schema_id: Some(id), ..whole(spec.format) };
    let fields = infer(&format, spec.topic, spec.part, registry).map_err(text)?.fields;
    Ok((format, fields))
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
