//! The AVRO format.

mod generate;
mod input;
mod parse;
mod read;
mod schema;
mod write;

pub use generate::{generate, key_name};
pub use read::Reader;
pub use schema::Schema;
pub use write::Writer;
