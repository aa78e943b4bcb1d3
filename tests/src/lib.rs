//! What the tests on a real broker and a real cluster, and the benchmark, are written with.

mod record;
mod registry;
mod topic;
mod wait;

pub use record::Record;
pub use registry::Registry;
pub use topic::{Producer, Topic};
pub use wait::{PATIENCE, wait_for, wait_for_value, wait_until};
