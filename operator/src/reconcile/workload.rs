//! Brings a query's objects and pods to its record, and finds out how its workers are.

use std::sync::Arc;

use futures::future::join_all;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;
use weir_api::Query;

use super::Context;
use crate::apply::objects::{Objects, inputs};
use crate::apply::volumes;
use crate::build::{Owner, budget, config_map, network_policy, service, stateful_set};
use crate::decide::health::{Health, Target, Worker};
use crate::decide::rollout;
use crate::problem::Problem;
use crate::read::workers;
use crate::record::Record;
use crate::upgrades::UPGRADING_ANNOTATION;

pub struct Workload<'a> {
    pub context: &'a Context,
    pub owner: &'a Owner,
    pub query: &'a Query,
    pub record: &'a Record,
}

impl Workload<'_> {
    /// The workers' health, and what could not be applied.
    pub async fn reconcile(&self, objects: &mut Objects) -> (Health, Option<Problem>) {
        let instance = &self.owner.instance;
        let pods = self.context.world.pods.of(instance);
        let pods: Vec<_> = pods.iter().map(Arc::as_ref).collect();
        let (target, failure) = match self.write(objects, &pods).await {
            Ok(target) => (target, None),
            Err(problem) => (Target::Unknown, Some(problem)),
        };
        if self.query.spec.suspend {
            return (Health::suspended(pods.len()), failure);
        }
        let statuses =
            join_all(pods.iter().map(|pod| workers::status(&self.context.http, pod))).await;
        let workers = pods.iter().zip(&statuses);
        let workers: Vec<_> =
            workers.map(|(pod, it)| Worker { pod, status: it.as_ref() }).collect();
        (Health::of(instance, &self.record.deployment, &target, &workers), failure)
    }

    async fn write(&self, objects: &mut Objects, pods: &[&Pod]) -> Result<Target, Problem> {
        let _turn = self.context.writing().await;
        let Some(set) = self.apply(objects).await? else { return Ok(Target::Unknown) };
        let Some(revision) = rollout::revision(&set) else {
            let is_upgrade = pods.iter().any(|pod| self.is_upgrade(pod));
            return Ok(if is_upgrade { Target::AwaitingTurn } else { Target::Unknown });
        };
        let target = self.roll_out(objects, pods, &set, revision).await?;
        self.tidy(objects, pods, revision).await?;
        Ok(target)
    }

    /// Returns the StatefulSet, unless it is being made anew.
    async fn apply(&self, objects: &mut Objects) -> Result<Option<Arc<StatefulSet>>, Problem> {
        let Self { context: Context { world, defaults, .. }, owner, query, record } = self;
        let (name, map) = (&owner.instance.name, || config_map::config_map(owner, record));
        objects
            .apply(&world.config_maps, &config_map::name(owner, record), record.revision, map)
            .await?;
        objects.keep(&world.services, Some(service::headless(owner, &record.access))).await?;
        objects
            .keep(&world.network_policies, network_policy::network_policy(owner, defaults))
            .await?;
        objects.keep(&world.budgets, budget::budget(owner, record.deployment.workers)).await?;

        let existing = objects.live(&world.stateful_sets, name).await?;
        // Claim templates cannot be added. Its pods have no state yet, so they lose nothing.
        if let Some(set) =
            existing.as_deref().filter(|set| stateful_set::lacks_volumes(set, record))
        {
            return objects.delete(set).await.map(|()| None);
        }
        let set = || {
            stateful_set::stateful_set(owner, &query.spec, record, defaults, existing.as_deref())
        };
        let inputs = inputs((query.metadata.generation, record.revision));
        objects.apply(&world.stateful_sets, name, inputs, set).await.map(Some)
    }

    async fn roll_out(
        &self,
        objects: &Objects,
        pods: &[&Pod],
        set: &StatefulSet,
        revision: &str,
    ) -> Result<Target, Problem> {
        let Self { context, owner, query: Query { spec, .. }, record } = self;
        let mark = async |is_upgrading: bool| {
            if set.annotations().contains_key(UPGRADING_ANNOTATION) == is_upgrading {
                return Ok(());
            }
            let annotations = json!({UPGRADING_ANNOTATION: is_upgrading.then_some("true")});
            objects.patch(set, json!({"metadata": {"annotations": annotations}})).await
        };
        let workers = if spec.suspend { 0 } else { record.deployment.workers };
        if rollout::is_done(pods, workers, revision) {
            mark(false).await?;
            context.end_upgrade(&owner.instance);
        }
        for pod in rollout::to_replace(pods, workers, revision) {
            if self.is_upgrade(pod) {
                if !context.upgrades.lock().ask(&owner.instance) {
                    return Ok(Target::AwaitingTurn);
                }
                mark(true).await?;
            }
            objects.delete(pod).await?;
        }
        Ok(Target::Revision(revision.to_owned()))
    }

    fn is_upgrade(&self, pod: &Pod) -> bool {
        rollout::is_upgrade(pod, &stateful_set::release(&self.context.defaults))
    }

    /// Deletes the ConfigMaps that no pod mounts any more, and grows the volumes.
    async fn tidy(&self, objects: &Objects, pods: &[&Pod], revision: &str) -> Result<(), Problem> {
        let Self { context: Context { world, .. }, owner, query, record } = self;
        if pods.iter().all(|pod| rollout::has_revision(pod, revision)) {
            let current = config_map::name(owner, record);
            for map in world.config_maps.of(&owner.instance) {
                if map.name_any() != current {
                    objects.delete(&*map).await?;
                }
            }
        }
        // A larger default in the chart is for new volumes only.
        if let Some(size) = query.spec.storage.as_ref().and_then(|storage| storage.size.as_ref()) {
            for claim in world.volumes.of(&owner.instance) {
                volumes::grow(objects, &claim, size).await?;
            }
        }
        Ok(())
    }
}
