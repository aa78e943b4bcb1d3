//! StreamQuery and MaterializedTable, which share one spec.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::CustomResource;
use kube::core::ApiResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{PodOptions, QueryStatus, Resources, Span, Storage};

macro_rules! query_kind {
    ($spec:ident, $kind:literal, $plural:literal, $short:literal, $doc:literal) => {
        #[doc = $doc]
        #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[kube(group = "weir.dev", version = "v1alpha1", namespaced, category = "weir")]
        #[kube(kind = $kind, plural = $plural, shortname = $short, doc = $doc)]
        #[kube(status = "QueryStatus")]
        #[kube(scale(
            spec_replicas_path = ".spec.replicas",
            status_replicas_path = ".status.replicas",
            label_selector_path = ".status.selector"
        ))]
        pub struct $spec {
            #[serde(flatten)]
            pub query: QuerySpec,
        }
    };
}

query_kind!(
    StreamQuerySpec,
    "StreamQuery",
    "streamqueries",
    "sq",
    "A stream: declared over a topic, or written by a query."
);
query_kind!(
    MaterializedTableSpec,
    "MaterializedTable",
    "materializedtables",
    "mt",
    "A table: declared over a topic, or kept up to date by a query and readable by key."
);

/// A resource of either kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub kind: QueryKind,
    pub metadata: ObjectMeta,
    pub spec: QuerySpec,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<QueryStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum QueryKind {
    StreamQuery,
    MaterializedTable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QuerySpec {
    /// The last statement is the resource's subject. Statements before it declare sources, types and settings for this resource alone.
    #[schemars(length(min = 1, max = 262_144))]
    pub sql: String,
    /// A KafkaConnection in the same namespace.
    #[serde(default = "default_connection")]
    #[schemars(length(min = 1, max = 253))]
    pub connection: String,
    /// How many workers share the partitions.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 1000))]
    pub replicas: i32,
    /// Warm copies of each partition's state, on other workers.
    #[serde(default)]
    #[schemars(range(min = 0, max = 10))]
    pub standby_replicas: i32,
    /// Stops the pods, and keeps everything else.
    #[serde(default)]
    pub suspend: bool,
    /// Where streams are first read from: give one field. The default is the earliest record. A table is always read whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_from: Option<StartFrom>,
    /// A later position than `startFrom`, before which state is built and nothing is written: give one field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub emit_from: Option<StartFrom>,
    /// Begins with the totals that the sink's topic already holds.
    #[serde(default)]
    pub seed_from_sink: bool,
    /// Change it to build new state beside the running query, which then hands over.
    #[serde(default = "one")]
    #[schemars(range(min = 1))]
    pub state_version: i32,
    /// What deleting the resource does to the topics and volumes that Weir made for it.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
    /// How often results are committed.
    #[serde(default = "default_commit_interval")]
    pub commit_interval: Span,
    /// What to do when equal keys of the sources are not in the same partition.
    #[serde(default)]
    pub co_partitioning: CoPartitioning,
    /// Lets the clock close windows once all input has stopped for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Span>,
    /// How far ahead of the clock a windowed record may be.
    #[serde(default = "default_max_clock_skew")]
    pub max_clock_skew: Span,
    /// What happens to a record that cannot be decoded, encoded or timed, or that is too late.
    #[serde(default)]
    pub dead_letters: DeadLetters,
    /// Each worker's volume, if the query keeps state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    /// The worker container's requests and limits, in place of the chart's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// Placement and metadata of the workers' pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodOptions>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StartFrom {
    /// One end of each partition.
    Position(Position),
    /// The first record stamped at or after this time, such as 2026-01-31T00:00:00Z.
    Time(Time),
    /// The offsets that this consumer group has committed.
    ConsumerGroup(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Position {
    Earliest,
    Latest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CoPartitioning {
    #[default]
    Require,
    Repartition,
    Trust,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeadLetters {
    /// `Topic` writes the record to the query's dead-letter topic. `Stall` stops before it.
    pub policy: DeadLetterPolicy,
    /// How long the dead-letter topic keeps a record. It is set when the topic is created.
    pub retention: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeadLetterPolicy {
    Topic,
    Stall,
}

fn default_connection() -> String {
    "default".into()
}

pub(crate) fn one() -> i32 {
    1
}

fn default_commit_interval() -> Span {
    Span { millis: 100 }
}

fn default_max_clock_skew() -> Span {
    Span { millis: 3_600_000 }
}

impl Default for DeadLetters {
    fn default() -> Self {
        Self { policy: DeadLetterPolicy::Topic, retention: Span { millis: 30 * 86_400_000 } }
    }
}

impl QuerySpec {
    /// A spec with every default.
    pub fn new(sql: impl Into<String>) -> Self {
        Self {
            sql: sql.into(),
            connection: default_connection(),
            replicas: one(),
            standby_replicas: 0,
            suspend: false,
            start_from: None,
            emit_from: None,
            seed_from_sink: false,
            state_version: one(),
            deletion_policy: DeletionPolicy::default(),
            commit_interval: default_commit_interval(),
            co_partitioning: CoPartitioning::default(),
            idle_timeout: None,
            max_clock_skew: default_max_clock_skew(),
            dead_letters: DeadLetters::default(),
            storage: None,
            resources: None,
            pod: None,
        }
    }
}

impl Query {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

impl QueryKind {
    pub const ALL: [Self; 2] = [Self::StreamQuery, Self::MaterializedTable];

    /// For reaching either kind through `Api<DynamicObject>`.
    pub fn resource(self) -> ApiResource {
        match self {
            Self::StreamQuery => ApiResource::erase::<StreamQuery>(&()),
            Self::MaterializedTable => ApiResource::erase::<MaterializedTable>(&()),
        }
    }
}

impl fmt::Display for QueryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl From<StreamQuery> for Query {
    fn from(StreamQuery { metadata, spec, status }: StreamQuery) -> Self {
        Self { kind: QueryKind::StreamQuery, metadata, spec: spec.query, status }
    }
}

impl From<MaterializedTable> for Query {
    fn from(MaterializedTable { metadata, spec, status }: MaterializedTable) -> Self {
        Self { kind: QueryKind::MaterializedTable, metadata, spec: spec.query, status }
    }
}
