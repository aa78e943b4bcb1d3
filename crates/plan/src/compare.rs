//! Tells what replacing one plan with another does to a query's state and output.

use weir_types::Column;

use crate::facts::{Facts, Subject};
use crate::{Expr, ExprKind, Node, Plan, RelationKind};

/// What an edit takes, from the least to the most.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Same,
    /// What is stored keeps its meaning, and no written row needs correcting. Shuffled rows may
    /// change shape, so the shuffles must drain first.
    Compatible,
    /// The same, but for the rows of the result, a table. They follow anew from what is stored:
    /// only the filters and projections above the last aggregate, ranking or table join differ.
    Corrects,
    /// Other rows or columns must be stored. They all come from tables, which can be read again.
    Refills,
    /// The query needs new state, for this reason.
    Incompatible(String),
    /// Not even a query with new state can take the sink over, for this reason.
    Impossible(String),
}

/// The differences that only new state can follow. One often causes others, which come later here.
const REBUILT: [(Subject, &str); 10] = [
    (Subject::Sources, "the query reads other sources, or other topics"),
    (
        Subject::Reading,
        "a source's key, format or time changes, and stored rows were read the old way",
    ),
    (Subject::Join, "a join's kind, key or WITHIN changes"),
    (Subject::Grouping, "GROUP BY or PARTITION BY changes"),
    (Subject::Window, "the window changes"),
    (Subject::Aggregates, "the aggregates, or what they are given, change"),
    (Subject::Ranking, "the order or the limit of ROW_NUMBER() changes"),
    (Subject::Ttl, "TTL is added or removed"),
    (Subject::Key, "the result's key changes"),
    (Subject::Steps, "the query needs other steps, or other shuffles between them"),
];

/// The differences that reading tables again can follow, and why reading streams cannot.
const REFILLED: [(Subject, &str); 2] = [
    (
        Subject::Admitted,
        "WHERE changes, and what is stored came from the rows that passed the old one",
    ),
    (Subject::Stored, "the query needs other columns than those that it has stored"),
];

/// Unless the edit takes new state, what is to run is the plan that [`carried`] gives.
pub fn compare(old: &Plan, new: &Plan) -> Change {
    let new = &carried(old, new);
    if old == new {
        return Change::Same;
    }
    let (before, after) = (Facts::of(old), Facts::of(new));
    let differs = |subject| {
        before.differ(&after, subject)
            || (subject == Subject::Aggregates && before.positions(&after).is_none())
            || (subject == Subject::Stored && before.calls != after.calls)
    };
    let first = |reasons: &[(Subject, &str)]| {
        reasons.iter().find(|(subject, _)| differs(*subject)).map(|(_, it)| (*it).to_owned())
    };
    if differs(Subject::Sink) {
        return Change::Impossible("the sink's name, kind, topic or formats change".to_owned());
    }
    if let Some(reason) = first(&REBUILT).or_else(|| retyped(old, new)) {
        return Change::Incompatible(reason);
    }
    match first(&REFILLED) {
        Some(reason) if remembers_streams(old) => Change::Incompatible(reason),
        Some(_) => Change::Refills,
        None if differs(Subject::Shown) => Change::Corrects,
        None => Change::Compatible,
    }
}

/// `new`, as it runs on the state of `old`.
///
/// If its last aggregate only drops or reorders the calls of the old one, the old one goes on in
/// its place, so that what is stored keeps its layout.
pub fn carried(old: &Plan, new: &Plan) -> Plan {
    let (before, after, mut plan) = (Facts::of(old), Facts::of(new), new.clone());
    let mut subjects = REBUILT.iter().map(|(subject, _)| *subject).chain([Subject::Admitted]);
    if before.calls != after.calls
        && let Some(positions) = before.positions(&after)
        && !subjects.any(|subject| before.differ(&after, subject))
        && ttls(old) == ttls(new)
    {
        carry(&old.root, &mut plan.root, &positions);
    }
    plan
}

/// Puts the aggregate below the filters and projections of `old` below those of `new`.
/// Says whether the row of `new` is that aggregate's.
fn carry(old: &Node, new: &mut Node, positions: &[usize]) -> bool {
    let moved = |expr: &mut Expr| expr.replace_columns(&|at| ExprKind::Column(positions[at]));
    match (old, new) {
        (Node::Filter { input, .. } | Node::Project { input, .. }, new) => {
            carry(input, new, positions)
        }
        (_, Node::Filter { input, predicate }) => {
            carry(old, input, positions).then(|| moved(predicate)).is_some()
        }
        (_, Node::Project { input, columns }) => {
            if carry(old, input, positions) {
                columns.iter_mut().for_each(moved);
            }
            false
        }
        (_, new) => {
            *new = old.clone();
            true
        }
    }
}

/// They are no facts, since each can change in place, and a carried aggregate would keep its own.
fn ttls(plan: &Plan) -> Vec<i64> {
    let ttl = |node: &Node| match node {
        Node::Deduplicate { ttl, .. } => *ttl,
        Node::Expire { ttl, .. } => Some(*ttl),
        Node::Aggregate(aggregate) => aggregate.ttl,
        Node::Rank(rank) => rank.ttl,
        _ => None,
    };
    plan.root.descendants().into_iter().filter_map(ttl).collect()
}

/// Names a column that the sink keeps with another type, which its readers would not expect.
fn retyped(old: &Plan, new: &Plan) -> Option<String> {
    let (old, new) = (&old.sink.written()?.schema, &new.sink.written()?.schema);
    old.columns.iter().find_map(|Column { name, ty, .. }| {
        let now = &new.column(name).filter(|column| column.ty != *ty)?.ty;
        Some(format!("the column `{name}` changes from {ty} to {now}"))
    })
}

/// Whether any of its state comes from a stream, whose history may be gone.
fn remembers_streams(plan: &Plan) -> bool {
    let is_stream = |node: &Node| node.kind() == RelationKind::Stream;
    let nodes = plan.root.descendants();
    nodes.into_iter().any(|node| node.is_keyed() && node.inputs().into_iter().all(is_stream))
}
