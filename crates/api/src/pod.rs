//! What a user may say about the pods and volumes that the operator makes.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, LocalObjectReference, Toleration, TopologySpreadConstraint,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Placement and metadata of pods. A field that is left out takes the chart's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodOptions {
    /// Added to the pods' labels. Weir's own labels cannot be replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeMap<String, String>>,
    /// Added to the pods' annotations. Changing one restarts the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<BTreeMap<String, String>>,
    /// As in a pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// As in a pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// As in a pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Vec<Toleration>>,
    /// As in a pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
    /// As in a pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// The pods' service account. Its token is not mounted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// As in a pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
}

/// Requests and limits of a container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// What the scheduler sets aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<BTreeMap<String, Quantity>>,
    /// The most that it may use. A worker sizes its caches from the memory limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<BTreeMap<String, Quantity>>,
}

/// The volume of a worker that keeps state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// The size of each worker's volume. It can grow if the storage class allows that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Quantity>,
    /// The storage class of new volumes, if not the cluster's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_class_name: Option<String>,
}

impl PodOptions {
    /// Fills each field that is left out.
    pub fn or(self, defaults: Self) -> Self {
        Self {
            labels: self.labels.or(defaults.labels),
            annotations: self.annotations.or(defaults.annotations),
            node_selector: self.node_selector.or(defaults.node_selector),
            affinity: self.affinity.or(defaults.affinity),
            tolerations: self.tolerations.or(defaults.tolerations),
            topology_spread_constraints: self
                .topology_spread_constraints
                .or(defaults.topology_spread_constraints),
            priority_class_name: self.priority_class_name.or(defaults.priority_class_name),
            service_account_name: self.service_account_name.or(defaults.service_account_name),
            image_pull_secrets: self.image_pull_secrets.or(defaults.image_pull_secrets),
        }
    }
}

impl Storage {
    /// Fills each field that is left out.
    pub fn or(self, defaults: Self) -> Self {
        Self {
            size: self.size.or(defaults.size),
            storage_class_name: self.storage_class_name.or(defaults.storage_class_name),
        }
    }
}
