//! The answers to SHOW, DESCRIBE and EXPLAIN, as ksqlDB's entities.

mod queries;

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use weir_functions::{Function, Kind};
use weir_plan::{KeyWindow, Relation, RelationKind, TimeSource};
use weir_sql::{Describe, Explain, Session, Show};
use weir_types::{ColumnKind, Schema, SqlType};

use self::queries::{plan_description, query_description, running};
use crate::catalog::Query;
use crate::{Catalog, Error, ErrorKind, Surroundings};

/// Describes one catalog, as a request's session sees it.
pub(crate) struct Entities<'a> {
    pub catalog: &'a Catalog,
    pub session: &'a Session,
    pub surroundings: &'a dyn Surroundings,
}

impl Entities<'_> {
    pub fn show(&self, show: Show) -> Result<Value, Error> {
        let (catalog, session) = (self.catalog, self.session);
        let listed = |kind| self.relations(kind).map(listed).collect::<Vec<_>>();
        Ok(match show {
            Show::Streams { extended: true } => self.descriptions(RelationKind::Stream, true)?,
            Show::Tables { extended: true } => self.descriptions(RelationKind::Table, true)?,
            Show::Streams { .. } => {
                json!({"@type": "streams", "streams": listed(RelationKind::Stream)})
            }
            Show::Tables { .. } => {
                json!({"@type": "tables", "tables": listed(RelationKind::Table)})
            }
            Show::Queries { extended: false } => {
                json!({"@type": "queries", "queries": list(catalog.queries().map(running))})
            }
            Show::Queries { extended: true } => {
                let descriptions = list(catalog.queries().map(query_description));
                json!({"@type": "query_descriptions", "queryDescriptions": descriptions})
            }
            Show::Topics { .. } => json!({"@type": "kafka_topics", "topics": self.topics()?}),
            Show::Functions => {
                let functions = list(weir_functions::functions().map(listed_function));
                json!({"@type": "function_names", "functions": functions})
            }
            Show::Types => {
                let types = session.types().iter().map(|(name, ty)| (name.clone(), schema(ty)));
                json!({"@type": "type_list", "types": types.collect::<Map<_, _>>()})
            }
            Show::Properties => {
                let property =
                    |(name, value)| json!({"name": name, "scope": "KSQL", "value": value});
                json!({
                    "@type": "properties",
                    "properties": list(session.properties().iter().map(property)),
                    "overwrittenProperties": [],
                    "defaultProperties": [],
                })
            }
            Show::Variables => {
                let variable = |(name, value)| json!({"name": name, "value": value});
                let variables = list(session.variables().iter().map(variable));
                json!({"@type": "variables", "variables": variables})
            }
        })
    }

    pub fn describe(&self, describe: &Describe) -> Result<Value, Error> {
        match describe {
            Describe::Relation { relation, extended } => {
                let description = self.description(relation, *extended)?;
                Ok(json!({"@type": "sourceDescription", "sourceDescription": description}))
            }
            Describe::Streams { extended } => self.descriptions(RelationKind::Stream, *extended),
            Describe::Tables { extended } => self.descriptions(RelationKind::Table, *extended),
            Describe::Function(name) => weir_functions::functions()
                .find(|function| function.name.eq_ignore_ascii_case(name))
                .map(function_description)
                .ok_or_else(|| missing("function", name, "SHOW FUNCTIONS")),
        }
    }

    pub fn explain(&self, explain: &Explain) -> Result<Value, Error> {
        let description = match explain {
            Explain::Statement { text, plan } => plan_description(text, plan),
            Explain::Query(id) => (self.catalog.queries())
                .find(|query| query.id().eq_ignore_ascii_case(id))
                .map(query_description)
                .ok_or_else(|| missing("query", id, "SHOW QUERIES"))?,
        };
        Ok(json!({"@type": "queryDescription", "queryDescription": description}))
    }

    fn relations(&self, kind: RelationKind) -> impl Iterator<Item = &Relation> {
        self.session.relations().filter(move |relation| relation.kind == kind)
    }

    /// Only the catalog's own: the connection may reach topics that a caller must not learn of.
    fn topics(&self) -> Result<Vec<Value>, Error> {
        let log = self.surroundings.kafka()?.log;
        let topics = self.session.relations().map(|it| (&it.topic.name, it.topic.replicas));
        let mut listed = Vec::new();
        for (name, replicas) in topics.collect::<BTreeMap<_, _>>() {
            listed.extend(log.topic(name)?.map(|topic| {
                let replicas = vec![replicas.unwrap_or(0); topic.partitions as usize];
                json!({"name": name, "replicaInfo": replicas})
            }));
        }
        Ok(listed)
    }

    fn descriptions(&self, kind: RelationKind, extended: bool) -> Result<Value, Error> {
        let descriptions = self.relations(kind).map(|it| self.description(it, extended));
        let descriptions = descriptions.collect::<Result<Vec<_>, _>>()?;
        Ok(json!({"@type": "source_descriptions", "sourceDescriptions": descriptions}))
    }

    fn description(&self, relation: &Relation, extended: bool) -> Result<Value, Error> {
        let is_it = |other: &Relation| other.name == relation.name;
        let reads = |it: &Query<'_>| it.sources().any(|name| *name == relation.name);
        let readers = || self.catalog.queries().filter(reads);
        let writers = self.catalog.queries().filter(|it| is_it(&it.entry.relation));
        let dependents = readers().map(|it| &it.entry.relation).filter(|it| !is_it(it));
        let definition = self.catalog.definition(&relation.name);
        let topic = if extended {
            self.surroundings.kafka()?.log.topic(&relation.topic.name)?
        } else {
            None
        };
        Ok(json!({
            "name": relation.name,
            "type": kind(relation),
            "windowType": window_type(relation),
            "fields": fields(&relation.schema),
            "timestamp": match &relation.time {
                TimeSource::Column { name, .. } => name,
                TimeSource::Record | TimeSource::Processing => "",
            },
            "keyFormat": relation.key_format.kind.name(),
            "valueFormat": relation.value_format.kind.name(),
            "topic": relation.topic.name,
            "partitions": topic.map_or(0, |topic| topic.partitions),
            "replication": relation.topic.replicas.unwrap_or(0),
            "statement": definition.map_or("", |entry| &entry.sql),
            "readQueries": list(readers().map(running)),
            "writeQueries": list(writers.map(running)),
            "sourceConstraints": list(dependents.map(|it| json!(it.name))),
            "extended": extended,
            "statistics": "",
            "errorStats": "",
            "queryOffsetSummaries": [],
        }))
    }
}

fn list(values: impl Iterator<Item = Value>) -> Value {
    values.collect()
}

fn missing(what: &str, name: &str, listing: &str) -> Error {
    ErrorKind::BadStatement.because(format_args!("no {what} `{name}`; {listing} lists them"))
}

fn listed(relation: &Relation) -> Value {
    json!({
        "type": kind(relation),
        "name": relation.name,
        "topic": relation.topic.name,
        "keyFormat": relation.key_format.kind.name(),
        "valueFormat": relation.value_format.kind.name(),
        "isWindowed": relation.window.is_some(),
    })
}

fn listed_function(function: &Function) -> Value {
    json!({"name": function.name, "type": function_kind(function), "category": function.section})
}

fn function_description(function: &Function) -> Value {
    let overload = |signature| json!({"arguments": [], "returnType": "", "description": signature});
    json!({
        "@type": "describe_function",
        "name": function.name,
        "type": function_kind(function),
        "description": function.description,
        "functions": list(function.signatures().map(overload)),
        "author": "",
        "version": "",
        "path": "internal",
    })
}

fn function_kind(function: &Function) -> &'static str {
    match function.kind() {
        Kind::Scalar => "SCALAR",
        Kind::Aggregate => "AGGREGATE",
        Kind::Table => "TABLE",
    }
}

fn kind(relation: &Relation) -> &'static str {
    if relation.kind == RelationKind::Stream { "STREAM" } else { "TABLE" }
}

fn window_type(relation: &Relation) -> Option<&'static str> {
    relation.window.map(|window| match window {
        KeyWindow::Tumbling { .. } => "TUMBLING",
        KeyWindow::Hopping { .. } => "HOPPING",
        KeyWindow::Session => "SESSION",
    })
}

fn fields(columns: &Schema) -> Value {
    list(columns.columns.iter().map(|column| {
        let mut field = json!({"name": column.name, "schema": schema(&column.ty)});
        match &column.kind {
            ColumnKind::Value => {}
            ColumnKind::Key => field["type"] = json!("KEY"),
            ColumnKind::Headers | ColumnKind::Header(_) => field["type"] = json!("HEADER"),
        }
        if let ColumnKind::Header(name) = &column.kind {
            field["headerKey"] = json!(name);
        }
        field
    }))
}

fn schema(ty: &SqlType) -> Value {
    let spelt = ty.to_string();
    let name = spelt.split(['<', '(']).next();
    let mut described = json!({"type": name, "fields": null, "memberSchema": null});
    match ty {
        SqlType::Array(member) | SqlType::Map(_, member) => {
            described["memberSchema"] = schema(member)
        }
        SqlType::Struct(fields) => {
            let fields = fields.iter().map(|it| json!({"name": it.name, "schema": schema(&it.ty)}));
            described["fields"] = list(fields);
        }
        SqlType::Decimal { precision, scale } => {
            described["parameters"] = json!({"precision": precision, "scale": scale});
        }
        _ => {}
    }
    described
}
