//! Brings a query's objects and pods to its record, and finds out how its workers are.

use std::sync::Arc;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use weir_api::QuerySpec;

use super::Context;
use crate::apply::objects::Objects;
use crate::apply::volumes;
use crate::build::{Owner, config_map, service, stateful_set};
use crate::decide::health::{Health, Worker};
use crate::decide::rollout;
use crate::problem::Problem;
use crate::read::workers;
use crate::record::Record;

pub struct Workload<'a> {
    pub context: &'a Context,
    pub owner: &'a Owner,
    pub spec: &'a QuerySpec,
    pub record: &'a Record,
}

impl Workload<'_> {
    /// The workers' health, and what could not be applied.
    pub async fn reconcile(&self, objects: &mut Objects) -> (Health, Option<Problem>) {
        let instance = &self.owner.instance;
        let pods = self.context.world.pods.of(instance);
        let pods: Vec<_> = pods.iter().map(Arc::as_ref).collect();
        let (revision, failure) = match self.apply(objects).await {
            Ok(Some(revision)) => {
                let failure = self.roll_out(objects, &pods, &revision).await.err();
                (Some(revision), failure)
            }
            other => (None, other.err()),
        };
        if self.spec.suspend {
            return (Health::suspended(pods.len()), failure);
        }
        let statuses =
            join_all(pods.iter().map(|pod| workers::status(&self.context.http, pod))).await;
        let workers = pods.iter().zip(&statuses);
        let workers: Vec<_> =
            workers.map(|(pod, it)| Worker { pod, status: it.as_ref() }).collect();
        (Health::of(instance, &self.record.deployment, revision.as_deref(), &workers), failure)
    }

    /// Returns the revision that pods should have, once the StatefulSet's controller has said.
    async fn apply(&self, objects: &mut Objects) -> Result<Option<String>, Problem> {
        let Self { context: Context { world, defaults, .. }, owner, spec, record } = self;
        objects.apply(&world.config_maps, config_map::config_map(owner, record)).await?;
        objects.apply(&world.services, service::headless(owner)).await?;
        let existing = objects.live(&world.stateful_sets, &owner.instance.name).await?;
        let set = stateful_set::stateful_set(owner, spec, record, defaults, existing.as_ref());
        let set = objects.apply(&world.stateful_sets, set).await?;
        Ok(rollout::revision(&set).map(str::to_owned))
    }

    async fn roll_out(
        &self,
        objects: &Objects,
        pods: &[&Pod],
        revision: &str,
    ) -> Result<(), Problem> {
        let Self { context: Context { world, .. }, owner, spec, record } = self;
        let deployment = &record.deployment;
        for pod in rollout::to_replace(pods, deployment.workers, revision, deployment.epoch) {
            objects.delete(pod).await?;
        }
        if pods.iter().all(|pod| rollout::has_revision(pod, revision)) {
            let current = config_map::name(owner, record);
            for map in world.config_maps.of(&owner.instance) {
                if map.name_any() != current {
                    objects.delete(&*map).await?;
                }
            }
        }
        // A larger default in the chart is for new volumes only.
        if let Some(size) = spec.storage.as_ref().and_then(|storage| storage.size.as_ref()) {
            for claim in world.volumes.of(&owner.instance) {
                volumes::grow(objects, &claim, size).await?;
            }
        }
        Ok(())
    }
}
