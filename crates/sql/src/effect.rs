//! What a statement asks of whoever runs it.

use std::ops::RangeInclusive;

use weir_plan::{Call, Expr, Plan, Relation, SortKey};
use weir_types::{OwnedValue, Schema};

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Only the session changed, if anything did.
    None,
    /// A stream or table was declared on a topic, and needs no query.
    Declared(Relation),
    /// A persistent query. After `CREATE OR REPLACE` it takes the place of its sink's query.
    Query(Plan),
    InsertValues(InsertValues),
    Dropped {
        relation: Relation,
        delete_topic: bool,
    },
    Pull(Pull),
    Push(Push),
    Show(Show),
    Describe(Describe),
    Explain(Explain),
    /// Stops the persistent query of this id, or all of them.
    Terminate(Option<String>),
}

/// One record to write. The expressions read no row, and have their columns' types.
#[derive(Clone, Debug, PartialEq)]
pub struct InsertValues {
    pub relation: Relation,
    pub key: Vec<Expr>,
    pub value: Vec<Expr>,
    /// A BIGINT, if the statement gives ROWTIME.
    pub timestamp: Option<Expr>,
}

/// A query on the present rows of a table.
///
/// In its expressions, `Key(i)` is the table's `i`th key column and `Column(i)` the `i`th of its
/// other columns. `RowTime`, `WindowStart` and `WindowEnd` are the stored row's.
#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    pub relation: Relation,
    /// The result's columns. Those that are the table's key, or its window's bounds, are keys.
    pub columns: Schema,
    /// It has the whole WHERE clause. The bounds below only say which rows need not be read.
    pub selection: Selection,
    pub keys: Keys,
    pub window_start: RangeInclusive<i64>,
    pub window_end: RangeInclusive<i64>,
    pub limit: Option<u64>,
}

/// What a pull query makes of the rows that it reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    pub predicate: Option<Expr>,
    pub grouping: Option<Grouping>,
    pub order: Vec<SortKey>,
    pub projection: Vec<Expr>,
}

/// Makes a row of each group, which HAVING, ORDER BY and SELECT then read: `Key(i)` is a part of
/// its key, and `Column(i)` the result of a call.
#[derive(Clone, Debug, PartialEq)]
pub struct Grouping {
    /// If it is empty there is one group, even of no rows.
    pub key: Vec<Expr>,
    pub calls: Vec<Call>,
    pub having: Option<Expr>,
}

/// The keys outside which no row passes a pull query's predicate.
#[derive(Clone, Debug, PartialEq)]
pub enum Keys {
    /// Whole keys, each once, with a value of its column's type for each key column.
    Exact(Vec<Vec<OwnedValue>>),
    /// Keys in the encoding of [`weir_types::key`], from `from` up to but not including `to`.
    Range { from: Vec<u8>, to: Option<Vec<u8>> },
}

/// A query whose rows go to the caller as its sources are read.
#[derive(Clone, Debug, PartialEq)]
pub struct Push {
    /// Its root's row is the result's row, whatever the key is, unless there is a `summary`.
    pub plan: Plan,
    /// What a pull query that groups or orders a stream makes of the root's rows.
    pub summary: Option<Box<Selection>>,
    pub columns: Schema,
    /// For each result column, what it shows of a deleted row: `Key`, a window's bound, or NULL.
    pub tombstone: Vec<Expr>,
    pub extent: Extent,
    pub limit: Option<u64>,
}

/// The part of its sources that a [`Push`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// With EMIT: it goes on until it is stopped or reaches its limit.
    Endless,
    /// A pull query on a stream: from the earliest record to the last that is there when it starts.
    Existing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Show {
    Streams { extended: bool },
    Tables { extended: bool },
    Queries { extended: bool },
    Topics { all: bool, extended: bool },
    Functions,
    Types,
    Properties,
    Variables,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Describe {
    Relation { relation: Box<Relation>, extended: bool },
    Streams { extended: bool },
    Tables { extended: bool },
    Function(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Explain {
    /// A running query, by its id.
    Query(String),
    /// A statement, which has changed nothing.
    Statement { text: String, plan: Box<Plan> },
}
