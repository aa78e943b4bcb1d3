//! What the operator reports about a resource.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SecretKey;

/// What the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueryStatus {
    /// The generation of the spec that this status describes.
    #[serde(default = "unobserved")]
    pub observed_generation: i64,
    /// Ready, Reconciling, Stalled and, for a query with workers, Processing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The name of the stream or table, in SQL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Its columns, each with its type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schema: Vec<String>,
    /// The streams and tables that the query reads, by their names in SQL.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    /// The subject's topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sink: Option<String>,
    /// The query's identity in Kafka: its consumer group, and the start of its own topics' names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query_id: Option<String>,
    /// The sink and the declared topics that Weir created for this resource, each with its id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub created_topics: BTreeMap<String, String>,
    /// Where records that cannot be processed go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter_topic: Option<String>,
    /// Offsets that the workers have yet to read, over all inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<i64>,
    /// What the workers are doing to get from one plan to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transition: Option<String>,
    /// Offsets that the state being rebuilt has yet to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebuild_lag: Option<i64>,
    /// The address of the workers' HTTP API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// How many workers' pods exist.
    #[serde(default)]
    pub replicas: i32,
    /// How many of them are processing.
    #[serde(default)]
    pub ready_replicas: i32,
    /// The label selector of the workers' pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// Counts the changes to the plan, and to the map from partitions to workers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<i64>,
    /// The incident that has stalled the query. The annotation weir.dev/resume with this value accepts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
}

/// What the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionStatus {
    /// The generation of the spec that this status describes.
    #[serde(default = "unobserved")]
    pub observed_generation: i64,
    /// Ready, Reconciling and Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The address of the gateway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The label selector of the gateway's pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// Where the token of the HTTP API is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<SecretKey>,
    /// The first 100 of Weir's own topics in this namespace that belong to no resource any more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retained: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConditionType {
    /// Every worker runs the spec's plan and is processing.
    Ready,
    /// The operator is at work, or waits for something that needs no person.
    Reconciling,
    /// A person must act.
    Stalled,
    /// Data flows, on the spec's plan or an older one.
    Processing,
}

fn unobserved() -> i64 {
    -1
}

impl ConditionType {
    pub fn find(self, conditions: &[Condition]) -> Option<&Condition> {
        conditions.iter().find(|condition| condition.type_ == self.to_string())
    }

    pub fn holds(self, conditions: &[Condition]) -> bool {
        self.find(conditions).is_some_and(|condition| condition.status == "True")
    }
}

impl fmt::Display for ConditionType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
