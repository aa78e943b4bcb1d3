//! Bytes to rows and back.

mod error;
mod registry;
mod window;

pub use error::{DecodeError, EncodeError, Unsupported};
pub use registry::{
    MemoryRegistry, NoRegistry, Reference, Registered, Registry, RegistryError, SchemaKind,
    SchemaText,
};
pub use window::{split_window, write_window};

use weir_plan::{Format, FormatKind};
use weir_types::{Arena, Field, SqlType, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part { Key, Value }
impl Part {
    pub fn subject(self, topic: &str) -> String { format!("{topic}-{}", if self == Self::Key { "key" } else { "value" }) }
}
#[derive(Clone, Copy, Debug)]
pub struct Spec<'a> { pub format: &'a Format, pub fields: &'a [Field], pub topic: &'a str, pub part: Part }
pub struct Decoder(());
impl Decoder {
    pub fn new(_: Spec<'_>, _: &[Option<usize>]) -> Self { Self(()) }
    pub fn decode<'a>(&self, _: &'a [u8], _: &mut [Value<'a>], _: &'a Arena) -> Result<(), DecodeError> { Err(DecodeError::Invalid("not landed".into())) }
    pub fn learn(&mut self, _: u32, _: &dyn Registry) -> Result<(), RegistryError> { Ok(()) }
}
pub struct Encoder(());
impl Encoder {
    pub fn new(_: Spec<'_>, _: &dyn Registry) -> Result<Self, RegistryError> { Ok(Self(())) }
    pub fn encode(&mut self, _: &[Value<'_>], _: &mut Vec<u8>) -> Result<bool, EncodeError> { Err(EncodeError("not landed".into())) }
}
pub fn check(_: Spec<'_>) -> Result<(), Unsupported> { Ok(()) }
pub fn check_schema(_: Spec<'_>, _: &dyn Registry) -> Result<(), RegistryError> { Ok(()) }
pub fn can_wrap(kind: FormatKind) -> bool { !matches!(kind, FormatKind::None | FormatKind::Kafka | FormatKind::Delimited) }
pub fn can_unwrap(kind: FormatKind) -> bool { matches!(kind, FormatKind::Json | FormatKind::JsonSr | FormatKind::Avro) }
pub struct Inferred { pub fields: Vec<Field>, pub id: u32, pub full_name: Option<String> }
pub fn infer(_: &Format, _: &str, _: Part, _: &dyn Registry) -> Result<Inferred, RegistryError> { Err(RegistryError::NotConfigured) }
pub fn write_json(_: &Value<'_>, _: &SqlType, _: &mut Vec<u8>) {}
pub fn read_json<'a>(_: &'a str, _: &SqlType, _: &'a Arena) -> Result<Value<'a>, DecodeError> { Ok(Value::Null) }
