//! The runtime on the in-memory log.

mod changes;
mod faults;
mod incidents;
mod shuffles;
mod simulation;
mod stored;
mod time;
mod workloads;
mod world;
