//! Deletes what Weir made for a resource whose `deletionPolicy` is Delete.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType;
use tokio::time::{sleep, timeout};
use weir_api::{DeletionPolicy, Query, QueryStatus};
use weir_runtime::QueryId;

use super::RECHECK;
use crate::apply::kafka::{self, Remains};
use crate::apply::objects::Objects;
use crate::apply::report::Reporter;
use crate::build::Owner;
use crate::decide::request::parse_identity;
use crate::decide::uses::Uses;
use crate::instance::Instance;
use crate::problem::Problem;
use crate::read::leaving::has_workers;
use crate::read::link::Link;
use crate::read::world::World;

/// One sync deletes and applies in any order. For this long, a successor may still appear, and a
/// dependent may still go.
const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(200);

pub struct Deletion<'a> {
    pub world: &'a World,
    pub reporter: &'a Reporter,
    pub owner: &'a Owner,
    pub objects: &'a Objects,
    pub query: &'a Query,
    pub status: &'a QueryStatus,
    pub created: &'a BTreeMap<String, String>,
    pub last_link: Option<&'a Arc<Link>>,
}

impl Deletion<'_> {
    /// It can be called again after any failure.
    pub async fn erase(self) -> Result<(), Problem> {
        let (world, instance) = (self.world, &self.owner.instance);
        // A namespace takes its own objects with it, and the right to delete them.
        let is_doomed = world.is_doomed(self.query);
        for set in world.stateful_sets.of(instance).iter().filter(|_| !is_doomed) {
            self.objects.delete(&**set).await?;
        }
        // Pods on a lost node linger. They are fenced before anything is deleted.
        timeout(RECHECK, self.settled(is_doomed)).await.ok();
        if self.is_wanted() {
            self.erase_topics().await?;
        }
        for claim in world.volumes.of(instance).iter().filter(|_| !is_doomed && self.is_wanted()) {
            self.objects.delete(&**claim).await?;
        }
        Ok(())
    }

    /// The policy may be set to Retain during any wait.
    fn is_wanted(&self) -> bool {
        let latest = self.world.queries.of(&self.owner.instance).pop();
        let latest = latest.filter(|it| it.metadata.uid == self.query.metadata.uid);
        latest.as_deref().unwrap_or(self.query).spec.deletion_policy == DeletionPolicy::Delete
    }

    async fn settled(&self, is_doomed: bool) {
        let deleted = self.query.metadata.deletion_timestamp.as_ref().filter(|_| !is_doomed);
        let is_early = || deleted.is_some_and(|at| Timestamp::now() < at.0 + GRACE);
        while is_early() || has_workers(&self.owner.instance, &self.world.pods) {
            sleep(POLL).await;
        }
    }

    async fn erase_topics(&self) -> Result<(), Problem> {
        let record = self.world.records.read().get(&self.owner.instance).cloned();
        let reported = self.status.query_id.as_deref().and_then(parse_identity);
        let query = record.map(|record| record.deployment.query.clone()).or(reported);
        if query.is_none() && self.created.is_empty() {
            if self.status.subject.is_none() {
                self.note("it never ran, so any topics of an earlier query of its name stay").await;
            }
            return Ok(());
        }
        let elsewhere = self.used_elsewhere().await?;
        if !self.is_wanted() {
            return Ok(());
        }
        let mut uses = self.uses();
        uses.topics.extend(elsewhere);
        if uses.has_successor {
            self.note("another resource goes on with the query, and keeps its topics").await;
            return Ok(());
        }
        let workload = self.owner.reference.uid.clone().unwrap_or_default();
        let remains = Remains { query, workload, created: self.created.clone() };
        let visible = self.created.keys().chain(&self.status.dead_letter_topic);
        let kept = visible.filter(|topic| uses.need(topic)).map(|topic| format!("`{topic}`"));
        let kept = Vec::from_iter(kept).join(", ");
        self.link()?.call(move |log| kafka::erase(log, &remains, &|it| uses.need(it))).await?;
        if !kept.is_empty() {
            self.note(&format!("other resources use {kept}")).await;
        }
        Ok(())
    }

    /// Another cluster may have taken over the readers of a topic that was made here. Deletions
    /// that ask before one search begins share it.
    async fn used_elsewhere(&self) -> Result<BTreeSet<String>, Problem> {
        let uses = self.uses();
        if uses.has_successor || self.created.keys().all(|topic| uses.need(topic)) {
            return Ok(BTreeSet::new());
        }
        let (link, namespace) = (self.link()?, &self.owner.instance.namespace);
        let prefix = QueryId::new(&link.access.spec.topic_prefix, namespace, "");
        let owner = link.owner.clone();
        let search =
            link.call(move |log| kafka::used_elsewhere(log, &log.topics()?, &prefix, &owner));
        link.used_elsewhere.after(Instant::now(), search).await
    }

    fn uses(&self) -> Uses {
        let (world, mut uses) = (self.world, Uses::default());
        for other in world.queries.all().iter().filter(|other| world.stays(other)) {
            let offer = world.offer(other);
            let entry = offer.as_ref().and_then(|offer| offer.catalog.entry(other));
            let compiled = entry.and_then(|entry| entry.subject.as_deref().ok());
            let record = world.records.read().get(&Instance::of_query(other)).cloned();
            uses.add(self.status, other, compiled, record.as_deref());
        }
        uses
    }

    fn link(&self) -> Result<Arc<Link>, Problem> {
        match self.world.offer(self.query) {
            Some(offer) => offer.link_for(self.query),
            None => self.last_link.cloned().ok_or_else(|| Problem::missing_connection(self.query)),
        }
    }

    async fn note(&self, message: &str) {
        self.reporter.event(self.owner, EventType::Normal, "TopicsKept", message).await;
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
    use kube::{Client, Config};
    use tokio::sync::mpsc;

    use super::*;
    use crate::fixtures::{ORDERS, query};
    use crate::problem::Reason;

    /// Erases a declaration that has no connection, and that has had `policy` since the erasing began.
    async fn erase(policy: DeletionPolicy) -> Result<(), Reason> {
        // With no objects to delete, the client is never used.
        let client = Client::try_from(Config::new("http://127.0.0.1:1".parse().unwrap())).unwrap();
        let world = &World::new(mpsc::unbounded_channel().0);
        let mut query = query("orders", ORDERS);
        query.spec.deletion_policy = DeletionPolicy::Delete;
        query.metadata.deletion_timestamp = Some(Time(Timestamp::now() - GRACE));
        let (owner, mut latest) = (&Owner::query(&query), query.clone());
        latest.spec.deletion_policy = policy;
        let deletion = Deletion {
            world,
            reporter: &Reporter::new(client.clone()),
            owner,
            objects: &Objects::new(client, owner.instance.clone()),
            query: &query,
            status: &QueryStatus::default(),
            created: &[("orders".into(), "its id".into())].into(),
            last_link: None,
        };
        let key = (owner.instance.clone(), "orders".into());
        world.queries.set(&key, Some(latest.into()));
        deletion.erase().await.map_err(|problem| problem.reason)
    }

    #[tokio::test]
    async fn a_policy_that_becomes_retain_during_a_deletion_keeps_it_from_kafka() {
        assert_eq!(erase(DeletionPolicy::Delete).await, Err(Reason::MissingConnection));
        assert_eq!(erase(DeletionPolicy::Retain).await, Ok(()));
    }
}
