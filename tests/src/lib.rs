//! What the tests on a real broker and a real cluster, and the benchmark, are written with.

mod broker;
mod machine;
mod namespace;
mod proxy;
mod query;
mod record;
mod registry;
mod server;
mod stand_in;
mod topic;
mod wait;
mod worker;

pub use broker::{Broker, Listener};
pub use machine::{MemoryLimit, SmallDisk, optional, output, setting};
pub use namespace::Namespace;
pub use proxy::{Flow, Proxy};
pub use query::Query;
pub use record::Record;
pub use registry::Registry;
pub use server::{Server, Servers, TOKEN};
pub use stand_in::StandIn;
pub use topic::{Producer, Topic};
pub use wait::{PATIENCE, wait_for, wait_for_value, wait_until};
pub use worker::{Worker, binary, http_client, own_address, signal};
