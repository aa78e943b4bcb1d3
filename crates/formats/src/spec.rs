//! The key or the value of a topic's records, and what each format can hold there.

use weir_plan::{Format, FormatKind};
use weir_types::{Field, SqlType};

use crate::{Unsupported, generate_schema};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Key,
    Value,
}

#[derive(Clone, Copy, Debug)]
pub struct Spec<'a> {
    pub format: &'a Format,
    pub fields: &'a [Field],
    pub topic: &'a str,
    pub part: Part,
}

impl Part {
    /// Where Schema Registry keeps the schemas of this part of a topic's records.
    pub fn subject(self, topic: &str) -> String {
        match self {
            Self::Key => format!("{topic}-key"),
            Self::Value => format!("{topic}-value"),
        }
    }
}

impl<'a> Spec<'a> {
    /// The only column, if it stands for the whole key or value.
    pub(crate) fn bare(&self) -> Option<&'a Field> {
        match self.fields {
            [only] if self.format.unwrapped && can_unwrap(self.format.kind) => Some(only),
            _ => None,
        }
    }

    /// The type of the whole key or value.
    pub(crate) fn ty(&self) -> SqlType {
        self.bare().map_or_else(|| SqlType::Struct(self.fields.to_vec()), |only| only.ty.clone())
    }

    /// Whether the bytes mean nothing, and are written as null.
    pub(crate) fn is_void(&self) -> bool {
        self.format.kind == FormatKind::None || (self.part == Part::Key && self.fields.is_empty())
    }
}

/// Whether the format can put a record around a single column.
pub fn can_wrap(kind: FormatKind) -> bool {
    !matches!(kind, FormatKind::None | FormatKind::Kafka | FormatKind::Delimited)
}

/// Whether the format can write a single column bare.
pub fn can_unwrap(kind: FormatKind) -> bool {
    !matches!(kind, FormatKind::None | FormatKind::Protobuf | FormatKind::ProtobufNosr)
}

/// Refuses columns that the format cannot hold, and properties that it does not take.
pub fn check(spec: Spec<'_>) -> Result<(), Unsupported> {
    check_properties(spec.format)?;
    let name = spec.format.kind.name();
    match (spec.format.kind, spec.fields) {
        (FormatKind::None, [first, ..]) => {
            return Err(Unsupported(format!(
                "the NONE format holds no columns, but there is `{}`; choose another format",
                first.name
            )));
        }
        (FormatKind::Kafka, [_, _, ..]) => {
            return Err(Unsupported(format!(
                "the KAFKA format holds a single column, but there are {}; use JSON or AVRO",
                spec.fields.len()
            )));
        }
        _ => {}
    }
    for field in spec.fields {
        let is_map = |ty: &SqlType| matches!(ty, SqlType::Map(..));
        if spec.part == Part::Key && field.ty.contains(&is_map) {
            return Err(Unsupported(format!(
                "the key column {field} holds a MAP, and equal maps can have different bytes; \
                 use a STRUCT or an ARRAY"
            )));
        }
        if let Some(rule) = broken_rule(spec.format.kind, &field.ty) {
            return Err(Unsupported(format!("the {name} format cannot hold {field}: {rule}")));
        }
    }
    if spec.format.schema_id.is_none() {
        generate_schema(spec)?;
    }
    Ok(())
}

fn broken_rule(kind: FormatKind, ty: &SqlType) -> Option<&'static str> {
    use SqlType::{BigInt, Bytes, Double, Int, Map, String};
    match kind {
        FormatKind::Kafka if !matches!(ty, Int | BigInt | Double | String | Bytes) => {
            Some("it has only INT, BIGINT, DOUBLE, STRING and BYTES; use JSON or AVRO")
        }
        FormatKind::Delimited if ty.is_structured() => {
            Some("it has no ARRAY, MAP or STRUCT; use JSON or AVRO")
        }
        _ if ty.contains(&|ty| matches!(ty, Map(key, _) if **key != String)) => {
            Some("the keys of a MAP must be STRING; cast them")
        }
        _ => None,
    }
}

fn check_properties(format: &Format) -> Result<(), Unsupported> {
    let kind = format.kind;
    let is_protobuf = matches!(kind, FormatKind::Protobuf | FormatKind::ProtobufNosr);
    let properties = [
        ("delimiter", format.delimiter.is_some(), kind == FormatKind::Delimited),
        ("schema id", format.schema_id.is_some(), kind.is_framed()),
        ("schema name", format.full_name.is_some(), is_protobuf || kind.is_framed()),
        ("nullable representation", format.nullable.is_some(), is_protobuf),
    ];
    if let Some((property, ..)) = properties.iter().find(|(_, given, taken)| *given && !taken) {
        let name = kind.name();
        return Err(Unsupported(format!("the {name} format takes no {property}; remove it")));
    }
    if matches!(format.delimiter, Some('"' | '\r' | '\n')) {
        return Err(Unsupported("the delimiter cannot be a quote or a line break".into()));
    }
    Ok(())
}
