//! The runtime on Kafka and RocksDB.

mod blobs;
mod blocks;
mod http;
mod memory;
mod metrics;
mod process;
pub mod socket;
mod store;

pub use process::{Options, run};
pub use store::RocksStore;
