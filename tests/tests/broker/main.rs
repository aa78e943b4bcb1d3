//! Real worker processes on a real broker, which `WEIR_TEST_KAFKA` names.

mod backfill;
mod backlog;
mod changes;
mod co_partitioning;
mod complaints;
mod dead_letters;
mod debezium;
mod expiry;
mod faults;
mod http;
mod idle;
mod interop;
mod log;
mod memory;
mod outage;
mod run;
mod security;
mod takeover;

/// The start of a day in 2024, in milliseconds.
const LONG_AGO: i64 = 1_704_067_200_000;
