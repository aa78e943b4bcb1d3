//! The workloads: for each, a query, its input, and the answer worked out without any engine.

mod aggregates;
mod joins;
mod stateless;

use anyhow::Result;
use weir_runtime::Partitioner;
use weir_tests::Record;
use weir_types::Partition;

use crate::answer::{Answer, Sink};
use crate::data::{COLUMNS, Data};

#[derive(Clone)]
pub struct Workload {
    pub name: &'static str,
    /// Declares `l` on the topic `{ns}.left`, and for a join `r` on `{ns}.right`.
    pub sources: String,
    /// Its results go to the sink.
    pub select: String,
    pub sink: Sink,
    pub size: Size,
    pub generate: Generate,
}

/// Sends each of a size's records in turn, and returns the answer for them all.
type Generate = fn(&mut Data, Size, Send<'_>) -> Result<Answer>;
pub type Send<'a> = &'a mut dyn FnMut(Side, Record) -> Result<()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// In records.
    pub warm_up: u64,
    /// In each round.
    pub measured: u64,
    pub rounds: u64,
    /// Of the workloads that group without windows.
    pub keys: u64,
    pub partitions: i32,
}

impl Size {
    pub const PARTITIONS: i32 = 8;

    fn thousands(warm_up: u64, measured: u64) -> Self {
        let (keys, partitions) = (100_000, Self::PARTITIONS);
        Self { warm_up: warm_up * 1000, measured: measured * 1000, rounds: 1, keys, partitions }
    }

    pub fn total(self) -> u64 {
        self.warm_up + self.measured * self.rounds
    }

    /// The warm-up is round 0.
    pub fn round_ending_at(self, records: u64) -> Option<u64> {
        let measured = records.checked_sub(self.warm_up)?;
        measured.is_multiple_of(self.measured).then_some(measured / self.measured)
    }

    pub fn scaled_to(self, measured: u64) -> Self {
        Self { warm_up: self.warm_up * measured / self.measured, measured, ..self }
    }
}

pub fn all() -> Vec<Workload> {
    let mut all = stateless::workloads();
    all.extend(aggregates::workloads());
    all.extend(joins::workloads());
    all
}

/// Variations on `tumbling`, which run only when they are named.
pub use aggregates::variations;
pub use aggregates::{Totals, by_key, shuffle};
pub use stateless::{AVRO_SCHEMA, project};

/// How the keys of [`close`] begin. Their results are no part of an answer.
pub const CLOSING_KEY: &str = "end-";

/// Sends each partition a record an hour after `time`. Flink writes nothing until time has passed it.
fn close(side: Side, time: i64, data: &mut Data, send: Send<'_>) -> Result<()> {
    for partition in (0..Size::PARTITIONS as u32).map(Partition) {
        let is_there = |key: &String| {
            Partitioner::Murmur2.partition(key.as_bytes(), Size::PARTITIONS as u32) == partition
        };
        let key = (0..).map(|n| format!("{CLOSING_KEY}{n}")).find(is_there);
        let event = data.event(0, time + 3_600_000);
        send(side, Record { key: key.map(String::into_bytes), ..data.record(0, &event) })?;
    }
    Ok(())
}

fn stream(side: Side) -> String {
    declare("STREAM", side, &format!("KEY, {COLUMNS}"), "JSON")
}

fn table(side: Side) -> String {
    declare("TABLE", side, &format!("PRIMARY KEY, {COLUMNS}"), "JSON")
}

fn declare(kind: &str, side: Side, columns: &str, format: &str) -> String {
    let (topic, name) = (side.topic(), &side.topic()[..1]);
    format!(
        "CREATE {kind} {name} (k STRING {columns}) \
         WITH (kafka_topic='{{ns}}.{topic}', value_format='{format}');"
    )
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub fn topic(self) -> &'static str {
        match self {
            Self::Left => "left",
            Self::Right => "right",
        }
    }
}

impl Workload {
    /// Whether rows change partition on their way.
    pub fn shuffles(&self) -> bool {
        matches!(self.name, "shuffle" | "foreign-key")
    }

    pub fn sql(&self) -> String {
        let kind = if self.sink == Sink::Table { "TABLE" } else { "STREAM" };
        let Self { sources, select, .. } = self;
        format!(
            "{sources} CREATE {kind} results WITH (kafka_topic='{{ns}}.weir-results') AS {select};"
        )
    }
}
