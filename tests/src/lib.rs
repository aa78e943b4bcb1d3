//! What the tests on a real broker and a real cluster, and the benchmark, are written with.

mod namespace;
mod query;
mod record;
mod registry;
mod topic;
mod wait;
mod worker;

pub use namespace::Namespace;
pub use query::Query;
pub use record::Record;
pub use registry::Registry;
pub use topic::{Producer, Topic};
pub use wait::{PATIENCE, wait_for, wait_for_value, wait_until};
pub use worker::{Worker, binary, http_client, own_address, signal};
