//! A catalog whose queries each have one worker in this process.

use std::sync::Arc;

use serde_json::Value;
use weir_formats::{NoRegistry, Registry};
use weir_query::{
    Catalog, Ending, Entry, Error, ErrorKind, Kafka, Page, Pull, Reader, Request, Select, Shape,
    Surroundings, Workers,
};
use weir_runtime::{
    Budget, Log, ManualClock, MemoryLog, MemoryStore, Ordinal, Partitioner, QueryId, Services,
    Step, Worker,
};
use weir_sql::{Effect, Environment, Session};
use weir_types::{Record, Timestamp};

#[derive(Default)]
pub struct World {
    pub log: MemoryLog,
    session: Session,
    workers: Vec<(Entry, Worker)>,
}

pub fn request(sql: &str) -> Request {
    Request { sql: sql.to_owned(), ..Request::default() }
}

impl World {
    pub fn new(sql: &str) -> Self {
        let mut world = Self::default();
        world.declare(sql);
        world
    }

    pub fn declare(&mut self, sql: &str) {
        for statement in weir_sql::parse(sql).unwrap() {
            match self.session.execute(&statement, &Topics(&self.log)).unwrap() {
                Effect::Declared(relation) => {
                    weir_runtime::declare(&self.log, &relation).unwrap();
                }
                Effect::Query(plan) => self.start(plan),
                other => panic!("{other:?}"),
            }
        }
    }

    fn start(&mut self, plan: weir_plan::Plan) {
        let table = plan.sink.table().unwrap().clone();
        let mut request = weir_runtime::Request::new(QueryId::new("", "test", &table.name), plan);
        request.settings.commit_interval = 0;
        let deployment = Arc::new(weir_runtime::deploy(&self.log, &request).unwrap());
        let services = Services {
            log: Arc::new(self.log.clone()),
            store: Arc::new(MemoryStore::default()),
            clock: Arc::new(ManualClock::new(Timestamp(1 << 40))),
            registry: Arc::new(NoRegistry),
            budget: Budget::default(),
        };
        let worker = Worker::new(deployment.clone(), Ordinal(0), services);
        self.workers.push((Entry::running(&deployment).unwrap(), worker));
    }

    pub fn write(&self, topic: &str, by: Partitioner, key: &str, value: &str, time: i64) {
        let partition =
            by.partition(key.as_bytes(), self.log.topic(topic).unwrap().unwrap().partitions);
        let (key, value) = (Some(key.as_bytes()), Some(value.as_bytes()));
        let record = Record { key, value, timestamp: Timestamp(time), ..Record::default() };
        self.log.append(topic, partition, record).unwrap();
    }

    pub fn settle(&mut self) {
        for (_, worker) in &mut self.workers {
            while worker.step().unwrap() == Step::Worked {}
            assert_eq!(worker.step().unwrap(), Step::Idle, "{:?}", worker.monitor().status());
        }
    }

    pub fn pull(&self, sql: &str, shape: Shape) -> Pull {
        match self.catalog().select(&request(sql), shape).unwrap() {
            Select::Pull(pull) => *pull,
            Select::Push(_) => panic!("{sql} reads a topic"),
        }
    }

    /// The page that a query needs next.
    pub fn page(pull: &mut Pull) -> Option<Page> {
        let (table, read) = pull.next_read()?;
        let Workers::InProcess(monitors) = &table.workers else { unreachable!() };
        Some(Reader::default().read(monitors, table.stamp, read).unwrap())
    }

    pub fn rows(&self, sql: &str) -> Vec<Value> {
        self.try_rows(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// The rows of a pull query on a table or a stream.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<Value>, Error> {
        let text = match self.catalog().select(&request(sql), Shape::Array)? {
            Select::Pull(pull) => pull.run_in_process()?,
            Select::Push(push) => {
                let (mut subscription, mut text) = (push.start(self.kafka()?, 1 << 20)?, vec![]);
                loop {
                    match subscription.step(&mut |chunk| text.extend(chunk)) {
                        Some(Ending::Failed(error)) => return Err(error),
                        Some(ending) => break [text, subscription.finish(&ending)].concat(),
                        None => {}
                    }
                }
            }
        };
        Ok(serde_json::from_slice::<Vec<Value>>(&text).unwrap().split_off(1))
    }

    /// The entities of a `/ksql` request, or its error.
    pub fn statements(&self, sql: &str) -> Value {
        weir_query::run_statements(&request(sql), self).map_or_else(|it| it.to_json(), Value::from)
    }
}

impl Surroundings for World {
    fn catalog(&self) -> Arc<Catalog> {
        let mut catalog = Catalog::new(self.session.clone());
        for (entry, worker) in &self.workers {
            catalog.add(entry.clone(), Some(worker.monitor().into()));
        }
        catalog.into()
    }

    fn kafka(&self) -> Result<Kafka, Error> {
        Ok(Kafka { log: Arc::new(self.log.clone()), registry: Arc::new(NoRegistry) })
    }

    fn define(&self, statement: &str) -> Result<(), Error> {
        Err(ErrorKind::BadStatement.because(format_args!("asked to define {statement}")))
    }

    fn check_inserts_allowed(&self) -> Result<(), Error> {
        Ok(())
    }
}

struct Topics<'a>(&'a MemoryLog);

impl Environment for Topics<'_> {
    fn registry(&self) -> &dyn Registry {
        &NoRegistry
    }

    fn partitions(&self, topic: &str) -> Option<u32> {
        self.0.topic(topic).unwrap().map(|topic| topic.partitions)
    }
}
