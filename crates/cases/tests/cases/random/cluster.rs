//! Runs one query on the in-memory log, with workers that race, commit at random and crash.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use fastrand::Rng;
use weir_engine::{Table, TableRow};
use weir_formats::NoRegistry;
use weir_plan::KeyWindow;
use weir_runtime::{
    Activity, Budget, CoPartitioning, Deployment, ManualClock, MemoryLog, MemoryStore, Ordinal,
    Partitioner, QueryId, Request, Services, Step, StoredRecord, Worker, deploy,
};
use weir_types::{Partition, Timestamp, Value};

use super::Row;
use super::input::{BURST, Input};
use super::queries::Query;
use super::sources::{self, append, compile};

const COMMIT_INTERVAL: i64 = 100;
/// Far longer than a run, and far shorter than the life of a tombstone.
const IDLE_TIMEOUT: i64 = 3_600_000;

pub struct Cluster {
    log: MemoryLog,
    clock: Arc<ManualClock>,
    deployment: Arc<Deployment>,
    workers: Vec<(Worker, Services)>,
    about: String,
}

impl Cluster {
    /// Feeds all of `input`.
    pub fn run(rng: &mut Rng, query: &Query, input: &Input, about: &str) -> Self {
        let partitions = if query.late.is_some() { 1 } else { rng.u32(1..=4) };
        let log = sources::log(partitions);
        let in_place = |key: &[u8]| Partitioner::Murmur2.partition(key, partitions);
        let scatters = query.can_scatter && input.is_backlog && rng.bool();
        let at_start = if input.is_backlog || query.needs_backlog { input.events.len() } else { 0 };
        let (backlog, live) = input.events.split_at(at_start);
        for event in backlog {
            let anywhere = Partition(rng.u32(..partitions));
            append(&log, event, |key| if scatters { anywhere } else { in_place(key) });
        }

        let mut request = Request::new(QueryId::new("", "random", "result"), compile(&query.sql));
        request.workers = rng.u32(1..=partitions.min(3));
        request.settings.commit_interval = COMMIT_INTERVAL;
        request.settings.idle_timeout = Some(IDLE_TIMEOUT);
        if scatters {
            request.co_partitioning = CoPartitioning::Repartition;
        }
        let mut cluster = Self::start(rng, log, &request, about);
        cluster.race(rng, 150);
        for burst in live.chunks(BURST) {
            for event in burst {
                append(&cluster.log, event, in_place);
                cluster.wander(rng);
            }
            cluster.race(rng, 10);
        }
        cluster
    }

    fn start(rng: &mut Rng, log: MemoryLog, request: &Request, about: &str) -> Self {
        let deployment = deploy(&log, request).unwrap_or_else(|error| panic!("{about}: {error}"));
        let deployment = Arc::new(deployment);
        let clock = Arc::new(ManualClock::new(Timestamp(1_000_000)));
        let worker = |n| {
            let budget =
                Budget { cache: [0, 2_000, 10_000, 1 << 20][rng.usize(..4)], ..Budget::default() };
            let (log, store) = (Arc::new(log.clone()), Arc::new(MemoryStore::default()));
            let registry = Arc::new(NoRegistry);
            let services = Services { log, store, clock: clock.clone(), registry, budget };
            (Worker::new(deployment.clone(), Ordinal(n), services.clone()), services)
        };
        let workers = (0..request.workers).map(worker).collect();
        Self { log, clock, deployment, workers, about: about.into() }
    }

    fn step(&mut self, n: usize) -> Step {
        self.workers[n].0.step().unwrap_or_else(|stop| panic!("{}: {stop}", self.about))
    }

    fn crash(&mut self, n: usize, loses_store: bool) {
        let (worker, services) = &mut self.workers[n];
        if loses_store {
            services.store = Arc::new(MemoryStore::default());
        }
        *worker = Worker::new(self.deployment.clone(), Ordinal(n as u32), services.clone());
    }

    /// Does one thing at random.
    fn wander(&mut self, rng: &mut Rng) {
        let n = rng.usize(..self.workers.len());
        match rng.u8(..60) {
            0 => self.crash(n, rng.bool()),
            1..15 => self.clock.advance(COMMIT_INTERVAL),
            _ => drop(self.step(n)),
        }
    }

    fn race(&mut self, rng: &mut Rng, moves: usize) {
        (0..moves).for_each(|_| self.wander(rng));
        self.settle();
    }

    fn settle(&mut self) {
        for _ in 0..10_000 {
            let steps: Vec<_> = (0..self.workers.len()).map(|n| self.step(n)).collect();
            if steps.iter().all(|step| *step == Step::Idle) {
                for (worker, _) in &self.workers {
                    let activity = worker.monitor().status().activity;
                    assert_eq!(activity, Activity::Running, "{}", self.about);
                }
                return;
            }
            self.clock.advance(COMMIT_INTERVAL / 3);
        }
        panic!("{}: never idle: {:?}", self.about, self.workers[0].0.monitor().status());
    }

    /// Lets the clock close what is still open.
    pub fn time_out(&mut self) {
        self.clock.advance(IDLE_TIMEOUT);
        self.settle();
    }

    /// Whether a crash, and the idle timeout after it, add nothing to the sink.
    pub fn stays_quiet(&mut self) -> bool {
        let before = self.sink().len();
        (0..self.workers.len()).for_each(|n| self.crash(n, true));
        self.settle();
        self.time_out();
        self.sink().len() == before
    }

    fn sink(&self) -> Vec<StoredRecord> {
        self.log.records("RESULT")
    }

    fn window(&self) -> Option<KeyWindow> {
        self.deployment.plan.sink.written().unwrap().window
    }

    pub fn dead_letters(&self) -> usize {
        self.log.records(&self.deployment.query.dead_letter_topic()).len()
    }

    /// The results that the sink's records amount to, sorted.
    pub fn written(&self, query: &Query) -> Vec<Row> {
        let (mut appended, mut latest) = (Vec::new(), BTreeMap::new());
        for record in self.sink() {
            let numbers = record.key.as_deref().unwrap_or_default().as_chunks().0.iter();
            let mut key: Row = numbers.map(|bytes| Some(i64::from_be_bytes(*bytes))).collect();
            key.resize(key.len().max(1), None);
            // A session's key has its end first.
            key[1..].reverse();
            let row = record.value.map(|json| {
                let columns: serde_json::Map<_, _> = serde_json::from_slice(&json).unwrap();
                key.iter().copied().chain(columns.values().map(|it| it.as_i64())).collect::<Row>()
            });
            if query.appends { appended.push(row.unwrap()) } else { drop(latest.insert(key, row)) }
        }
        appended.extend(latest.into_values().flatten());
        appended.sort();
        appended
    }

    /// The rows that pull queries see, sorted.
    pub fn readable(&self) -> Vec<Row> {
        let table = Table::new(&self.deployment.plan).unwrap();
        let bounds = self.window().map_or(0, |window| window.suffix_len() / 8);
        let number = |value: &Value<'_>| if let Value::BigInt(n) = value { Some(*n) } else { None };
        let mut all = Vec::new();
        let owners = &self.deployment.layout(self.deployment.last_stage()).owners;
        for (partition, owner) in (0..).map(Partition).zip(owners) {
            let mut rows = Vec::<Row>::new();
            let mut visit = |TableRow { key, window, row, .. }: TableRow<'_>| {
                let window = window.into_iter().flat_map(|it| [Some(it.start.0), Some(it.end.0)]);
                let key = key.iter().map(number).chain(window.take(bounds));
                rows.push(key.chain(row.iter().map(number)).collect());
                ControlFlow::Continue(())
            };
            let monitor = self.workers[owner.0 as usize].0.monitor();
            let any = Timestamp::MIN..=Timestamp::MAX;
            let read =
                monitor.read(partition, |state, _| table.scan(state, &[], None, any, &mut visit));
            read.unwrap().unwrap();
            assert!(rows.is_sorted(), "{}: rows are not in order of key and start", self.about);
            all.extend(rows);
        }
        all.sort();
        all
    }
}
