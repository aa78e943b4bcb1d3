//! The PROTOBUF and PROTOBUF_NOSR formats.

mod generate;
mod members;
mod read;
mod schema;
mod single;
mod wire;
mod write;

pub use generate::generate;
pub use members::sql_type;
pub use read::{FileReader, Reader};
pub use schema::{Schema, declared, index};
pub use write::Writer;
