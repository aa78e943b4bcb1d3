//! Spells a key or a value so that those which mean the same have the same bytes.

use std::collections::BTreeMap;

use anyhow::Result;
use weir_cases::Json;
use weir_formats::{
    Decoder, Part, Registry, RegistryError, SchemaKind, Spec, infer, schema_id, write_json,
};
use weir_plan::{Format, FormatKind};
use weir_types::{Arena, Field, SqlType, Value};

/// The most schemas that are kept, since garbage can name any number of ids.
const MAX_SCHEMAS: usize = 4096;

/// What a key or a value is compared by.
pub enum Meaning<'a> {
    Absent,
    /// It has no structure, or cannot be decoded.
    Bytes(&'a [u8]),
    Value(Json),
}

/// Reads the keys, or the values, of one topic.
pub struct Codec<'a> {
    kind: FormatKind,
    registry: &'a dyn Registry,
    /// By id, unless the registry has no such schema.
    schemas: BTreeMap<u32, Option<Schema>>,
}

struct Schema {
    decoder: Decoder,
    fields: Vec<Field>,
    is_bare: bool,
}

impl<'a> Codec<'a> {
    /// With no `kind`, it is that of the topic's subject, or else ksqlDB's usual one.
    pub fn new(
        kind: Option<FormatKind>,
        topic: &str,
        part: Part,
        registry: &'a dyn Registry,
    ) -> Result<Self> {
        let usual = || match registry.latest(&part.subject(topic)) {
            Ok(latest) => Ok(match latest.schema.kind {
                SchemaKind::Avro => FormatKind::Avro,
                SchemaKind::Json => FormatKind::JsonSr,
                SchemaKind::Protobuf => FormatKind::Protobuf,
            }),
            Err(RegistryError::NotFound(_) | RegistryError::NotConfigured) => {
                Ok(if part == Part::Key { FormatKind::Kafka } else { FormatKind::Json })
            }
            Err(error) => Err(error),
        };
        let kind = kind.map_or_else(usual, Ok)?;
        Ok(Self { kind, registry, schemas: BTreeMap::new() })
    }

    pub fn read<'b>(&mut self, bytes: Option<&'b [u8]>) -> Result<Meaning<'b>> {
        let Some(bytes) = bytes else { return Ok(Meaning::Absent) };
        let json = |text: &[u8]| serde_json::from_slice(text).ok();
        let value = match (self.kind, schema_id(bytes)) {
            (FormatKind::Json, _) => json(bytes),
            (FormatKind::JsonSr, Some((_, text))) => json(text),
            // Only a file's first message, whose index is a lone zero, has columns to be read by.
            (FormatKind::Avro, Some((id, _))) | (FormatKind::Protobuf, Some((id, [0, ..]))) => {
                self.schema(id)?.and_then(|schema| json(&schema.to_json(bytes)?))
            }
            _ => None,
        };
        Ok(match value.map(normal) {
            Some(Json::Null) => Meaning::Absent,
            Some(value) => Meaning::Value(value),
            None => Meaning::Bytes(bytes),
        })
    }

    fn schema(&mut self, id: u32) -> Result<Option<&Schema>> {
        if !self.schemas.contains_key(&id) {
            let schema = match Schema::fetch(self.kind, id, self.registry) {
                Err(RegistryError::NotFound(_) | RegistryError::Incompatible(_)) => None,
                Err(RegistryError::NotConfigured) => {
                    anyhow::bail!("{} needs --schema-registry", self.kind.name())
                }
                schema => Some(schema?),
            };
            if self.schemas.len() == MAX_SCHEMAS {
                self.schemas.clear();
            }
            self.schemas.insert(id, schema);
        }
        Ok(self.schemas[&id].as_ref())
    }
}

impl Schema {
    fn fetch(kind: FormatKind, id: u32, registry: &dyn Registry) -> Result<Self, RegistryError> {
        let is_bare = weir_formats::can_unwrap(kind);
        let format = Format { schema_id: Some(id), unwrapped: is_bare, ..Format::new(kind) };
        let fields = infer(&format, "", Part::Value, registry)?.fields;
        let slots: Vec<_> = (0..fields.len()).map(Some).collect();
        let spec = Spec { format: &format, fields: &fields, topic: "", part: Part::Value };
        let mut decoder = Decoder::new(spec, &slots);
        decoder.learn(id, registry)?;
        Ok(Self { decoder, fields, is_bare })
    }

    fn to_json(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let arena = Arena::new();
        let (mut row, mut text) = (vec![Value::Null; self.fields.len()], Vec::new());
        self.decoder.decode(bytes, &mut row, &arena).ok()?;
        match self.is_bare {
            true => write_json(&row[0], &self.fields[0].ty, &mut text),
            false => {
                write_json(&Value::Struct(&row), &SqlType::Struct(self.fields.clone()), &mut text)
            }
        }
        Some(text)
    }
}

/// Fields are in order of name, without those that are null, and numbers have no spare zeros.
fn normal(value: Json) -> Json {
    match value {
        Json::Decimal(number) => Json::Decimal(number.normalized()),
        Json::Array(items) => Json::Array(items.into_iter().map(normal).collect()),
        Json::Object(fields) => {
            let fields = BTreeMap::from_iter(fields).into_iter().filter(|(_, it)| !it.is_null());
            Json::Object(fields.map(|(name, value)| (name, normal(value))).collect())
        }
        other => other,
    }
}

impl Meaning<'_> {
    /// Bytes are shown as their text, with escapes for those that are not printable ASCII.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Absent => Json::Null,
            Self::Bytes(bytes) => Json::String(match str::from_utf8(bytes) {
                Ok(text) => text.to_owned(),
                Err(_) => bytes.escape_ascii().to_string(),
            }),
            Self::Value(value) => value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use weir_formats::{MemoryRegistry, NoRegistry, SchemaText};

    use super::*;

    #[test]
    fn an_avro_key_that_still_has_its_window_is_compared_as_bytes() {
        let record = r#"{"type":"record","name":"K","fields":[{"name":"ID","type":"int"}]}"#;
        for schema in [record, r#""int""#] {
            let registry = MemoryRegistry::default();
            let schema = SchemaText::new(SchemaKind::Avro, schema.to_owned());
            let id = registry.register("t-key", &schema).unwrap();
            let mut codec = Codec::new(None, "t", Part::Key, &registry).unwrap();
            let key = [&[0][..], &id.to_be_bytes(), &[14], &1000_i64.to_be_bytes()].concat();
            assert!(matches!(codec.read(Some(&key[..6])).unwrap(), Meaning::Value(_)));
            assert!(matches!(codec.read(Some(&key)).unwrap(), Meaning::Bytes(all) if all == key));
        }
    }

    #[test]
    fn json_means_the_same_whatever_its_spelling_and_no_digit_is_lost() {
        let mut codec = Codec::new(None, "t", Part::Value, &NoRegistry).unwrap();
        let mut read =
            |text: &str| codec.read(Some(text.as_bytes())).unwrap().to_json().to_string();
        let plain = read(r#"{"a":[100,0,1.5,null],"b":"é"}"#);
        assert_eq!(read(r#"{ "b": "\u00e9", "c": null, "a": [1.0E2, 0.00, 1.50, null] }"#), plain);
        assert_ne!(read("9007199254740993.1"), read("9007199254740993.2"));
        assert_ne!(read(r#"{"a":1}"#), read(r#"{"A":1}"#));
    }
}
