//! The JSON and JSON_SR formats.

mod chunks;
mod escape;
mod generate;
mod names;
mod object;
mod read;
mod scan;
mod schema;
mod text;
mod write;

pub use generate::generate;
pub use object::Reader;
pub use read::read_json;
pub use schema::Shape;
pub use write::{Writer, write_json};

/// A schema's `oneOf` is a STRUCT with a field for each choice: this, then its position.
const UNION_FIELD: &str = "connect_union_field_";
