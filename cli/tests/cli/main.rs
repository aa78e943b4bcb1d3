//! Runs the `weir` binary as a user would.

mod cases;
mod check;
mod cluster;
mod diff;
mod docs;
mod examples;
mod import;
mod inputs;
mod manual;
mod nexmark;
mod program;
mod serving;
mod shell;
