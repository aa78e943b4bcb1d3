//! The properties that `SET` changes.

use std::collections::BTreeMap;

use weir_formats::Part;
use weir_plan::FormatKind;

use crate::error::{Result, Span};

/// `true` says that the deployment repartitions, so a join's partition counts may differ.
pub const REPARTITION: &str = "weir.repartition";
const OFFSET_RESET: &str = "auto.offset.reset";
const KEY_FORMAT: &str = "ksql.persistence.default.format.key";
const VALUE_FORMAT: &str = "ksql.persistence.default.format.value";
const WRAP_SINGLE_VALUES: &str = "ksql.persistence.wrap.single.values";
const COLLECT_LIST_LIMIT: &str = "ksql.functions.collect_list.limit";
const COLLECT_SET_LIMIT: &str = "ksql.functions.collect_set.limit";
const TOPIC_PREFIX: &str = "ksql.output.topic.name.prefix";

/// Each property that has an effect, what it takes, and the test of that.
type Known = (&'static str, &'static str, fn(&str) -> bool);

const KNOWN: [Known; 8] = [
    (REPARTITION, "true or false", |value| boolean(value).is_some()),
    (OFFSET_RESET, "earliest or latest", |value| offset_reset(value).is_some()),
    (KEY_FORMAT, "a format's name", |value| format_kind(value).is_some()),
    (VALUE_FORMAT, "a format's name", |value| format_kind(value).is_some()),
    (WRAP_SINGLE_VALUES, "true or false", |value| boolean(value).is_some()),
    (COLLECT_LIST_LIMIT, "a positive number", |value| limit(value).is_some()),
    (COLLECT_SET_LIMIT, "a positive number", |value| limit(value).is_some()),
    (TOPIC_PREFIX, "any text", |_| true),
];

/// Where a push query starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetReset {
    Earliest,
    Latest,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub values: BTreeMap<String, String>,
}

impl Settings {
    /// Sets a property, or with no value unsets it. One that only tunes ksqlDB is kept and has no
    /// effect, so that scripts and clients need no change; a near miss of Weir's own is refused.
    pub fn set(&mut self, name: &str, value: Option<&str>, span: Span) -> Result<()> {
        let name = &*canonical(name);
        let is_near = |known: &str| {
            known.len().abs_diff(name.len()) <= 2 && strsim::osa_distance(known, name) <= 2
        };
        match (KNOWN.iter().find(|(known, ..)| *known == name), value) {
            (Some((_, takes, test)), Some(value)) if !test(value) => {
                return Err(span.invalid(format!("'{name}' takes {takes}")));
            }
            (None, _) if KNOWN.iter().any(|(known, ..)| is_near(known)) => {
                let error = span.invalid(format!("no property '{name}'"));
                return Err(error.suggest(name, KNOWN.map(|(known, ..)| known)));
            }
            (_, Some(value)) => self.values.insert(name.to_owned(), value.to_owned()),
            (_, None) => self.values.remove(name),
        };
        Ok(())
    }

    fn get<T>(&self, name: &str, read: fn(&str) -> Option<T>) -> Option<T> {
        read(self.values.get(name)?)
    }

    pub fn repartitions(&self) -> bool {
        self.get(REPARTITION, boolean).unwrap_or(false)
    }

    pub fn offset_reset(&self) -> Option<OffsetReset> {
        self.get(OFFSET_RESET, offset_reset)
    }

    pub fn default_format(&self, part: Part) -> Option<FormatKind> {
        match part {
            Part::Key => self.get(KEY_FORMAT, format_kind).or(Some(FormatKind::Kafka)),
            Part::Value => self.get(VALUE_FORMAT, format_kind),
        }
    }

    pub fn wraps_single_values(&self) -> bool {
        self.get(WRAP_SINGLE_VALUES, boolean).unwrap_or(true)
    }

    pub fn collect_limit(&self, function: &str) -> Option<i32> {
        match function {
            "COLLECT_LIST" => self.get(COLLECT_LIST_LIMIT, limit),
            "COLLECT_SET" => self.get(COLLECT_SET_LIMIT, limit),
            _ => None,
        }
    }

    pub fn topic_prefix(&self) -> &str {
        self.values.get(TOPIC_PREFIX).map_or("", String::as_str)
    }
}

/// Whether `SET` of this property changes anything.
pub fn has_effect(property: &str) -> bool {
    let name = canonical(property);
    KNOWN.iter().any(|(known, ..)| *known == name)
}

fn canonical(property: &str) -> String {
    let name = property.to_ascii_lowercase();
    name.strip_prefix("ksql.streams.").unwrap_or(&name).to_owned()
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

pub(crate) fn format_kind(text: &str) -> Option<FormatKind> {
    FormatKind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(text))
}

fn limit(text: &str) -> Option<i32> {
    text.parse().ok().filter(|limit| *limit > 0)
}

fn offset_reset(text: &str) -> Option<OffsetReset> {
    match text.to_ascii_lowercase().as_str() {
        "earliest" => Some(OffsetReset::Earliest),
        "latest" => Some(OffsetReset::Latest),
        _ => None,
    }
}
