//! The entities that list and explain queries.

use serde_json::{Map, Value, json};
use weir_plan::{Plan, Relation, Sink};
use weir_runtime::Activity;
use weir_types::Schema;

use super::{fields, list, window_type};
use crate::Entry;
use crate::catalog::Query;

impl<'a> Query<'a> {
    pub fn id(&self) -> &'a str {
        self.outline.id.as_str()
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &'a String> {
        self.outline.sources.iter().map(|source| &source.name)
    }

    /// Known only for a worker in this process.
    fn state(&self) -> Option<&'static str> {
        self.monitors.map(|monitors| match monitors.current().status().activity {
            Activity::Paused { .. } | Activity::Stopped { .. } => "ERROR",
            _ => "RUNNING",
        })
    }
}

pub(super) fn running(query: Query<'_>) -> Value {
    let counts = query.state().map(|state| (state.to_owned(), json!(1)));
    json!({
        "id": query.id(),
        "queryString": query.entry.sql,
        "sinks": [query.entry.relation.name],
        "sinkKafkaTopics": [query.entry.relation.topic.name],
        "queryType": "PERSISTENT",
        "state": query.state(),
        "statusCount": counts.into_iter().collect::<Map<_, _>>(),
    })
}

pub(super) fn query_description(query: Query<'_>) -> Value {
    let Entry { relation, sql, .. } = query.entry;
    let sources = list(query.sources().map(|name| json!(name)));
    let mut description =
        explanation(sql, Some(relation), &relation.schema, sources, &query.outline.steps);
    description["id"] = json!(query.id());
    description["consumerGroupId"] = json!(query.id());
    description["state"] = json!(query.state());
    description
}

pub(super) fn plan_description(text: &str, plan: &Plan) -> Value {
    let (sink, columns) = match &plan.sink {
        Sink::Create(sink) | Sink::Insert(sink) | Sink::Materialize(sink) => {
            (Some(sink), &sink.schema)
        }
        Sink::Caller { schema, .. } => (None, schema),
    };
    let sources = list(plan.sources().map(|source| json!(source.name)));
    explanation(text, sink, columns, sources, &plan.explain())
}

fn explanation(
    text: &str,
    sink: Option<&Relation>,
    columns: &Schema,
    sources: Value,
    steps: &str,
) -> Value {
    json!({
        "id": "",
        "statementText": text,
        "queryType": if sink.is_some() { "PERSISTENT" } else { "PUSH" },
        "windowType": sink.and_then(window_type),
        "fields": fields(columns),
        "sources": sources,
        "sinks": list(sink.iter().map(|sink| json!(sink.name))),
        "executionPlan": steps,
        "topology": "",
        "overriddenProperties": {},
        "ksqlHostQueryStatus": {},
        "queryErrors": [],
        "tasksMetadata": [],
    })
}
