//! Starts a session: fences, reads the epoch and progress to their true ends, and restores state.

use std::collections::{BTreeMap, BTreeSet};

use weir_engine::{Engine, Phase};
use weir_plan::Sink;
use weir_types::Timestamp;

use super::failure::Failure;
use super::feed::Feed;
use super::progress::Progress;
use super::restore::{Checkpoint, Restore, discard_all_but};
use super::resume::Resume;
use super::senders::Mark;
use super::session::Session;
use super::task::Task;
use super::topics::Topics;
use super::transaction::Transaction;
use super::upstream::Upstreams;
use super::{Host, Worked};
use crate::deploy::epoch::EpochRecord;
use crate::deployment::has_state;
use crate::latest::Latest;
use crate::store::TaskState;
use crate::{Activity, Batch, Epoch, Freshness, Incident, IncidentKind, Reader, TaskId, Writer};

/// Longer than any transaction of Weir's can stay open, in milliseconds.
const PATIENCE: i64 = 60_000;

pub struct Start {
    writer: Box<dyn Writer>,
    pub reader: Box<dyn Reader>,
    epoch: Latest,
    progress: Latest,
    /// Begun once the epoch is known to be this worker's.
    restores: Option<Vec<Restore>>,
    worked_at: Timestamp,
}

impl Start {
    pub fn new(host: &Host) -> Result<Self, Failure> {
        let deployment = &host.deployment;
        // The writer comes first. It settles what any predecessor left open, so the ends that are
        // read after it are final, and an epoch recorded after that read will fence it.
        let writer =
            host.log.writer(&deployment.transactional_id(host.ordinal), host.budget.writer)?;
        let mut reader = host.log.reader(host.reader_buffer())?;
        let epoch = Latest::open(&*host.log, &mut *reader, &deployment.query.epoch_topic())?;
        let progress = Latest::open(&*host.log, &mut *reader, &deployment.query.progress_topic())?;
        let name = deployment.query.progress_topic();
        if host.log.topic(&name)?.is_none_or(|topic| topic.id != deployment.progress_id) {
            return Err(Failure::Wait(format!(
                "topic `{name}` has been recreated, so progress is lost"
            )));
        }
        Ok(Self { writer, reader, epoch, progress, restores: None, worked_at: host.clock.now() })
    }

    /// Reads on, without waiting.
    pub fn poll(&mut self, host: &Host) -> Result<Worked, Failure> {
        let (worked, now) = (self.read(host)?, host.clock.now());
        if worked.0 {
            self.worked_at = now;
        } else if !self.is_complete() && now > self.worked_at.plus(PATIENCE) {
            return Err(Failure::Wait(format!(
                "a topic of `{}` cannot be read to its end; if Kafka is well, look for a hanging transaction with `kafka-transactions.sh find-hanging`",
                host.deployment.query
            )));
        }
        Ok(worked)
    }

    fn read(&mut self, host: &Host) -> Result<Worked, Failure> {
        let mut worked = !self.progress.is_complete() && self.progress.poll()?;
        let Some(restores) = &mut self.restores else {
            worked |= self.epoch.poll()?;
            if self.epoch.is_complete() {
                check_epoch(host, &self.epoch)?;
                self.restores = Some(begin_restores(host, &mut *self.reader)?);
                worked = true;
            }
            return Ok(Worked(worked));
        };
        let mut batch = Batch::default();
        for restore in restores.iter_mut().filter(|restore| !restore.is_complete()) {
            worked |= restore.poll(host, &mut batch)?.0;
        }
        let remaining = restores.iter().map(Restore::remaining).sum();
        if worked && remaining > 0 {
            let done = restores.iter().map(Restore::done).sum();
            host.monitor.report().activity = Activity::Restoring { done, remaining };
        }
        Ok(Worked(worked))
    }

    pub fn is_complete(&self) -> bool {
        let restored =
            self.restores.as_ref().is_some_and(|all| all.iter().all(Restore::is_complete));
        restored && self.progress.is_complete()
    }

    pub fn finish(self, host: &Host) -> Result<Session, Failure> {
        let Self { writer, mut reader, epoch: epoch_topic, progress, restores, .. } = self;
        let deployment = &host.deployment;
        let committed = Progress::all(&progress)?.remove(&deployment.state_version);
        let committed = committed.unwrap_or_default();
        // Its cursor would go on fetching all that this query commits.
        drop(progress);
        let mut checkpoints: BTreeMap<TaskId, Checkpoint> =
            restores.into_iter().flatten().map(|it| (it.task(), it.checkpoint)).collect();

        let settings = weir_engine::Settings {
            coalesce: !matches!(deployment.plan.sink, Sink::Caller { .. }),
            max_clock_skew: deployment.settings.max_clock_skew,
        };
        let engine = Engine::new(&deployment.plan, settings, &*host.registry)?;
        let mut transaction = Transaction::new(writer, host)?;
        let mut topics = Topics::new(&*host.log);
        let stages = deployment.plan.stages();
        let mut tasks = Vec::new();
        for id in deployment.tasks_of(host.ordinal) {
            let (stage, progress) = (&stages[id.stage.index()], committed.get(&id));
            let checkpoint = checkpoints.remove(&id);
            check_changelog(host, progress, checkpoint.as_ref())?;
            let epoch = progress.map_or(Epoch(0), |progress| progress.epoch);
            let mut feeds = Vec::new();
            for (n, input) in stage.inputs.iter().enumerate() {
                let committed_at = progress.map(|progress| progress.committed_at);
                let progress = progress.and_then(|progress| progress.inputs.get(n));
                let resume = Resume { progress, committed_at, epoch };
                let reader = &mut *reader;
                feeds.push(Feed::open(
                    host,
                    (stage, input),
                    id.partition,
                    resume,
                    &mut topics,
                    reader,
                )?);
            }
            let first_phase =
                if stage.joins_stream_to_table() { Phase::Tables } else { Phase::Live };
            let mark = progress.map_or(Mark::SILENT, |progress| progress.mark);
            tasks.push(Task {
                id,
                engine: engine.task(id.stage, id.partition, &TaskState::new(&*host.store, id))?,
                health: vec![(0, false); feeds.len()],
                feeds,
                route: transaction.route(stage, host)?,
                checkpoint,
                phase: progress.map_or(first_phase, |progress| progress.phase),
                mark,
                latest: mark.time,
                frontier: Timestamp::MIN,
                last_record_at: host.clock.now(),
                changed: epoch != deployment.epoch,
            });
        }
        let standbys = deployment.standbys_of(host.ordinal);
        let standbys = standbys.map(|task| Restore::begin(task, host, &mut topics, &mut *reader));
        let standbys = standbys.collect::<Result<_, _>>()?;
        let upstreams = Upstreams::open(host, &mut *reader)?;

        tasks.iter().for_each(|task| host.monitor.serve(task.id, Freshness::Owner));
        host.monitor.report().activity = Activity::Running;
        Session::new(host, reader, transaction, tasks, standbys, upstreams, epoch_topic)
    }
}

pub fn check_epoch(host: &Host, topic: &Latest) -> Result<(), Failure> {
    let mine = host.deployment.epoch;
    Err(Failure::NotCurrent(match EpochRecord::from_topic(topic)? {
        Some(record) if record.deployment != *host.deployment => format!(
            "Kafka's record of epoch {} differs from this worker's, of epoch {mine}",
            record.deployment.epoch
        ),
        Some(record) if record.unfenced.is_empty() => return Ok(()),
        Some(_) => format!("the workers before epoch {mine} are not fenced yet"),
        None => "Kafka has no record of this query's epoch".to_owned(),
    }))
}

fn begin_restores(host: &Host, reader: &mut dyn Reader) -> Result<Vec<Restore>, Failure> {
    let deployment = &host.deployment;
    let stages = deployment.plan.stages();
    let owned =
        || deployment.tasks_of(host.ordinal).filter(|it| has_state(&stages[it.stage.index()]));
    let kept: BTreeSet<_> = owned().chain(deployment.standbys_of(host.ordinal)).collect();
    discard_all_but(&*host.store, &kept)?;
    let mut topics = Topics::new(&*host.log);
    owned().map(|task| Restore::begin(task, host, &mut topics, reader)).collect()
}

/// Offsets that were committed with another changelog would go on from state that is gone.
fn check_changelog(
    host: &Host,
    progress: Option<&Progress>,
    checkpoint: Option<&Checkpoint>,
) -> Result<(), Incident> {
    let (Some(progress), Some(checkpoint)) = (progress, checkpoint) else { return Ok(()) };
    if progress.changelog.as_ref().is_none_or(|id| *id == checkpoint.topic_id) {
        return Ok(());
    }
    let topic = host.deployment.changelog_topic(progress.task.stage);
    let message = format!(
        "topic `{topic}` has been recreated, and the state that it held is gone; accepting goes on from the same offsets with empty state"
    );
    Incident::new(IncidentKind::StateLost, &checkpoint.topic_id, message)
        .unless_in(&host.deployment.accepted)
}
