//! The schemas that a case registers, and those that it expects to be registered.

use weir_formats::generate_schema;
use weir_formats::{MemoryRegistry, Part, Reference, Registry, SchemaKind, SchemaText, Spec};

use super::text;
use crate::{Json, TopicSpec};

/// Cases count on the ids that their topics' schemas get, from 1, so references start far above.
const FIRST_REFERENCE_ID: u32 = 1_000_000;

/// Registers the schemas of an entry of `topics`, the key's first.
pub fn register(topic: &TopicSpec, registry: &MemoryRegistry) -> Result<(), String> {
    let parts = [
        (
            Part::Key,
            &topic.key_schema,
            &topic.key_format,
            topic.key_schema_id,
            &topic.key_schema_references,
        ),
        (
            Part::Value,
            &topic.value_schema,
            &topic.value_format,
            topic.value_schema_id,
            &topic.value_schema_references,
        ),
    ];
    for (part, schema, format, id, references) in parts {
        let Some(schema) = schema.as_ref().filter(|schema| !schema.is_null()) else { continue };
        let mut schema = schema_text(schema, format.as_deref());
        for reference in references {
            schema.references.push(register_reference(reference, registry)?);
        }
        let subject = part.subject(&topic.name);
        match id {
            Some(id) => registry.register_as(id, &subject, &schema),
            None => _ = registry.register(&subject, &schema).map_err(text)?,
        }
    }
    Ok(())
}

fn register_reference(reference: &Json, registry: &MemoryRegistry) -> Result<Reference, String> {
    let (name, schema) = (reference.get("name").map(Json::text).zip(reference.get("schema")))
        .ok_or("a reference needs a name and a schema")?;
    let schema = schema_text(schema, reference.get("format").map(Json::text).as_deref());
    let id =
        (FIRST_REFERENCE_ID..).find(|&id| registry.by_id(id).is_err()).ok_or("no id is free")?;
    registry.register_as(id, &name, &schema);
    let version = registry.latest(&name).map_err(text)?.version;
    Ok(Reference { subject: name.clone(), name, version })
}

fn schema_text(schema: &Json, format: Option<&str>) -> SchemaText {
    match format.map(str::to_uppercase).as_deref() {
        Some("PROTOBUF" | "PROTOBUF_NOSR") => SchemaText::new(SchemaKind::Protobuf, schema.text()),
        Some("JSON" | "JSON_SR") => SchemaText::new(SchemaKind::Json, schema.to_string()),
        _ => SchemaText::new(SchemaKind::Avro, schema.to_string()),
    }
}

/// Gives a subject that has no schema the one of its declared columns.
pub fn derive(spec: Spec<'_>, registry: &MemoryRegistry) -> Result<(), String> {
    let subject = spec.part.subject(spec.topic);
    if spec.format.kind.is_framed() && registry.latest(&subject).is_err() {
        let schema = match spec.format.schema_id {
            Some(id) => Some(registry.by_id(id).map_err(text)?),
            None => generate_schema(spec).map_err(text)?,
        };
        schema.map(|schema| registry.register(&subject, &schema)).transpose().map_err(text)?;
    }
    Ok(())
}

/// Compares a subject's latest schema, but for blanks and the order of properties.
pub fn has_schema(
    topic: &str,
    part: Part,
    expected: &Json,
    registry: &MemoryRegistry,
) -> Result<(), String> {
    let subject = part.subject(topic);
    let actual = registry.latest(&subject).map_err(text)?.schema;
    let parse = |json: &str| serde_json::from_str::<serde_json::Value>(json).map_err(text);
    let is_equal = match actual.kind {
        SchemaKind::Protobuf => {
            actual.text.split_whitespace().eq(expected.text().split_whitespace())
        }
        SchemaKind::Avro | SchemaKind::Json => {
            parse(&actual.text)? == parse(&expected.to_string())?
        }
    };
    if is_equal {
        return Ok(());
    }
    Err(format!("the schema of {subject} is {}, not {}", actual.text, expected.text()))
}
