//! Deletes what Weir made for a resource whose `deletionPolicy` is Delete.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType;
use tokio::time::{sleep, timeout};
use weir_api::{Query, QueryStatus};

use super::{Context, RECHECK};
use crate::apply::kafka::{self, Remains};
use crate::apply::objects::Objects;
use crate::build::Owner;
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
        self.erase_topics().await?;
        for claim in world.volumes.of(instance).iter().filter(|_| !is_doomed) {
            self.objects.delete(&**claim).await?;
        }
        Ok(())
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
        let reported = serde_json::from_value(serde_json::json!(self.status.query_id)).ok();
        let query = record.map(|record| record.deployment.query.clone()).or(reported);
        if query.is_none() && self.created.is_empty() {
            return Ok(());
        }
        let uses = self.uses();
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
