//! Replays the statements that a server lists, and checks that they make what the server has.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use weir_plan::Relation;
use weir_types::{Column, ColumnKind};

use super::client::Client;
use super::draft::Draft;
use super::replay::Replay;
use super::script::{Origin, Piece, split};
use super::{groups, spell};

/// The stream that ksqlDB declares on its own log.
const PROCESSING_LOG: &str = "KSQL_PROCESSING_LOG";

type Settings = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    name: String,
    statement: String,
    topic: String,
    value_format: String,
    fields: Vec<Field>,
    #[serde(default)]
    read_queries: Vec<Value>,
}

#[derive(Deserialize)]
struct Field {
    name: String,
    schema: Type,
    /// KEY, HEADER or SYSTEM, unless it is in the value.
    #[serde(rename = "type")]
    role: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Type {
    #[serde(rename = "type")]
    name: String,
    fields: Option<Vec<Field>>,
    member_schema: Option<Box<Type>>,
    #[serde(default)]
    parameters: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Query {
    id: String,
    statement_text: String,
    sinks: Vec<String>,
    query_type: Option<String>,
    consumer_group_id: Option<String>,
    overridden_properties: Option<Settings>,
    ksql_host_query_status: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    #[serde(default)]
    value: Value,
}

/// A stream or table with the query that creates it, or an INSERT.
struct Entry<'a> {
    source: Option<&'a Source>,
    query: Option<&'a Query>,
    pieces: Vec<Piece>,
}

pub fn replay(client: &Client, replay: &mut Replay<'_>) -> Result<()> {
    let (service, origin) = (client.service_id()?, Origin::whole(&client.address()));
    let mut sources: Vec<Source> = client.show("STREAMS EXTENDED", "sourceDescriptions")?;
    sources.extend(client.show::<Vec<Source>>("TABLES EXTENDED", "sourceDescriptions")?);
    sources.retain(|source| source.name != PROCESSING_LOG || !source.read_queries.is_empty());
    let mut queries: Vec<Query> = client.show("QUERIES EXTENDED", "queryDescriptions")?;
    queries.retain(|query| query.query_type.as_deref() != Some("PUSH"));
    let defaults: Vec<Named> = client.show("PROPERTIES", "properties")?;
    let defaults: Settings = defaults.into_iter().map(|it| (it.name, it.value)).collect();

    for (name, ty) in client.show::<BTreeMap<String, Type>>("TYPES", "types")? {
        let statement = format!("CREATE TYPE {} AS {};", spell::name(&name), ty.sql());
        split(&origin, &statement).iter().try_for_each(|piece| replay.run(piece))?;
    }
    // A server that has no Kafka Connect answers with an error.
    match client.show::<Vec<Named>>("CONNECTORS", "connectors") {
        Ok(all) => all.iter().for_each(|it| replay.report.connector(&origin, &it.name, true)),
        Err(_) => replay.report.skip(&origin, "connectors", "the server lists none"),
    }

    let prefix = defaults.get("ksql.persistent.prefix").and_then(Value::as_str);
    for Entry { source, query, pieces } in in_order(entries(&sources, &queries)) {
        let overrides = query.iter().flat_map(|it| it.overridden_properties.iter().flatten());
        replay.set_only(defaults.iter().chain(overrides).filter_map(|(name, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((&**name, text.clone())),
            other => Some((&**name, other.to_string())),
        }));
        let before = replay.drafts.len();
        pieces.iter().try_for_each(|piece| replay.run(piece))?;
        let name = source.map(|it| &it.name);
        let is_subject = |it: &Draft| name.map_or(it.inserts(), |name| it.creates(name));
        let Some(index) = (before..replay.drafts.len()).rfind(|&at| is_subject(&replay.drafts[at]))
        else {
            continue;
        };
        let draft = &mut replay.drafts[index];
        if let Some(difference) = source.and_then(|source| source.differs_from(&draft.relation)) {
            let why = format!("{difference}; write its statement out in full, and import that");
            replay.report.lose(&draft.origin, &draft.title(), &why);
            replay.drafts.remove(index);
        } else if let Some(query) = query {
            let given = query.consumer_group_id.clone().filter(|group| !group.is_empty());
            draft.group = Some(given.unwrap_or_else(|| groups::name(&service, prefix, &query.id)));
            draft.is_paused =
                query.ksql_host_query_status.iter().flatten().any(|it| it.1 == "PAUSED");
        } else if draft.writer().is_some() {
            draft.stop();
        }
    }
    Ok(())
}

fn entries<'a>(sources: &'a [Source], queries: &'a [Query]) -> Vec<Entry<'a>> {
    let (mut creators, mut entries) = (BTreeMap::new(), Vec::new());
    for query in queries {
        let pieces = split(&Origin::whole(&query.id), &query.statement_text);
        if pieces.iter().any(|piece| piece.sql.starts("INSERT")) {
            entries.push(Entry { source: None, query: Some(query), pieces });
        } else if let Some(sink) = query.sinks.first() {
            creators.insert(sink, Entry { source: None, query: Some(query), pieces });
        }
    }
    entries.extend(sources.iter().map(|source| match creators.remove(&source.name) {
        Some(creator) => Entry { source: Some(source), ..creator },
        None => {
            let pieces = split(&Origin::whole(&source.name), &source.statement);
            Entry { source: Some(source), query: None, pieces }
        }
    }));
    // Made after the streams and tables were listed.
    entries.extend(creators.into_values());
    // A server lists them in no order, and the names of resources must not depend on that.
    entries.sort_by_key(|it| {
        (it.source.is_none(), it.source.map(|it| &it.name), it.query.map(|it| &it.id))
    });
    entries
}

/// Each comes after those that it reads.
fn in_order(entries: Vec<Entry<'_>>) -> Vec<Entry<'_>> {
    let reads = |entry: &Entry<'_>| -> Vec<String> {
        let parsed = entry.pieces.iter().filter_map(|it| weir_sql::parse(it.sql.text()).ok());
        parsed
            .flatten()
            .flat_map(|it| Vec::from_iter(it.reads().into_iter().map(str::to_owned)))
            .collect()
    };
    let mut waiting: Vec<_> = entries.into_iter().map(|entry| (reads(&entry), entry)).collect();
    let mut ordered = Vec::new();
    loop {
        let absent: BTreeSet<_> =
            waiting.iter().filter_map(|(_, it)| Some(&it.source?.name)).collect();
        let count = ordered.len();
        ordered.extend(
            waiting.extract_if(.., |(reads, _)| reads.iter().all(|it| !absent.contains(it))),
        );
        if ordered.len() == count {
            return ordered.into_iter().chain(waiting).map(|(_, entry)| entry).collect();
        }
    }
}

impl Source {
    /// A `*` or a default can mean something else now than when the statement ran.
    fn differs_from(&self, relation: &Relation) -> Option<String> {
        let listed = self.fields.iter().filter(|field| field.role.as_deref() != Some("SYSTEM"));
        let listed =
            listed.map(|it| (&it.name, it.schema.name.clone(), it.role.as_deref() == Some("KEY")));
        let made = relation.schema.columns.iter().map(|Column { name, ty, kind }| {
            let outer = ty.to_string().split(['<', '(']).next().unwrap_or_default().to_owned();
            (name, outer, *kind == ColumnKind::Key)
        });
        let (listed, made): (BTreeSet<_>, BTreeSet<_>) = (listed.collect(), made.collect());
        let (topic, format) = (&relation.topic.name, relation.value_format.kind.name());
        if let Some((name, ..)) = listed.symmetric_difference(&made).next() {
            Some(format!("its statement does not give column `{name}` as the server has it"))
        } else if *topic != self.topic || !format.eq_ignore_ascii_case(&self.value_format) {
            Some(format!(
                "its statement gives {format} in `{topic}`, and the server has {} in `{}`",
                self.value_format, self.topic
            ))
        } else {
            None
        }
    }
}

impl Type {
    /// The API does not say what a map's keys are. Only strings can be stored.
    fn sql(&self) -> String {
        let member = self.member_schema.as_ref().map(|member| member.sql()).unwrap_or_default();
        let field = |it: &Field| format!("{} {}", spell::name(&it.name), it.schema.sql());
        match self.name.as_str() {
            "ARRAY" => format!("ARRAY<{member}>"),
            "MAP" => format!("MAP<STRING, {member}>"),
            "STRUCT" => {
                format!(
                    "STRUCT<{}>",
                    Vec::from_iter(self.fields.iter().flatten().map(field)).join(", ")
                )
            }
            "DECIMAL" => {
                let digits = |name| self.parameters[name].as_u64().map(|it| it.to_string());
                format!(
                    "DECIMAL({})",
                    Vec::from_iter(["precision", "scale"].into_iter().filter_map(digits))
                        .join(", ")
                )
            }
            other => spell::name(other),
        }
    }
}
