//! Bytes to rows and back.
//!
//! A [`Decoder`] or an [`Encoder`] is compiled once from a [`Spec`], and then handles each record
//! without allocating outside the arena.

mod avro;
mod connect;
mod decoder;
mod delimited;
mod encoder;
mod error;
mod fields;
mod infer;
mod json;
mod kafka;
mod map;
mod protobuf;
mod registry;
mod scalar;
mod schema;
mod spec;
mod window;

pub use avro::key_name as avro_key_name;
pub use decoder::Decoder;
pub use encoder::Encoder;
pub use error::{DecodeError, EncodeError, Unsupported};
pub use infer::{Inferred, check_schema, infer};
pub use json::{read_json, write_json};
pub use registry::{
    MemoryRegistry, NoRegistry, Reference, Registered, Registry, RegistryError, SchemaKind,
    SchemaText,
};
pub use schema::{generate_schema, schema_id};
pub use spec::{Part, Spec, can_unwrap, can_wrap, check};
pub use window::{split_window, write_window};
