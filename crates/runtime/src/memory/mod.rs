//! A log and a store in memory, for `weir run`, `weir test`, push queries and simulation.

mod log;
mod store;

pub use log::{MemoryLog, StoredRecord};
pub use store::MemoryStore;
