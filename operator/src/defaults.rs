//! What the chart says about the pods that the operator makes.

use serde::Deserialize;
use weir_api::{PodOptions, Resources, Storage};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Defaults {
    pub image: String,
    pub image_pull_policy: String,
    pub pod: PodOptions,
    pub storage: Storage,
    pub worker_resources: Resources,
    pub sidecar_resources: Resources,
    pub gateway_resources: Resources,
}

impl Defaults {
    pub fn parse(json: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(json)
    }
}
