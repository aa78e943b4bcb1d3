//! Brings a connection's gateway, and the catalog that it reads, up to date.

use kube::ResourceExt;
use serde_json::json;

use super::Context;
use crate::apply::objects::{Objects, inputs};
use crate::build::{Owner, budget, catalog, gateway, network_policy, service};
use crate::decide::catalog::Catalog;
use crate::decide::health;
use crate::digest::Digest;
use crate::problem::Problem;
use crate::record::Access;

const CATALOG_ANNOTATION: &str = "weir.dev/catalog";

/// Fails until the gateway is ready.
pub async fn serve(
    context: &Context,
    owner: &Owner,
    objects: &mut Objects,
    access: &Access,
    catalog: &Catalog,
) -> Result<(), Problem> {
    let (Context { world, defaults, .. }, instance) = (context, &owner.instance);
    let _turn = context.writing().await;
    let shards = catalog::shards(owner, catalog, &world.records.read());
    let mut versions = Vec::new();
    for shard in shards {
        if !shard.is_empty() || world.config_maps.named(instance, &shard.name).is_some() {
            let (version, map) = (inputs(shard.version()), || shard.config_map(owner));
            let map = objects.apply(&world.config_maps, &shard.name, version, map).await?;
            versions.push(map.resource_version());
        }
    }
    objects.keep(&world.config_maps, Some(catalog::connection(owner, access))).await?;
    objects.keep(&world.services, Some(service::service(owner, access))).await?;
    objects.keep(&world.network_policies, network_policy::network_policy(owner, defaults)).await?;
    let replicas = access.spec.gateway.replicas.unsigned_abs();
    objects.keep(&world.budgets, budget::budget(owner, replicas)).await?;
    let wanted = gateway::gateway(owner, access, defaults);
    let gateway =
        objects.apply(&world.deployments, &instance.name, inputs(&wanted), || wanted).await?;

    let (pods, version) = (world.pods.of(instance), Digest::of(&versions).to_string());
    for pod in pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
        // A kubelet takes a minute to refresh a mounted ConfigMap, unless the pod changes.
        if pod.annotations().get(CATALOG_ANNOTATION) != Some(&version) {
            let fields = json!({"metadata": {"annotations": {CATALOG_ANNOTATION: version}}});
            objects.patch(&**pod, fields).await?;
        }
    }
    health::gateway(&gateway, &pods).map_or(Ok(()), Err)
}
