//! The JSON Schema of columns, in the shape that ksqlDB registers.

use serde_json::{Map, Value as Json, json};
use weir_types::{Field, SqlType};

use crate::map::entry_fields;
use crate::{Spec, connect};

pub fn generate(spec: Spec<'_>) -> String {
    match spec.bare() {
        Some(only) => nullable(&only.ty),
        None => object(spec.fields),
    }
    .to_string()
}

fn nullable(ty: &SqlType) -> Json {
    json!({"oneOf": [{"type": "null"}, required(ty)]})
}

fn object(fields: &[Field]) -> Json {
    let property = |(index, field): (usize, &Field)| {
        let choices = nullable(&field.ty)["oneOf"].take();
        (field.name.clone(), json!({"connect.index": index, "oneOf": choices}))
    };
    let properties: Map<_, _> = fields.iter().enumerate().map(property).collect();
    json!({"type": "object", "properties": properties})
}

fn required(ty: &SqlType) -> Json {
    let scalar = |json: &str, stored: &str| match connect::logical_name(ty) {
        Some(title) => {
            json!({"type": json, "title": title, "connect.version": 1, "connect.type": stored})
        }
        None => json!({"type": json, "connect.type": stored}),
    };
    match ty {
        SqlType::Boolean => json!({"type": "boolean"}),
        SqlType::String | SqlType::Null => json!({"type": "string"}),
        SqlType::Bytes => scalar("string", "bytes"),
        SqlType::Int | SqlType::Date | SqlType::Time => scalar("integer", "int32"),
        SqlType::BigInt | SqlType::Timestamp => scalar("integer", "int64"),
        SqlType::Double => scalar("number", "float64"),
        SqlType::Decimal { precision, scale } => {
            let mut schema = scalar("number", "bytes");
            schema["connect.parameters"] = connect::parameters(*precision, *scale);
            schema
        }
        SqlType::Array(element) => json!({"type": "array", "items": nullable(element)}),
        SqlType::Map(key, value) => {
            let entry = object(&entry_fields(key, value));
            json!({"type": "array", "connect.type": "map", "items": entry})
        }
        SqlType::Struct(fields) => object(fields),
    }
}
