//! A stream or table: its columns, its topic, and how its records are encoded.

use serde::{Deserialize, Serialize};
use weir_types::{Column, Field, Schema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Relation {
    pub name: String,
    pub kind: RelationKind,
    #[serde(with = "crate::shallow")]
    pub schema: Schema,
    pub topic: Topic,
    pub key_format: Format,
    pub value_format: Format,
    /// Set when keys end in a window's bounds.
    pub window: Option<KeyWindow>,
    /// Where ROWTIME comes from when read, and what records are stamped with when written.
    pub time: TimeSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RelationKind {
    Stream,
    Table,
}

/// A topic's name, and what the SQL says about creating it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Topic {
    pub name: String,
    pub partitions: Option<u32>,
    pub replicas: Option<u16>,
    pub retention_ms: Option<i64>,
}

/// How the key, or the value, of a record is encoded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Format {
    pub kind: FormatKind,
    /// The only column is written bare, with no record around it.
    pub unwrapped: bool,
    /// DELIMITED's separator, if not a comma.
    pub delimiter: Option<char>,
    /// The name of the Avro record or the Protobuf message.
    pub full_name: Option<String>,
    /// The registered schema that the columns came from, and that records are written with.
    pub schema_id: Option<u32>,
    /// How Protobuf tells NULL from a default value, if it does.
    pub nullable: Option<ProtobufNullable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum FormatKind {
    None,
    Kafka,
    Json,
    Delimited,
    Avro,
    JsonSr,
    Protobuf,
    ProtobufNosr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProtobufNullable {
    Optional,
    Wrapper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KeyWindow {
    Tumbling { size: i64 },
    Hopping { size: i64 },
    Session,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TimeSource {
    /// The record's own timestamp, which is its ingestion time on a LogAppendTime topic.
    #[default]
    Record,
    /// A BIGINT or TIMESTAMP column, or a STRING column with a date pattern.
    Column { name: String, format: Option<String> },
    /// The worker's clock.
    Processing,
}

impl Relation {
    pub fn key_fields(&self) -> Vec<Field> {
        self.schema.keys().map(Column::field).collect()
    }

    pub fn value_fields(&self) -> Vec<Field> {
        self.schema.values().map(Column::field).collect()
    }
}

impl Format {
    pub fn new(kind: FormatKind) -> Self {
        Self {
            kind,
            unwrapped: false,
            delimiter: None,
            full_name: None,
            schema_id: None,
            nullable: None,
        }
    }
}

impl FormatKind {
    pub const ALL: [Self; 8] = [
        Self::None,
        Self::Kafka,
        Self::Json,
        Self::Delimited,
        Self::Avro,
        Self::JsonSr,
        Self::Protobuf,
        Self::ProtobufNosr,
    ];

    /// Its name in SQL.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Kafka => "KAFKA",
            Self::Json => "JSON",
            Self::Delimited => "DELIMITED",
            Self::Avro => "AVRO",
            Self::JsonSr => "JSON_SR",
            Self::Protobuf => "PROTOBUF",
            Self::ProtobufNosr => "PROTOBUF_NOSR",
        }
    }

    /// Whether each record starts with the id of a registered schema.
    pub fn is_framed(self) -> bool {
        matches!(self, Self::Avro | Self::JsonSr | Self::Protobuf)
    }
}

impl KeyWindow {
    /// The bytes that follow the key's own: a start, or a session's end and start.
    pub fn suffix_len(self) -> usize {
        if self == Self::Session { 16 } else { 8 }
    }
}
