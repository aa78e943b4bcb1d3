//! The task of one StreamQuery or MaterializedTable.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use weir_api::{DeletionPolicy, Query, QueryStatus};

use super::converge::{Converge, Memory};
use super::deletion::Deletion;
use super::deployer::{Alarm, give_back};
use super::workload::Workload;
use super::{ALERT, CALM, Context, RETRY, now, sleep};
use crate::apply::finalizer;
use crate::apply::objects::Objects;
use crate::apply::report::Report;
use crate::build::Owner;
use crate::decide::edit;
use crate::decide::neighbours::Neighbours;
use crate::decide::status::{Conditions, Outcome, deleting, query_status};
use crate::problem::{Problem, Reason};
use crate::read::link::Link;
use crate::read::world::connection_of;

struct Task<'a> {
    context: &'a Context,
    owner: Owner,
    objects: Objects,
    memory: Memory,
    /// The last clients that worked, in case the connection is deleted along with the resource.
    link: Option<Arc<Link>>,
    /// The watch may not have delivered it yet.
    status: QueryStatus,
    written: Instant,
}

/// Returns once the resource is deleted.
pub async fn run(context: &Context, mut query: Arc<Query>, alarm: &Notify) {
    let (world, owner) = (&context.world, Owner::query(&query));
    let (instance, status) = (owner.instance.clone(), query.status.clone().unwrap_or_default());
    let memory = Memory::new(&status);
    let objects = Objects::new(context.client.clone(), instance.clone());
    let written = Instant::now();
    let mut task = Task { context, owner, objects, memory, link: None, status, written };
    while let Some(latest) =
        world.query(&instance).filter(|it| it.metadata.uid == query.metadata.uid)
    {
        query = latest;
        let timer = context.metrics.reconciles.start_timer();
        // Boxed, so that a task holds none of this while it sleeps.
        let pause = Box::pin(task.reconcile(&query)).await;
        drop(timer);
        sleep(alarm, pause).await;
    }
    world.leave(&instance);
    if world.is_doomed(&query)
        && query.spec.deletion_policy == DeletionPolicy::Delete
        && let Err(problem) = Box::pin(task.deletion(&query).erase()).await
    {
        tracing::warn!("its namespace is deleted, and its topics are left: {problem}");
    }
    world.records.write().remove(&instance);
    give_back(world, &instance, None);
    context.end_upgrade(&instance);
}

impl Task<'_> {
    /// Returns how long the next look can wait.
    async fn reconcile(&mut self, query: &Query) -> Duration {
        let (context, instance) = (self.context, &self.owner.instance.clone());
        let world = &context.world;
        self.link = world.offer(query).and_then(|offer| offer.link.ok()).or(self.link.take());
        if query.metadata.deletion_timestamp.is_some() {
            world.leave(instance);
            return self.delete(query).await;
        }
        let deletes = query.spec.deletion_policy == DeletionPolicy::Delete;
        let unguarded = self.set_finalizer(query, deletes).await.err();

        let entry = world.offer(query).and_then(|offer| offer.catalog.entry(query).cloned());
        let (declared, refusal) = match &entry {
            Some(entry) => {
                let memory = &mut self.memory;
                Converge { world, instance, query, entry, memory }.run().await
            }
            // The connection's task has yet to see this spec, and wakes this one when it has.
            None if world.connection(&connection_of(query)).is_some() => return CALM,
            None => (None, Some(Problem::missing_connection(query))),
        };

        let record = world.records.read().get(instance).cloned();
        let (health, failure) = match &record {
            Some(record) => {
                let workload = Workload { context, owner: &self.owner, query, record };
                let (health, failure) = workload.reconcile(&mut self.objects).await;
                (Some(health), failure)
            }
            None => (None, None),
        };
        self.memory.alarm = health.as_ref().and_then(|health| Alarm::of(health.outage.as_ref()?));
        let awaited = world.offer(query).zip(record.as_ref()).map(|(offer, record)| {
            let all = Neighbours { catalog: &offer.catalog, records: &world.records.read() };
            all.holding_up(&record.deployment)
        });
        let outcome = Outcome {
            refusal: Problem::worst([refusal, failure, unguarded].into_iter().flatten()),
            declared: declared.as_ref(),
            running: record.as_deref().zip(health.as_ref()),
            has_newer_schema: (entry.as_ref().zip(record.as_ref()))
                .is_some_and(|(entry, record)| edit::has_newer_schema(entry, record)),
            awaited: awaited.unwrap_or_default(),
            created_topics: self.memory.created.clone(),
        };
        let (status, reason) = query_status(instance, outcome, &self.conditions(query));
        let is_reported = self.report(query, status, reason).await;
        if !is_reported || self.status.transition.is_some() || finalizer::holds(query) != deletes {
            return ALERT;
        }
        match reason {
            None | Some(Reason::Suspended) => CALM,
            // What has lasted long will likely last longer, and most of its ends wake the task.
            Some(_) => (self.written.elapsed() / 4).clamp(ALERT, CALM),
        }
    }

    async fn delete(&mut self, query: &Query) -> Duration {
        let mut erased = Ok(());
        if query.spec.deletion_policy == DeletionPolicy::Delete {
            if self.status.observed_generation != self.conditions(query).generation {
                self.report_deletion(
                    query,
                    Reason::Deleting.because("its topics and volumes are being deleted"),
                )
                .await;
            }
            erased = self.deletion(query).erase().await;
        }
        let latest = self.context.world.query(&self.owner.instance);
        let released = match erased {
            Ok(()) => self.set_finalizer(latest.as_deref().unwrap_or(query), false).await,
            Err(problem) => Err(problem.reason.because(format_args!(
                "its topics cannot be deleted yet: {problem}. To leave them, set `deletionPolicy: Retain`"
            ))),
        };
        if let Err(problem) = released {
            self.report_deletion(query, problem).await;
        }
        RETRY
    }

    fn deletion<'a>(&'a self, query: &'a Query) -> Deletion<'a> {
        let Self { context, owner, objects, link, status, memory, .. } = self;
        Deletion {
            world: &context.world,
            reporter: &context.reporter,
            owner,
            objects,
            query,
            status,
            created: &memory.created,
            last_link: link.as_ref(),
        }
    }

    async fn set_finalizer(&self, query: &Query, is_wanted: bool) -> Result<(), Problem> {
        if finalizer::holds(query) == is_wanted {
            return Ok(());
        }
        let _turn = self.context.writing().await;
        match finalizer::set(&self.context.client, query.kind, &query.metadata, is_wanted).await {
            // The watch has yet to deliver a newer version, which the next look will have.
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
            result => Ok(result?),
        }
    }

    fn conditions(&self, query: &Query) -> Conditions<'_> {
        let generation = query.metadata.generation.unwrap_or_default();
        Conditions { previous: &self.status.conditions, generation, now: now() }
    }

    async fn report_deletion(&mut self, query: &Query, problem: Problem) {
        let status = deleting(&self.status, &problem, &self.conditions(query));
        self.report(query, status, Some(problem.reason)).await;
    }

    /// Returns whether the resource has the status, or is close enough to it for now.
    async fn report(&mut self, query: &Query, status: QueryStatus, reason: Option<Reason>) -> bool {
        let Context { reporter, metrics, .. } = self.context;
        metrics.observe(&self.owner, &status.conditions);
        // Lag changes all the time, and is not worth a write at every look.
        let QueryStatus { lag, rebuild_lag, .. } = self.status;
        let but_for_lag = QueryStatus { lag, rebuild_lag, ..status.clone() };
        if status == self.status || (self.written.elapsed() < CALM && but_for_lag == self.status) {
            return true;
        }
        let conditions = [&*self.status.conditions, &status.conditions];
        let report =
            Report { resource: query.kind.resource(), status: &status, conditions, reason };
        let _turn = self.context.writing().await;
        let is_written = reporter.report(&self.owner, report).await;
        if is_written {
            (self.status, self.written) = (status, Instant::now());
        }
        is_written
    }
}
