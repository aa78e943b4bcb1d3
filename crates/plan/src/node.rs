//! The operators of a plan.
//!
//! What flows between them is a key, a window if the key has one, a timestamp and a row. A row can
//! be absent: a NULL value in a stream, a deletion in a table. Durations are milliseconds.

use serde::{Deserialize, Serialize};

use crate::{Call, Expr, ForeignKeyJoin, Join, Lookup, Relation, RelationKind, SortKey, Step};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Node {
    Scan(Box<Scan>),
    /// Keeps the rows that pass. In a table, a row that stops passing is deleted.
    Filter {
        input: Box<Node>,
        predicate: Expr,
    },
    /// Replaces the row, and keeps the key.
    Project {
        input: Box<Node>,
        columns: Vec<Expr>,
    },
    /// Replaces the key, and keeps the row. It does not move the row: a `Shuffle` does.
    Rekey {
        input: Box<Node>,
        key: Vec<Expr>,
        purpose: Purpose,
    },
    /// Gives a row for each result of the table functions, zipped and appended to the row.
    Explode {
        input: Box<Node>,
        calls: Vec<Call>,
    },
    /// Moves each row to the task that owns its key.
    Shuffle {
        input: Box<Node>,
    },
    /// Copies each change of a table to every task of the stage that reads it.
    Broadcast {
        input: Box<Node>,
    },
    /// Every row of two or more streams, whose keys, windows and rows have the same types.
    ///
    /// Nothing in its stage, above or below it, needs equal keys to meet.
    Union {
        inputs: Vec<Node>,
    },
    /// Passes the first row of each key of a stream, and drops absent rows. NULL is a key like any.
    ///
    /// A key is forgotten `ttl` after its row passed, counted from that row's timestamp or from
    /// stream time, whichever was later. The rows that it drops do not prolong that.
    Deduplicate {
        input: Box<Node>,
        ttl: Option<i64>,
    },
    /// Passes a table's changes on, and deletes each row when stream time is `ttl` past its timestamp.
    Expire {
        input: Box<Node>,
        ttl: i64,
    },
    Aggregate(Box<Aggregate>),
    Rank(Box<Rank>),
    Join(Box<Join>),
    Lookup(Box<Lookup>),
    ForeignKeyJoin(Box<ForeignKeyJoin>),
}

/// Reads a stream or table. The key is its key columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    pub source: Relation,
    /// What the row holds. A value column that is not listed is not decoded.
    pub columns: Vec<ScanColumn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ScanColumn {
    /// A key, value or header column, by its position in the source's schema.
    Column(usize),
    RowTime,
    RowPartition,
    RowOffset,
    WindowStart,
    WindowEnd,
}

/// Why a key is replaced, which settles what a NULL in it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    /// PARTITION BY, or a join's key: the row goes on with the NULL.
    Partition,
    /// GROUP BY: the row is dropped. A table's change becomes a retraction and an addition.
    Group,
}

/// Aggregates the rows of each key. Its row is the results of `calls`.
///
/// Its input is a `Rekey` for grouping, with a `Shuffle` above it unless equal keys already meet.
/// A stream may have a `Project` between the two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Aggregate {
    pub input: Node,
    pub calls: Vec<Call>,
    pub window: Option<Windowing>,
    /// A group is deleted, with a tombstone, when stream time is this far past its latest row; a
    /// row that comes that much later starts it afresh. Only for a stream, and with no window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl: Option<i64>,
}

/// The first `limit` rows of each key, as a table. Its input is grouped as an [`Aggregate`]'s is.
///
/// Its row is the input's. Its key is the input's, followed by the row's place as a BIGINT from 1
/// if [`Rank::is_numbered`]. A place that no row has any longer is deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    pub input: Node,
    /// They read only the row and the key.
    pub order: Vec<SortKey>,
    pub ties: Ties,
    pub limit: u32,
    /// As an [`Aggregate`]'s: all the rows and places of a key are deleted together. If a table
    /// later takes one of those rows back, nothing happens.
    pub ttl: Option<i64>,
}

/// Which of a stream's rows comes first when they sort the same. A table's go by their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ties {
    Earlier,
    Later,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Windowing {
    pub shape: WindowShape,
    pub grace: i64,
    /// How long after its start, or a session's end, a window stays readable.
    pub retention: i64,
    pub emit: Emit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WindowShape {
    /// Tumbling when `advance` equals `size`.
    Time {
        size: i64,
        advance: i64,
    },
    Session {
        gap: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Emit {
    Changes,
    Final,
}

impl Node {
    /// The nodes that feed this one, from left to right.
    pub fn inputs(&self) -> Vec<&Node> {
        match self {
            Self::Scan(_) => vec![],
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Rekey { input, .. }
            | Self::Explode { input, .. }
            | Self::Shuffle { input }
            | Self::Broadcast { input }
            | Self::Deduplicate { input, .. }
            | Self::Expire { input, .. } => vec![input],
            Self::Union { inputs } => inputs.iter().collect(),
            Self::Rank(rank) => vec![&rank.input],
            Self::Lookup(lookup) => vec![&lookup.stream, &lookup.table],
            Self::Aggregate(aggregate) => vec![&aggregate.input],
            Self::Join(join) => vec![&join.left, &join.right],
            Self::ForeignKeyJoin(join) => match &join.step {
                Step::Match { right, .. } => vec![&join.input, right],
                Step::Refer { .. } | Step::Settle => vec![&join.input],
            },
        }
    }

    /// This node and all below it, each after its inputs.
    pub fn descendants(&self) -> Vec<&Node> {
        self.inputs().into_iter().flat_map(Node::descendants).chain([self]).collect()
    }

    /// Whether its rows are events, or changes to a table.
    pub fn kind(&self) -> RelationKind {
        match self {
            Self::Scan(scan) => scan.source.kind,
            Self::Aggregate(_) | Self::Rank(_) => RelationKind::Table,
            _ => self.inputs()[0].kind(),
        }
    }

    /// Whether its result is right only when its inputs' equal keys meet in one task.
    pub fn is_keyed(&self) -> bool {
        match self {
            Self::Aggregate(_) | Self::Rank(_) | Self::Deduplicate { .. } | Self::Join(_) => true,
            Self::ForeignKeyJoin(join) => matches!(join.step, Step::Match { .. }),
            _ => false,
        }
    }
}

impl Rank {
    /// Whether the key ends in the row's place. With one place, the input's key is enough.
    pub fn is_numbered(&self) -> bool {
        self.limit > 1
    }
}
