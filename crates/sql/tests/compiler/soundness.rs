//! Checks what the engine and the runtime take for granted of every plan.

use weir_plan::{Call, Expr, ExprKind, Node, Plan, Purpose, RelationKind, ScanColumn, Stage};
use weir_types::SqlType;

/// The plan can be shown and stored, and reads only columns that its rows have.
pub fn check(plan: &Plan, sql: &str) {
    assert!(!plan.explain().is_empty());
    let stored: Plan = serde_json::from_str(&serde_json::to_string(plan).unwrap()).unwrap();
    assert_eq!(*plan, stored, "{sql}");
    plan.stages().iter().for_each(|stage| check_placement(stage, sql));
    let Types { key, .. } = types(&plan.root, sql);
    if let Some(sink) = plan.sink.written() {
        assert!(sink.schema.keys().map(|column| &column.ty).eq(&key), "{sql}");
    }
}

/// Whatever needs equal keys to meet has the key by which the stage's rows were placed.
fn check_placement(stage: &Stage<'_>, sql: &str) {
    let nodes = stage.nodes();
    assert!(!stage.is_keyed() || !nodes.iter().any(|it| matches!(it, Node::Union { .. })), "{sql}");
    let Some(anchor) = stage.anchor() else { return };
    for node in nodes.into_iter().filter(|node| node.is_keyed()) {
        let key = types(node.inputs().last().unwrap(), sql).key;
        assert!(anchor.schema.keys().map(|column| &column.ty).eq(&key), "{sql}");
    }
}

#[derive(Clone, Default, PartialEq)]
struct Types {
    key: Vec<SqlType>,
    /// None for the result of a call.
    row: Vec<Option<SqlType>>,
}

impl Types {
    fn fit(&self, expr: &Expr) -> bool {
        match expr.kind {
            ExprKind::Key(at) => self.key.get(at) == Some(&expr.ty),
            ExprKind::Column(at) => {
                self.row.get(at).is_some_and(|ty| ty.as_ref().is_none_or(|ty| *ty == expr.ty))
            }
            _ => expr.children().into_iter().all(|child| self.fit(child)),
        }
    }
}

fn types(node: &Node, sql: &str) -> Types {
    let inputs: Vec<_> = node.inputs().into_iter().map(|input| types(input, sql)).collect();
    let first = inputs.first().cloned().unwrap_or_default();
    assert!(expressions(node).into_iter().all(|expr| first.fit(expr)), "{sql}");
    let mut own = Types { row: inputs.iter().flat_map(|it| it.row.clone()).collect(), ..first };
    match node {
        Node::Scan(scan) => {
            let schema = &scan.source.schema;
            own.key = schema.keys().map(|column| column.ty.clone()).collect();
            own.row.extend(scan.columns.iter().map(|column| match column {
                ScanColumn::Column(at) => Some(schema.columns[*at].ty.clone()),
                ScanColumn::RowPartition => Some(SqlType::Int),
                _ => Some(SqlType::BigInt),
            }));
        }
        Node::Project { columns, .. } => {
            own.row = columns.iter().map(|it| Some(it.ty.clone())).collect()
        }
        Node::Rekey { key, .. } => own.key = key.iter().map(|part| part.ty.clone()).collect(),
        Node::Explode { calls, .. } => own.row.extend(calls.iter().map(|_| None)),
        Node::Aggregate(aggregate) => {
            assert!(is_grouped(&aggregate.input), "{sql}");
            own.row = vec![None; aggregate.calls.len()];
        }
        Node::Rank(rank) => {
            assert!(is_grouped(&rank.input), "{sql}");
            own.key.extend(rank.is_numbered().then_some(SqlType::BigInt));
        }
        Node::Join(_) => assert!(inputs[0].key == inputs[1].key, "{sql}"),
        Node::Lookup(lookup) => assert!(inputs[1].key == [lookup.key.ty.clone()], "{sql}"),
        Node::Union { .. } => {
            own = inputs[0].clone();
            assert!(
                inputs.iter().all(|it| it.key == own.key && it.row.len() == own.row.len()),
                "{sql}"
            );
        }
        _ => {}
    }
    own
}

/// Those that read the rows of a node's first input.
fn expressions(node: &Node) -> Vec<&Expr> {
    fn arguments(calls: &[Call]) -> Vec<&Expr> {
        calls.iter().flat_map(|call| call.arguments.iter().chain(&call.filter)).collect()
    }
    match node {
        Node::Filter { predicate, .. } => vec![predicate],
        Node::Project { columns: all, .. } | Node::Rekey { key: all, .. } => all.iter().collect(),
        Node::Explode { calls, .. } => arguments(calls),
        Node::Aggregate(aggregate) => arguments(&aggregate.calls),
        Node::Rank(rank) => rank.order.iter().map(|key| &key.value).collect(),
        Node::Lookup(lookup) => vec![&lookup.key],
        _ => vec![],
    }
}

/// Nothing comes between a table's grouping and what takes its rows back.
fn is_grouped(node: &Node) -> bool {
    match node {
        Node::Shuffle { input } => is_grouped(input),
        Node::Project { input, .. } => node.kind() == RelationKind::Stream && is_grouped(input),
        _ => matches!(node, Node::Rekey { purpose: Purpose::Group, .. }),
    }
}
