//! Takes out of a plan the columns that nothing reads, so that they are not decoded, shuffled or stored.

use std::collections::BTreeMap;

use weir_plan::{Aggregate, Call, Expr, ExprKind, ForeignKeyJoin, Join, Lookup, Node, Purpose};
use weir_plan::{Rank, RelationKind, Step};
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
fn prune(node: Node, mut needed: Needed) -> (Node, Layout) {
    match node {
        Node::Scan(mut scan) => {
            scan.columns = needed.keys().map(|&at| scan.columns[at]).collect();
            (Node::Scan(scan), needed.into_keys().collect())
        }
        Node::Filter { input, mut predicate } => {
            let (input, layout) = feed(*input, needed, vec![&mut predicate], prune);
            (Node::Filter { input: input.into(), predicate }, layout)
        }
        Node::Project { input, columns } => {
            if needed.keys().all(|&at| columns[at].kind == ExprKind::Column(at)) {
                return prune(*input, needed);
            }
            let columns = needed.keys().map(|&at| columns[at].clone()).collect();
            (project(*input, columns), needed.into_keys().collect())
        }
        Node::Rekey { input, mut key, purpose } => {
            // A table's rows are stored where they are grouped, to be taken back later.
            let stores = purpose == Purpose::Group && input.kind() == RelationKind::Table;
            let how = if stores { narrow } else { prune };
            let (input, layout) = feed(*input, needed, key.iter_mut().collect(), how);
            (Node::Rekey { input: input.into(), key, purpose }, layout)
        }
        Node::Explode { input, mut calls } => {
            let width = width(&input);
            needed.split_off(&width);
            let (input, mut layout) = feed(*input, needed, arguments(&mut calls), prune);
            layout.extend(width..width + calls.len());
            (Node::Explode { input: input.into(), calls }, layout)
        }
        Node::Shuffle { input } => {
            let is_table = input.kind() == RelationKind::Table;
            // These work together with the node above the shuffle, so nothing may come between.
            let (input, layout) = match &*input {
                Node::Rekey { purpose: Purpose::Group, .. } if is_table => prune(*input, needed),
                Node::ForeignKeyJoin(join) if join.step != Step::Settle => prune(*input, needed),
                _ => narrow(*input, needed),
            };
            (Node::Shuffle { input: input.into() }, layout)
        }
        Node::Broadcast { input } => {
            let (input, layout) = narrow(*input, needed);
            (Node::Broadcast { input: input.into() }, layout)
        }
        Node::Union { inputs } => {
            let inputs = inputs.into_iter().map(|input| narrow(input, needed.clone()).0).collect();
            (Node::Union { inputs }, needed.into_keys().collect())
        }
        Node::Deduplicate { input, ttl } => {
            let (input, layout) = prune(*input, needed);
            (Node::Deduplicate { input: input.into(), ttl }, layout)
        }
        Node::Expire { input, ttl } => {
            let (input, layout) = narrow(*input, needed);
            (Node::Expire { input: input.into(), ttl }, layout)
        }
        Node::Rank(mut rank) => {
            // A table's rows have been narrowed where they were grouped.
            let how = if rank.input.kind() == RelationKind::Table { prune } else { narrow };
            let order = rank.order.iter_mut().map(|key| &mut key.value).collect();
            let (input, layout) = feed(rank.input, needed, order, how);
            (Node::Rank(Rank { input, ..*rank }.into()), layout)
        }
        Node::Lookup(lookup) => {
            let Lookup { stream, table, mut key, kind } = *lookup;
            needed.extend(key.columns().into_iter().map(|(at, ty)| (at, ty.clone())));
            let (stream, table, layout) = sides(stream, prune, table, needed);
            key.replace_columns(&|at| position(&layout, at));
            (Node::Lookup(Lookup { stream, table, key, kind }.into()), layout)
        }
        Node::Aggregate(aggregate) => {
            let Aggregate { input, mut calls, window, ttl } = *aggregate;
            let (input, _) = feed(input, Needed::new(), arguments(&mut calls), prune);
            let layout = (0..calls.len()).collect();
            (Node::Aggregate(Aggregate { input, calls, window, ttl }.into()), layout)
        }
        Node::Join(join) => {
            let Join { left, right, kind, within } = *join;
            // A stream's rows are not stored when they are looked up in a table.
            let how = if left.kind() == right.kind() { narrow } else { prune };
            let (left, right, layout) = sides(left, how, right, needed);
            (Node::Join(Join { left, right, kind, within }.into()), layout)
        }
        Node::ForeignKeyJoin(join) => foreign_key_join(*join, needed),
    }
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
