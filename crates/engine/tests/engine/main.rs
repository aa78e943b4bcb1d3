//! Drives tasks by hand, for what case files cannot show: commits, costs, dead letters and state.

mod commits;
mod joins;
mod lifetimes;
mod pull;
mod rig;
mod size;
mod time;
mod totals;
