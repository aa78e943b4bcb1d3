//! What the chart says about the pods that the operator makes.

use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use serde::Deserialize;
use weir_api::{PodOptions, Resources, Storage};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Defaults {
    /// It is given apart from the rest, where kustomize can replace it.
    #[serde(skip)]
    pub image: String,
    pub image_pull_policy: String,
    pub log_format: String,
    pub pod: PodOptions,
    pub storage: Storage,
    pub worker_resources: Resources,
    pub sidecar_resources: Resources,
    pub gateway_resources: Resources,
    /// Without it, the pods have no NetworkPolicy.
    pub ingress: Option<Ingress>,
}

/// Who may reach each port, besides the pods of the same namespace.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ingress {
    pub status: Vec<NetworkPolicyPeer>,
    pub http: Vec<NetworkPolicyPeer>,
}

impl Defaults {
    pub fn parse(json: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(json)
    }
}
