//! Commit, restore and epochs, over a log, a store and a clock.
//!
//! [`deploy`] turns a plan into a [`Deployment`], and each [`Worker`] runs its share of one. A
//! [`Runner`] takes a process from one deployment to the next. Both are synchronous step functions,
//! so the same code runs on Kafka and in a simulation.

mod clock;
mod deploy;
mod deployment;
mod incident;
mod latest;
mod log;
mod memory;
mod mode;
mod monitor;
mod partitioner;
mod query_id;
mod recent;
mod runner;
mod shape;
mod status;
mod store;
mod tail;
mod transient;
mod versioned;
mod worker;

pub use clock::{Clock, ManualClock, SystemClock};
pub use deploy::{
    CoPartitioning, Refusal, Request, Start, declare, deploy, prepare, publish, recorded, remove,
};
pub use deployment::{Deployment, Epoch, Layout, OnBadRecord, Ordinal, Settings, TaskId};
pub use incident::{Incident, IncidentKind};
pub use log::{
    Cursor, Destination, Fetched, Load, Log, LogError, Place, Position, Reader, TopicInfo,
    TopicSpec, UNSTAMPED, Writer,
};
pub use memory::{MemoryLog, MemoryStore, StoredRecord};
pub use mode::{Mode, Offsets, Transition};
pub use monitor::{Freshness, Monitor, Monitors};
pub use partitioner::Partitioner;
pub use query_id::QueryId;
pub use recent::Recent;
pub use runner::Runner;
pub use shape::{Announcement, Era, Following, Shapes, can_read, same_records};
pub use status::{Activity, InputStatus, RestoreStatus, Status, Totals};
pub use store::{Batch, Store};
pub use tail::Tail;
pub use transient::{Transient, TransientError};
pub use versioned::{FormatError, from_json};
pub use worker::{Budget, RowSink, Services, Step, Stop, Worker};
