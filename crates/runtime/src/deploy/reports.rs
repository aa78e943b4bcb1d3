//! What a query's tasks have committed about themselves, as one who deploys it reads that.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use weir_plan::Input;
use weir_types::{Offset, Timestamp};

use super::{Refusal, SMALL_BUFFER, read_until};
use crate::latest::Latest;
use crate::mode::drives;
use crate::worker::{Progress, Warmth};
use crate::{Deployment, Log, Offsets, Ordinal, Place, QueryId, TaskId};

/// Read once, when first needed. An open transaction may hide the latest, which only delays a step.
pub struct Reports<'a> {
    log: &'a dyn Log,
    topic: String,
    all: OnceCell<All>,
}

struct All {
    tasks: BTreeMap<u32, BTreeMap<TaskId, Progress>>,
    workers: Vec<Warmth>,
}

impl<'a> Reports<'a> {
    pub fn new(log: &'a dyn Log, query: &QueryId) -> Self {
        Self { log, topic: query.progress_topic(), all: OnceCell::new() }
    }

    fn all(&self) -> Result<&All, Refusal> {
        if let Some(all) = self.all.get() {
            return Ok(all);
        }
        let mut reader = self.log.reader(16 * SMALL_BUFFER)?;
        let mut latest = Latest::open(self.log, &mut *reader, &self.topic)?;
        read_until(&mut *reader, &self.topic, || {
            while !latest.is_complete() && latest.poll()? {}
            Ok(latest.is_complete() || latest.is_caught_up())
        })?;
        let all = All { tasks: Progress::all(&latest)?, workers: Warmth::all(&latest)? };
        Ok(self.all.get_or_init(|| all))
    }

    fn of(&self, deployment: &Deployment, task: TaskId) -> Result<Option<&Progress>, Refusal> {
        Ok(self.all()?.tasks.get(&deployment.state_version).and_then(|tasks| tasks.get(&task)))
    }

    /// Whether the standbys of each of `workers` have caught up.
    pub fn are_warm(
        &self,
        deployment: &Deployment,
        workers: &BTreeSet<Ordinal>,
    ) -> Result<bool, Refusal> {
        let warm = self.all()?.workers.iter().filter(|it| it.epoch == deployment.epoch);
        Ok(workers.is_subset(&warm.map(|it| it.worker).collect()))
    }

    /// Whether every task has done all that the deployment's mode asks.
    pub fn have_finished(&self, deployment: &Deployment) -> Result<bool, Refusal> {
        let has = |it: &Progress| it.epoch == deployment.epoch && it.mark.finished;
        deployment
            .tasks()
            .try_fold(true, |all, task| Ok(all && self.of(deployment, task)?.is_some_and(has)))
    }

    /// How far each source that drives the query has been read, by the input that is furthest.
    pub fn positions(&self, deployment: &Deployment) -> Result<Offsets, Refusal> {
        let mut positions = Offsets::new();
        for Place { topic, partition, offset } in self.places(deployment)? {
            let (offsets, partition) = (positions.entry(topic).or_default(), partition.0 as usize);
            offsets.resize(offsets.len().max(partition + 1), Offset(0));
            offsets[partition] = offsets[partition].max(offset);
        }
        Ok(positions)
    }

    /// Whether every input that drives the query has got to `until`, where that names its topic.
    pub fn have_read(&self, deployment: &Deployment, until: &Offsets) -> Result<bool, Refusal> {
        Ok(self.places(deployment)?.iter().all(|Place { topic, partition, offset }| {
            let end = until.get(topic).and_then(|ends| ends.get(partition.0 as usize));
            end.is_none_or(|end| offset >= end)
        }))
    }

    /// Where each input that drives the query is.
    fn places(&self, deployment: &Deployment) -> Result<Vec<Place>, Refusal> {
        let (stages, mut places) = (deployment.plan.stages(), Vec::new());
        for task @ TaskId { stage, partition } in deployment.tasks() {
            let progress = self.of(deployment, task)?;
            for (n, input) in stages[stage.index()].inputs.iter().enumerate() {
                let (Input::Source(scan), true) = (input, drives(&deployment.plan, input)) else {
                    continue;
                };
                let (topic, kind) = (scan.source.topic.name.clone(), scan.source.kind);
                let read = progress.and_then(|it| Some(it.inputs.get(n)?.offset));
                let offset = read.or(deployment.start(&topic, kind, partition));
                places.push(Place { topic, partition, offset: offset.unwrap_or(Offset(0)) });
            }
        }
        Ok(places)
    }

    /// The latest event time that the query has written.
    pub fn time(&self, deployment: &Deployment) -> Result<Timestamp, Refusal> {
        deployment.tasks().try_fold(Timestamp::MIN, |latest, task| {
            Ok(self.of(deployment, task)?.map_or(latest, |it| latest.max(it.mark.time)))
        })
    }
}
