//! Real worker processes on a real broker, which `WEIR_TEST_KAFKA` names.

mod backfill;
mod backlog;
mod co_partitioning;
mod dead_letters;
mod faults;
mod http;
mod idle;
mod interop;
mod log;
mod run;

/// The start of a day in 2024, in milliseconds.
const LONG_AGO: i64 = 1_704_067_200_000;
