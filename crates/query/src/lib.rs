//! Pull and push queries, inserts, and the entities that describe a catalog, without HTTP.
//!
//! A [`Pull`] reads a table's committed rows from its workers, each of which has a [`Reader`].
//! A [`Push`] reads topics, in the caller's process. Both write a [`Response`].

mod catalog;
mod dead_letters;
mod defaults;
mod entities;
mod error;
mod insert;
mod json;
mod lookup;
mod outline;
mod picked;
mod prepared;
mod pull;
mod push;
mod reader;
mod request;
mod response;
mod resume;
mod selector;
mod statements;
mod table;
mod wire;

use std::sync::Arc;

pub use catalog::{Catalog, Entry};
pub use dead_letters::{DeadLetter, Origin};
pub use error::{Error, ErrorKind};
pub use insert::{Inserter, insert_values};
pub use lookup::Lookup;
pub use outline::{Outline, Stamp};
pub use pull::Pull;
pub use push::{Push, Subscription};
pub use reader::Reader;
pub use request::{Request, Select};
pub use response::{Ending, Response, Shape};
pub use statements::{Failure, Surroundings, run_statements};
pub use table::{Table, Workers};
pub use wire::{MESSAGE_BYTES, Page, Read, Refusal, frame};

/// Where topics and their schemas are.
#[derive(Clone)]
pub struct Kafka {
    pub log: Arc<dyn weir_runtime::Log>,
    pub registry: Arc<dyn weir_formats::Registry>,
}
