//! Opens a task where its last commit left it.

use std::collections::BTreeMap;

use weir_engine::{Engine, Phase};
use weir_plan::{Stage, StageId};
use weir_types::Timestamp;

use super::Host;
use super::failure::Failure;
use super::feed::{Bound, Feed};
use super::progress::Progress;
use super::restore::Checkpoint;
use super::resume::Resume;
use super::seats::Seat;
use super::senders::Mark;
use super::task::{Duty, Task};
use super::topics::Topics;
use super::transaction::Transaction;
use crate::store::TaskState;
use crate::{Epoch, Incident, IncidentKind, Mode, Reader, TaskId};

pub struct Opener<'a> {
    pub host: &'a Host,
    pub engine: Engine,
    pub stages: Vec<Stage<'a>>,
    /// In a rebuild, the progress of the live state.
    pub live: BTreeMap<TaskId, Progress>,
    pub topics: Topics<'a>,
    pub reader: &'a mut dyn Reader,
    pub transaction: &'a mut Transaction,
}

impl Opener<'_> {
    pub fn task(
        &mut self,
        id: TaskId,
        progress: Option<&Progress>,
        checkpoint: Option<Checkpoint>,
    ) -> Result<Task, Failure> {
        let (host, stage) = (self.host, &self.stages[id.stage.index()]);
        let deployment = &host.deployment;
        check_changelog(host, progress, checkpoint.as_ref())?;
        let epoch = progress.map_or(Epoch(0), |progress| progress.epoch);
        let mut feeds = Vec::new();
        for (n, input) in stage.inputs.iter().enumerate() {
            let committed_at = progress.map(|progress| progress.committed_at);
            let progress = progress.and_then(|progress| progress.inputs.get(n));
            let resume = Resume { progress, committed_at, epoch };
            let (topics, reader) = (&mut self.topics, &mut *self.reader);
            feeds.push(Feed::open(host, (stage, input), id.partition, resume, topics, reader)?);
        }
        let first_phase = if stage.joins_stream_to_table() { Phase::Tables } else { Phase::Live };
        let phase = progress.map_or(first_phase, |progress| progress.phase);
        // Rows that are not read yet can wait for the next plan, and then so can their tables.
        let holds_no_rows = |feed: &Feed| match feed.bound {
            Some(Bound::Before(end)) => feed.tail.position() >= end,
            other => other.is_none(),
        };
        let has_not_begun = phase == Phase::Tables
            && feeds.iter().any(|feed| feed.bound.is_some())
            && feeds.iter().all(holds_no_rows);
        let mut mark = progress.map_or(Mark::SILENT, |progress| progress.mark);
        mark.finished &= epoch == deployment.epoch;
        let duty = match &deployment.mode {
            Mode::Live => Duty::Live,
            Mode::Draining { .. } if has_not_begun => Duty::Done,
            mode if mode.until().is_some() => Duty::Bounded,
            _ if stage.reader.is_none() && deployment.plan.sink.written().is_some() => Duty::Chore,
            _ => Duty::Done,
        };
        let state = TaskState::new(&*host.store, deployment.slot(id));
        Ok(Task {
            id,
            duty,
            engine: self.engine.task(id.stage, id.partition, &state)?,
            health: vec![(0, false); feeds.len()],
            feeds,
            seat: Seat::default(),
            route: self.transaction.route(stage, host)?,
            checkpoint,
            phase,
            mark,
            latest: mark.time,
            frontier: Timestamp::MIN,
            last_record_at: host.clock.now(),
            timed_out_at: progress.and_then(|progress| progress.timed_out_at),
            inherited_clock: self.live_clock(id),
            changed: epoch != deployment.epoch,
        })
    }

    /// The clock that has closed the live state's windows for the keys of a rebuild's task.
    fn live_clock(&self, id: TaskId) -> Option<Timestamp> {
        let (live, own) = (&self.host.recorded, &self.host.deployment);
        let is_alike = |stage: StageId| {
            let [a, b] = [live, own].map(|it| it.stages.get(stage.index()));
            a.map(|it| (it.partitions(), it.partitioner))
                == b.map(|it| (it.partitions(), it.partitioner))
        };
        let peers = self.live.values().filter(|it| it.task == id || !is_alike(id.stage));
        peers.map(|progress| progress.timed_out_at).min().flatten()
    }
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
