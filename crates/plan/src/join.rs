//! The operators that join.

use serde::{Deserialize, Serialize};

use crate::{Expr, Node};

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

/// Looks each row of a stream up in a table that every task has whole. The result keeps the
/// stream's key and window, and its row is the stream's followed by the table's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    pub stream: Node,
    /// A [`Node::Broadcast`], whose key is one column and has no window.
    pub table: Node,
    /// The table's key to look for, from the stream's row. A NULL finds nothing.
    pub key: Expr,
    /// Inner or left.
    pub kind: JoinKind,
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
