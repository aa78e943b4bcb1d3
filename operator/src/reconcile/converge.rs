//! Brings what Kafka records of a query towards its spec.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_api::{Query, QueryStatus, RESUME_ANNOTATION};
use weir_plan::Relation;
use weir_runtime::{QueryId, recorded};

use super::RECHECK;
use super::deployer::{Alarm, Deployer, Wish};
use crate::decide::catalog::{Catalog, Entry};
use crate::decide::edit::{self, Choice};
use crate::decide::neighbours::Neighbours;
use crate::decide::request::{identity, request};
use crate::instance::Instance;
use crate::problem::{Problem, Reason};
use crate::read::link::Link;
use crate::read::world::{World, connection_of};
use crate::record::{Program, Record, subject};
use crate::records::Role;

const RENAME: Duration = Duration::from_secs(60);

/// What a query's task remembers of this from one look to the next.
#[derive(Default)]
pub struct Memory {
    deployer: Deployer,
    /// Every incident that the annotation has named. One deployment may need several.
    accepted: BTreeSet<String>,
    /// Since when a query that it follows has had no resource.
    departure: Option<Instant>,
    /// When Kafka last turned out to have no query for it to go on with.
    searched: Option<Instant>,
    pub alarm: Option<Alarm>,
    /// By name, the ids of the topics that Weir has made for what the resource defines.
    pub created: BTreeMap<String, String>,
}

impl Memory {
    pub fn new(status: &QueryStatus) -> Self {
        Self { created: status.created_topics.clone(), ..Self::default() }
    }
}

pub struct Converge<'a> {
    pub world: &'a World,
    pub instance: &'a Instance,
    pub query: &'a Query,
    pub entry: &'a Entry,
    pub memory: &'a mut Memory,
}

impl Converge<'_> {
    /// Returns what the spec only declares, and why it is not what runs.
    pub async fn run(&mut self) -> (Option<Relation>, Option<Problem>) {
        let current = self.record().zip(self.link().ok());
        if let Some(next) = current.and_then(|(record, link)| record.guarded_as(&link.access)) {
            self.store(&next);
        }
        let record = self.record();
        let choice = self.with_neighbours(|all| edit::choose(self.entry, record.as_deref(), all));
        let (program, refusal) = match choice {
            Ok(Choice::Declare(relation)) => {
                let problem = self.declare(&relation).await.err();
                return (Some(relation), problem);
            }
            Ok(Choice::Run(program)) => (Some(program), None),
            Err(problem) => (None, Some(problem)),
        };
        if self.query.spec.suspend {
            self.inherit().await;
            return (None, refusal.or(Some(Reason::Suspended.because("`suspend` is set"))));
        }
        let awaited = self.awaited(record.as_deref());
        // The rest of the spec, such as its replicas, applies even to a plan that must stay.
        let mut problems = Vec::from_iter(refusal);
        let fallbacks =
            self.with_neighbours(|all| edit::fallbacks(self.entry, record.as_deref(), all));
        for program in program.into_iter().chain(fallbacks) {
            let Err(problem) = self.deploy(program, &awaited).await else { break };
            // Another plan would cancel what is under way.
            let may_pass = says_nothing_of_the_plan(&problem);
            problems.push(problem);
            if may_pass {
                return (None, Problem::worst(problems));
            }
        }
        self.inherit().await;
        (None, Problem::worst(problems))
    }

    /// A resource that is renamed or applied again goes on with the plan that Kafka has, even if
    /// its own is refused or suspended. Its status tells of its own, so a failure here is only logged.
    async fn inherit(&mut self) {
        let is_due = self.memory.searched.is_none_or(|at| at.elapsed() > RECHECK);
        if self.record().is_none()
            && is_due
            && let Err(problem) = self.deploy_recorded().await
        {
            tracing::warn!("it cannot go on with the plan that Kafka has: {problem}");
            if says_nothing_of_the_plan(&problem) {
                self.memory.searched = None;
            }
        }
    }

    async fn deploy_recorded(&mut self) -> Result<(), Problem> {
        let plan = self.entry.subject.as_ref().ok().and_then(|subject| subject.plan.as_ref());
        let Some((plan, link)) = plan.zip(self.link().ok()) else { return Ok(()) };
        let query = identity(self.query, &link.access.spec.topic_prefix, plan);
        if self.world.queries_of(&self.instance.namespace).contains(&query) {
            return Ok(());
        }
        self.memory.searched = Some(Instant::now());
        let found = link.call(move |log| recorded(log, &query)).await?;
        // A resource with no workers must not stop those of another cluster.
        match found.filter(|it| it.owner == link.owner || !self.query.spec.suspend) {
            Some(found) => self.deploy(edit::inherited(self.entry, &found), &[]).await,
            None => Ok(()),
        }
    }

    /// Joins and windows wait for a query upstream that is silent. One whose resource has gone is
    /// waited for only as long as a rename may take.
    fn awaited(&mut self, record: Option<&Record>) -> Vec<(String, QueryId)> {
        let departed = self.with_neighbours(|all| record.map(|it| all.departed(it)));
        let departed = departed.filter(|departed| !departed.is_empty());
        let since = self.memory.departure.unwrap_or_else(Instant::now);
        self.memory.departure = departed.is_some().then_some(since);
        departed.filter(|_| since.elapsed() < RENAME).unwrap_or_default()
    }

    async fn declare(&mut self, relation: &Relation) -> Result<(), Problem> {
        let made = self.with_neighbours(|all| {
            let readers = all.that(Role::Reads(relation.name.clone()));
            let ids = readers.filter_map(|(_, it)| it.deployment.created.get(&relation.topic.name));
            ids.cloned().collect()
        });
        let (link, Memory { deployer, created, .. }) = (self.link()?, &mut *self.memory);
        deployer.declare(&link, relation, made, created).await
    }

    async fn deploy(
        &mut self,
        program: Program,
        awaited: &[(String, QueryId)],
    ) -> Result<(), Problem> {
        let (link, running, metadata) = (self.link()?, self.record(), &self.query.metadata);
        let annotation = metadata.annotations.as_ref().and_then(|it| it.get(RESUME_ANNOTATION));
        self.memory.accepted.extend(annotation.cloned());
        let mut request = request(self.query, &link.access.spec.topic_prefix, program.plan.clone());
        request.owner = link.owner.clone();
        request.workload = metadata.uid.clone().unwrap_or_default();
        request.origin = program.origin.clone();
        request.state_version = program.state_version;
        request.accepted = self.memory.accepted.clone();
        self.with_neighbours(|all| all.follow(&mut request, awaited));
        let World { leaving, pods, .. } = self.world;
        request.readers.extend(leaving.in_the_way_of(subject(&program.plan), pods));
        let alarm = self.memory.alarm.clone();
        let wish = Wish { instance: self.instance, program, request, alarm };
        let next = self.memory.deployer.deploy(self.world, &link, wish, running.as_ref()).await?;
        next.iter().for_each(|record| self.store(record));
        Ok(())
    }

    /// Wakes the connection for its gateway and, if they are concerned, its readers and sources.
    fn store(&mut self, record: &Record) {
        let (world, catalog) = (self.world, self.catalog());
        let is_news = self.record().is_none_or(|it| record.is_news_after(&it));
        let readers = catalog.readers(&record.subject().name);
        self.memory.created = record.own_topics();
        world.records.write().insert(self.instance, record);
        world.wake(&connection_of(self.query));
        if is_news {
            readers.iter().chain(catalog.sources(self.entry)).for_each(|other| world.wake(other));
        }
    }

    fn record(&self) -> Option<Arc<Record>> {
        self.world.records.read().get(self.instance).cloned()
    }

    fn with_neighbours<T>(&self, decide: impl FnOnce(Neighbours<'_>) -> T) -> T {
        decide(Neighbours { catalog: &self.catalog(), records: &self.world.records.read() })
    }

    /// It is never kept over a wait. While many resources arrive, each would hold another version.
    fn catalog(&self) -> Arc<Catalog> {
        self.world.offer(self.query).map(|offer| offer.catalog).unwrap_or_default()
    }

    fn link(&self) -> Result<Arc<Link>, Problem> {
        let offer = self.world.offer(self.query);
        offer.ok_or_else(|| Problem::missing_connection(self.query))?.link_for(self.query)
    }
}

fn says_nothing_of_the_plan(problem: &Problem) -> bool {
    matches!(problem.reason, Reason::KafkaUnavailable | Reason::Updating)
}
