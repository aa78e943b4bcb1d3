//! Protobuf has no NULL for most types, so readers of a topic see a default in its place.
//!
//! A pull query shows the same, so that it agrees with a push query on the same table.

use weir_plan::{FormatKind, Relation};
use weir_types::{Arena, Field, SqlType, Value};

/// The columns of a table whose topic turns NULLs into defaults.
pub(crate) fn columns(table: &Relation) -> Option<Vec<Field>> {
    let format = &table.value_format;
    let is_protobuf = matches!(format.kind, FormatKind::Protobuf | FormatKind::ProtobufNosr);
    (is_protobuf && format.nullable.is_none() && format.schema_id.is_none())
        .then(|| table.value_fields())
}

pub(crate) fn fill<'a>(
    values: &[Value<'a>],
    fields: &[Field],
    arena: &'a Arena,
) -> &'a [Value<'a>] {
    arena.alloc_slice_fill_iter(values.iter().zip(fields).map(|(value, field)| {
        match (*value, &field.ty) {
            (Value::Struct(values), SqlType::Struct(fields)) => {
                Value::Struct(fill(values, fields, arena))
            }
            (Value::Null, SqlType::Boolean) => Value::Boolean(false),
            (Value::Null, SqlType::Int) => Value::Int(0),
            (Value::Null, SqlType::BigInt) => Value::BigInt(0),
            (Value::Null, SqlType::Double) => Value::Double(0.0),
            (Value::Null, SqlType::String) => Value::String(""),
            (Value::Null, SqlType::Bytes) => Value::Bytes(&[]),
            (Value::Null, SqlType::Array(_)) => Value::Array(&[]),
            (Value::Null, SqlType::Map(..)) => Value::Map(&[]),
            (value, _) => value,
        }
    }))
}
