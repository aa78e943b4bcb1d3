//! Follows the progress of the Weir queries that write a source, to learn their time.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_types::{Offset, Timestamp};

use super::failure::Failure;
use super::progress::Progress;
use super::senders::Mark;
use super::{Host, Worked};
use crate::clock::has_passed;
use crate::latest::Latest;
use crate::{Position, Reader};

/// The least time between two reports while the writers are busy, in milliseconds.
const REPORT_INTERVAL: i64 = 100;

/// What the writers had committed, which holds for a reader once it has passed `ends`.
#[derive(Debug)]
pub struct Report {
    pub marks: Vec<Mark>,
    /// Asked for after the marks were read, so every row that they speak of lies before these.
    pub ends: Vec<Offset>,
}

pub struct Upstreams {
    /// By name. One query can write two sources of another, so they are kept apart from those.
    progress: BTreeMap<String, Latest>,
    changed: bool,
    reported_at: Timestamp,
}

impl Upstreams {
    pub fn open(host: &Host, reader: &mut dyn Reader) -> Result<Self, Failure> {
        let mut progress = BTreeMap::new();
        for name in host.deployment.upstreams.values().flatten() {
            if !progress.contains_key(name) {
                progress.insert(name.clone(), Latest::open(&*host.log, reader, name)?);
            }
        }
        Ok(Self { changed: !progress.is_empty(), progress, reported_at: Timestamp::MIN })
    }

    /// Whether the writers have said something that no report holds yet.
    pub fn has_news(&self) -> bool {
        self.changed
    }

    /// Asks for a report after an interval, by when the writer of rows just seen has been heard.
    /// If none has spoken, the rows were another producer's, and the writers are still idle.
    pub fn look_again(&mut self, now: Timestamp) {
        if !self.changed {
            (self.changed, self.reported_at) = (true, now);
        }
    }

    /// Gives `deliver` a report on each source topic, if there is news.
    pub fn poll(
        &mut self,
        host: &Host,
        mut deliver: impl FnMut(&str, Arc<Report>),
    ) -> Result<Worked, Failure> {
        let mut any = false;
        for topic in self.progress.values_mut() {
            any |= topic.poll()?;
        }
        self.changed |= any;
        let now = host.clock.now();
        let interval = REPORT_INTERVAL.min(host.deployment.settings.commit_interval);
        let is_due = self.changed && has_passed(interval, self.reported_at, now);
        if !is_due || !self.progress.values().all(Latest::is_complete) {
            return Ok(Worked(any));
        }
        for (source, writers) in &host.deployment.upstreams {
            let Some(partitions) = host.source_partitions(source) else { continue };
            let mut marks = Vec::new();
            for writer in writers {
                marks.extend(sink_marks(&self.progress[writer])?);
            }
            let ends = host.log.offsets(source, partitions, Position::End)?;
            deliver(source, Arc::new(Report { marks, ends }));
        }
        (self.changed, self.reported_at) = (false, now);
        Ok(Worked(true))
    }
}

/// A mark for each task that writes the query's sink.
fn sink_marks(topic: &Latest) -> Result<Vec<Mark>, Failure> {
    let tasks = Progress::all(topic)?.pop_last().unwrap_or_default().1;
    let writers = || tasks.values().filter(|progress| progress.sink_writers.is_some());
    let epoch = tasks.values().map(|progress| progress.epoch).max();
    let count = writers().filter_map(|progress| progress.sink_writers).max().unwrap_or(1);
    let mut marks = vec![Mark::SILENT; count as usize];
    for progress in writers() {
        if let Some(mark) = marks.get_mut(progress.task.partition.0 as usize) {
            *mark = progress.mark.awake_unless(Some(progress.epoch) == epoch);
        }
    }
    Ok(marks)
}
