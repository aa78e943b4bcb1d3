//! The Avro schema of columns, in the shape that ksqlDB registers.

use std::collections::HashSet;

use serde_json::{Value as Json, json};
use weir_types::{Field, SqlType};

use crate::fields::{is_identifier, without_punctuation};
use crate::{Spec, Unsupported, connect};

const NAMESPACE: &str = "io.confluent.ksql.avro_schemas";

/// The name of the record that is a relation's key: `PAGE_VIEWS` gives `PageViewsKey`.
pub fn key_name(relation: &str) -> String {
    let mut name = String::new();
    for word in relation.split(|letter: char| !letter.is_ascii_alphanumeric()) {
        let (first, rest) = word.split_at(word.len().min(1));
        name.extend([first.to_uppercase(), rest.to_lowercase()]);
    }
    let guard = if name.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" };
    format!("{NAMESPACE}.{guard}{name}Key")
}

pub fn generate(spec: Spec<'_>) -> Result<String, Unsupported> {
    let default = format!("{NAMESPACE}.KsqlDataSourceSchema");
    let full_name = spec.format.full_name.as_deref().unwrap_or(&default);
    full_name.split('.').try_for_each(check_name)?;
    let (namespace, name) = full_name.rsplit_once('.').unwrap_or(("", full_name));
    Ok(Generator { namespace, names: HashSet::new() }.required(&spec.ty(), name)?.to_string())
}

struct Generator<'a> {
    namespace: &'a str,
    /// Of the records so far.
    names: HashSet<String>,
}

impl Generator<'_> {
    /// A nested record is named by the path to it, which is `name`.
    fn required(&mut self, ty: &SqlType, name: &str) -> Result<Json, Unsupported> {
        let marked = connect::logical_name(ty);
        let logical = |stored: &str, logical: &str| {
            json!({
                "type": stored, "connect.version": 1,
                "connect.name": marked, "logicalType": logical,
            })
        };
        Ok(match ty {
            SqlType::Boolean => json!("boolean"),
            SqlType::Int => json!("int"),
            SqlType::BigInt => json!("long"),
            SqlType::Double => json!("double"),
            SqlType::String | SqlType::Null => json!("string"),
            SqlType::Bytes => json!("bytes"),
            SqlType::Date => logical("int", "date"),
            SqlType::Time => logical("int", "time-millis"),
            SqlType::Timestamp => logical("long", "timestamp-millis"),
            SqlType::Decimal { precision, scale } => json!({
                "type": "bytes", "scale": scale, "precision": precision, "connect.version": 1,
                "connect.parameters": connect::parameters(*precision, *scale),
                "connect.name": marked, "logicalType": "decimal",
            }),
            SqlType::Array(element) => {
                json!({"type": "array", "items": ["null", self.required(element, name)?]})
            }
            SqlType::Map(key, value) => {
                let (mut entry, full_name) = self.record(name);
                entry["fields"] = json!([
                    self.field("key", key, &format!("{name}_MapKey"))?,
                    self.field("value", value, &format!("{name}_MapValue"))?,
                ]);
                entry["connect.internal.type"] = json!("MapEntry");
                json!({"type": "array", "items": entry, "connect.name": full_name})
            }
            SqlType::Struct(fields) => {
                let (mut record, full_name) = self.record(name);
                record["fields"] = self.fields(fields, name)?;
                record["connect.name"] = json!(full_name);
                record
            }
        })
    }

    /// The start of a record, and its full name. Only the outermost states the namespace.
    fn record(&mut self, name: &str) -> (Json, String) {
        let is_outermost = self.names.is_empty();
        let mut name = name.to_owned();
        // `A_B` and `A`->`B` have the same path, and Avro allows a name only once.
        while !self.names.insert(name.clone()) {
            name.push('_');
        }
        let mut record = json!({"type": "record", "name": name});
        if self.namespace.is_empty() {
            return (record, name);
        }
        if is_outermost {
            record["namespace"] = json!(self.namespace);
        }
        (record, format!("{}.{name}", self.namespace))
    }

    fn fields(&mut self, fields: &[Field], record: &str) -> Result<Json, Unsupported> {
        let mut names = HashSet::new();
        let field = |field: &Field| {
            let name = without_punctuation(&field.name);
            check_name(&name)?;
            if !names.insert(name.clone()) {
                return Err(Unsupported(format!("two columns are `{name}` in Avro; rename one")));
            }
            self.field(&name, &field.ty, &format!("{record}_{name}"))
        };
        fields.iter().map(field).collect()
    }

    fn field(&mut self, name: &str, ty: &SqlType, path: &str) -> Result<Json, Unsupported> {
        Ok(json!({"name": name, "type": ["null", self.required(ty, path)?], "default": null}))
    }
}

/// Java's Avro, unlike the specification, takes the letters of any alphabet.
fn check_name(name: &str) -> Result<(), Unsupported> {
    if is_identifier(&name.replace(char::is_alphabetic, "a")) {
        return Ok(());
    }
    Err(Unsupported(format!(
        "`{name}` is not a name in Avro; use letters, digits and underscores, with no digit first"
    )))
}
