//! Commit, restore and epochs, over a log, a store and a clock.
//!
//! [`deploy`] turns a plan into a [`Deployment`], and each [`Worker`] runs its share of one. A
//! worker is a synchronous step function, so the same code runs on Kafka and in a simulation.

mod clock;
mod deploy;
mod deployment;
mod incident;
mod latest;
mod log;
mod memory;
mod monitor;
mod partitioner;
mod status;
mod store;
mod tail;
mod transient;
mod versioned;
mod worker;

pub use clock::{Clock, ManualClock, SystemClock};
pub use deploy::{
    CoPartitioning, Refusal, Request, Start, declare, deploy, prepare, publish, recorded,
};
pub use deployment::{Deployment, Epoch, Layout, OnBadRecord, Ordinal, QueryId, Settings, TaskId};
pub use incident::{Incident, IncidentKind};
pub use log::{
    Cursor, Destination, Fetched, Log, LogError, Place, Position, Reader, TopicInfo, TopicSpec,
    UNSTAMPED, Writer,
};
pub use memory::{MemoryLog, MemoryStore, StoredRecord};
pub use monitor::{Freshness, Monitor};
pub use partitioner::Partitioner;
pub use status::{Activity, InputStatus, Status, Totals};
pub use store::{Batch, Store};
pub use tail::Tail;
pub use transient::{Transient, TransientError};
pub use versioned::{FormatError, from_json};
pub use worker::{Budget, RowSink, Services, Step, Stop, Worker};
