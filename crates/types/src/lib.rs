//! SQL types, values and schemas.

mod decimal;
mod double;
pub mod key;
pub mod pack;
mod record;
mod schema;
mod sql_type;
mod value;

pub use decimal::{Decimal, DecimalError, Rounding};
pub use double::JavaDouble;
pub use record::{Header, Offset, Partition, Record, Timestamp, Window};
pub use schema::{Column, ColumnKind, Schema};
pub use sql_type::{Field, SqlType};
pub use value::{Arena, OwnedValue, Value};

/// The limits that every part of Weir applies to its input.
pub mod limits {
    /// The longest SQL text, in bytes.
    pub const SQL_BYTES: usize = 256 << 10;
    /// The deepest nesting of SQL, and of a record.
    pub const NESTING: usize = 128;
    /// The largest record, in bytes.
    pub const RECORD_BYTES: usize = 16 << 20;
    /// The most hopping windows that one record may fall in.
    pub const WINDOWS_PER_RECORD: i64 = 10_000;
    /// The most elements, or characters, in a value that an expression generates.
    pub const GENERATED_ELEMENTS: usize = 1_000_000;
}
