//! What a case file holds. Unknown fields are ignored.

use std::path::PathBuf;

use serde::Deserialize;
use weir_types::Timestamp;

use crate::Json;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Case {
    pub name: String,
    #[serde(default)]
    pub statements: Vec<String>,
    /// Files and folders of resources or SQL, relative to the case file, which run first.
    #[serde(default)]
    pub resources: Vec<PathBuf>,
    /// One run for each, which replaces `{FORMAT}` in the statements.
    #[serde(default)]
    pub format: Vec<String>,
    pub enabled: Option<bool>,
    /// Why the results would differ on several partitions, if they would.
    pub one_partition: Option<String>,
    #[serde(default)]
    pub properties: Json,
    #[serde(default)]
    pub topics: Vec<TopicSpec>,
    #[serde(default)]
    pub inputs: Vec<RecordSpec>,
    #[serde(default)]
    pub outputs: Vec<RecordSpec>,
    /// Present when the last statement must be rejected.
    #[serde(alias = "expectedError")]
    pub expected_exception: Option<Json>,
    #[serde(default)]
    pub post: Post,
    /// What each statement answers, in a case with pull or push queries.
    #[serde(default)]
    pub responses: Vec<Json>,
    #[serde(default)]
    pub input_conditions: Json,
    #[serde(default)]
    pub output_conditions: Json,
}

/// A topic that exists before the statements run.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicSpec {
    pub name: String,
    pub partitions: Option<u32>,
    pub key_format: Option<String>,
    pub key_schema: Option<Json>,
    pub key_schema_id: Option<u32>,
    #[serde(default)]
    pub key_schema_references: Vec<Json>,
    pub value_format: Option<String>,
    pub value_schema: Option<Json>,
    pub value_schema_id: Option<u32>,
    #[serde(default)]
    pub value_schema_references: Vec<Json>,
}

/// A record to put in, or one that is expected out.
#[derive(Clone, Debug, Deserialize)]
pub struct RecordSpec {
    pub topic: String,
    #[serde(default)]
    pub key: Json,
    #[serde(deserialize_with = "Json::deserialize")]
    pub value: Json,
    pub timestamp: Option<Timestamp>,
    pub window: Option<WindowSpec>,
    #[serde(default)]
    pub headers: Vec<HeaderSpec>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct WindowSpec {
    pub start: Timestamp,
    pub end: Timestamp,
    /// `time` or `session`, in any case.
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct HeaderSpec {
    #[serde(rename = "KEY", alias = "key")]
    pub key: String,
    /// In base64.
    #[serde(rename = "VALUE", alias = "value")]
    pub value: Option<String>,
}

/// What must hold once the statements have run.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Post {
    #[serde(default)]
    pub sources: Vec<PostSource>,
    #[serde(default)]
    pub topics: PostTopics,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PostSource {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// A list of columns, in SQL.
    pub schema: Option<String>,
    pub key_format: Option<PostFormat>,
    pub value_format: Option<String>,
    pub key_features: Option<Vec<String>>,
    pub value_features: Option<Vec<String>>,
    pub is_source: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PostFormat {
    pub format: Option<String>,
    pub window_type: Option<String>,
    pub window_size: Option<i64>,
    #[serde(default)]
    pub features: Vec<String>,
    #[serde(default)]
    pub properties: Json,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct PostTopics {
    #[serde(default)]
    pub topics: Vec<PostTopic>,
    /// A regular expression that no topic's name may match.
    pub blacklist: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PostTopic {
    pub name: String,
    pub partitions: Option<u32>,
    pub key_format: Option<PostFormat>,
    pub value_format: Option<PostFormat>,
    pub key_schema: Option<Json>,
    pub value_schema: Option<Json>,
    pub key_schema_id: Option<u32>,
    pub value_schema_id: Option<u32>,
}
