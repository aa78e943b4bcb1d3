//! Keeps one worker running for each query of a catalog, and steps them all on one thread.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use weir_api::RESUME_ANNOTATION;
use weir_query::Entry;
use weir_runtime::{Clock, Epoch, Request, Start, Status, SystemClock};
use weir_sql::Effect;

use super::backend::{self, Backend};
use super::http::Published;
use super::query::{Progress, Query};
use super::results::Results;
use crate::compile::Catalog;
use crate::unit::Unit;

pub struct Pipeline {
    pub backend: Backend,
    pub published: Published,
    catalog: Catalog,
    /// Each comes after those that write its sources, unless one was redefined.
    queries: Vec<Query>,
    /// The epoch of each, when the others were last told of it.
    heeded: Vec<Epoch>,
    state: Option<PathBuf>,
    accepted: BTreeSet<String>,
}

impl Pipeline {
    /// It runs nothing until `apply` is called.
    pub fn new(backend: Backend, catalog: &Catalog, options: &backend::Options) -> Self {
        Self {
            backend,
            published: Published::default(),
            catalog: catalog.clone(),
            queries: Vec::new(),
            heeded: Vec::new(),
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
                if self.backend.memory.is_none() {
                    bail!("weir run deletes no Kafka topic; leave out DELETE TOPIC");
                }
                doomed.push(topic);
            }
        }
        catalog.sort();
        self.backend.declare(&catalog)?;
        self.apply(catalog, results)?;
        Ok(doomed.iter().try_for_each(|topic| self.backend.log.delete_topic(topic))?)
    }

    /// Starts, edits and stops queries until they are those of `catalog`.
    pub fn apply(&mut self, mut catalog: Catalog, results: &mut Results) -> Result<()> {
        let mut wanted = BTreeSet::new();
        for unit in &catalog.units {
            if let Some(request) = self.request(&catalog, unit) {
                wanted.insert(request.query.clone());
                self.ensure(request, results).with_context(|| unit.title())?;
            }
        }
        for insert in catalog.inserts.drain(..) {
            let Backend { log, registry, .. } = &self.backend;
            weir_query::insert_values(&insert, &**log, &**registry, SystemClock.now())?;
        }

        let ended = self.queries.extract_if(.., |query| !wanted.contains(&query.request.query));
        let ended: Vec<_> = ended.collect();
        results.keep_only(self.queries.iter().map(|query| &query.deployment));
        self.catalog = catalog;
        self.publish();
        ended.into_iter().try_for_each(Query::end)
    }

    /// Gives each query one step.
    pub fn step(&mut self, results: &mut Results) -> Result<Progress> {
        let mut all = Progress::Idle;
        for query in &mut self.queries {
            let progress =
                query.step().with_context(|| format!("query `{}`", query.request.query))?;
            if progress == Progress::Changed {
                results.follow(query.monitors().current().deployment())?;
            }
            all = all.max(progress);
        }
        if all == Progress::Changed {
            self.publish();
        }
        if self.queries.iter().map(|it| it.deployment.epoch).ne(self.heeded.iter().copied()) {
            let running = Vec::from_iter(self.queries.iter().map(|it| it.deployment.clone()));
            self.queries.iter_mut().for_each(|query| query.heed(&running));
            self.heeded = running.iter().map(|it| it.epoch).collect();
        }
        Ok(all)
    }

    pub fn has_read_all(&self) -> Result<bool> {
        self.queries.iter().try_fold(true, |has, query| Ok(has && query.has_read_all()?))
    }

    pub fn statuses(&self) -> Vec<Status> {
        self.queries.iter().map(|query| query.monitors().current().status()).collect()
    }

    /// Commits what has been processed.
    pub fn close(self) -> Result<()> {
        self.queries.into_iter().try_for_each(Query::close)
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
            (request.emit_from, request.seed_from_sink) = (None, false);
        }
        request.follow(self.queries.iter().map(|query| &query.deployment));
        Some(request)
    }

    fn ensure(&mut self, request: Request, results: &mut Results) -> Result<()> {
        if let Some(query) = self.queries.iter_mut().find(|it| it.request.query == request.query) {
            return query.edit(request);
        }
        let query = Query::start(request, &self.backend, self.state.as_deref())?;
        results.follow(&self.queries.push_mut(query).deployment)
    }

    /// Shows requests each query as it runs now: until an edit has taken over, with its old columns.
    fn publish(&self) {
        let queries: BTreeMap<_, _> =
            self.queries.iter().map(|it| (&it.request.query, it)).collect();
        let mut view = weir_query::Catalog::new(self.catalog.session.clone());
        for unit in &self.catalog.units {
            let query = self.catalog.request(unit).and_then(|it| queries.get(&it.query));
            let running = query.and_then(|it| Entry::running(it.monitors().current().deployment()));
            let entry = running.unwrap_or_else(|| Entry::declared(unit.subject.relation.clone()));
            let (sql, read_only) = (unit.query.spec.sql.clone(), unit.subject.read_only);
            view.add(Entry { sql, read_only, ..entry }, query.map(|query| query.monitors()));
        }
        *self.published.lock() = Arc::new(view);
    }
}
