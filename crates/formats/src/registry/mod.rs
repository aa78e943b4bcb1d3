//! What the formats need of a Schema Registry.

mod memory;

pub use memory::MemoryRegistry;

use serde::{Deserialize, Serialize};

/// The language that a schema is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum SchemaKind {
    #[default]
    Avro,
    Json,
    Protobuf,
}

/// A schema as the registry's HTTP API holds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaText {
    #[serde(rename = "schemaType", default)]
    pub kind: SchemaKind,
    #[serde(rename = "schema")]
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
}

/// Another registered schema, under the name by which this one imports it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub name: String,
    pub subject: String,
    pub version: i32,
}

/// One version of a subject.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registered {
    pub id: u32,
    pub version: i32,
    #[serde(flatten)]
    pub schema: SchemaText,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistryError {
    /// It may answer later: wait, and ask again.
    #[error("Schema Registry is unavailable: {0}")]
    Unavailable(String),
    #[error("Schema Registry has no {0}")]
    NotFound(String),
    /// The registry refused a schema, or Weir cannot use one.
    #[error("{0}")]
    Incompatible(String),
    #[error("Schema Registry refused the credentials: {0}")]
    Denied(String),
    #[error("this format needs a Schema Registry; set `schemaRegistry` on the connection")]
    NotConfigured,
}

/// Calls block. Nothing is asked for each record: callers keep what they compile from an answer.
pub trait Registry: Send + Sync {
    fn by_id(&self, id: u32) -> Result<SchemaText, RegistryError>;

    /// A version of a subject, counted from 1, or its latest.
    fn version(&self, subject: &str, version: Option<i32>) -> Result<Registered, RegistryError>;

    /// Gives the schema's id, adding it as a new version if the subject does not have it.
    fn register(&self, subject: &str, schema: &SchemaText) -> Result<u32, RegistryError>;

    fn latest(&self, subject: &str) -> Result<Registered, RegistryError> {
        self.version(subject, None)
    }
}

/// The registry of a connection that names none.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoRegistry;

impl Registry for NoRegistry {
    fn by_id(&self, _: u32) -> Result<SchemaText, RegistryError> {
        Err(RegistryError::NotConfigured)
    }

    fn version(&self, _: &str, _: Option<i32>) -> Result<Registered, RegistryError> {
        Err(RegistryError::NotConfigured)
    }

    fn register(&self, _: &str, _: &SchemaText) -> Result<u32, RegistryError> {
        Err(RegistryError::NotConfigured)
    }
}

impl SchemaText {
    pub fn new(kind: SchemaKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), references: Vec::new() }
    }
}
