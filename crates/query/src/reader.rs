//! The worker's side of a pull query: finds committed rows, a page at a time.

use std::ops::ControlFlow;

use weir_engine::{State, StateError, TableRow};
use weir_runtime::{Activity, Freshness, Monitor};
use weir_types::{Timestamp, key};

use crate::table::Fingerprint;
use crate::wire::{Reach, Row, Stop};
use crate::{Page, Read, Refusal};

/// A page ends once it has this many bytes, or has passed over this many rows.
const PAGE_BYTES: usize = 64 << 10;
const PAGE_VISITS: usize = 4096;

/// Answers [`Read`]s on one thread.
pub struct Reader {
    monitor: Monitor,
    fingerprint: Fingerprint,
    table: Result<weir_engine::Table, Refusal>,
}

impl Reader {
    pub fn new(monitor: Monitor) -> Self {
        let deployment = monitor.deployment();
        let table = weir_engine::Table::new(&deployment.plan).map_err(Refusal::new);
        Self { fingerprint: Fingerprint::of(deployment), table, monitor }
    }

    /// Appends to `out` the answer to an encoded [`Read`], for [`Page::decode`].
    pub fn answer(&self, question: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        if let Err(refusal) = self.page(question, out) {
            out.truncate(start);
            refusal.write(out);
        }
    }

    /// Answers a question from this process.
    pub fn read(&self, read: &Read) -> Result<Page, Refusal> {
        let mut answer = Vec::new();
        self.answer(&read.encode(), &mut answer);
        Page::decode(answer)
    }

    fn page(&self, question: &[u8], out: &mut Vec<u8>) -> Result<(), Refusal> {
        let read = Read::decode(question)?;
        if read.table != self.fingerprint {
            return Err(Refusal::new("it runs another version of the table"));
        }
        let table = self.table.as_ref().map_err(Refusal::clone)?;
        let served = self.monitor.read(read.partition, |state, freshness| {
            let lag = match freshness {
                Freshness::Owner => None,
                Freshness::Standby { lag } if Some(lag) <= read.max_lag => Some(lag),
                Freshness::Standby { lag } => {
                    return Err(format!("its copy, {lag} offsets behind, is not allowed"));
                }
            };
            Page::write_start(lag, out);
            let stop = fill(table, state, &read, out).map_err(|error| error.to_string())?;
            Page::write_stop(&stop, out);
            Ok(())
        });
        served.unwrap_or_else(|| Err(self.why_unserved())).map_err(|reason| {
            let deployment = self.monitor.deployment();
            let owners = &deployment.layout(deployment.last_stage()).owners;
            Refusal { reason, owner: owners.get(read.partition.0 as usize).copied() }
        })
    }

    fn why_unserved(&self) -> String {
        match self.monitor.status().activity {
            Activity::Starting => "it is starting".to_owned(),
            Activity::Restoring { .. } => "it is restoring its state".to_owned(),
            Activity::Waiting { reason } => format!("it is waiting: {reason}"),
            Activity::Stopped { reason } => format!("it has stopped: {reason}"),
            Activity::Running | Activity::Paused { .. } => "it has no whole copy".to_owned(),
        }
    }
}

fn fill(
    table: &weir_engine::Table,
    state: &dyn State,
    read: &Read,
    out: &mut Vec<u8>,
) -> Result<Stop, StateError> {
    let full = out.len() + PAGE_BYTES;
    let (mut rows, mut visits) = (0, 0);
    for (done, span) in read.spans.iter().enumerate() {
        let mut before = None;
        let mut visit = |found: TableRow<'_>| {
            let start = found.window.map(|window| window.start.0);
            if out.len() >= full || visits >= PAGE_VISITS || rows >= read.max_rows {
                let mut position = Vec::new();
                key::write(found.key, &mut position);
                before = Some((position, start));
                return ControlFlow::Break(());
            }
            visits += 1;
            if start.is_none_or(|start| span.starts.contains(&start)) {
                let TableRow { key, window, row: values, timestamp } = found;
                Page::write_row(&Row { key, window, values, timestamp }, out);
                rows += 1;
            }
            ControlFlow::Continue(())
        };
        match &span.reach {
            Reach::OneKey => {
                let starts = Timestamp(*span.starts.start())..=Timestamp(*span.starts.end());
                table.get(state, &span.from, starts, &mut visit)?;
            }
            // Every window is visited, so that those outside the bounds count towards the page.
            Reach::Before(to) => {
                let starts = Timestamp::MIN..=Timestamp::MAX;
                table.scan(state, &span.from, to.as_deref(), starts, &mut visit)?;
            }
        }
        if before.is_some() {
            return Ok(Stop { spans: done, before });
        }
    }
    Ok(Stop { spans: read.spans.len(), before: None })
}
