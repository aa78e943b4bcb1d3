//! Takes up what an earlier run of the operator has left in the cluster.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::{Client, ResourceExt};

use super::deployer::give_back;
use crate::build::{Owner, config_map};
use crate::instance::Instance;
use crate::read::watches::{PAGE, managed, scoped};
use crate::read::world::World;
use crate::upgrades::UPGRADING_ANNOTATION;

/// Reads the record of each query of a namespace, or of all of them, and takes its claim.
pub async fn records(world: &World, client: &Client, namespace: Option<&str>) -> kube::Result<()> {
    let api = scoped::<ConfigMap>(client, namespace);
    let mut params = ListParams::default().labels(&managed()).limit(PAGE);
    loop {
        let page = api.list(&params).await?;
        page.iter().for_each(|map| _ = record(world, map));
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => params = params.continue_token(&token),
            None => return Ok(()),
        }
    }
}

fn record(world: &World, map: &ConfigMap) -> Option<()> {
    let instance = Instance::owning(&map.metadata)?;
    world.query(&instance).filter(|query| Owner::query(query).owns(&map.metadata))?;
    let unreadable = |error: &_| tracing::error!("{} cannot be read: {error}", map.name_any());
    let record = config_map::record(map)?.inspect_err(unreadable).ok()?;
    let mut records = world.records.write();
    if records.get(&instance).is_none_or(|known| known.revision < record.revision) {
        give_back(world, &instance, Some(&record));
        records.insert(&instance, &record);
    }
    Some(())
}

/// The queries that were in the middle of an upgrade.
pub fn upgrading(world: &World) -> BTreeSet<Instance> {
    let owners =
        world.stateful_sets.owners(|set| set.annotations().contains_key(UPGRADING_ANNOTATION));
    owners.into_iter().filter(|instance| world.query(instance).is_some()).collect()
}
