//! The Services of a query's sidecars and of a gateway.

use k8s_openapi::api::core::v1::Service;
use serde_json::{Value, json};

use super::{Owner, extend};
use crate::instance::HTTP_PORT;

/// Gives each sidecar a name, which its peers need before it is ready.
pub fn headless(owner: &Owner) -> Value {
    let mut service = service(owner);
    extend(&mut service["spec"], json!({"clusterIP": "None", "publishNotReadyAddresses": true}));
    service
}

pub fn service(owner: &Owner) -> Value {
    let spec = json!({
        "selector": owner.selector(),
        "ports": [{"name": "http", "port": HTTP_PORT, "targetPort": "http"}],
    });
    owner.object::<Service>(&owner.instance.name, json!({"spec": spec}))
}
