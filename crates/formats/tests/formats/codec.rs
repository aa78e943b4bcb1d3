//! A value's format, columns and registry, with rows spelt as JSON.

use weir_formats::{DecodeError, Decoder, Encoder, MemoryRegistry, Part, Registry, SchemaKind};
use weir_formats::{SchemaText, Spec, infer, read_json, write_json};
use weir_plan::{Format, FormatKind};
use weir_types::{Arena, Field, SqlType, Value};

pub const SUBJECT: &str = "topic-value";

pub struct Codec {
    pub format: Format,
    pub fields: Vec<Field>,
    pub registry: MemoryRegistry,
}

pub fn fields<const N: usize>(columns: [(&str, SqlType); N]) -> Vec<Field> {
    columns.map(|(name, ty)| Field::new(name, ty)).into()
}

impl Codec {
    pub fn new(kind: FormatKind, fields: Vec<Field>) -> Self {
        Self { format: Format::new(kind), fields, registry: MemoryRegistry::default() }
    }

    /// With the columns of a schema, which is registered as id 1 and written with.
    pub fn of_schema(kind: SchemaKind, text: &str) -> Self {
        let format = match kind {
            SchemaKind::Avro => FormatKind::Avro,
            SchemaKind::Json => FormatKind::JsonSr,
            SchemaKind::Protobuf => FormatKind::Protobuf,
        };
        let mut codec = Self::new(format, Vec::new());
        codec.format.schema_id =
            codec.registry.register(SUBJECT, &SchemaText::new(kind, text)).ok();
        codec.fields = infer(&codec.format, "topic", Part::Value, &codec.registry).unwrap().fields;
        codec
    }

    pub fn spec(&self) -> Spec<'_> {
        Spec { format: &self.format, fields: &self.fields, topic: "topic", part: Part::Value }
    }

    pub fn ty(&self) -> SqlType {
        SqlType::Struct(self.fields.clone())
    }

    /// The columns as SQL declares them, without quotes.
    pub fn columns(&self) -> String {
        let columns: Vec<_> = self.fields.iter().map(Field::to_string).collect();
        columns.join(", ").replace('`', "")
    }

    pub fn encode(&self, row: &str) -> Result<Vec<u8>, String> {
        let arena = Arena::new();
        let Ok(Value::Struct(row)) = read_json(row, &self.ty(), &arena) else { panic!("{row}") };
        let mut encoder =
            Encoder::new(self.spec(), &self.registry).map_err(|error| error.to_string())?;
        let mut bytes = Vec::new();
        encoder.encode(row, &mut bytes).map_err(|error| error.0)?;
        Ok(bytes)
    }

    /// A decoder of the fields for which `is_read` holds, each into its own position.
    pub fn decoder(&self, is_read: impl Fn(usize) -> bool) -> Decoder {
        let slots: Vec<_> = (0..self.fields.len()).map(|n| is_read(n).then_some(n)).collect();
        Decoder::new(self.spec(), &slots)
    }

    pub fn decode_with<'a>(
        &self,
        decoder: &mut Decoder,
        bytes: &'a [u8],
        arena: &'a Arena,
    ) -> Result<Value<'a>, String> {
        let row = arena.alloc_slice_fill_copy(self.fields.len(), Value::Null);
        if let Err(DecodeError::NeedsSchema(id)) = decoder.decode(bytes, row, arena) {
            decoder.learn(id, &self.registry).unwrap();
        }
        let is_present = decoder.decode(bytes, row, arena).map_err(|error| error.to_string())?;
        Ok(if is_present { Value::Struct(row) } else { Value::Null })
    }

    pub fn decode(&self, bytes: impl AsRef<[u8]>) -> Result<String, String> {
        let (arena, mut json) = (Arena::new(), Vec::new());
        let row = self.decode_with(&mut self.decoder(|_| true), bytes.as_ref(), &arena)?;
        write_json(&row, &self.ty(), &mut json);
        Ok(String::from_utf8(json).unwrap())
    }

    pub fn latest_schema(&self) -> String {
        self.registry.latest(SUBJECT).unwrap().schema.text
    }
}

/// A record of schema 1.
pub fn framed(body: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 0, 1], body].concat()
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, impl ToString>, reason: &str) {
    let error = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(error.contains(reason), "{error}");
}
