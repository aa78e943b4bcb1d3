//! A query that leaves nothing behind: it reads real sources, and keeps all else in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use weir_formats::Registry;
use weir_plan::Plan;
use weir_types::{Offset, Partition, Record};

use crate::{
    Activity, Budget, CoPartitioning, Cursor, Deployment, Log, LogError, MemoryLog, MemoryStore,
    Ordinal, Place, Position, QueryId, Reader, Refusal, Request, RowSink, Services, Start, Step,
    Stop, SystemClock, TopicInfo, TopicSpec, Worker, Writer, deploy,
};

pub struct Transient {
    worker: Worker,
    deployment: Arc<Deployment>,
    memory: MemoryLog,
    store: Arc<MemoryStore>,
    state_limit: usize,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum TransientError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Stopped(#[from] Stop),
    #[error("{0}")]
    Interrupted(String),
    #[error("the query's state has passed the limit of {0} bytes; narrow it, or make it a table")]
    TooMuchState(usize),
}

impl Transient {
    /// Where it reads from is fixed when this returns.
    pub fn new(
        log: Arc<dyn Log>,
        registry: Arc<dyn Registry>,
        plan: Plan,
        start: Start,
        state_limit: usize,
    ) -> Result<Self, TransientError> {
        let memory = MemoryLog::default();
        let sources = Arc::new(plan.sources().map(|source| source.topic.name.clone()).collect());
        let log = Arc::new(Overlay { real: log, memory: memory.clone(), sources });
        let mut request = Request::new(QueryId::new("", "push", "query"), plan);
        request.co_partitioning = CoPartitioning::Repartition;
        request.start = Some(start);
        request.settings.commit_interval = 0;
        let deployment = Arc::new(deploy(&*log, &request)?);

        let store = Arc::new(MemoryStore::default());
        let budget = Budget { cache: state_limit / 4, reader: 1 << 20, writer: 0 };
        let clock = Arc::new(SystemClock);
        let services = Services { log, store: store.clone(), clock, registry, budget };
        let worker = Worker::new(deployment.clone(), Ordinal(0), services);
        Ok(Self { worker, deployment, memory, store, state_limit })
    }

    /// Gives `rows` the results of a batch of each partition, at most. It never waits for input.
    /// [`Step::Idle`] says that all there is has been read.
    pub fn step(&mut self, rows: &mut RowSink<'_>) -> Result<Step, TransientError> {
        let step = self.worker.step_into(rows)?;
        // Starting again would repeat the rows that the caller already has.
        match self.worker.monitor().status().activity {
            Activity::Waiting { reason } => return Err(TransientError::Interrupted(reason)),
            Activity::Paused { incident } => return Err(Refusal::from(incident).into()),
            _ => {}
        }
        if let (Step::Worked, Some(read)) = (step, self.worker.positions()) {
            self.memory.purge(&read);
            self.forget_history();
        }
        if self.size() > self.state_limit {
            return Err(TransientError::TooMuchState(self.state_limit));
        }
        Ok(step)
    }

    /// The bytes of its state, and of the rows in its shuffles.
    pub fn size(&self) -> usize {
        self.store.size() + self.memory.size()
    }

    /// Sleeps briefly, or until input arrives, unless `step` says that there is more to do.
    pub fn wait(&mut self, step: Step) {
        self.worker.wait(step);
    }

    /// By topic, the next offset of each partition: a [`Start::Offsets`] that leaves no gap.
    pub fn positions(&self) -> Option<BTreeMap<String, Vec<Offset>>> {
        let mut positions = BTreeMap::<_, Vec<_>>::new();
        let is_source =
            |place: &Place| self.deployment.plan.sources().any(|it| it.topic.name == place.topic);
        for place in self.worker.positions()?.into_iter().filter(is_source) {
            positions.entry(place.topic).or_default().push(place.offset);
        }
        Some(positions)
    }

    /// Nothing is ever restored, so nothing that a restore would read is kept.
    fn forget_history(&self) {
        let deployment = &self.deployment;
        let whole = |topic, partition| Place { topic, partition, offset: Offset(i64::MAX) };
        let changelogs = deployment
            .tasks_of(Ordinal(0))
            .map(|task| whole(deployment.changelog_topic(task.stage), task.partition));
        let others = [deployment.query.progress_topic(), deployment.query.dead_letter_topic()];
        let others = others.map(|topic| whole(topic, Partition(0)));
        self.memory.purge(&changelogs.chain(others).collect::<Vec<_>>());
    }
}

/// Reads the sources from `real`, which it never changes. Every other topic is in `memory`.
struct Overlay {
    real: Arc<dyn Log>,
    memory: MemoryLog,
    sources: Arc<BTreeSet<String>>,
}

impl Overlay {
    fn holder(&self, topic: &str) -> &dyn Log {
        if self.sources.contains(topic) { &*self.real } else { &self.memory }
    }
}

impl Log for Overlay {
    fn topic(&self, name: &str) -> Result<Option<TopicInfo>, LogError> {
        self.holder(name).topic(name)
    }

    fn create_topic(&self, spec: &TopicSpec) -> Result<(), LogError> {
        if self.sources.contains(&spec.name) {
            return Err(LogError::Refused(format!("topic `{}` does not exist", spec.name)));
        }
        self.memory.create_topic(spec)
    }

    fn delete_topic(&self, name: &str) -> Result<(), LogError> {
        self.memory.delete_topic(name)
    }

    fn delete_group(&self, group: &str) -> Result<(), LogError> {
        self.memory.delete_group(group)
    }

    fn group_members(&self, group: &str) -> Result<usize, LogError> {
        self.real.group_members(group)
    }

    fn tombstone_retention(&self, topic: &str) -> Result<Option<i64>, LogError> {
        self.holder(topic).tombstone_retention(topic)
    }

    fn offsets(
        &self,
        topic: &str,
        partitions: u32,
        position: Position<'_>,
    ) -> Result<Vec<Offset>, LogError> {
        self.holder(topic).offsets(topic, partitions, position)
    }

    fn append(
        &self,
        topic: &str,
        partition: Partition,
        record: Record<'_>,
    ) -> Result<Offset, LogError> {
        self.memory.append(topic, partition, record)
    }

    fn purge(&self, places: &[Place]) {
        self.memory.purge(places);
    }

    fn mirror(&self, _: &str, _: &[Place]) {}

    fn reader(&self, buffer: usize) -> Result<Box<dyn Reader>, LogError> {
        Ok(Box::new(OverlayReader {
            log: self.real.clone(),
            buffer,
            real: None,
            memory: self.memory.reader(buffer)?,
            sources: self.sources.clone(),
        }))
    }

    fn writer(&self, id: &str, buffer: usize) -> Result<Box<dyn Writer>, LogError> {
        self.memory.writer(id, buffer)
    }
}

struct OverlayReader {
    log: Arc<dyn Log>,
    buffer: usize,
    /// Connected when a source is first opened.
    real: Option<Box<dyn Reader>>,
    memory: Box<dyn Reader>,
    sources: Arc<BTreeSet<String>>,
}

impl Reader for OverlayReader {
    fn open(
        &mut self,
        topic: &str,
        partition: Partition,
        from: Offset,
    ) -> Result<Box<dyn Cursor>, LogError> {
        let reader = match &mut self.real {
            _ if !self.sources.contains(topic) => &mut self.memory,
            Some(real) => real,
            None => self.real.insert(self.log.reader(self.buffer)?),
        };
        reader.open(topic, partition, from)
    }

    fn wait(&mut self, timeout: Duration) {
        self.real.as_mut().unwrap_or(&mut self.memory).wait(timeout);
    }
}
