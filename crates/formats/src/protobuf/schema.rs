//! Parses a `.proto` file with its imports, and finds its messages.

use prost_reflect::{FileDescriptor, MessageDescriptor};
use protox::file::{File, FileResolver, GoogleFileResolver};
use weir_types::pack::write_signed;

use super::generate;
use crate::Spec;
use crate::error::{Fault, Result};
use crate::schema::Import;

const ROOT: &str = "weir-root.proto";
const META: &str = "confluent/meta.proto";

/// Files that Schema Registry lets a schema import without a reference, beside Google's core ones.
const BUILT_IN: [(&str, &str, &str); 6] = [
    (
        META,
        "confluent",
        r#"import "google/protobuf/descriptor.proto";
        message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
        message Meta {
            string doc = 1; map<string, string> params = 2;
            repeated string tags = 3; repeated Rule rules = 4;
        }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "confluent.type",
        "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "google.type",
        "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "google.type",
        "message TimeOfDay {
            int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4;
        }",
    ),
    (
        "google/type/money.proto",
        "google.type",
        "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/latlng.proto",
        "google.type",
        "message LatLng { double latitude = 1; double longitude = 2; }",
    ),
];

pub struct Schema(FileDescriptor);

/// The only files that a schema can import: none is ever read from disk.
struct Files(Vec<Import>);

impl Schema {
    pub fn parse(text: &str, mut imports: Vec<Import>) -> Result<Self> {
        imports.push(Import { name: ROOT.into(), text: text.into() });
        let mut compiler = protox::Compiler::with_file_resolver(Files(imports));
        compiler.open_file(ROOT).map_err(|error| Fault::new(error.to_string()))?;
        Ok(Self(compiler.descriptor_pool().get_file_by_name(ROOT).expect("it was just opened")))
    }

    /// Every message of the file, nested ones too.
    pub fn messages(&self) -> impl Iterator<Item = MessageDescriptor> {
        self.0.parent_pool().all_messages().filter(|message| message.parent_file() == self.0)
    }

    /// The message of this name, or else the first.
    pub fn message(&self, full_name: Option<&str>) -> Result<MessageDescriptor> {
        let Some(name) = full_name else {
            return self.0.messages().next().ok_or_else(|| Fault::new("it has no message"));
        };
        self.messages().find(|message| message.full_name() == name).ok_or_else(|| {
            let names: Vec<_> =
                self.0.messages().map(|message| message.full_name().to_owned()).collect();
            Fault::new(format!("it has no message `{name}`; it has {}", names.join(", ")))
        })
    }
}

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        if let Ok(file) = GoogleFileResolver::new().open_file(name) {
            return Ok(file);
        }
        if let Some((_, package, body)) = BUILT_IN.iter().find(|(known, ..)| *known == name) {
            return File::from_source(
                name,
                &format!(r#"syntax = "proto3"; package {package}; {body}"#),
            );
        }
        let import = self.0.iter().find(|import| import.name == name);
        let text = &import.ok_or_else(|| protox::Error::file_not_found(name))?.text;
        // Confluent's converters use its options without importing them.
        let import =
            if text.contains(META) { String::new() } else { format!("\nimport \"{META}\";") };
        File::from_source(name, &format!("{text}{import}"))
    }
}

/// The message that stands for the columns where there is no registry.
pub fn declared(spec: Spec<'_>) -> Result<MessageDescriptor> {
    let text = generate(spec).map_err(|refusal| Fault::new(refusal.0))?;
    Schema::parse(&text, Vec::new())?.message(None)
}

/// The bytes that follow a record's schema id, and say which message of the file it is.
pub fn index(message: &MessageDescriptor) -> Vec<u8> {
    // A descriptor's path has a field number before each position.
    let positions: Vec<_> =
        message.path().iter().skip(1).step_by(2).map(|&at| i64::from(at)).collect();
    if positions == [0] {
        return vec![0];
    }
    let mut bytes = Vec::new();
    write_signed(positions.len() as i64, &mut bytes);
    positions.into_iter().for_each(|position| write_signed(position, &mut bytes));
    bytes
}
