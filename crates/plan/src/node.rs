//! The operators of a plan.
//!
//! What flows between them is a key, a window if the key has one, a timestamp and a row. A row can
//! be absent: a NULL value in a stream, a deletion in a table. Durations are milliseconds.

use serde::{Deserialize, Serialize};

use crate::{Call, Expr, Relation, RelationKind};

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
    Aggregate(Box<Aggregate>),
    Join(Box<Join>),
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

/// Joins rows of equal key. Its row is the left row and then the right, with NULLs for a missing side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Join {
    pub left: Node,
    pub right: Node,
    pub kind: JoinKind,
    /// Set exactly when both sides are streams.
    pub within: Option<Within>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

/// A left row at time `t` matches right rows in `[t - before, t + after]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Within {
    pub before: i64,
    pub after: i64,
    pub grace: i64,
    pub padding: Padding,
}

/// When an outer join gives a row that has no match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Padding {
    AtOnce,
    AfterGrace,
}

/// Joins each left row to the right row that it refers to, in three steps with a shuffle between
/// each: [`Step::Refer`], [`Step::Match`] and [`Step::Settle`].
///
/// The result has the left table's key, and the left row followed by the right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ForeignKeyJoin {
    pub input: Node,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    /// Sends each change of the left table, the input, to the owner of its foreign key.
    Refer { foreign_key: Expr },
    /// Keeps the referring rows beside the right table, and sends results to the left key's owner.
    Match { right: Node, kind: JoinKind },
    /// Drops results that a later change of their left row has overtaken.
    Settle,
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
            | Self::Shuffle { input } => vec![input],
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
            Self::Aggregate(_) => RelationKind::Table,
            _ => self.inputs()[0].kind(),
        }
    }
}

impl ForeignKeyJoin {
    /// The three steps, with their shuffles.
    pub fn plan(left: Node, foreign_key: Expr, right: Node, kind: JoinKind) -> Node {
        let step = |input, step| Node::ForeignKeyJoin(Box::new(Self { input, step }));
        let shuffle = |input| Node::Shuffle { input: Box::new(input) };
        let references = shuffle(step(left, Step::Refer { foreign_key }));
        let results = shuffle(step(references, Step::Match { right, kind }));
        step(results, Step::Settle)
    }
}
