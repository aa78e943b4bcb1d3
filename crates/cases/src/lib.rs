//! Runs case files on the real compiler and runtime, over the in-memory log.

mod bench;
mod case;
mod catalog;
mod compare;
mod file;
mod json;
mod judge;
mod post;
mod record;
mod rest;
mod run;
mod wire;

pub use case::*;
use compare::{Numbers, compare};
pub use file::{File, parse};
pub use json::Json;
pub use run::{Resources, Run, Trial};
