//! The runtime on the in-memory log.

mod faults;
mod incidents;
mod simulation;
mod stored;
mod time;
mod world;
