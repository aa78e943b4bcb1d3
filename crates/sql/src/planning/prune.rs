//! Takes out of a plan the columns that nothing reads, so that they are not decoded, shuffled or stored.

use std::collections::BTreeMap;

use weir_plan::{Aggregate, Call, Expr, ExprKind, ForeignKeyJoin, Join, Lookup, Node, Purpose};
use weir_plan::{Rank, RelationKind, Scan, Step};
use weir_types::SqlType;

/// Columns by their position before pruning.
type Needed = BTreeMap<usize, SqlType>;

/// The positions before pruning of the columns of a pruned row, in ascending order.
type Layout = Vec<usize>;

/// The pruned plan that gives `columns` of the rows of `input`.
pub(super) fn project(input: Node, mut columns: Vec<Expr>) -> Node {
    let (input, _) = feed(input, Needed::new(), columns.iter_mut().collect(), prune);
    Node::Project { input: input.into(), columns }
}

/// Prunes a node's input to `needed` and what `exprs` read, and makes those read the new row.
fn feed(
    input: Node,
    mut needed: Needed,
    exprs: Vec<&mut Expr>,
    how: fn(Node, Needed) -> (Node, Layout),
) -> (Node, Layout) {
    needed.extend(exprs.iter().flat_map(|expr| expr.columns()).map(|(at, ty)| (at, ty.clone())));
    let (input, layout) = how(input, needed);
    for expr in exprs {
        expr.replace_columns(&|at| position(&layout, at));
    }
    (input, layout)
}

fn position(layout: &Layout, column: usize) -> ExprKind {
    ExprKind::Column(layout.partition_point(|&at| at < column))
}

/// A node whose row has exactly the needed columns.
fn narrow(node: Node, needed: Needed) -> (Node, Layout) {
    let (node, layout) = prune(node, needed.clone());
    if layout.len() == needed.len() {
        return (node, layout);
    }
    let columns = needed.iter().map(|(&at, ty)| Expr::new(position(&layout, at), ty.clone()));
    (Node::Project { input: node.into(), columns: columns.collect() }, needed.into_keys().collect())
}

/// A node whose row has the needed columns, and those that it reads itself.
///
/// Each kind has a function of its own, which keeps the frames of a deep plan small.
fn prune(node: Node, needed: Needed) -> (Node, Layout) {
    match node {
        Node::Scan(it) => scan(it, needed),
        Node::Filter { input, predicate } => filter(*input, predicate, needed),
        Node::Project { input, columns } => projection(*input, columns, needed),
        Node::Rekey { input, key, purpose } => rekey(*input, key, purpose, needed),
        Node::Explode { input, calls } => explode(*input, calls, needed),
        Node::Shuffle { input } => shuffle(*input, needed),
        Node::Broadcast { input } => {
            above(narrow(*input, needed), |input| Node::Broadcast { input })
        }
        Node::Union { inputs } => union(inputs, needed),
        Node::Deduplicate { input, ttl } => {
            above(prune(*input, needed), |input| Node::Deduplicate { input, ttl })
        }
        Node::Expire { input, ttl } => {
            above(narrow(*input, needed), |input| Node::Expire { input, ttl })
        }
        Node::Aggregate(it) => aggregate(*it),
        Node::Rank(it) => rank(*it, needed),
        Node::Join(it) => join(*it, needed),
        Node::Lookup(it) => lookup(*it, needed),
        Node::ForeignKeyJoin(it) => foreign_key_join(*it, needed),
    }
}

/// Puts a node that keeps the row as it is above a pruned one.
fn above((input, layout): (Node, Layout), node: impl FnOnce(Box<Node>) -> Node) -> (Node, Layout) {
    (node(input.into()), layout)
}

fn scan(mut scan: Box<Scan>, needed: Needed) -> (Node, Layout) {
    scan.columns = needed.keys().map(|&at| scan.columns[at]).collect();
    (Node::Scan(scan), needed.into_keys().collect())
}

fn filter(input: Node, mut predicate: Expr, needed: Needed) -> (Node, Layout) {
    let input = feed(input, needed, vec![&mut predicate], prune);
    above(input, |input| Node::Filter { input, predicate })
}

fn projection(input: Node, columns: Vec<Expr>, needed: Needed) -> (Node, Layout) {
    let mut columns: Vec<_> = needed.keys().map(|&at| columns[at].clone()).collect();
    let (input, row) = feed(input, Needed::new(), columns.iter_mut().collect(), prune);
    let is_copy = columns.iter().map(|it| it.kind.clone()).eq((0..row.len()).map(ExprKind::Column));
    let node = if is_copy { input } else { Node::Project { input: input.into(), columns } };
    (node, needed.into_keys().collect())
}

fn rekey(input: Node, mut key: Vec<Expr>, purpose: Purpose, needed: Needed) -> (Node, Layout) {
    // A table's rows are stored where they are grouped, to be taken back later.
    let stores = purpose == Purpose::Group && input.kind() == RelationKind::Table;
    let input = feed(input, needed, key.iter_mut().collect(), if stores { narrow } else { prune });
    above(input, |input| Node::Rekey { input, key, purpose })
}

fn explode(input: Node, mut calls: Vec<Call>, mut needed: Needed) -> (Node, Layout) {
    let width = width(&input);
    needed.split_off(&width);
    let (input, mut layout) = feed(input, needed, arguments(&mut calls), prune);
    layout.extend(width..width + calls.len());
    (Node::Explode { input: input.into(), calls }, layout)
}

fn shuffle(input: Node, needed: Needed) -> (Node, Layout) {
    // These work together with the node above the shuffle, so nothing may come between.
    let how = match &input {
        Node::Rekey { purpose: Purpose::Group, .. } if input.kind() == RelationKind::Table => prune,
        Node::ForeignKeyJoin(join) if join.step != Step::Settle => prune,
        _ => narrow,
    };
    above(how(input, needed), |input| Node::Shuffle { input })
}

fn union(inputs: Vec<Node>, needed: Needed) -> (Node, Layout) {
    let inputs = inputs.into_iter().map(|input| narrow(input, needed.clone()).0).collect();
    (Node::Union { inputs }, needed.into_keys().collect())
}

fn aggregate(Aggregate { input, mut calls, window, ttl }: Aggregate) -> (Node, Layout) {
    let (input, _) = feed(input, Needed::new(), arguments(&mut calls), prune);
    let layout = (0..calls.len()).collect();
    (Node::Aggregate(Aggregate { input, calls, window, ttl }.into()), layout)
}

fn rank(mut rank: Rank, needed: Needed) -> (Node, Layout) {
    // A table's rows have been narrowed where they were grouped.
    let how = if rank.input.kind() == RelationKind::Table { prune } else { narrow };
    let order = rank.order.iter_mut().map(|key| &mut key.value).collect();
    let (input, layout) = feed(rank.input, needed, order, how);
    (Node::Rank(Rank { input, ..rank }.into()), layout)
}

fn join(Join { left, right, kind, within }: Join, needed: Needed) -> (Node, Layout) {
    // A stream's rows are not stored when they are looked up in a table.
    let how = if left.kind() == right.kind() { narrow } else { prune };
    let (left, right, layout) = sides(left, how, right, needed);
    (Node::Join(Join { left, right, kind, within }.into()), layout)
}

fn lookup(Lookup { stream, table, mut key, kind }: Lookup, mut needed: Needed) -> (Node, Layout) {
    needed.extend(key.columns().into_iter().map(|(at, ty)| (at, ty.clone())));
    let (stream, table, layout) = sides(stream, prune, table, needed);
    key.replace_columns(&|at| position(&layout, at));
    (Node::Lookup(Lookup { stream, table, key, kind }.into()), layout)
}

fn foreign_key_join(join: ForeignKeyJoin, needed: Needed) -> (Node, Layout) {
    let (input, step, layout) = match join.step {
        Step::Refer { mut foreign_key } => {
            let (input, layout) = feed(join.input, needed, vec![&mut foreign_key], narrow);
            (input, Step::Refer { foreign_key }, layout)
        }
        Step::Match { right, kind } => {
            let (input, right, layout) = sides(join.input, prune, right, needed);
            (input, Step::Match { right, kind }, layout)
        }
        Step::Settle => {
            let (input, layout) = prune(join.input, needed);
            (input, Step::Settle, layout)
        }
    };
    (Node::ForeignKeyJoin(ForeignKeyJoin { input, step }.into()), layout)
}

fn sides(
    left: Node,
    how: fn(Node, Needed) -> (Node, Layout),
    right: Node,
    mut needed: Needed,
) -> (Node, Node, Layout) {
    let offset = width(&left);
    let of_right = needed.split_off(&offset).into_iter().map(|(at, ty)| (at - offset, ty));
    let (right, right_layout) = narrow(right, of_right.collect());
    let (left, mut layout) = how(left, needed);
    layout.extend(right_layout.into_iter().map(|at| at + offset));
    (left, right, layout)
}

fn arguments(calls: &mut [Call]) -> Vec<&mut Expr> {
    calls.iter_mut().flat_map(Call::inputs_mut).collect()
}

/// How many columns a node's row has.
fn width(node: &Node) -> usize {
    match node {
        Node::Scan(scan) => scan.columns.len(),
        Node::Project { columns, .. } => columns.len(),
        Node::Aggregate(aggregate) => aggregate.calls.len(),
        Node::Explode { input, calls } => width(input) + calls.len(),
        Node::Union { inputs } => width(&inputs[0]),
        _ => node.inputs().into_iter().map(width).sum(),
    }
}
