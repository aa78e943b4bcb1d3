//! Starts a session: fences, reads the epoch and progress to their true ends, and restores state.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use weir_engine::Engine;
use weir_plan::Sink;
use weir_types::Timestamp;

use super::failure::Failure;
use super::open::Opener;
use super::progress::Progress;
use super::restore::{Restore, discard_all_but};
use super::seats::Sitter;
use super::session::Session;
use super::standbys::Standbys;
use super::topics::Topics;
use super::transaction::Transaction;
use super::watch::{Standing, Watch};
use super::{Host, Worked, seats};
use crate::clock::has_passed;
use crate::deployment::has_state;
use crate::latest::Latest;
use crate::{Activity, Batch, Deployment, Freshness, Ordinal, Reader, Tail, TaskId, Writer};

/// Longer than any transaction of Weir's can stay open, in milliseconds.
const PATIENCE: i64 = 60_000;
const REPORT_INTERVAL: i64 = 250;
const LOG_INTERVAL: i64 = 10_000;

pub struct Start {
    writer: Box<dyn Writer>,
    reader: Box<dyn Reader>,
    epoch: Watch,
    /// Begun once the epoch is this worker's and no earlier one can commit.
    recovery: Option<Recovery>,
    worked_at: Timestamp,
}

struct Recovery {
    progress: Latest,
    restores: Vec<Restore>,
    /// It has only what is still to be read, since a fetch waits for its quiet partitions.
    reader: Box<dyn Reader>,
    reported_at: Timestamp,
    logged_at: Timestamp,
}

impl Start {
    pub fn new(host: &Host) -> Result<Self, Failure> {
        // The writer comes first. It settles what any predecessor left open, so the ends that are
        // read after it are final, and an epoch recorded after that read will fence it.
        let id = host.deployment.transactional_id(host.ordinal);
        let writer = host.log.writer(&id, host.budget.writer)?;
        let mut reader = host.log.reader(host.reader_buffer())?;
        let epoch = Watch::open(host, &mut *reader)?;
        Ok(Self { writer, reader, epoch, recovery: None, worked_at: host.clock.now() })
    }

    /// Reads on, without waiting.
    pub fn poll(&mut self, host: &Host) -> Result<Worked, Failure> {
        let (standing, query) = (self.epoch.poll(host)?, &host.deployment.query);
        let worked = match &mut self.recovery {
            Some(recovery) => recovery.poll(host)?.0,
            None if standing == Standing::Current => {
                self.recovery = Some(Recovery::begin(host)?);
                true
            }
            None => false,
        };
        let now = host.clock.now();
        if worked {
            self.worked_at = now;
        } else if !self.is_complete() && now > self.worked_at.plus(PATIENCE) {
            return Err(Failure::Wait(match standing {
                Standing::Unfenced => {
                    format!("the earlier workers of `{query}` are not fenced yet")
                }
                Standing::Unknown | Standing::Current => format!(
                    "a topic of `{query}` cannot be read to its end; if Kafka is well, look for a hanging transaction with `kafka-transactions.sh find-hanging`"
                ),
            }));
        }
        Ok(Worked(worked))
    }

    pub fn wait(&mut self, timeout: Duration) {
        self.recovery.as_mut().map_or(&mut self.reader, |it| &mut it.reader).wait(timeout);
    }

    pub fn is_complete(&self) -> bool {
        self.recovery.as_ref().is_some_and(|recovery| {
            recovery.progress.is_complete() && recovery.restores.iter().all(Restore::is_complete)
        })
    }

    pub fn finish(self, host: &Host) -> Result<Session, Failure> {
        let Self { writer, mut reader, epoch, recovery, .. } = self;
        let Recovery { progress, restores, .. } = recovery.expect("the start is complete");
        let deployment = &host.deployment;
        let mut all = Progress::all(&progress)?;
        let committed = all.remove(&deployment.state_version).unwrap_or_default();
        let mut checkpoints: BTreeMap<_, _> =
            restores.into_iter().map(|it| (it.task(), it.checkpoint)).collect();

        let settings = weir_engine::Settings {
            coalesce: !matches!(deployment.plan.sink, Sink::Caller { .. }),
            max_clock_skew: deployment.settings.max_clock_skew,
        };
        let mut transaction = Transaction::new(writer, host)?;
        let mut opener = Opener {
            host,
            engine: Engine::new(&deployment.plan, settings, &*host.registry)?,
            stages: deployment.plan.stages(),
            live: all.remove(&host.recorded.state_version).unwrap_or_default(),
            topics: Topics::new(&*host.log),
            reader: &mut *reader,
            transaction: &mut transaction,
        };
        let tasks = deployment.tasks_of(host.ordinal);
        let tasks = tasks.map(|id| opener.task(id, committed.get(&id), checkpoints.remove(&id)));
        let tasks = tasks.collect::<Result<_, _>>()?;
        let standbys = Standbys::open(host, &mut opener.topics, opener.reader)?;
        drop(opener);
        let session = Session::new(host, reader, transaction, tasks, standbys, epoch)?;

        deployment.tasks_of(host.ordinal).for_each(|id| host.monitor.serve(id, Freshness::Owner));
        host.monitor.report().activity = Activity::Running;
        Ok(session)
    }
}

impl Recovery {
    fn begin(host: &Host) -> Result<Self, Failure> {
        let mut reader = host.log.reader(host.budget.reader / seats::count(host.budget))?;
        let name = host.deployment.query.progress_topic();
        let progress = Latest::open(&*host.log, &mut *reader, &name)?;
        if host.log.topic(&name)?.is_none_or(|topic| topic.id != host.deployment.progress_id) {
            let reason = format!("topic `{name}` has been recreated, so progress is lost");
            return Err(Failure::Wait(reason));
        }
        let kept = host.recorded.states().flat_map(|state| {
            let tasks = stateful(state, host.ordinal).chain(state.standbys_of(host.ordinal));
            tasks.map(|task| state.slot(task))
        });
        discard_all_but(&*host.store, &kept.collect::<BTreeSet<_>>())?;
        let mut topics = Topics::new(&*host.log);
        let restores = stateful(&host.deployment, host.ordinal);
        let restores = restores.map(|task| Restore::begin(task, host, &mut topics, &mut *reader));
        let (restores, now) = (restores.collect::<Result<_, _>>()?, host.clock.now());
        Ok(Self { progress, restores, reader, reported_at: Timestamp::MIN, logged_at: now })
    }

    fn poll(&mut self, host: &Host) -> Result<Worked, Failure> {
        let mut worked = !self.progress.is_complete() && self.progress.poll()?;
        if self.progress.is_complete() {
            self.progress.rest();
        }
        let mut batch = Batch::default();
        // A cursor fetches nothing until it is first polled.
        let unfinished = self.restores.iter_mut().filter(|restore| !restore.is_complete());
        for restore in unfinished.take(seats::count(host.budget)) {
            worked |= restore.poll(host, &mut batch)?.0;
            if restore.is_complete() {
                restore.tails().for_each(Tail::rest);
            }
        }
        let (remaining, now) =
            (self.restores.iter().map(Restore::remaining).sum(), host.clock.now());
        if worked && remaining > 0 && has_passed(REPORT_INTERVAL, self.reported_at, now) {
            let done = self.restores.iter().map(Restore::done).sum();
            let mut status = host.monitor.report();
            status.activity = Activity::Restoring { done, remaining };
            status.restores = self.restores.iter().map(|it| it.status(host)).collect();
            self.reported_at = now;
            if has_passed(LOG_INTERVAL, self.logged_at, now) {
                tracing::info!(query = %host.deployment.query, done, remaining, "restoring");
                self.logged_at = now;
            }
        }
        Ok(Worked(worked))
    }
}

/// The tasks that `ordinal` runs and that have state.
fn stateful(deployment: &Deployment, ordinal: Ordinal) -> impl Iterator<Item = TaskId> {
    let stages = deployment.plan.stages();
    deployment.tasks_of(ordinal).filter(move |task| has_state(&stages[task.stage.index()]))
}
