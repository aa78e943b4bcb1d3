//! The ConfigMap that tells a query's workers where to start, and keeps the operator's record.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};

use super::Owner;
use super::connection::in_pod;
use crate::digest::Digest;
use crate::record::Record;

const RECORD: &str = "record.json";
const DEPLOYMENT: &str = "deployment.json";

/// Named by what a worker reads only once, so that a new pod never mounts an old one. A worker
/// finds later epochs in Kafka.
pub fn name(owner: &Owner, Record { deployment, access, .. }: &Record) -> String {
    let content = Digest::of(&(&deployment.owner, &deployment.workload, in_pod(&access.spec)));
    format!("{}-{content}", owner.instance.name)
}

pub fn config_map(owner: &Owner, record: &Record) -> Value {
    let mut rest = json!(record);
    let data = json!({
        DEPLOYMENT: rest["deployment"].take().to_string(),
        "connection.json": json!(in_pod(&record.access.spec)).to_string(),
        RECORD: rest.to_string(),
    });
    owner.object::<ConfigMap>(&name(owner, record), json!({"data": data}))
}

/// The record that `config_map` stored.
pub fn record(map: &ConfigMap) -> Option<serde_json::Result<Record>> {
    let data = map.data.as_ref()?;
    let (rest, deployment) = (data.get(RECORD)?, data.get(DEPLOYMENT)?);
    let read = || {
        let mut record: serde_json::Map<_, _> = rest.parse()?;
        record.insert("deployment".into(), deployment.parse()?);
        serde_json::from_value(record.into())
    };
    Some(read())
}
