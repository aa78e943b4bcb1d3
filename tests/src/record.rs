//! A record as a test writes or reads it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};
use serde_json::Value;

/// The producer chooses a partition or a timestamp that is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub timestamp: Option<i64>,
    pub partition: Option<i32>,
    /// Only those that were read: none are written.
    pub headers: BTreeMap<String, String>,
}

impl Record {
    /// `value` may be a [`Value`]'s text.
    pub fn new(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), value: Some(value.into()), ..Self::default() }
    }

    pub fn json(key: impl Into<Vec<u8>>, value: Value) -> Self {
        Self::new(key, value.to_string())
    }

    pub fn at(self, timestamp: i64) -> Self {
        Self { timestamp: Some(timestamp), ..self }
    }

    pub fn in_partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    pub fn key_text(&self) -> String {
        String::from_utf8_lossy(self.key.as_deref().unwrap_or_default()).into_owned()
    }

    /// The text and the window's start in a key of a tumbling or hopping window.
    pub fn windowed_key(&self) -> Result<(String, i64)> {
        let key = self.key.as_deref().unwrap_or_default();
        let (text, start) = key.split_last_chunk().context("the key has no window")?;
        Ok((String::from_utf8(text.to_vec())?, i64::from_be_bytes(*start)))
    }

    /// A tombstone's is null.
    pub fn value_json(&self) -> Result<Value> {
        Ok(self.value.as_deref().map(serde_json::from_slice).transpose()?.unwrap_or_default())
    }
}

impl From<&BorrowedMessage<'_>> for Record {
    fn from(message: &BorrowedMessage<'_>) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter).map(|header| {
            let value = String::from_utf8_lossy(header.value.unwrap_or_default());
            (header.key.to_owned(), value.into_owned())
        });
        Self {
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            timestamp: message.timestamp().to_millis(),
            partition: Some(message.partition()),
            headers: headers.collect(),
        }
    }
}
