//! A log and a clock in memory, and queries that run on them.

use std::sync::Arc;

use serde_json::Value as Json;
use weir_formats::{NoRegistry, Registry};
use weir_runtime::*;
use weir_sql::{Effect, Environment, Session};
use weir_types::{Partition, Record, Timestamp};

pub struct World {
    pub log: MemoryLog,
    pub clock: Arc<ManualClock>,
}

struct NothingKnown;

impl Environment for NothingKnown {
    fn registry(&self) -> &dyn Registry {
        &NoRegistry
    }

    fn partitions(&self, _: &str) -> Option<u32> {
        None
    }
}

impl World {
    pub fn with_topics(topics: &[(&str, u32)]) -> Self {
        let world = Self {
            log: MemoryLog::default(),
            clock: Arc::new(ManualClock::new(Timestamp(1 << 40))),
        };
        topics.iter().for_each(|&(name, partitions)| world.create(name, partitions));
        world
    }

    pub fn create(&self, name: &str, partitions: u32) {
        let spec = TopicSpec { name: name.to_owned(), partitions, ..TopicSpec::default() };
        self.log.create_topic(&spec).unwrap();
    }

    /// For the last statement of `sql`.
    pub fn request(sql: &str) -> Request {
        let mut session = Session::default();
        let effects = weir_sql::parse(sql).unwrap().into_iter();
        let last = effects
            .map(|statement| session.execute(&statement, &NothingKnown).unwrap())
            .collect::<Vec<_>>()
            .pop();
        let Some(Effect::Query(plan)) = last else { panic!("the last statement is not a query") };
        Request::new(QueryId::new("", "test", &plan.sink.written().unwrap().name), plan)
    }

    pub fn send(&self, topic: &str, key: &str, value: Json, timestamp: i64) {
        self.send_by(Partitioner::Murmur2, topic, key, value, timestamp);
    }

    pub fn send_by(&self, by: Partitioner, topic: &str, key: &str, value: Json, timestamp: i64) {
        let partitions = self.log.topic(topic).unwrap().unwrap().partitions;
        let (key, value) = (key.as_bytes(), value.to_string());
        let timestamp = Timestamp(timestamp);
        let record =
            Record { key: Some(key), value: Some(value.as_bytes()), timestamp, ..UNSTAMPED };
        self.log.append(topic, by.partition(key, partitions), record).unwrap();
    }

    /// Deploys, and makes the only worker.
    pub fn start(&self, request: &Request, store: &Arc<MemoryStore>) -> Worker {
        self.worker(deploy(&self.log, request).unwrap(), 0, store)
    }

    pub fn worker(&self, deployment: Deployment, ordinal: u32, store: &Arc<MemoryStore>) -> Worker {
        Worker::new(Arc::new(deployment), Ordinal(ordinal), self.services(store.clone()))
    }

    pub fn runner(&self, deployment: Deployment, ordinal: u32) -> Runner {
        Runner::new(Arc::new(deployment), Ordinal(ordinal), self.services(Arc::default()))
    }

    pub fn services(&self, store: Arc<MemoryStore>) -> Services {
        Services {
            log: Arc::new(self.log.clone()),
            store,
            clock: self.clock.clone(),
            registry: Arc::new(NoRegistry),
            budget: Budget::default(),
        }
    }

    pub fn settle(&self, worker: &mut Worker) -> Activity {
        self.repeat(|| worker.step());
        worker.monitor().status().activity
    }

    pub fn settle_runner(&self, runner: &mut Runner) -> Activity {
        self.repeat(|| runner.step());
        runner.monitors().current().status().activity
    }

    /// Steps until there is nothing to do, or something other than the clock must be waited for.
    fn repeat(&self, mut step: impl FnMut() -> Result<Step, Stop>) {
        let mut quiet = 0;
        while quiet < 3 {
            self.clock.advance(300);
            quiet = if step().unwrap() == Step::Worked { 0 } else { quiet + 1 };
        }
    }

    /// The column `N` of each record of a topic, sorted.
    pub fn column(&self, topic: &str) -> Vec<i64> {
        let row =
            |record: StoredRecord| serde_json::from_slice::<Json>(&record.value.unwrap()).unwrap();
        let mut all: Vec<_> =
            self.log.records(topic).into_iter().map(|it| row(it)["N"].as_i64().unwrap()).collect();
        all.sort();
        all
    }

    /// Drops all of a topic's records, as retention would.
    pub fn expire(&self, topic: &str) {
        let partitions = self.log.topic(topic).unwrap().unwrap().partitions;
        let ends = self.log.offsets(topic, partitions, Position::End).unwrap();
        let place =
            |(offset, p)| Place { topic: topic.to_owned(), partition: Partition(p), offset };
        self.log.purge(&ends.into_iter().zip(0..).map(place).collect::<Vec<_>>());
    }
}
