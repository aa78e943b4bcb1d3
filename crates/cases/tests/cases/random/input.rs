//! Random records for two streams and two tables.

use std::collections::BTreeMap;

use fastrand::Rng;

pub use super::sources::Event;

/// The most records that arrive while the workers race each other.
pub const BURST: usize = 24;
const LONGEST_STEP: i64 = 4;

pub struct Input {
    pub events: Vec<Event>,
    /// Whether all of it is there before the query starts.
    pub is_backlog: bool,
    /// A grace period under which no record can be late.
    pub slack: i64,
}

impl Input {
    pub fn random(rng: &mut Rng) -> Self {
        let (keys, disorder, is_backlog) = (rng.i64(2..14), rng.i64(0..3) * 10, rng.bool());
        let mut now = 30;
        let event = |_| {
            now += rng.i64(1..=LONGEST_STEP);
            let topic = ["a", "b", "t", "u"][rng.usize(..4)];
            let is_table = topic >= "t";
            Event {
                topic,
                time: if is_table { now } else { now - rng.i64(0..=disorder) },
                k: rng.i64(0..keys),
                g: (rng.u8(..8) > 0).then(|| rng.i64(0..=keys)),
                v: (!is_table || rng.u8(..4) > 0).then(|| rng.i64(-20..100)),
            }
        };
        let events = (0..320).map(event).collect();
        // A task that is idle holds no time back, so another may get a burst ahead of it.
        let race = if is_backlog { 0 } else { BURST as i64 * LONGEST_STEP };
        Self { events, is_backlog, slack: disorder + race }
    }

    pub fn of(&self, topic: &str) -> Vec<Event> {
        self.events.iter().filter(|event| event.topic == topic).copied().collect()
    }

    /// A table's rows in the end.
    pub fn rows(&self, topic: &str) -> BTreeMap<i64, Event> {
        let mut rows: BTreeMap<_, _> = self.of(topic).into_iter().map(|row| (row.k, row)).collect();
        rows.retain(|_, row| row.v.is_some());
        rows
    }
}
