//! Turns a case's record into bytes, and bytes back into a record that can be compared with one.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_formats::{MemoryRegistry, Part, Spec, split_window, write_window};
use weir_plan::{KeyWindow, Relation};
use weir_runtime::StoredRecord;
use weir_types::{Header, Offset, Partition, Window};

use crate::{HeaderSpec, Json, RecordSpec, WindowSpec, wire};

/// The formats of one topic.
#[derive(Clone, Copy)]
pub(crate) struct Codec<'a> {
    pub relation: &'a Relation,
    pub registry: &'a MemoryRegistry,
}

impl Codec<'_> {
    /// Registers the columns as the topic's schemas, where a format needs one and there is none.
    pub fn derive_schemas(&self) -> Result<(), String> {
        let derive = |part| self.with_spec(part, |spec| wire::derive(spec, self.registry));
        derive(Part::Key).and_then(|()| derive(Part::Value))
    }

    pub fn encode(&self, record: &RecordSpec) -> Result<StoredRecord, String> {
        let encode =
            |part, json| self.with_spec(part, |spec| wire::encode(spec, json, self.registry));
        let mut key = encode(Part::Key, &record.key)?;
        if let (Some(key), Some(window)) = (&mut key, &record.window) {
            let size = window.end.0.saturating_sub(window.start.0);
            let kind =
                if window.is_session() { KeyWindow::Session } else { KeyWindow::Tumbling { size } };
            write_window(Window { start: window.start, end: window.end }, kind, key);
        }
        let header = |HeaderSpec { key, value }: &HeaderSpec| {
            let value = value.as_ref().map(|text| BASE64_STANDARD.decode(text)).transpose();
            let value = value.map_err(|error| format!("header {key} is not base64: {error}"))?;
            Ok(Header { key: key.clone(), value })
        };
        Ok(StoredRecord {
            partition: Partition(0),
            offset: Offset(0),
            key,
            value: encode(Part::Value, &record.value)?,
            timestamp: record.timestamp.unwrap_or_default(),
            headers: record.headers.iter().map(header).collect::<Result<_, String>>()?,
        })
    }

    pub fn decode(&self, record: &StoredRecord) -> Result<RecordSpec, String> {
        let decode =
            |part, bytes| self.with_spec(part, |spec| wire::decode(spec, bytes, self.registry));
        let (key, window) = match (record.key.as_deref(), self.relation.window) {
            (Some(key), Some(kind)) => {
                let (key, Window { start, end }) =
                    split_window(key, kind).map_err(|error| error.to_string())?;
                let kind = if kind == KeyWindow::Session { "session" } else { "time" };
                (Some(key), Some(WindowSpec { start, end, kind: kind.to_owned() }))
            }
            (key, _) => (key, None),
        };
        let header = |Header { key, value }: &Header| HeaderSpec {
            key: key.clone(),
            value: value.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)),
        };
        Ok(RecordSpec {
            topic: self.relation.topic.name.clone(),
            key: decode(Part::Key, key)?,
            value: decode(Part::Value, record.value.as_deref())?,
            timestamp: Some(record.timestamp),
            window,
            headers: record.headers.iter().map(header).collect(),
        })
    }

    fn with_spec<T>(
        &self,
        part: Part,
        convert: impl FnOnce(Spec<'_>) -> Result<T, String>,
    ) -> Result<T, String> {
        let (name, format, fields) = match part {
            Part::Key => ("key", &self.relation.key_format, self.relation.key_fields()),
            Part::Value => ("value", &self.relation.value_format, self.relation.value_fields()),
        };
        convert(Spec { format, fields: &fields, topic: &self.relation.topic.name, part })
            .map_err(|error| format!("the {name} in {}: {error}", format.kind.name()))
    }
}

impl WindowSpec {
    fn is_session(&self) -> bool {
        self.kind.eq_ignore_ascii_case("session")
    }

    pub(crate) fn to_json(&self) -> Json {
        Json::object([
            ("start", Json::Integer(self.start.0)),
            ("end", Json::Integer(self.end.0)),
            ("type", Json::String(self.kind.to_lowercase())),
        ])
    }
}

impl RecordSpec {
    pub(crate) fn headers_as_json(&self) -> Json {
        let header = |HeaderSpec { key, value }: &HeaderSpec| {
            let value = value.clone().map_or(Json::Null, Json::String);
            Json::object([("KEY", Json::String(key.clone())), ("VALUE", value)])
        };
        Json::Array(self.headers.iter().map(header).collect())
    }
}

/// As a case file spells it, so that it can be pasted into one.
impl fmt::Display for RecordSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = [
            Some(("topic", Json::String(self.topic.clone()))),
            Some(("key", self.key.clone())),
            Some(("value", self.value.clone())),
            self.timestamp.map(|timestamp| ("timestamp", Json::Integer(timestamp.0))),
            self.window.as_ref().map(|window| ("window", window.to_json())),
            (!self.headers.is_empty()).then(|| ("headers", self.headers_as_json())),
        ];
        Json::object(fields.into_iter().flatten()).fmt(f)
    }
}
