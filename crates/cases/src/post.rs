//! Checks a case's `post` conditions: the streams, tables and topics that its statements made.

use std::fmt::Display;

use regex::Regex;
use weir_formats::{Part, can_unwrap, can_wrap};
use weir_plan::{Format, FormatKind, KeyWindow, Node, Plan, Relation, RelationKind};
use weir_types::{ColumnKind, Schema};

use crate::catalog::Catalog;
use crate::{Post, PostFormat, PostSource, PostTopic, wire};

type Result = std::result::Result<(), String>;

pub(crate) fn check(post: &Post, catalog: &Catalog) -> Result {
    for source in &post.sources {
        check_source(source, catalog).map_err(|error| format!("{}: {error}", source.name))?;
    }
    let sinks = || catalog.plans.iter().filter_map(|plan| plan.sink.written());
    for topic in &post.topics.topics {
        let checked = match sinks().find(|sink| sink.topic.name == topic.name) {
            Some(sink) => check_sink(topic, sink, catalog),
            None if is_internal(&topic.name) => Ok(()),
            None => catalog.codec(&topic.name).map(drop),
        };
        checked.map_err(|error| format!("topic {}: {error}", topic.name))?;
    }
    post.topics.blacklist.iter().try_for_each(|pattern| check_blacklist(pattern, catalog))
}

/// Whether ksqlDB would have made the topic for a query's own use.
fn is_internal(topic: &str) -> bool {
    topic.starts_with("_confluent")
}

fn check_source(expected: &PostSource, catalog: &Catalog) -> Result {
    let relation = catalog.session.relation(&expected.name).ok_or("no such stream or table")?;
    let kind = if relation.kind == RelationKind::Table { "table" } else { "stream" };
    same("type", expected.kind.to_lowercase().as_str(), kind)?;
    if let Some(columns) = &expected.schema {
        let columns = weir_sql::parse_columns(columns).map_err(|error| error.to_string())?;
        same("schema", keys_first(&columns), keys_first(&relation.schema))?;
    }
    if let Some(format) = &expected.key_format {
        check_kind("key", format.format.as_deref(), &relation.key_format)?;
        check_window(format, relation.window)?;
    }
    check_kind("value", expected.value_format.as_deref(), &relation.value_format)?;
    check_features("key", expected.key_features.as_deref(), &relation.key_format)?;
    check_features("value", expected.value_features.as_deref(), &relation.value_format)?;
    let is_source = catalog.session.is_source(&relation.name);
    same("isSource", expected.is_source.unwrap_or(is_source), is_source)
}

fn check_sink(expected: &PostTopic, sink: &Relation, catalog: &Catalog) -> Result {
    if let Some(partitions) = expected.partitions {
        same("partition count", partitions, catalog.cluster.partitions[&sink.topic.name])?;
    }
    let PostTopic { key_format, key_schema, value_format, value_schema, .. } = expected;
    for (name, part, actual, format, schema, id) in [
        ("key", Part::Key, &sink.key_format, key_format, key_schema, expected.key_schema_id),
        (
            "value",
            Part::Value,
            &sink.value_format,
            value_format,
            value_schema,
            expected.value_schema_id,
        ),
    ] {
        if let Some(format) = format {
            check_kind(name, format.format.as_deref(), actual)?;
            check_features(name, Some(&format.features), actual)?;
        }
        if let Some(id) = id {
            same("schema id", format!("{:?}", Some(id)), format!("{:?}", actual.schema_id))?;
        }
        if let Some(schema) = schema {
            wire::has_schema(&sink.topic.name, part, schema, &catalog.cluster.registry)?;
        }
    }
    key_format.iter().try_for_each(|format| check_window(format, sink.window))
}

fn check_kind(part: &str, expected: Option<&str>, format: &Format) -> Result {
    expected.iter().try_for_each(|name| {
        same(&format!("{part} format"), name.to_uppercase().as_str(), format.kind.name())
    })
}

/// Only a format that can do both says whether it wraps a single column.
fn check_features(part: &str, expected: Option<&[String]>, format: &Format) -> Result {
    match expected {
        Some(features) if can_wrap(format.kind) && can_unwrap(format.kind) => {
            let unwrapped = features.iter().any(|feature| feature == "UNWRAP_SINGLES");
            same(&format!("{part}'s UNWRAP_SINGLES"), unwrapped, format.unwrapped)
        }
        _ => Ok(()),
    }
}

fn check_window(expected: &PostFormat, window: Option<KeyWindow>) -> Result {
    let describe = |kind: &str, size: Option<i64>| match size {
        Some(size) => format!("{kind} of {size} ms"),
        None => kind.to_owned(),
    };
    let actual = match window {
        None => describe("NONE", None),
        Some(KeyWindow::Session) => describe("SESSION", None),
        Some(KeyWindow::Tumbling { size }) => describe("TUMBLING", Some(size)),
        Some(KeyWindow::Hopping { size }) => describe("HOPPING", Some(size)),
    };
    let kind = expected.window_type.as_deref().unwrap_or("NONE").to_uppercase();
    same("window", describe(&kind, expected.window_size), actual)
}

fn check_blacklist(pattern: &str, catalog: &Catalog) -> Result {
    let forbidden = Regex::new(&format!("^(?:{pattern})$")).map_err(|error| error.to_string())?;
    if let Some(topic) = catalog.cluster.partitions.keys().find(|name| forbidden.is_match(name)) {
        return Err(format!("topic {topic} matches the blacklist"));
    }
    match catalog.plans.iter().find(|plan| shuffles_by_choice(plan)) {
        Some(plan) if forbidden.is_match("query-repartition") => {
            Err(format!("the blacklist forbids a shuffle, and the plan is\n{}", plan.explain()))
        }
        _ => Ok(()),
    }
}

/// Whether a plan has a shuffle that neither a foreign-key join nor a key's format calls for.
fn shuffles_by_choice(plan: &Plan) -> bool {
    let formats: Vec<_> = plan.sources().map(|source| source.key_format.kind).collect();
    let formats_differ = formats.windows(2).any(|pair| pair[0] != pair[1]);
    let shuffles = plan.root.descendants().into_iter().any(|node| {
        matches!(node, Node::Shuffle { input } if !matches!(**input, Node::ForeignKeyJoin(_)))
    });
    shuffles && !formats_differ && !plan.sources().any(has_many_spellings)
}

/// Whether equal keys can have different bytes.
fn has_many_spellings(source: &Relation) -> bool {
    let format = &source.key_format;
    let structured = !format.unwrapped || source.schema.keys().any(|key| key.ty.is_structured());
    format.kind.is_framed() || format.kind == FormatKind::Json && structured
}

fn keys_first(schema: &Schema) -> Schema {
    let mut schema = schema.clone();
    schema.columns.sort_by_key(|column| column.kind != ColumnKind::Key);
    schema
}

fn same<T: PartialEq + Display>(what: &str, expected: T, actual: T) -> Result {
    if expected == actual {
        return Ok(());
    }
    Err(format!("the {what} is {actual}, expected {expected}"))
}
