//! Finds where a query's results can differ from ksqlDB's. docs/differences.md has the whole list.

use weir_plan::{Emit, Expr, ExprKind, Node, Plan};
use weir_types::SqlType;

use super::edit::Sql;

/// By the name of the function.
const FUNCTIONS: [(&str, &str); 6] = [
    ("STDDEV_SAMP", "STDDEV_SAMP is the standard deviation; VAR_SAMP gives ksqlDB's variance"),
    ("AVG", "AVG of no values is NULL, not 0.0"),
    ("SUM", "a SUM that outgrows its type is NULL while it does not fit, and does not wrap"),
    ("COUNT_DISTINCT", "COUNT_DISTINCT is exact up to 2,048 values, and estimates its own way"),
    ("CONVERT_TZ", "CONVERT_TZ can differ beside a change of the clocks"),
    ("MAP_KEYS", MAP_ORDER),
];
const MAP_ORDER: &str = "a map's entries keep the order in which they came, not Java's hash order";
const OVERFLOW: &str = "integer overflow gives NULL, and does not wrap";

pub fn of(plan: &Plan, sql: &Sql) -> Vec<&'static str> {
    let mut found = Vec::new();
    let (mut ungraced, mut is_timed) = (0, false);
    for node in plan.root.descendants() {
        let (emit, is_window) = match node {
            Node::Aggregate(it) => (it.window.map(|window| window.emit), it.window.is_some()),
            Node::Join(join) => (None, join.within.is_some()),
            _ => (None, false),
        };
        is_timed |= is_window;
        ungraced += usize::from(is_window && emit != Some(Emit::Final));
        if emit == Some(Emit::Final) {
            found.push("EMIT FINAL writes every closed window, also after time jumps ahead");
        }
        if is_window && node.descendants().iter().any(|it| matches!(it, Node::Shuffle { .. })) {
            found.push(
                "after a repartition, time follows the slowest partition, so fewer rows are late",
            );
        }
        if matches!(node, Node::Join(join) if join.left.kind() != join.right.kind()) {
            found.push(
                "a backlog that is older than a table's rows joins the oldest row of its key",
            );
        }
        expressions(node).into_iter().for_each(|it| in_expression(it, &mut found));
    }
    if ungraced > sql.count("GRACE PERIOD") {
        found.push("with no GRACE PERIOD, grace is 24 hours, not 24 hours less the window's size");
    }
    if is_timed {
        found.push("a timestamp far in the future is a dead letter, and closes no window");
    }
    let is_called = |name: &str| sql.count(&format!("{name} (")) > 0;
    found.extend(FUNCTIONS.iter().filter(|(name, _)| is_called(name)).map(|(_, text)| *text));
    found.extend(["MAP_VALUES", "ENTRIES"].into_iter().any(is_called).then_some(MAP_ORDER));
    found
}

fn expressions(node: &Node) -> Vec<&Expr> {
    match node {
        Node::Filter { predicate, .. } => vec![predicate],
        Node::Project { columns: all, .. } | Node::Rekey { key: all, .. } => all.iter().collect(),
        Node::Explode { calls, .. } => calls.iter().flat_map(|call| &call.arguments).collect(),
        Node::Aggregate(it) => it.calls.iter().flat_map(|call| &call.arguments).collect(),
        _ => Vec::new(),
    }
}

fn in_expression(expr: &Expr, found: &mut Vec<&'static str>) {
    match (&expr.kind, &expr.ty) {
        (ExprKind::Call { function, .. }, ty) => found.extend(match (function.as_str(), ty) {
            ("+" | "-" | "*", SqlType::Int | SqlType::BigInt) => Some(OVERFLOW),
            ("+", SqlType::String) => Some("joining a string to a NULL with + gives NULL"),
            ("/", SqlType::Decimal { .. }) => Some("inexact decimal division is rounded, not NULL"),
            _ => None,
        }),
        (ExprKind::Cast(value), to @ (SqlType::Int | SqlType::BigInt))
            if value.ty.is_numeric() && value.ty != SqlType::Int && value.ty != *to =>
        {
            found.push(OVERFLOW);
        }
        _ => {}
    }
    expr.children().into_iter().for_each(|child| in_expression(child, found));
}
