//! Says why a query's latest dead letters are there, without their keys or values.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_runtime::{Log, Position, Tail};
use weir_types::{Header, Offset, Partition, Timestamp};

use crate::{Catalog, Error, ErrorKind};

/// How many are given.
const LATEST: usize = 10;
/// How far back they are looked for: commit markers and aborted records take offsets too.
const OFFSETS: i64 = 100;
const BUFFER: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetter {
    /// When it was set aside.
    pub time: Timestamp,
    pub reason: String,
    pub detail: String,
    /// Absent for a row that was past a shuffle.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub topic: String,
    pub partition: u32,
    pub offset: i64,
}

impl DeadLetter {
    /// The record that `tail` is at, which it then passes.
    pub fn take(tail: &mut Tail) -> Option<Self> {
        let (offset, time) = tail.peek().map(|record| (record.offset, record.timestamp))?;
        let headers = tail.headers();
        tail.pass(offset);
        // The record's own headers come first, and may have the same names.
        let fact = |name: &str| {
            let is_named = |header: &&Header| header.key.strip_prefix("weir.") == Some(name);
            let value = headers.iter().rfind(is_named)?.value.as_deref()?;
            Some(String::from_utf8_lossy(value).into_owned())
        };
        let origin = || {
            let (partition, offset) = (fact("partition")?.parse(), fact("offset")?.parse());
            Some(Origin { topic: fact("topic")?, partition: partition.ok()?, offset: offset.ok()? })
        };
        let [reason, detail] = ["reason", "detail"].map(|name| fact(name).unwrap_or_default());
        Some(Self { time, reason, detail, origin: origin() })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "offset {} of {} partition {}", self.offset, self.topic, self.partition)
    }
}

impl Catalog {
    /// The latest in `topic`, oldest first, if it is the dead-letter topic of a query here.
    pub fn dead_letters(&self, topic: &str, log: &dyn Log) -> Result<Vec<DeadLetter>, Error> {
        if self.queries().all(|query| query.outline.id.dead_letter_topic() != topic) {
            return Err(ErrorKind::NotFound
                .because(format_args!("no query here has the dead-letter topic `{topic}`")));
        }
        let start = log.offsets(topic, 1, Position::Start)?[0];
        let end = log.offsets(topic, 1, Position::End)?[0];
        let mut reader = log.reader(BUFFER)?;
        let from = start.max(Offset(end.0 - OFFSETS));
        let mut tail = Tail::open(&mut *reader, topic, Partition(0), from)?;
        let (mut letters, started) = (VecDeque::new(), Instant::now());
        while tail.position() < end && !tail.is_caught_up() {
            if started.elapsed() > PATIENCE {
                return Err(ErrorKind::Unavailable
                    .because(format_args!("Kafka has not given the end of `{topic}`")));
            }
            if !tail.fill()? {
                reader.wait(Duration::from_millis(50));
            }
            letters.extend(std::iter::from_fn(|| DeadLetter::take(&mut tail)));
            letters.drain(..letters.len().saturating_sub(LATEST));
        }
        Ok(letters.into())
    }
}
