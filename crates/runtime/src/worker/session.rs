//! The commit loop: processes input, and commits output, state and progress as one.

use weir_types::{Partition, Timestamp};

use super::audit::Audit;
use super::chore::{self, Chore};
use super::failure::Failure;
use super::feed::Feed;
use super::report::report;
use super::senders::Mark;
use super::standbys::Standbys;
use super::task::{Duty, Interruption, Task, Turn};
use super::transaction::Transaction;
use super::upstream::Upstreams;
use super::watch::Watch;
use super::{Host, RowSink, Step, Worked, seats};
use crate::clock::has_passed;
use crate::{Load, Mode, Place, Reader};

/// With more than this many offsets to read, commits are stretched to `LONG_INTERVAL`.
const BEHIND: u64 = 10_000;
const LONG_INTERVAL: i64 = 1_000;
const REPORT_INTERVAL: i64 = 250;
const MIRROR_DELAY: i64 = 500;
/// How often shuffles are purged and sources are looked at again.
const UPKEEP_INTERVAL: i64 = 15_000;

pub struct Session {
    tasks: Vec<Task>,
    chore: Option<Box<dyn Chore>>,
    standbys: Standbys,
    upstreams: Upstreams,
    audit: Audit,
    /// An idle worker commits nothing, so only this tells it that it has been replaced.
    epoch: Watch,
    pub reader: Box<dyn Reader>,
    transaction: Transaction,
    /// Or when it began, until it has committed.
    committed_at: Timestamp,
    has_committed: bool,
    reported_at: Timestamp,
    upkept_at: Timestamp,
    /// When the first commit was made that the consumer group does not show yet.
    unmirrored_since: Option<Timestamp>,
}

impl Session {
    pub fn new(
        host: &Host,
        mut reader: Box<dyn Reader>,
        transaction: Transaction,
        mut tasks: Vec<Task>,
        standbys: Standbys,
        epoch: Watch,
    ) -> Result<Self, Failure> {
        tasks.retain(|task| !task.is_over());
        Ok(Self {
            chore: chore::of(host, with_chore(&mut tasks))?,
            tasks,
            standbys,
            upstreams: Upstreams::open(host, &mut *reader)?,
            audit: Audit::DUE,
            epoch,
            reader,
            transaction,
            committed_at: host.clock.now(),
            has_committed: false,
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
            worked |= self.run(n, host, rows, now)?.0;
        }
        worked |= self.do_chore(host, rows, now)?.0;
        worked |= self.standbys.follow(host)?.0;

        let lag: u64 = self.sources().map(|feed| feed.tail.lag()).sum();
        let interval = host.deployment.settings.commit_interval;
        let is_behind = lag > BEHIND && interval > 0;
        let interval = if is_behind { interval.max(LONG_INTERVAL) } else { interval };
        let mut is_dirty = self.tasks.iter().any(Task::is_dirty) || self.standbys.have_news();
        // The first commit waits only until it can have something of each input.
        let is_due = has_passed(interval, self.committed_at, now)
            || !self.has_committed && self.feeds().all(|feed| feed.tail.load() != Load::Unknown);
        if is_dirty && (is_due || self.is_full(host)) {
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
        let is_live = host.deployment.mode == Mode::Live;
        Ok(match (worked, is_dirty) {
            (true, _) => Step::Worked,
            (false, true) => Step::until(self.committed_at.plus(interval), now),
            (false, false) if is_live && self.tasks.iter().all(Task::is_idle) => Step::Idle,
            (false, false) => Step::until(now.plus(REPORT_INTERVAL), now),
        })
    }

    fn run(
        &mut self,
        n: usize,
        host: &Host,
        rows: &mut RowSink<'_>,
        now: Timestamp,
    ) -> Result<Worked, Failure> {
        let turn = &mut Turn { host, transaction: &mut self.transaction, rows, now };
        // A commit on the way may have ended some tasks.
        let outcome = match self.tasks.get_mut(n).map(|task| task.run(turn)) {
            None => Ok(Worked(false)),
            Some(Ok(worked)) => Ok(worked),
            Some(Err(Interruption::Before(failure))) => Err(failure),
            Some(Err(Interruption::During(failure))) => return Err(failure),
        };
        if let Some(incident) = self.transaction.refused.take() {
            return Err(incident.into());
        }
        if outcome.is_err() || self.is_full(host) {
            // What time alone has made a task write may be input to another.
            let writes = self.tasks.iter().any(Task::is_dirty);
            self.commit(host, rows, Task::is_idle)?;
            return outcome.map(|worked| Worked(worked.0 || writes));
        }
        outcome
    }

    fn do_chore(
        &mut self,
        host: &Host,
        rows: &mut RowSink<'_>,
        now: Timestamp,
    ) -> Result<Worked, Failure> {
        let Some(chore) = &mut self.chore else { return Ok(Worked(false)) };
        let turn = &mut Turn { host, transaction: &mut self.transaction, rows, now };
        let tasks = with_chore(&mut self.tasks);
        Ok(chore.step(tasks, turn, &mut *self.reader)?.unwrap_or_else(|| {
            tasks.iter_mut().for_each(|task| task.duty = Duty::Done);
            self.chore = None;
            Worked(true)
        }))
    }

    pub fn has_tasks(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// Commits what there is. A shuffle's readers are told to wait for this worker's return.
    pub fn close(&mut self, host: &Host) -> Result<(), Failure> {
        let is_idle = |task: &Task| task.is_idle() && !task.route.is_shuffle();
        self.commit(host, &mut |_, _, _, _| {}, is_idle)?;
        self.mirror(host);
        Ok(())
    }

    pub fn positions(&self) -> Vec<Place> {
        self.feeds().filter(|feed| !feed.is_absent).map(Feed::place).collect()
    }

    fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.tasks.iter().flat_map(|task| &task.feeds)
    }

    fn sources(&self) -> impl Iterator<Item = &Feed> {
        self.feeds().filter(|feed| !feed.is_shuffle() && !feed.is_absent)
    }

    fn cache_bytes(&self) -> usize {
        self.tasks.iter().map(|task| task.engine.memory()).sum()
    }

    fn is_full(&self, host: &Host) -> bool {
        let changed: usize = self.tasks.iter().map(|task| task.engine.changed_bytes()).sum();
        changed > host.change_limit() || self.cache_bytes() > host.cache_limit()
    }

    fn fetch(&mut self, host: &Host) -> Result<Worked, Failure> {
        self.epoch.poll(host)?;
        let mut worked = self.upstreams.poll()?.0;
        worked |= seats::arrange(&mut self.tasks, host.budget, host.clock.now()).0;
        self.tasks.iter_mut().flat_map(|task| &mut task.feeds).try_for_each(Feed::fill)?;
        self.audit.run(host, &mut self.tasks, &self.upstreams)?;
        for (topic, report) in self.upstreams.reports(host)? {
            let feeds = self.tasks.iter_mut().flat_map(|task| &mut task.feeds);
            let feeds = feeds.filter(|feed| feed.topic == topic && !feed.is_absent);
            feeds.for_each(|feed| feed.hearsay.add(report.clone()));
            worked = true;
        }
        let has_news = self.upstreams.has_news();
        self.tasks
            .iter_mut()
            .flat_map(|task| &mut task.feeds)
            .for_each(|feed| feed.listen(has_news));
        if self.feeds().any(|feed| feed.hearsay.awaits_report()) {
            self.upstreams.look_again(host.clock.now());
        }
        Ok(Worked(worked))
    }

    /// Says which idle tasks have work again before any of them writes, so that the first one's
    /// rows do not make the others' late.
    fn announce_woken(&mut self) {
        for stage in self.tasks.chunk_by_mut(|a, b| a.id.stage == b.id.stage) {
            let mut marks = Vec::new();
            for task in stage.iter_mut().filter(|task| task.mark.is_idle() && !task.is_idle()) {
                (task.mark.idle_at, task.changed) = (None, true);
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
            for task in
                stage.iter_mut().filter(|it| it.is_dirty() || it.mark.is_idle() != is_idle(it))
            {
                let before = (task.mark, self.transaction.batch.size());
                let turn = &mut Turn { host, transaction: &mut self.transaction, rows, now };
                let progress = task.flush(turn, is_idle(task))?;
                self.transaction.send_progress(&progress.key(), &progress);
                flushed.push((task.id, self.transaction.batch.size() > before.1));
                // A row can carry a sender's time, but only a mark says that it is idle again.
                if task.mark != before.0 || task.mark.is_idle() {
                    marks.push((task.id.partition, task.mark));
                }
            }
            send_marks(&mut self.transaction, &stage[0], &marks);
        }
        if let Some(incident) = self.transaction.refused.take() {
            return Err(incident.into());
        }
        match self.standbys.take_news(host) {
            Some(news) => self.transaction.send_progress(&news.key(), &news),
            None if flushed.is_empty() => return Ok(()),
            None => {}
        }

        self.transaction.commit()?;
        let Transaction { writer, batch, totals, .. } = &mut self.transaction;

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

        (self.committed_at, self.has_committed) = (now, true);
        self.unmirrored_since.get_or_insert(now);
        totals.commits += 1;
        totals.commit_millis += (host.clock.now().0 - now.0).max(0) as u64;
        self.evict(host);
        self.report(host, now);
        self.tasks.retain(|task| !task.is_over());
        Ok(())
    }

    /// Leaves an eighth of the cache for the next transaction, taking from each task alike.
    fn evict(&mut self, host: &Host) {
        let kept = (host.cache_limit() as f64 * 0.875 / self.cache_bytes().max(1) as f64).min(1.0);
        for task in &mut self.tasks {
            task.engine.committed((task.engine.memory() as f64 * kept) as usize);
        }
    }

    fn report(&mut self, host: &Host, now: Timestamp) {
        self.reported_at = now;
        report(host, &self.tasks, &self.standbys, &mut self.transaction);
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
            if topic.is_none_or(|topic| host.outgrown(name, topic.partitions).is_some()) {
                return Err(Failure::Wait(format!("topic `{name}` has changed")));
            }
        }
        Ok(())
    }

    /// Shows progress to tools that watch consumer groups. It is outside the transaction because
    /// librdkafka can wait for ever there when the group's coordinator is not ready.
    fn mirror(&mut self, host: &Host) {
        self.unmirrored_since = None;
        let mut places: Vec<_> = self.sources().filter_map(Feed::committed_place).collect();
        // Of two inputs on one partition, the one that is behind counts.
        places.sort();
        places.dedup_by(|a, b| (&a.topic, a.partition) == (&b.topic, b.partition));
        if !places.is_empty() && !matches!(host.deployment.mode, Mode::Rebuilding { .. }) {
            host.log.mirror(host.deployment.query.as_str(), &places);
        }
    }
}

/// They are those of the last stage, and so come last.
fn with_chore(tasks: &mut [Task]) -> &mut [Task] {
    let first = tasks.iter().position(|task| task.duty == Duty::Chore).unwrap_or(tasks.len());
    &mut tasks[first..]
}

fn send_marks(transaction: &mut Transaction, sender: &Task, marks: &[(Partition, Mark)]) {
    if let Some(target) = sender.route.target.filter(|it| it.is_shuffle && !marks.is_empty()) {
        transaction.send_marks(target, marks);
    }
}
