//! Follows the progress of the Weir queries that write a source, to learn their time.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_types::{Partition, Timestamp};

use super::audit::Inputs;
use super::failure::Failure;
use super::hearsay::Report;
use super::progress::Progress;
use super::senders::Mark;
use super::{Host, Worked};
use crate::clock::has_passed;
use crate::latest::Latest;
use crate::{Position, Reader};

/// The least time between two reports while the writers are busy, in milliseconds.
const REPORT_INTERVAL: i64 = 100;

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
            // A query that was deleted with its topics holds nobody back.
            if !progress.contains_key(name) && host.log.topic(name)?.is_some() {
                progress.insert(name.clone(), Latest::open(&*host.log, reader, name)?);
            }
        }
        let changed = !host.deployment.upstreams.is_empty();
        Ok(Self { changed, progress, reported_at: Timestamp::MIN })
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

    /// Whether all that the writers had said when the session began has been read.
    pub fn are_known(&self) -> bool {
        self.progress.values().all(Latest::is_complete)
    }

    pub fn poll(&mut self) -> Result<Worked, Failure> {
        let mut any = false;
        for topic in self.progress.values_mut() {
            any |= topic.poll()?;
        }
        self.changed |= any;
        Ok(Worked(any))
    }

    /// A report on each source topic, if there is news.
    pub fn reports<'h>(&mut self, host: &'h Host) -> Result<Vec<(&'h str, Arc<Report>)>, Failure> {
        let (deployment, now, mut reports) = (&host.deployment, host.clock.now(), Vec::new());
        let interval = REPORT_INTERVAL.min(deployment.settings.commit_interval);
        if !self.changed || !has_passed(interval, self.reported_at, now) || !self.are_known() {
            return Ok(reports);
        }
        for source in deployment.upstreams.keys() {
            let Some(&partitions) = deployment.source_partitions.get(source) else { continue };
            let writers = self.writers(host, source)?.into_iter();
            let marks = writers.map(|it| it.map_or(Mark::SILENT, |it| it.mark)).collect();
            let ends = host.log.offsets(source, partitions, Position::End)?;
            reports.push((source.as_str(), Arc::new(Report { marks, ends })));
        }
        (self.changed, self.reported_at) = (false, now);
        Ok(reports)
    }

    /// What the tasks that write `source` read, in the order of a report's marks.
    pub fn inputs_of(&self, host: &Host, source: &str) -> Result<Inputs, Failure> {
        let inputs = |it: Progress| {
            (it.task.partition, it.inputs.into_iter().map(|input| input.topic).collect())
        };
        let writers = self.writers(host, source)?.into_iter();
        Ok(writers.map(|it| it.map_or((Partition(0), Vec::new()), inputs)).collect())
    }

    /// The progress of each task that writes `source`, if it has any.
    fn writers(&self, host: &Host, source: &str) -> Result<Vec<Option<Progress>>, Failure> {
        let mut all = Vec::new();
        let queries = host.deployment.upstreams.get(source).into_iter().flatten();
        for topic in queries.filter_map(|name| self.progress.get(name)) {
            let writes = |it: &Progress| it.sink_writers.is_some();
            let live = Progress::all(topic)?.into_values().rfind(|it| it.values().any(writes));
            let tasks = live.unwrap_or_default();
            let epoch = tasks.values().map(|progress| progress.epoch).max();
            let count = tasks.values().filter_map(|it| it.sink_writers).max().unwrap_or(1);
            let first = all.len();
            all.resize(first + count as usize, None);
            for mut progress in tasks.into_values().filter(writes) {
                progress.mark = progress.mark.awake_unless(Some(progress.epoch) == epoch);
                if let Some(slot) = all.get_mut(first + progress.task.partition.0 as usize) {
                    *slot = Some(progress);
                }
            }
        }
        Ok(all)
    }
}
