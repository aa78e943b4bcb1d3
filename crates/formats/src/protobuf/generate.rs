//! The Protobuf schema of columns, in the shape that ksqlDB registers.

use std::collections::{BTreeSet, HashMap};

use weir_plan::ProtobufNullable;
use weir_types::{Field, SqlType};

use crate::fields::is_identifier;
use crate::map::entry_fields;
use crate::{Spec, Unsupported};

/// The deepest nesting of message declarations that `protoc` parses.
const MAX_DEPTH: usize = 31;

pub fn generate(spec: Spec<'_>) -> Result<String, Unsupported> {
    let mut generator =
        Generator { nullable: spec.format.nullable, imports: BTreeSet::new(), unnamed: 0 };
    let full_name = spec.format.full_name.clone().unwrap_or_else(|| generator.next_name());
    full_name.split('.').try_for_each(check_name)?;
    let (package, name) = full_name.rsplit_once('.').unwrap_or(("", &full_name));
    let message = generator.message(name, spec.fields, 0)?;

    let mut text = String::from("syntax = \"proto3\";\n");
    if !package.is_empty() {
        text += &format!("package {package};\n");
    }
    if !generator.imports.is_empty() {
        text += "\n";
    }
    text.extend(generator.imports.iter().map(|file| format!("import \"{file}.proto\";\n")));
    Ok(text + "\n" + &message)
}

struct Generator {
    nullable: Option<ProtobufNullable>,
    imports: BTreeSet<&'static str>,
    /// How many messages have been given a default name.
    unnamed: usize,
}

impl Generator {
    fn next_name(&mut self) -> String {
        self.unnamed += 1;
        format!("ConnectDefault{}", self.unnamed)
    }

    fn message(
        &mut self,
        name: &str,
        fields: &[Field],
        depth: usize,
    ) -> Result<String, Unsupported> {
        if depth == MAX_DEPTH {
            return Err(Unsupported(format!(
                "Protobuf nests at most {MAX_DEPTH} messages; use AVRO"
            )));
        }
        let (mut body, mut nested) = (String::new(), String::new());
        check_distinct(fields)?;
        for (field, number) in fields.iter().zip(1..) {
            check_name(&field.name)?;
            let (label, ty) = match &field.ty {
                SqlType::Array(element) => ("repeated ", &**element),
                ty @ SqlType::Map(..) => ("repeated ", ty),
                ty if self.nullable == Some(ProtobufNullable::Optional) => ("optional ", ty),
                ty => ("", ty),
            };
            let type_name = match ty {
                SqlType::Struct(fields) => {
                    let name = self.next_name();
                    nested += &self.message(&name, fields, depth + 1)?;
                    name
                }
                SqlType::Map(key, value) if *ty == field.ty => {
                    let name = self.next_name() + "Entry";
                    nested += &self.message(&name, &entry_fields(key, value), depth + 1)?;
                    name
                }
                _ => self.scalar(ty).ok_or_else(|| {
                    Unsupported(format!(
                        "Protobuf cannot hold {field}: it has no ARRAY of ARRAY or of MAP; \
                         put a STRUCT between them"
                    ))
                })?,
            };
            body += &format!("{label}{type_name} {} = {number}{};\n", field.name, options(ty));
        }
        if !nested.is_empty() {
            body = body + "\n" + &nested;
        }
        let indent = |line: &str| if line.is_empty() { "\n".into() } else { format!("  {line}\n") };
        Ok(format!("message {name} {{\n{}}}\n", body.lines().map(indent).collect::<String>()))
    }

    fn scalar(&mut self, ty: &SqlType) -> Option<String> {
        if matches!(ty, SqlType::Decimal { .. }) {
            // For the option that states its precision and scale.
            self.imports.insert("confluent/meta");
        }
        let mut import = |file, name: &str| {
            self.imports.insert(file);
            Some(name.to_owned())
        };
        let (plain, wrapper) = match ty {
            SqlType::Boolean => ("bool", "Bool"),
            SqlType::Int => ("int32", "Int32"),
            SqlType::BigInt => ("int64", "Int64"),
            SqlType::Double => ("double", "Double"),
            SqlType::String | SqlType::Null => ("string", "String"),
            SqlType::Bytes => ("bytes", "Bytes"),
            SqlType::Decimal { .. } => {
                return import("confluent/type/decimal", "confluent.type.Decimal");
            }
            SqlType::Date => return import("google/type/date", "google.type.Date"),
            SqlType::Time => return import("google/type/timeofday", "google.type.TimeOfDay"),
            SqlType::Timestamp => {
                return import("google/protobuf/timestamp", "google.protobuf.Timestamp");
            }
            SqlType::Array(_) | SqlType::Map(..) | SqlType::Struct(_) => return None,
        };
        match self.nullable {
            Some(ProtobufNullable::Wrapper) => {
                import("google/protobuf/wrappers", &format!("google.protobuf.{wrapper}Value"))
            }
            _ => Some(plain.into()),
        }
    }
}

fn options(ty: &SqlType) -> String {
    let SqlType::Decimal { precision, scale } = ty else { return String::new() };
    let [precision, scale] = [("precision", precision), ("scale", scale)].map(|(key, value)| {
        format!("    {{\n      value: \"{value}\",\n      key: \"{key}\"\n    }}")
    });
    format!(" [(confluent.field_meta) = {{\n  params: [\n{precision},\n{scale}\n  ]\n}}]")
}

/// In proto3, names must differ by more than their case and their underscores.
fn check_distinct(fields: &[Field]) -> Result<(), Unsupported> {
    let mut names = HashMap::new();
    for Field { name, .. } in fields {
        if let Some(other) = names.insert(name.replace('_', "").to_lowercase(), name) {
            return Err(Unsupported(format!(
                "`{other}` and `{name}` are one name in Protobuf; rename one"
            )));
        }
    }
    Ok(())
}

fn check_name(name: &str) -> Result<(), Unsupported> {
    if is_identifier(name) {
        return Ok(());
    }
    Err(Unsupported(format!(
        "`{name}` is not a name in Protobuf; use ASCII letters, digits and `_`, with no digit first"
    )))
}
