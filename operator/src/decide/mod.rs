//! Every decision of the operator, as pure functions of what it has read.

pub mod catalog;
pub mod claim;
pub mod edit;
pub mod health;
pub mod neighbours;
mod outline;
pub mod request;
pub mod retained;
pub mod rollout;
pub mod status;
pub mod uses;
