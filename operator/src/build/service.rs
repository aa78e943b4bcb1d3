//! The Services of a query's sidecars and of a gateway.

use k8s_openapi::api::core::v1::Service;
use serde_json::{Value, json};

use super::{Owner, extend};
use crate::instance::HTTP_PORT;
use crate::record::Access;

/// Gives each sidecar a name, which its peers need before it is ready.
pub fn headless(owner: &Owner, access: &Access) -> Value {
    let mut service = service(owner, access);
    extend(&mut service["spec"], json!({"clusterIP": "None", "publishNotReadyAddresses": true}));
    service
}

pub fn service(owner: &Owner, access: &Access) -> Value {
    // A service mesh takes a port's name for its protocol.
    let name = if access.is_secure() { "https" } else { "http" };
    let spec = json!({"selector": owner.selector(), "ports": [{"name": name, "port": HTTP_PORT}]});
    owner.object::<Service>(&owner.instance.name, json!({"spec": spec}))
}
