//! Keeps one worker running for each query of a catalog, and steps them all on one thread.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use weir_api::RESUME_ANNOTATION;
use weir_query::Entry;
use weir_runtime::{
    Activity, Budget, Clock, Deployment, Ordinal, Place, Position, Request, Services, Start, Step,
    SystemClock, Worker,
};
use weir_sql::Effect;
use weir_worker::RocksStore;

use super::backend::{self, Backend};
use super::http::Published;
use super::results::Results;
use crate::compile::Catalog;
use crate::unit::Unit;

/// The memory of each query's RocksDB.
const STORE_BYTES: usize = 64 << 20;

pub struct Pipeline {
    pub backend: Backend,
    pub published: Published,
    catalog: Catalog,
    queries: Vec<Query>,
    state: Option<PathBuf>,
    accepted: BTreeSet<String>,
}

struct Query {
    request: Request,
    deployment: Arc<Deployment>,
    worker: Worker,
    store: Store,
}

struct Store {
    rocks: Arc<RocksStore>,
    /// Its folder, unless the user has named one.
    _scratch: Option<TempDir>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Idle,
    Waiting,
    Busy,
}

impl Pipeline {
    /// It runs nothing until `apply` is called.
    pub fn new(backend: Backend, catalog: &Catalog, options: &backend::Options) -> Self {
        Self {
            backend,
            published: Published::default(),
            catalog: catalog.clone(),
            queries: Vec::new(),
            state: options.state.clone(),
            accepted: options.accept.iter().cloned().collect(),
        }
    }

    /// Runs one statement that changes the catalog. If it fails, the catalog stays as it was.
    pub fn define(&mut self, sql: &str, results: &mut Results) -> Result<()> {
        let (mut catalog, mut doomed) = (self.catalog.clone(), Vec::new());
        for statement in weir_sql::parse(sql)? {
            if let Effect::Dropped { relation, delete_topic: true } =
                catalog.execute(&statement, &self.backend)?
            {
                let topic = relation.topic.name;
                if let Some(other) = catalog.relations().find(|other| other.topic.name == topic) {
                    bail!("topic `{topic}` also holds {}; drop that first", other.name);
                }
                let log = self.backend.memory.clone();
                doomed.push((
                    log.context("weir run deletes no Kafka topic; leave out DELETE TOPIC")?,
                    topic,
                ));
            }
        }
        catalog.sort();
        self.backend.declare(&catalog)?;
        self.apply(catalog, results)?;
        doomed.iter().for_each(|(log, topic)| log.delete_topic(topic));
        Ok(())
    }

    /// Starts, replaces and stops workers until they are those of `catalog`.
    pub fn apply(&mut self, mut catalog: Catalog, results: &mut Results) -> Result<()> {
        let mut view = weir_query::Catalog::new(catalog.session.clone());
        let mut wanted = BTreeSet::new();
        for unit in &catalog.units {
            let query = match self.request(&catalog, unit) {
                Some(request) => {
                    wanted.insert(request.query.clone());
                    Some(self.ensure(request, results).with_context(|| unit.title())?)
                }
                None => None,
            };
            let entry = Entry {
                relation: unit.subject.relation.clone(),
                read_only: unit.subject.read_only,
                sql: unit.query.spec.sql.clone(),
                deployment: query.map(|query| query.deployment.clone()),
                peers: None,
            };
            view.add(entry, query.map(|query| query.worker.monitor()));
        }
        for insert in catalog.inserts.drain(..) {
            let Backend { log, registry, .. } = &self.backend;
            weir_query::insert_values(&insert, &**log, &**registry, SystemClock.now())?;
        }

        *self.published.lock() = Arc::new(view);
        for query in self.queries.extract_if(.., |query| !wanted.contains(&query.request.query)) {
            query.worker.close();
            self.backend.forget(&query.deployment);
        }
        results.keep_only(self.queries.iter().map(|query| &*query.deployment));
        self.catalog = catalog;
        Ok(())
    }

    /// Gives each worker one step.
    pub fn step(&mut self) -> Result<Progress> {
        let mut progress = Progress::Idle;
        for Query { request, worker, .. } in &mut self.queries {
            let step =
                worker.step().with_context(|| format!("query `{}` stopped", request.query))?;
            progress = progress.max(match step {
                Step::Worked => Progress::Busy,
                Step::Idle => Progress::Idle,
                Step::Waiting(_) => match worker.monitor().status().activity {
                    Activity::Paused { incident } => {
                        bail!("query `{}` paused: {incident}; --accept accepts it", request.query)
                    }
                    _ => Progress::Waiting,
                },
            });
        }
        Ok(progress)
    }

    /// Whether idle workers are at the true ends of their inputs, not just of what was fetched.
    pub fn has_read_all(&self) -> Result<bool> {
        for query in &self.queries {
            match query.worker.positions() {
                Some(places) if are_at_end(&self.backend, &places)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    pub fn summary(&self) -> String {
        let (mut read, mut written, mut dead, mut errors) = (0, 0, 0, 0);
        for totals in self.queries.iter().map(|query| query.worker.monitor().status().totals) {
            read += totals.records_read;
            written += totals.records_written;
            dead += totals.dead_letters.values().sum::<u64>();
            errors += totals.expression_errors;
        }
        format!(
            "the queries read {read} records and wrote {written}; {dead} dead letters, {errors} expression errors"
        )
    }

    /// Commits what has been processed.
    pub fn close(self) -> Result<()> {
        for Query { worker, store, .. } in self.queries {
            worker.close();
            if self.state.is_some() {
                store.rocks.flush()?;
            }
        }
        Ok(())
    }

    fn request(&self, catalog: &Catalog, unit: &Unit) -> Option<Request> {
        let mut request = catalog.request(unit).filter(|_| !unit.query.spec.suspend)?;
        (request.workers, request.standbys) = (1, 0);
        let annotations = unit.query.metadata.annotations.as_ref();
        request.accepted.extend(annotations.and_then(|it| it.get(RESUME_ANNOTATION)).cloned());
        request.accepted.extend(self.accepted.iter().cloned());
        if self.backend.memory.is_some() {
            // Any other start would skip the files that the user has just given.
            request.start = Some(Start::Earliest);
        }
        request.follow(self.queries.iter().map(|query| &*query.deployment));
        Some(request)
    }

    /// The running query for `request`, which is deployed first if it is new or has changed.
    fn ensure(&mut self, request: Request, results: &mut Results) -> Result<&Query> {
        let running = self.queries.iter().position(|query| query.request.query == request.query);
        if let Some(index) = running.filter(|&index| self.queries[index].request == request) {
            return Ok(&self.queries[index]);
        }
        let deployment = Arc::new(weir_runtime::deploy(&*self.backend.log, &request)?);
        results.follow(&deployment)?;

        let store = match running {
            Some(index) => self.queries.remove(index).store,
            None => self.open_store(&request)?,
        };
        let services = Services {
            log: self.backend.log.clone(),
            store: store.rocks.clone(),
            clock: Arc::new(SystemClock),
            registry: self.backend.registry.clone(),
            budget: Budget::default(),
        };
        let worker = Worker::new(deployment.clone(), Ordinal(0), services);
        Ok(self.queries.push_mut(Query { request, deployment, worker, store }))
    }

    fn open_store(&self, request: &Request) -> Result<Store> {
        let (path, scratch) = match &self.state {
            Some(folder) => (folder.join(request.query.as_str()), None),
            None => TempDir::with_prefix("weir-").map(|it| (it.path().to_owned(), Some(it)))?,
        };
        Ok(Store { rocks: Arc::new(RocksStore::open(&path, STORE_BYTES)?), _scratch: scratch })
    }
}

/// Whether nothing has been written after any of `places`.
pub fn are_at_end(backend: &Backend, places: &[Place]) -> Result<bool> {
    for topic in places.iter().map(|place| &place.topic).collect::<BTreeSet<_>>() {
        let places = || places.iter().filter(|place| place.topic == *topic);
        let count = places().map(|place| place.partition.0 + 1).max().unwrap_or(0);
        let ends = backend.log.offsets(topic, count, Position::End)?;
        if places().any(|place| place.offset < ends[place.partition.0 as usize]) {
            return Ok(false);
        }
    }
    Ok(true)
}
