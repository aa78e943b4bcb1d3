//! Lets a namespace go at once when it is deleted, whatever state Kafka is in.

use std::collections::BTreeSet;
use std::convert::Infallible;

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;

use super::{ALERT, Context};
use crate::apply::finalizer;
use crate::instance::Instance;

/// An operator that `has_roles` in namespaces loses its rights with them, a few seconds after the
/// deletion begins. So it cannot wait to hear of it from their resources.
pub async fn guard(context: &Context, has_roles: bool) -> Infallible {
    loop {
        tokio::time::sleep(ALERT).await;
        let mut held = context.world.queries.all();
        held.retain(|it| {
            finalizer::holds(it) && (has_roles || it.metadata.deletion_timestamp.is_some())
        });
        for namespace in BTreeSet::from_iter(held.iter().flat_map(|it| &it.metadata.namespace)) {
            if let Err(error) = release_if_deleted(context, namespace).await {
                tracing::warn!("namespace {namespace} could not be checked or released: {error}");
            }
        }
    }
}

async fn release_if_deleted(
    Context { client, world, .. }: &Context,
    name: &str,
) -> kube::Result<()> {
    let namespace = Api::<Namespace>::all(client.clone()).get_metadata(name).await?;
    if namespace.metadata.deletion_timestamp.is_none() {
        return Ok(());
    }
    let queries = world.queries.within(name);
    world.doomed.write().extend(queries.iter().filter_map(|query| query.metadata.uid.clone()));
    queries.iter().for_each(|query| world.wake(&Instance::of_query(query)));
    finalizer::remove_all(client, Some(name)).await
}
