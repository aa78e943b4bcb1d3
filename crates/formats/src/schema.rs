//! Schemas in any language: generating one for columns, and loading one with its references.

use std::collections::HashSet;

use weir_plan::{Format, FormatKind};
use weir_types::{SqlType, limits};

use crate::error::{Fault, Result};
use crate::{Registry, RegistryError, SchemaKind, SchemaText, Spec, Unsupported};
use crate::{avro, json, protobuf};

/// The first byte of a record that names its schema. A big-endian id follows.
const MAGIC: u8 = 0;
/// The most schemas that one may refer to, directly or not.
const MAX_REFERENCES: usize = 1000;
/// The most fields in a schema once its named types are written out wherever they are used.
const MAX_EXPANDED_FIELDS: usize = 100_000;

pub enum Schema {
    Avro(avro::Schema),
    Json(json::Shape),
    Protobuf(protobuf::Schema),
}

/// A schema that another refers to.
pub struct Import {
    pub name: String,
    pub text: String,
}

/// The id of a record's schema, and the bytes that follow it.
#[inline]
pub fn schema_id(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (id, rest) = bytes.strip_prefix(&[MAGIC])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), rest))
}

/// What a record that was written with this schema starts with.
pub fn frame(id: u32) -> Vec<u8> {
    [&[MAGIC][..], &id.to_be_bytes()].concat()
}

/// The schema that ksqlDB gives these columns, if the format has schemas.
pub fn generate_schema(spec: Spec<'_>) -> Result<Option<SchemaText>, Unsupported> {
    let Some(kind) = language(spec.format).filter(|_| !spec.is_void()) else { return Ok(None) };
    let text = match kind {
        SchemaKind::Avro => avro::generate(spec)?,
        SchemaKind::Json => json::generate(spec),
        SchemaKind::Protobuf => protobuf::generate(spec)?,
    };
    // A level of SQL takes several of the schema, so its JSON reaches the limit first.
    if kind != SchemaKind::Protobuf && parse_json(&text).is_err() {
        let (name, limit) = (spec.format.kind.name(), limits::NESTING);
        return Err(Unsupported(format!(
            "the columns' {name} schema nests past the limit of {limit}; flatten them, or use JSON"
        )));
    }
    Ok(Some(SchemaText::new(kind, text)))
}

fn language(format: &Format) -> Option<SchemaKind> {
    match format.kind {
        FormatKind::Avro => Some(SchemaKind::Avro),
        FormatKind::JsonSr => Some(SchemaKind::Json),
        FormatKind::Protobuf | FormatKind::ProtobufNosr => Some(SchemaKind::Protobuf),
        FormatKind::None | FormatKind::Kafka | FormatKind::Json | FormatKind::Delimited => None,
    }
}

impl Schema {
    pub fn load(
        schema: &SchemaText,
        format: &Format,
        registry: &dyn Registry,
    ) -> Result<Self, RegistryError> {
        if language(format) != Some(schema.kind) {
            let (found, name) = (schema.kind, format.kind.name());
            return Err(RegistryError::Incompatible(format!(
                "the registered schema is in {found:?}, which the {name} format does not use"
            )));
        }
        let mut imports = Vec::new();
        fetch_imports(schema, registry, &mut HashSet::new(), &mut imports, 0)?;
        Ok(match schema.kind {
            SchemaKind::Avro => Self::Avro(avro::Schema::parse(&schema.text, &imports)?),
            SchemaKind::Json => Self::Json(json::Shape::parse(&schema.text, &imports)?),
            SchemaKind::Protobuf => Self::Protobuf(protobuf::Schema::parse(&schema.text, imports)?),
        })
    }

    /// The type of a whole key or value, and its name. A Protobuf file has messages to choose from.
    pub fn root(&self, chosen: Option<&str>) -> Result<(SqlType, Option<String>)> {
        Ok(match self {
            Self::Avro(schema) => (schema.sql_type()?, schema.full_name()),
            Self::Json(shape) => (shape.sql_type(), None),
            Self::Protobuf(schema) => {
                let message = schema.message(chosen)?;
                (protobuf::sql_type(&message)?, Some(message.full_name().into()))
            }
        })
    }
}

/// Lists each import after those that it needs.
fn fetch_imports(
    schema: &SchemaText,
    registry: &dyn Registry,
    seen: &mut HashSet<String>,
    imports: &mut Vec<Import>,
    depth: usize,
) -> Result<(), RegistryError> {
    for reference in &schema.references {
        if depth == limits::NESTING {
            return Err(Fault::too_deep().into());
        }
        if seen.len() == MAX_REFERENCES {
            return Err(
                Fault::new(format!("it is past the limit of {MAX_REFERENCES} references")).into()
            );
        }
        if seen.insert(reference.name.clone()) {
            // The registry's API spells the latest version as -1.
            let version = Some(reference.version).filter(|&version| version != -1);
            let imported = registry.version(&reference.subject, version)?.schema;
            fetch_imports(&imported, registry, seen, imports, depth + 1)?;
            imports.push(Import { name: reference.name.clone(), text: imported.text });
        }
    }
    Ok(())
}

impl From<Fault> for RegistryError {
    fn from(fault: Fault) -> Self {
        Self::Incompatible(format!("the schema cannot be used: {fault}"))
    }
}

/// Bounds the writing out of named types, which may hold themselves or double at each level.
pub struct Expansion<Name> {
    open: Vec<Name>,
    fields: usize,
}

impl<Name: PartialEq> Expansion<Name> {
    pub fn new() -> Self {
        Self { open: Vec::new(), fields: 0 }
    }

    /// Writes out a type with `expand`, unless it is inside itself.
    pub fn of<T>(
        &mut self,
        name: Name,
        expand: impl FnOnce(&mut Self) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        self.fields += 1;
        if self.fields > MAX_EXPANDED_FIELDS {
            return Err(Fault::new(format!(
                "it is past the limit of {MAX_EXPANDED_FIELDS} fields"
            )));
        }
        if self.open.len() == limits::NESTING {
            return Err(Fault::too_deep());
        }
        if self.open.contains(&name) {
            return Ok(None);
        }
        self.open.push(name);
        let expanded = expand(self);
        self.open.pop();
        expanded
    }
}

pub fn parse_json(text: &str) -> Result<serde_json::Value> {
    serde_json::from_str(text).map_err(|error| Fault::new(format!("it is not JSON: {error}")))
}
