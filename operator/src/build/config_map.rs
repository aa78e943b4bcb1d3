//! The ConfigMap that tells a query's workers what to run, and keeps the operator's record.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};

use super::Owner;
use super::connection::in_pod;
use crate::digest::Digest;
use crate::record::Record;

const RECORD: &str = "record.json";

/// Named by what pods read, so that a new pod never mounts an old one.
pub fn name(owner: &Owner, record: &Record) -> String {
    let content = Digest::of(&(&record.deployment, in_pod(&record.access.spec)));
    format!("{}-{content}", owner.instance.name)
}

pub fn config_map(owner: &Owner, record: &Record) -> Value {
    let data = json!({
        "deployment.json": json!(record.deployment).to_string(),
        "connection.json": json!(in_pod(&record.access.spec)).to_string(),
        RECORD: json!(record).to_string(),
    });
    owner.object::<ConfigMap>(&name(owner, record), json!({"data": data}))
}

/// The record that `config_map` stored.
pub fn record(map: &ConfigMap) -> Option<serde_json::Result<Record>> {
    Some(serde_json::from_str(map.data.as_ref()?.get(RECORD)?))
}
