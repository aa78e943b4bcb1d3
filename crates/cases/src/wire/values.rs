//! A case's JSON as a value of a type, and back.

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_formats::read_json;
use weir_types::{Arena, Field, SqlType, Value};

use super::text;
use crate::Json;

/// Scalars are parsed from their text, whatever their kind in JSON.
pub fn from_json<'a>(json: &Json, ty: &SqlType, arena: &'a Arena) -> Result<Value<'a>, String> {
    Ok(match (json, ty) {
        (Json::Null, _) => Value::Null,
        (Json::Array(elements), SqlType::Array(ty)) => {
            let values = elements.iter().map(|element| from_json(element, ty, arena));
            Value::Array(arena.alloc_slice_try_fill_iter(values)?)
        }
        (Json::Object(entries), SqlType::Map(_, ty)) => {
            Value::Map(arena.alloc_slice_try_fill_iter(entries.iter().map(|(key, value)| {
                from_json(value, ty, arena)
                    .map(|value| (Value::String(arena.alloc_str(key)), value))
            }))?)
        }
        (_, SqlType::Struct(fields)) => Value::Struct(row_from_json(json, fields, arena)?),
        (_, SqlType::String) => Value::String(arena.alloc_str(&json.text())),
        (_, SqlType::Boolean) => Value::Boolean(json.text().eq_ignore_ascii_case("true")),
        _ => read_json(arena.alloc_str(&json.to_string()), ty, arena)
            .map_err(|error| format!("{json}: {error}"))?,
    })
}

/// Names match in any case, and those that the type lacks are dropped.
pub fn row_from_json<'a>(
    json: &Json,
    fields: &[Field],
    arena: &'a Arena,
) -> Result<&'a [Value<'a>], String> {
    let Json::Object(given) = json else { return Err(format!("{json} is not an object")) };
    let values = fields.iter().map(|field| {
        let similar =
            || given.iter().find(|(name, _)| name.to_uppercase() == field.name.to_uppercase());
        let value = json.get(&field.name).or_else(|| similar().map(|(_, value)| value));
        value.map_or(Ok(Value::Null), |value| from_json(value, &field.ty, arena))
    });
    Ok(arena.alloc_slice_try_fill_iter(values)?)
}

pub fn to_json(value: Value<'_>, ty: &SqlType) -> Result<Json, String> {
    Ok(match (value, ty) {
        (Value::Null, _) => Json::Null,
        (Value::Boolean(value), _) => Json::Bool(value),
        (Value::Int(value) | Value::Date(value) | Value::Time(value), _) => {
            Json::Integer(value.into())
        }
        (Value::BigInt(value) | Value::Timestamp(value), _) => Json::Integer(value),
        (Value::Double(value), _) => Json::Double(value),
        (Value::Decimal(value), _) => Json::Decimal(value.to_string().parse().map_err(text)?),
        (Value::String(value), _) => Json::String(value.into()),
        (Value::Bytes(value), _) => Json::String(BASE64_STANDARD.encode(value)),
        (Value::Array(elements), SqlType::Array(ty)) => Json::Array(
            elements.iter().map(|&element| to_json(element, ty)).collect::<Result<_, _>>()?,
        ),
        (Value::Map(entries), SqlType::Map(key_type, ty)) => {
            let entry = |&(key, value)| Ok((to_json(key, key_type)?.text(), to_json(value, ty)?));
            Json::Object(entries.iter().map(entry).collect::<Result<_, String>>()?)
        }
        (Value::Struct(row), SqlType::Struct(fields)) => {
            let field =
                |(field, &value): (&Field, _)| Ok((field.name.clone(), to_json(value, &field.ty)?));
            Json::Object(fields.iter().zip(row).map(field).collect::<Result<_, String>>()?)
        }
        _ => return Err(format!("{value:?} is not a {ty}")),
    })
}
