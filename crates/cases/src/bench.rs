//! Runs queries on the in-memory log, one input at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_formats::MemoryRegistry;
use weir_plan::{KeyWindow, Plan};
use weir_runtime::{
    Budget, Deployment, Log, ManualClock, MemoryLog, MemoryStore, Monitor, Ordinal, Partitioner,
    QueryId, Request, Services, Start, Step, StoredRecord, TopicSpec, Worker, deploy,
};
use weir_types::{Offset, Partition, Timestamp};

use crate::Trial;
use crate::catalog::Catalog;

/// The clock stands still, at the start of 2026.
pub(crate) const NOW: Timestamp = Timestamp(1_767_225_600_000);
/// Far more rounds of steps than any one input takes.
const MOST_ROUNDS: usize = 100_000;

pub(crate) struct Bench {
    pub log: MemoryLog,
    pub queries: Vec<Query>,
    registry: Arc<MemoryRegistry>,
    trial: Trial,
    /// By topic, the window that ends its keys.
    windows: BTreeMap<String, Option<KeyWindow>>,
    /// By sink topic, its records in the order of the inputs that caused them.
    written: BTreeMap<String, Written>,
    fed: u32,
}

pub(crate) struct Query {
    pub deployment: Arc<Deployment>,
    workers: Vec<(Worker, Services)>,
}

#[derive(Default)]
struct Written {
    records: Vec<StoredRecord>,
    /// The last offset of each partition that is among the records.
    seen: BTreeMap<Partition, Offset>,
}

impl Trial {
    fn partitions(self) -> u32 {
        if self == Self::Partitions { 3 } else { 1 }
    }

    fn workers(self) -> u32 {
        if self == Self::Partitions { 2 } else { 1 }
    }
}

impl Bench {
    /// A log with an empty topic for each stream and table of `catalog`.
    pub fn new(catalog: &Catalog, trial: Trial) -> Result<Self, String> {
        let mut bench = Self {
            log: MemoryLog::default(),
            queries: Vec::new(),
            registry: catalog.cluster.registry.clone(),
            trial,
            windows: BTreeMap::new(),
            written: BTreeMap::new(),
            fed: 0,
        };
        bench.create_topics(catalog)?;
        Ok(bench)
    }

    pub fn create_topics(&mut self, catalog: &Catalog) -> Result<(), String> {
        for relation in &catalog.relations {
            let (name, partitions) = (relation.topic.name.clone(), self.trial.partitions());
            self.windows.entry(name.clone()).or_insert(relation.window);
            let topic = TopicSpec { name, partitions, ..TopicSpec::default() };
            self.log.create_topic(&topic).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// Deploys a query after those that it reads, and lets it catch up.
    pub fn start(&mut self, plan: &Plan) -> Result<(), String> {
        let id = QueryId::new("", "cases", &format!("query_{}", self.queries.len()));
        let mut request = Request::new(id, plan.clone());
        request.workers = self.trial.workers();
        request.start = Some(Start::Earliest);
        request.settings.commit_interval = 0;
        request.settings.max_clock_skew = i64::MAX;
        request.follow(self.queries.iter().map(|query| &*query.deployment));
        let deployment = Arc::new(deploy(&self.log, &request).map_err(|error| error.to_string())?);

        let worker = |n| {
            let services = Services {
                log: Arc::new(self.log.clone()),
                store: Arc::new(MemoryStore::default()),
                clock: Arc::new(ManualClock::new(NOW)),
                registry: self.registry.clone(),
                budget: Budget::default(),
            };
            (Worker::new(deployment.clone(), Ordinal(n), services.clone()), services)
        };
        let workers = (0..request.workers).map(worker).collect();
        self.queries.push(Query { deployment, workers });
        if let Some(sink) = plan.sink.written() {
            self.written.entry(sink.topic.name.clone()).or_default();
        }
        self.settle()
    }

    /// Appends a record where Java's producer would, and waits until all that follows is committed.
    pub fn feed(&mut self, topic: &str, record: &StoredRecord) -> Result<(), String> {
        let partitions = self.trial.partitions();
        let partition = match &record.key {
            Some(key) => {
                let window = self.windows.get(topic).copied().flatten();
                let length = key.len().saturating_sub(window.map_or(0, KeyWindow::suffix_len));
                Partitioner::Murmur2.partition(&key[..length], partitions)
            }
            None => Partition(self.fed % partitions),
        };
        self.fed += 1;
        self.log.append(topic, partition, record.borrow()).map_err(|error| error.to_string())?;
        self.settle()?;
        match self.trial {
            Trial::Plain => Ok(()),
            Trial::Restarts => self.restart(),
            Trial::Partitions => {
                self.collect();
                Ok(())
            }
        }
    }

    /// Steps every worker until none has anything to do.
    pub fn settle(&mut self) -> Result<(), String> {
        for _ in 0..MOST_ROUNDS {
            let (mut worked, mut stuck) = (false, None);
            for (worker, _) in self.queries.iter_mut().flat_map(|query| &mut query.workers) {
                match worker.step().map_err(|stop| format!("a worker stopped: {stop}"))? {
                    Step::Worked => worked = true,
                    Step::Waiting(_) => stuck = Some(worker.monitor()),
                    Step::Idle => {}
                }
            }
            match stuck {
                _ if worked => {}
                None => return Ok(()),
                Some(monitor) => {
                    return Err(format!("a worker is stuck: {:?}", monitor.status().activity));
                }
            }
        }
        Err(format!("the workers are still busy after {MOST_ROUNDS} steps"))
    }

    /// Why each dead letter is one.
    pub fn dead_letters(&self) -> impl Iterator<Item = String> {
        let topics = self.queries.iter().map(|query| query.deployment.query.dead_letter_topic());
        let headers = topics.flat_map(|topic| self.log.records(&topic)).flat_map(|it| it.headers);
        let details = headers.filter(|it| it.key == "weir.detail").filter_map(|it| it.value);
        details.map(|detail| String::from_utf8_lossy(&detail).into_owned())
    }

    /// The records of each sink topic.
    pub fn into_written(mut self) -> impl Iterator<Item = (String, Vec<StoredRecord>)> {
        self.collect();
        self.written.into_iter().map(|(topic, written)| (topic, written.records))
    }

    fn collect(&mut self) {
        for (topic, Written { records, seen }) in &mut self.written {
            for record in self.log.records(topic) {
                if seen.get(&record.partition).is_none_or(|&last| last < record.offset) {
                    seen.insert(record.partition, record.offset);
                    records.push(record);
                }
            }
        }
    }

    /// Ends every worker as a crash would, and starts it again.
    fn restart(&mut self) -> Result<(), String> {
        for Query { deployment, workers } in &mut self.queries {
            for ((worker, services), n) in workers.iter_mut().zip(0..) {
                if self.fed.is_multiple_of(2) {
                    services.store = Arc::new(MemoryStore::default());
                }
                *worker = Worker::new(deployment.clone(), Ordinal(n), services.clone());
            }
        }
        self.settle()
    }
}

impl Query {
    /// The first worker's, which is the only one unless the trial has several partitions.
    pub fn monitor(&self) -> Monitor {
        self.workers[0].0.monitor()
    }
}
