//! The columns that a sink's records have had over time, and which plans can read them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_plan::{FormatKind, Node, Plan, Relation, Scan, ScanColumn, TimeSource};
use weir_types::{Offset, Timestamp};

use crate::{Deployment, Epoch, QueryId};

/// A stretch of a sink whose records have other columns than those that follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Era {
    pub relation: Relation,
    pub topic_id: String,
    /// Where it ends in each partition.
    pub until: Vec<Offset>,
    /// The latest event time that was written in it.
    pub time: Timestamp,
    /// By where each row of a table had been written again in the next columns, once it has been.
    pub rewritten: Option<Vec<Offset>>,
}

/// Says that a query has stopped, and is about to write other columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    pub relation: Relation,
    /// Tells it from any that was withdrawn.
    pub since: Epoch,
}

/// Says that a query's next plan waits for a source's new columns, or for its old rows to be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Following {
    /// By writer, the announcement that it has stopped reading for.
    pub held_for: BTreeMap<QueryId, Epoch>,
}

/// What one query has written, writes and is about to write, as its readers need to know it.
#[derive(Clone, Debug, PartialEq)]
pub struct Shapes {
    pub query: QueryId,
    /// Oldest first.
    pub eras: Vec<Era>,
    pub now: Relation,
    pub announced: Option<Announcement>,
}

impl Shapes {
    pub fn of(writer: &Deployment) -> Option<Self> {
        Some(Self {
            now: writer.plan.sink.written()?.clone(),
            query: writer.query.clone(),
            eras: writer.eras.clone(),
            announced: writer.announced.clone(),
        })
    }

    /// The last era that `plan` can read, if the writer has moved on to columns that it cannot.
    pub fn strands(&self, plan: &Plan) -> Option<&Era> {
        let last = self.eras.iter().rfind(|era| can_read(plan, &era.relation));
        last.filter(|_| !can_read(plan, &self.now))
    }

    /// Whether going on to `next` would strand `plan`.
    pub fn threatens(&self, plan: &Plan, next: &Relation) -> bool {
        can_read(plan, &self.now) && !can_read(plan, next)
    }

    /// Whether `reader` has yet to stop for the `next` columns, or to finish with the last change.
    pub fn waits_for(&self, reader: &Deployment, next: &Announcement) -> bool {
        let held_for = reader.following.as_ref().and_then(|it| it.held_for.get(&self.query));
        self.strands(&reader.plan).is_some()
            || reader.states().any(|state| self.threatens(&state.plan, &next.relation))
                && held_for != Some(&next.since)
    }
}

/// Whether the records of `relation` have every column that `plan` takes from it.
pub fn can_read(plan: &Plan, relation: &Relation) -> bool {
    scans(plan, relation).all(|Scan { source, columns }| {
        let listed = columns.iter().filter_map(|column| match column {
            ScanColumn::Column(at) => source.schema.columns.get(*at),
            _ => None,
        });
        let time = match &source.time {
            TimeSource::Column { name, .. } => source.schema.column(name),
            TimeSource::Record | TimeSource::Processing => None,
        };
        let has_all = listed.chain(time).all(|column| relation.schema.columns.contains(column));
        same_records(source, relation) || is_read_by_name(source, relation) && has_all
    })
}

/// Where `plan` reads `relation`, whatever columns it takes that to have.
pub(crate) fn scans<'a>(plan: &'a Plan, relation: &Relation) -> impl Iterator<Item = &'a Scan> {
    plan.root.descendants().into_iter().filter_map(move |node| match node {
        Node::Scan(scan) if is_named_alike(&scan.source, relation) => Some(&**scan),
        _ => None,
    })
}

pub fn same_records(a: &Relation, b: &Relation) -> bool {
    same_topic(a, b) && a.schema == b.schema
}

/// Whether `new` only adds columns, which the records of `old` then have as NULL.
pub(crate) fn extends(new: &Relation, old: &Relation) -> bool {
    is_read_by_name(new, old) && old.schema.columns.iter().all(|it| new.schema.columns.contains(it))
}

/// Whether each column that the two have in common is found in the records of either.
pub(crate) fn is_read_by_name(a: &Relation, b: &Relation) -> bool {
    let format = &a.value_format;
    let is_positional =
        matches!(format.kind, FormatKind::Kafka | FormatKind::Delimited | FormatKind::ProtobufNosr);
    same_topic(a, b) && !is_positional && !format.unwrapped
}

/// Whether the two differ in nothing but their value columns.
fn same_topic(a: &Relation, b: &Relation) -> bool {
    is_named_alike(a, b)
        && (a.key_format.kind, a.value_format.kind, a.window)
            == (b.key_format.kind, b.value_format.kind, b.window)
        && a.schema.keys().eq(b.schema.keys())
}

fn is_named_alike(a: &Relation, b: &Relation) -> bool {
    (&a.name, &a.topic.name) == (&b.name, &b.topic.name)
}
