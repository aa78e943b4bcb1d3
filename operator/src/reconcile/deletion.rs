//! Deletes what Weir made for a resource whose `deletionPolicy` is Delete.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType;
use tokio::time::{sleep, timeout};
use weir_api::{DeletionPolicy, Query, QueryStatus};
use weir_runtime::QueryId;

use super::{Context, RECHECK};
use crate::apply::kafka::{self, Remains};
use crate::apply::objects::Objects;
use crate::build::Owner;
use crate::decide::request::parse_identity;
use crate::decide::uses::Uses;
use crate::instance::Instance;
use crate::problem::Problem;
use crate::read::link::Link;

/// One sync deletes and applies in any order. For this long, a successor may still appear, and a
/// dependent may still go.
const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(200);

pub struct Deletion<'a> {
    pub context: &'a Context,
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
        let (world, instance) = (&self.context.world, &self.owner.instance);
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
        let latest = self.context.world.queries.of(&self.owner.instance).pop();
        let latest = latest.filter(|it| it.metadata.uid == self.query.metadata.uid);
        latest.as_deref().unwrap_or(self.query).spec.deletion_policy == DeletionPolicy::Delete
    }

    async fn settled(&self, is_doomed: bool) {
        let deleted = self.query.metadata.deletion_timestamp.as_ref().filter(|_| !is_doomed);
        let is_early = || deleted.is_some_and(|at| Timestamp::now() < at.0 + GRACE);
        let runs = |pod: &Arc<Pod>| {
            pod.metadata.deletion_timestamp.as_ref().is_none_or(|end| Timestamp::now() < end.0)
        };
        while is_early() || self.context.world.pods.of(&self.owner.instance).iter().any(runs) {
            sleep(POLL).await;
        }
    }

    async fn erase_topics(&self) -> Result<(), Problem> {
        let record = self.context.world.records.read().get(&self.owner.instance).cloned();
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

    /// Another cluster may have taken over the readers of a topic that was made here.
    async fn used_elsewhere(&self) -> Result<BTreeSet<String>, Problem> {
        let uses = self.uses();
        if uses.has_successor || self.created.keys().all(|topic| uses.need(topic)) {
            return Ok(BTreeSet::new());
        }
        let (link, namespace) = (self.link()?, &self.owner.instance.namespace);
        let prefix = QueryId::new(&link.access.spec.topic_prefix, namespace, "");
        let owner = link.owner.clone();
        link.call(move |log| kafka::used_elsewhere(log, &log.topics()?, &prefix, &owner)).await
    }

    fn uses(&self) -> Uses {
        let (world, mut uses) = (&self.context.world, Uses::default());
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
        match self.context.world.offer(self.query) {
            Some(offer) => offer.link_for(self.query),
            None => self.last_link.cloned().ok_or_else(|| Problem::missing_connection(self.query)),
        }
    }

    async fn note(&self, message: &str) {
        self.context.reporter.event(self.owner, EventType::Normal, "TopicsKept", message).await;
    }
}
