//! The formats through their public API: what SQL cases cannot reach.

mod avro;
mod codec;
mod delimited;
mod json;
mod json_schema;
mod properties;
mod protobuf;
mod random;
mod registry;
