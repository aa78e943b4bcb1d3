//! All that the operator reads: watched objects, Secrets, and the workers' own reports.

mod cache;
mod identity;
pub mod leaving;
pub mod link;
mod shared;
mod trim;
pub mod watches;
pub mod workers;
pub mod world;

pub use cache::{Cache, Object};
