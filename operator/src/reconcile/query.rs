//! The task of one StreamQuery or MaterializedTable.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use tokio::sync::Notify;
use weir_api::{ConditionType, Query, QueryStatus, RESUME_ANNOTATION};
use weir_plan::Relation;

use super::deployer::{Alarm, Deployer, Wish, give_back};
use super::workload::Workload;
use super::{ALERT, CALM, Context, now, sleep};
use crate::apply::objects::Objects;
use crate::build::{Owner, config_map};
use crate::decide::catalog::{self, Entry};
use crate::decide::edit::{self, Choice, Neighbours};
use crate::decide::request::request;
use crate::decide::status::{Conditions, Outcome, query_status};
use crate::problem::{Problem, Reason};
use crate::read::link::Link;
use crate::read::world::{Offer, World, connection_of};
use crate::record::{Program, Record};

struct Task<'a> {
    context: &'a Context,
    owner: Owner,
    objects: Objects,
    deployer: Deployer,
    /// Every incident that the annotation has named. One deployment may need several.
    accepted: BTreeSet<String>,
    alarm: Option<Alarm>,
    /// The watch may not have delivered it yet.
    status: QueryStatus,
    written: Option<Instant>,
}

/// Takes up the record that an earlier run of the operator left in the query's ConfigMaps.
pub fn recall(world: &World, query: &Query) {
    let owner = Owner::query(query);
    let maps = world.config_maps.of(&owner.instance);
    let records = maps.iter().filter(|map| owner.owns(&map.metadata)).filter_map(|map| {
        let unreadable = |error: &_| tracing::error!("{} cannot be read: {error}", map.name_any());
        config_map::record(map)?.inspect_err(unreadable).ok()
    });
    if let Some(record) = records.max_by_key(|record| record.revision) {
        give_back(world, &owner.instance, Some(&record));
        world.records.write().insert(owner.instance, Arc::new(record));
    }
}

/// Returns once the resource is deleted.
pub async fn run(context: &Context, first: &Query, alarm: &Notify) {
    let (world, owner) = (&context.world, Owner::query(first));
    let instance = owner.instance.clone();
    let mut task = Task {
        context,
        objects: Objects::new(context.client.clone(), instance.clone()),
        owner,
        deployer: Deployer::default(),
        accepted: BTreeSet::new(),
        alarm: None,
        status: first.status.clone().unwrap_or_default(),
        written: None,
    };
    while let Some(query) =
        world.query(&instance).filter(|it| it.metadata.uid == first.metadata.uid)
    {
        let timer = context.metrics.reconciles.start_timer();
        let pause = task.reconcile(&query).await;
        drop(timer);
        sleep(alarm, pause).await;
    }
    world.records.write().remove(&instance);
    give_back(world, &instance, None);
}

impl Task<'_> {
    /// Returns how long the next look can wait.
    async fn reconcile(&mut self, query: &Query) -> Duration {
        let (context, instance) = (self.context, self.owner.instance.clone());
        let (world, connection) = (&context.world, connection_of(query));
        let offer = world.offers.read().get(&connection).cloned();
        let entry = offer.as_ref().and_then(|offer| offer.catalog.get(&instance));
        let entry = entry.filter(|entry| catalog::input(&entry.query) == catalog::input(query));
        let (declared, refusal) = match offer.as_ref().zip(entry) {
            Some((offer, entry)) => self.converge(query, offer, entry).await,
            // The connection's task has yet to see this spec, and wakes this one when it has.
            None if world.connection(&connection).is_some() => return CALM,
            None => (None, Some(missing_connection(query))),
        };

        let record = self.record();
        let (health, failure) = match &record {
            Some(record) => {
                let workload = Workload { context, owner: &self.owner, spec: &query.spec, record };
                let (health, failure) = workload.reconcile(&mut self.objects).await;
                (Some(health), failure)
            }
            None => (None, None),
        };
        self.alarm = (health.as_ref().and_then(|health| health.outage.as_ref()))
            .map(|outage| outage.incident.clone().map_or(Alarm::NotProcessing, Alarm::Incident));
        let outcome = Outcome {
            refusal: Problem::worst(refusal.into_iter().chain(failure)),
            declared: declared.as_ref(),
            running: record.as_deref().zip(health.as_ref()),
            has_newer_schema: (entry.zip(record.as_ref()))
                .is_some_and(|(entry, record)| edit::has_newer_schema(entry, &record.program)),
        };
        let generation = query.metadata.generation.unwrap_or_default();
        let conditions = Conditions { previous: &self.status.conditions, generation, now: now() };
        let is_reported = self.report(query, query_status(&instance, outcome, &conditions)).await;
        let is_ready = ConditionType::Ready.holds(&self.status.conditions);
        if is_reported && (is_ready || query.spec.suspend) { CALM } else { ALERT }
    }

    fn record(&self) -> Option<Arc<Record>> {
        self.context.world.records.read().get(&self.owner.instance).cloned()
    }

    /// Does the spec's work in Kafka. Returns what it only declares, and why it is not what runs.
    async fn converge(
        &mut self,
        query: &Query,
        offer: &Offer,
        entry: &Entry,
    ) -> (Option<Relation>, Option<Problem>) {
        let current = self.record().zip(offer.link.as_ref().ok());
        if let Some(next) = current.and_then(|(record, link)| record.guarded_as(&link.access)) {
            self.context.world.records.write().insert(self.owner.instance.clone(), Arc::new(next));
        }
        let stored = self.record().map(|record| record.program.clone());
        let choice = {
            let records = &self.context.world.records.read();
            edit::choose(entry, stored.as_ref(), Neighbours { catalog: &offer.catalog, records })
        };
        let link = offer.link.as_ref().map_err(|problem| {
            let connection = &query.spec.connection;
            problem.reason.because(format_args!("KafkaConnection `{connection}`: {problem}"))
        });
        let (program, mut refusal) = match choice {
            Ok(Choice::Declare(relation)) => {
                let declare = async { self.deployer.declare(link?, &relation).await };
                let problem = declare.await.err();
                return (Some(relation), problem);
            }
            Ok(Choice::Run(program)) => (Some(program), None),
            Err(problem) => (None, Some(problem)),
        };
        if query.spec.suspend {
            return (None, refusal.or(Some(Reason::Suspended.because("`suspend` is set"))));
        }
        // The rest of the spec, such as its replicas, applies even to a plan that must stay.
        if let Some(program) = program.or(stored) {
            let deploy = async { self.deploy(query, offer, entry, link?, program).await };
            refusal = Problem::worst(refusal.into_iter().chain(deploy.await.err()));
        }
        (None, refusal)
    }

    async fn deploy(
        &mut self,
        query: &Query,
        offer: &Offer,
        entry: &Entry,
        link: &Arc<Link>,
        program: Program,
    ) -> Result<(), Problem> {
        let (world, instance, running) = (&self.context.world, &self.owner.instance, self.record());
        let annotations = query.metadata.annotations.as_ref();
        self.accepted.extend(annotations.and_then(|it| it.get(RESUME_ANNOTATION)).cloned());
        let mut request = request(query, &link.access.spec.topic_prefix, program.plan.clone());
        request.owner = link.owner.clone();
        request.accepted = self.accepted.clone();
        Neighbours { catalog: &offer.catalog, records: &world.records.read() }.follow(
            entry,
            running.as_deref(),
            &mut request,
        );
        let wish = Wish { instance, program, request, alarm: self.alarm.clone() };
        let record = self.deployer.deploy(world, link, wish, running.as_deref()).await?;
        if running.is_none_or(|running| running.revision != record.revision) {
            world.records.write().insert(instance.clone(), Arc::new(record));
            world.wake(&connection_of(query));
        }
        Ok(())
    }

    /// Returns whether the resource has the status, or is close enough to it for now.
    async fn report(&mut self, query: &Query, status: QueryStatus) -> bool {
        let Context { reporter, metrics, .. } = self.context;
        metrics.observe(&self.owner, &status.conditions);
        // Lag changes all the time, and is not worth a write at every look.
        let is_fresh = self.written.is_some_and(|written| written.elapsed() < CALM);
        let but_for_lag = QueryStatus { lag: self.status.lag, ..status.clone() };
        if status == self.status || (is_fresh && but_for_lag == self.status) {
            return true;
        }
        let conditions = [&*self.status.conditions, &status.conditions];
        let is_written =
            reporter.report(&self.owner, &query.kind.resource(), &status, conditions).await;
        if is_written {
            (self.status, self.written) = (status, Some(Instant::now()));
        }
        is_written
    }
}

fn missing_connection(query: &Query) -> Problem {
    Reason::MissingConnection.because(format_args!(
        "this namespace has no KafkaConnection `{}`; create it, or set `connection`",
        query.spec.connection
    ))
}
