//! A query's identity in Kafka, and the names that follow from it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The names of a query's own topics, transactional ids and consumer group begin with it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QueryId(String);

impl QueryId {
    /// `<prefix>weir.<namespace>.<name>`. A character of `name` that a topic cannot have, or that
    /// separates the parts of a topic's name, is written as `-` and its bytes in hex.
    pub fn new(prefix: &str, namespace: &str, name: &str) -> Self {
        let escape = |byte: u8| match byte {
            b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
            _ => format!("-{byte:02x}"),
        };
        Self(format!("{prefix}weir.{namespace}.{}", name.bytes().map(escape).collect::<String>()))
    }

    /// Also the name of the consumer group that mirrors its progress.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn epoch_topic(&self) -> String {
        format!("{self}.epoch")
    }

    pub fn progress_topic(&self) -> String {
        format!("{self}.progress")
    }

    pub fn dead_letter_topic(&self) -> String {
        format!("{self}.dead-letters")
    }
}

impl fmt::Display for QueryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
