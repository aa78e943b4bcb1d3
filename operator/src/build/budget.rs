//! The PodDisruptionBudget of a query's workers, or of a gateway.

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde_json::{Value, json};

use super::Owner;

/// Nodes are drained of one pod at a time, and a pod that is already down holds up no drain. For a
/// single pod, that is no rule at all.
pub fn budget(owner: &Owner, pods: u32) -> Option<Value> {
    let spec = json!({
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": {"matchLabels": owner.selector()},
    });
    (pods > 1)
        .then(|| owner.object::<PodDisruptionBudget>(&owner.instance.name, json!({"spec": spec})))
}
