//! Parses, resolves, types and plans SQL.
//!
//! [`parse`] cuts a script into statements. A [`Session`] executes each, which gives an [`Effect`]
//! for the caller to carry out: the compiler itself reads and writes no topic. [`compile_catalog`]
//! does the same for scripts that depend on each other and come in any order.

mod catalog;
mod effect;
mod error;
mod planning;
mod session;
mod settings;
mod statements;
mod syntax;
mod typing;

use weir_formats::Registry;

pub use catalog::{Script, Subject, compile_catalog};
pub use effect::*;
pub use error::{Error, ErrorKind};
pub use session::Session;
pub use settings::{OffsetReset, REPARTITION, has_effect};
pub use statements::parse_columns;
pub use syntax::{Constant, Kind as TokenKind, Statement, Template, Token, parse, tokens};

/// What the compiler may ask of the world.
pub trait Environment {
    fn registry(&self) -> &dyn Registry;
    /// How many partitions a topic has, if it exists and that is known.
    fn partitions(&self, topic: &str) -> Option<u32>;
}
