//! The versioned plan of a query: what the compiler makes, and all that a worker is given.
//!
//! A plan is a tree of [`Node`]s with sources at its leaves and the sink at its root. Its JSON is a
//! stored format, so a change here needs a new [`FORMAT_VERSION`] unless old plans keep their meaning.

mod compare;
mod explain;
mod expr;
mod facts;
mod join;
mod meaning;
mod node;
mod relation;
mod shallow;
mod stage;

use serde::{Deserialize, Serialize};
use weir_types::Schema;

pub use compare::*;
pub use expr::*;
pub use join::*;
pub use node::*;
pub use relation::*;
pub use stage::*;

/// The version of plans, state, changelogs and shuffles that this build writes.
pub const FORMAT_VERSION: u8 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Its rows are the sink's value columns, and its key is the sink's key columns.
    #[serde(with = "shallow")]
    pub root: Node,
    pub sink: Sink,
    /// The QUERY_ID of an `INSERT INTO`, in upper case: letters, digits and `_`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sink {
    /// `CREATE … AS SELECT`: this query alone writes the topic. A table is readable by pull queries.
    Create(Relation),
    /// `INSERT INTO`: other queries write the topic too.
    Insert(Relation),
    /// `CREATE SOURCE TABLE`: rows are readable by pull queries, and no topic is written.
    Materialize(Relation),
    /// A push query: rows go to the caller as values.
    Caller {
        kind: RelationKind,
        #[serde(with = "shallow")]
        schema: Schema,
    },
}

impl Sink {
    /// The relation whose topic the query writes.
    pub fn written(&self) -> Option<&Relation> {
        match self {
            Self::Create(relation) | Self::Insert(relation) => Some(relation),
            Self::Materialize(_) | Self::Caller { .. } => None,
        }
    }

    /// The table that pull queries can read.
    pub fn table(&self) -> Option<&Relation> {
        match self {
            Self::Create(relation) | Self::Materialize(relation) => {
                Some(relation).filter(|relation| relation.kind == RelationKind::Table)
            }
            Self::Insert(_) | Self::Caller { .. } => None,
        }
    }
}

impl Plan {
    pub fn new(root: Node, sink: Sink) -> Self {
        Self { root, sink, query_id: None }
    }

    /// The relations that the query reads, from left to right, as often as it reads each.
    pub fn sources(&self) -> impl Iterator<Item = &Relation> {
        self.root.descendants().into_iter().filter_map(|node| match node {
            Node::Scan(scan) => Some(&scan.source),
            _ => None,
        })
    }
}
