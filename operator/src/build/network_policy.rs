//! The NetworkPolicy of a query's workers, or of a gateway.

use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::{Value, json};

use super::Owner;
use crate::defaults::Defaults;
use crate::instance::{HTTP_PORT, STATUS_PORT};

pub fn network_policy(owner: &Owner, defaults: &Defaults) -> Option<Value> {
    let ingress = defaults.ingress.as_ref()?;
    // A rule with no peers would let everyone in. These always have the namespace's own pods.
    let rule = |port: u16, peers: &[_]| {
        let peers = peers.iter().map(|peer| json!(peer)).chain([json!({"podSelector": {}})]);
        json!({"ports": [{"port": port}], "from": Value::from_iter(peers)})
    };
    let spec = json!({
        "podSelector": {"matchLabels": owner.selector()},
        "policyTypes": ["Ingress"],
        "ingress": [rule(HTTP_PORT, &ingress.http), rule(STATUS_PORT, &ingress.status)],
    });
    Some(owner.object::<NetworkPolicy>(&owner.instance.name, json!({"spec": spec})))
}
