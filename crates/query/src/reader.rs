//! The worker's side of a pull query: finds committed rows, a page at a time.

use std::ops::ControlFlow;

use weir_engine::{State, StateError, TableRow};
use weir_runtime::{Activity, Deployment, Freshness, Monitor, Monitors};
use weir_types::{Timestamp, key};

use crate::wire::{Reach, Row, Stop, read_question};
use crate::{Entry, Page, Read, Refusal, Stamp};

/// A page ends once it has this many bytes, or has passed over this many rows.
const PAGE_BYTES: usize = 64 << 10;
const PAGE_VISITS: usize = 4096;
/// A restore with fewer changelog offsets than this to go is worth waiting for.
const SHORT_RESTORE: u64 = 500_000;

/// Answers the questions to one worker, on one thread, from one epoch to the next.
#[derive(Default)]
pub struct Reader(Option<Compiled>);

/// What is worked out once for each epoch.
struct Compiled {
    entry: Entry,
    stamp: Stamp,
    table: Result<weir_engine::Table, Refusal>,
}

impl Reader {
    /// Appends to `out` the answer to a [`Stamp::question`], for [`Page::decode`].
    pub fn answer(&mut self, monitors: &Monitors, question: &[u8], out: &mut Vec<u8>) {
        let monitor = monitors.current();
        let deployment = monitor.deployment();
        if self.0.as_ref().is_none_or(|compiled| compiled.stamp.epoch != deployment.epoch) {
            self.0 = Compiled::new(deployment);
        }
        let start = out.len();
        let compiled = self.0.as_ref().ok_or_else(|| Refusal::unable("its query has no subject"));
        if let Err(refusal) = compiled.and_then(|it| it.answer(&monitor, question, out)) {
            out.truncate(start);
            match monitors.current().deployment().epoch == deployment.epoch {
                true => refusal.write(out),
                // The next epoch has taken the rows over in the middle of the question.
                false => self.answer(monitors, question, out),
            }
        }
    }

    /// Answers a question from this process.
    pub fn read(
        &mut self,
        monitors: &Monitors,
        stamp: Stamp,
        read: &Read,
    ) -> Result<Page, Refusal> {
        let (mut question, mut answer) = Default::default();
        stamp.question(Some(read), &mut question);
        self.answer(monitors, &question, &mut answer);
        Page::decode(answer)
    }
}

impl Compiled {
    fn new(deployment: &Deployment) -> Option<Self> {
        let entry = Entry::running(deployment)?;
        let table = weir_engine::Table::new(&deployment.plan).map_err(Refusal::unable);
        Some(Self { stamp: entry.stamp()?, entry, table })
    }

    fn answer(&self, monitor: &Monitor, question: &[u8], out: &mut Vec<u8>) -> Result<(), Refusal> {
        let (asker, read) = read_question(question)?;
        let is_behind = asker.is_after(self.stamp);
        if asker != self.stamp && !is_behind {
            return Err(Refusal::Outdated(self.entry.clone().into()));
        }
        let behind = || Refusal::NotYet("it has yet to begin the latest epoch".to_owned());
        let read = read.ok_or_else(|| Refusal::unable("it has no news"))?;
        if !asker.agrees_with(self.stamp) {
            return Err(behind());
        }
        let table = self.table.as_ref().map_err(Refusal::clone)?;
        let served = monitor.read(read.partition, |state, freshness| {
            let lag = match freshness {
                Freshness::Owner => None,
                Freshness::Standby { lag } if Some(lag) <= read.max_lag => Some(lag),
                Freshness::Standby { .. } if is_behind => return Err(behind()),
                Freshness::Standby { lag } => {
                    let reason = format!("its copy, {lag} offsets behind, is not allowed");
                    return Err(Refusal::Unable(reason));
                }
            };
            Page::write_start(lag, out);
            let stop = fill(table, state, &read, out).map_err(Refusal::unable)?;
            Page::write_stop(&stop, out);
            Ok(())
        });
        served.unwrap_or_else(|| Err(if is_behind { behind() } else { why_unserved(monitor) }))
    }
}

fn why_unserved(monitor: &Monitor) -> Refusal {
    const RESTORING: &str = "it is restoring its state";
    match monitor.status().activity {
        Activity::Starting => Refusal::NotYet("it is starting".to_owned()),
        Activity::Restoring { remaining: ..SHORT_RESTORE, .. } => Refusal::NotYet(RESTORING.into()),
        Activity::Restoring { .. } => Refusal::unable(RESTORING),
        Activity::Waiting { reason } => Refusal::Unable(format!("it is waiting: {reason}")),
        Activity::Stopped { reason } => Refusal::Unable(format!("it has stopped: {reason}")),
        Activity::Running | Activity::Paused { .. } => Refusal::unable("it has no whole copy"),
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
