//! The commit loop: processes input, and commits output, state and progress as one.

use weir_types::{Partition, Record, Timestamp};

use super::failure::Failure;
use super::feed::Feed;
use super::restore::Restore;
use super::senders::Mark;
use super::start::check_epoch;
use super::task::{Task, Turn};
use super::transaction::Transaction;
use super::upstream::Upstreams;
use super::{Host, RowSink, Step, Worked};
use crate::clock::has_passed;
use crate::latest::Latest;
use crate::versioned::to_json;
use crate::{Batch, Destination, Freshness, InputStatus, Place, Reader, UNSTAMPED};

/// With more than this many offsets to read, commits are stretched to `LONG_INTERVAL`.
const BEHIND: u64 = 10_000;
const LONG_INTERVAL: i64 = 1_000;
const REPORT_INTERVAL: i64 = 250;
const MIRROR_DELAY: i64 = 500;
/// How often shuffles are purged and sources are looked at again.
const UPKEEP_INTERVAL: i64 = 15_000;

pub struct Session {
    tasks: Vec<Task>,
    standbys: Vec<Restore>,
    upstreams: Upstreams,
    /// An idle worker commits nothing, so only this tells it that it has been replaced.
    epoch: Latest,
    pub reader: Box<dyn Reader>,
    transaction: Transaction,
    progress: Destination,
    committed_at: Timestamp,
    reported_at: Timestamp,
    upkept_at: Timestamp,
    /// When the first commit was made that the consumer group does not show yet.
    unmirrored_since: Option<Timestamp>,
}

impl Session {
    pub fn new(
        host: &Host,
        reader: Box<dyn Reader>,
        mut transaction: Transaction,
        tasks: Vec<Task>,
        standbys: Vec<Restore>,
        upstreams: Upstreams,
        epoch: Latest,
    ) -> Result<Self, Failure> {
        Ok(Self {
            progress: transaction.writer.destination(&host.deployment.query.progress_topic())?,
            tasks,
            standbys,
            upstreams,
            epoch,
            reader,
            transaction,
            committed_at: Timestamp::MIN,
            reported_at: Timestamp::MIN,
            upkept_at: host.clock.now(),
            unmirrored_since: None,
        })
    }

    pub fn step(&mut self, host: &Host, rows: &mut RowSink<'_>) -> Result<Step, Failure> {
        let now = host.clock.now();
        self.transaction.writer.poll()?;
        let mut worked = self.fetch(host)?.0;
        self.announce_woken();

        for n in 0..self.tasks.len() {
            let turn = &mut Turn { host, transaction: &mut self.transaction, rows, now };
            let outcome = self.tasks[n].run(turn)?;
            if let Some(incident) = self.transaction.refused.take() {
                return Err(incident.into());
            }
            if outcome.is_err() || self.cache_bytes() > host.budget.cache {
                self.commit(host, rows, Task::is_idle)?;
            }
            worked |= outcome?.0;
        }
        worked |= self.follow_standbys(host)?.0;

        let lag: u64 = self.sources().map(|feed| feed.tail.lag()).sum();
        let interval = host.deployment.settings.commit_interval;
        let is_behind = lag > BEHIND && interval > 0;
        let interval = if is_behind { interval.max(LONG_INTERVAL) } else { interval };
        let mut is_dirty = self.tasks.iter().any(Task::is_dirty);
        if is_dirty && has_passed(interval, self.committed_at, now) {
            self.commit(host, rows, Task::is_idle)?;
            (worked, is_dirty) = (true, false);
        }
        if has_passed(REPORT_INTERVAL, self.reported_at, now) {
            self.report(host, now);
        }
        if self.unmirrored_since.is_some_and(|since| has_passed(MIRROR_DELAY, since, now)) {
            self.mirror(host);
        }
        if has_passed(UPKEEP_INTERVAL, self.upkept_at, now) {
            self.upkeep(host, now)?;
        }
        Ok(match (worked, is_dirty) {
            (true, _) => Step::Worked,
            (false, true) => Step::until(self.committed_at.plus(interval), now),
            (false, false) if self.tasks.iter().all(Task::is_idle) => Step::Idle,
            (false, false) => Step::until(now.plus(REPORT_INTERVAL), now),
        })
    }

    /// Commits what there is. A shuffle's readers are told to wait for this worker's return.
    pub fn close(&mut self, host: &Host) -> Result<(), Failure> {
        let is_idle =
            |task: &Task| task.is_idle() && !task.route.target.is_some_and(|it| it.is_shuffle);
        self.commit(host, &mut |_, _, _, _| {}, is_idle)?;
        self.mirror(host);
        Ok(())
    }

    pub fn positions(&self) -> Vec<Place> {
        self.feeds().map(Feed::place).collect()
    }

    fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.tasks.iter().flat_map(|task| &task.feeds)
    }

    fn sources(&self) -> impl Iterator<Item = &Feed> {
        self.feeds().filter(|feed| !feed.is_shuffle())
    }

    fn cache_bytes(&self) -> usize {
        self.tasks.iter().map(|task| task.engine.memory()).sum()
    }

    fn fetch(&mut self, host: &Host) -> Result<Worked, Failure> {
        if self.epoch.poll()? {
            check_epoch(host, &self.epoch)?;
        }
        let worked = self.upstreams.poll(host, |topic, report| {
            let feeds = self.tasks.iter_mut().flat_map(|task| &mut task.feeds);
            feeds
                .filter(|feed| feed.topic == topic)
                .for_each(|feed| feed.add_report(report.clone()));
        })?;
        let has_news = self.upstreams.has_news();
        self.tasks
            .iter_mut()
            .flat_map(|task| &mut task.feeds)
            .try_for_each(|feed| feed.fill(has_news))?;
        if self.feeds().any(Feed::awaits_report) {
            self.upstreams.look_again(host.clock.now());
        }
        Ok(worked)
    }

    /// Says which idle tasks have work again before any of them writes, so that the first one's
    /// rows do not make the others' late.
    fn announce_woken(&mut self) {
        for stage in self.tasks.chunk_by_mut(|a, b| a.id.stage == b.id.stage) {
            let mut marks = Vec::new();
            for task in stage.iter_mut().filter(|task| task.mark.idle && !task.is_idle()) {
                (task.mark.idle, task.changed) = (false, true);
                marks.push((task.id.partition, task.mark));
            }
            send_marks(&mut self.transaction, &stage[0], &marks);
        }
    }

    fn commit(
        &mut self,
        host: &Host,
        rows: &mut RowSink<'_>,
        is_idle: impl Fn(&Task) -> bool,
    ) -> Result<(), Failure> {
        let now = host.clock.now();
        let mut flushed = Vec::new();
        for stage in self.tasks.chunk_by_mut(|a, b| a.id.stage == b.id.stage) {
            let mut marks = Vec::new();
            for task in stage.iter_mut().filter(|it| it.is_dirty() || it.mark.idle != is_idle(it)) {
                let before = (task.mark, self.transaction.batch.size());
                let turn = &mut Turn { host, transaction: &mut self.transaction, rows, now };
                let progress = task.flush(turn, is_idle(task))?;
                let (key, value) = (progress.key(), to_json(&progress));
                let record = Record { key: Some(key.as_bytes()), value: Some(&value), ..UNSTAMPED };
                self.transaction.writer.send(self.progress, Partition(0), record);
                flushed.push((task.id, self.transaction.batch.size() > before.1));
                // A row can carry a sender's time, but only a mark says that it is idle again.
                if task.mark != before.0 || task.mark.idle {
                    marks.push((task.id.partition, task.mark));
                }
            }
            send_marks(&mut self.transaction, &stage[0], &marks);
        }
        if let Some(incident) = self.transaction.refused.take() {
            return Err(incident.into());
        }
        if flushed.is_empty() {
            return Ok(());
        }

        let Transaction { writer, batch, totals, .. } = &mut self.transaction;
        writer.commit()?;

        // Only now may the store change: it is never ahead of the changelog.
        for task in &mut self.tasks {
            if let (Some(checkpoint), Some(changelog)) =
                (&mut task.checkpoint, task.route.changelog)
                && flushed.binary_search(&(task.id, true)).is_ok()
                && let Some(offset) = writer.written(changelog, task.id.partition)
            {
                checkpoint.write(offset, now, batch);
            }
            task.changed = false;
            task.feeds.iter_mut().for_each(|feed| feed.committed = Some(feed.tail.position()));
        }
        if batch.size() > 0 {
            host.store.write(batch)?;
            batch.clear();
        }

        self.committed_at = now;
        self.unmirrored_since.get_or_insert(now);
        totals.commits += 1;
        totals.commit_millis += (host.clock.now().0 - now.0).max(0) as u64;
        self.evict(host);
        self.report(host, now);
        Ok(())
    }

    /// Leaves a quarter of the cache for the next transaction, taking from each task alike.
    fn evict(&mut self, host: &Host) {
        let kept = (host.budget.cache as f64 * 0.75 / self.cache_bytes().max(1) as f64).min(1.0);
        for task in &mut self.tasks {
            task.engine.committed((task.engine.memory() as f64 * kept) as usize);
        }
    }

    fn follow_standbys(&mut self, host: &Host) -> Result<Worked, Failure> {
        let (mut worked, mut batch) = (false, Batch::default());
        for standby in &mut self.standbys {
            worked |= standby.poll(host, &mut batch)?.0;
            if standby.is_complete() {
                host.monitor.serve(standby.task(), Freshness::Standby { lag: standby.remaining() });
            }
        }
        Ok(Worked(worked))
    }

    fn report(&mut self, host: &Host, now: Timestamp) {
        self.reported_at = now;
        let feeds = || self.tasks.iter().flat_map(|task| task.feeds.iter().zip(&task.health));
        let inputs = feeds().map(|(feed, _)| InputStatus {
            topic: feed.topic.clone(),
            partition: feed.partition,
            lag: feed.tail.lag(),
        });
        // A few bad records among good ones are only dead letters.
        let failing =
            feeds().find(|(_, (failures, any_good))| *failures >= if *any_good { 100 } else { 3 });
        let latest = self.tasks.iter().map(|task| task.latest).max();

        let mut status = host.monitor.report();
        status.inputs = inputs.collect();
        status.undecodable = failing.map(|(feed, _)| {
            format!(
                "no recent record of `{}` can be decoded: {}",
                feed.topic, self.transaction.undecodable.0
            )
        });
        status.event_time = latest.filter(|&time| time > Timestamp::MIN);
        status.cache_bytes = self.cache_bytes() as u64;
        if self.transaction.totals.commits > 0 {
            status.totals.add(std::mem::take(&mut self.transaction.totals));
        }
    }

    fn upkeep(&mut self, host: &Host, now: Timestamp) -> Result<(), Failure> {
        self.upkept_at = now;
        let shuffles = self.feeds().filter(|feed| feed.is_shuffle());
        host.log.purge(&shuffles.filter_map(Feed::committed_place).collect::<Vec<_>>());
        // A consumer may read on in a topic that has changed. Starting again names the incident.
        let mut sources: Vec<_> =
            self.sources().map(|feed| (&feed.topic, &feed.topic_id)).collect();
        sources.sort();
        sources.dedup();
        for (name, id) in sources {
            let topic = host.log.topic(name)?.filter(|topic| topic.id == *id);
            if topic.is_none_or(|topic| host.outgrew_state(name, topic.partitions)) {
                return Err(Failure::Wait(format!("topic `{name}` has changed")));
            }
        }
        Ok(())
    }

    /// Shows progress to tools that watch consumer groups. It is outside the transaction because
    /// librdkafka can wait for ever there when the group's coordinator is not ready.
    fn mirror(&mut self, host: &Host) {
        self.unmirrored_since = None;
        let places: Vec<_> = self.sources().filter_map(Feed::committed_place).collect();
        host.log.mirror(host.deployment.query.as_str(), &places);
    }
}

fn send_marks(transaction: &mut Transaction, sender: &Task, marks: &[(Partition, Mark)]) {
    if let Some(target) = sender.route.target.filter(|it| it.is_shuffle && !marks.is_empty()) {
        transaction.send_marks(target, marks);
    }
}
