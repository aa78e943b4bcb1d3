//! The finalizer of a resource whose `deletionPolicy` is Delete. Under Retain there is nothing to wait for.

use kube::api::{DynamicObject, ListParams, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;
use weir_api::{Query, QueryKind};

use super::FIELD_MANAGER;

const FINALIZER: &str = "weir.dev/delete-data";

pub fn holds(query: &Query) -> bool {
    is_on(&query.metadata)
}

fn is_on(resource: &ObjectMeta) -> bool {
    resource.finalizers.iter().flatten().any(|finalizer| finalizer == FINALIZER)
}

/// Adds or removes it. So that no other finalizer is lost, that fails if `resource` is out of date.
pub async fn set(
    client: &Client,
    kind: QueryKind,
    resource: &ObjectMeta,
    is_wanted: bool,
) -> kube::Result<()> {
    if is_on(resource) == is_wanted {
        return Ok(());
    }
    let mut finalizers = resource.finalizers.clone().unwrap_or_default();
    finalizers.retain(|finalizer| finalizer != FINALIZER);
    finalizers.extend(is_wanted.then(|| FINALIZER.to_owned()));
    let (namespace, name) = (resource.namespace.as_deref(), resource.name.as_deref());
    let api = api(client, kind, namespace);
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    let metadata = json!({"resourceVersion": resource.resource_version, "finalizers": finalizers});
    let patch = Patch::Merge(json!({"metadata": metadata}));
    match api.patch(name.unwrap_or_default(), &params, &patch).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        result => result.map(drop),
    }
}

/// Removes it from every resource of a namespace, or of all of them.
pub async fn remove_all(client: &Client, namespace: Option<&str>) -> kube::Result<()> {
    for kind in QueryKind::ALL {
        let resources =
            match api(client, kind, namespace).list_metadata(&ListParams::default()).await {
                // The CRD has been deleted, and its resources with it.
                Err(kube::Error::Api(status)) if status.code == 404 => continue,
                listed => listed?,
            };
        for resource in resources {
            set(client, kind, &resource.metadata, false).await?;
        }
    }
    Ok(())
}

fn api(client: &Client, kind: QueryKind, namespace: Option<&str>) -> Api<DynamicObject> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &kind.resource()),
        None => Api::all_with(client.clone(), &kind.resource()),
    }
}
