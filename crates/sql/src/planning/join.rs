//! Plans joins, and the shuffles that they need.

use weir_plan::{Expr, ExprKind, ForeignKeyJoin, Join, JoinKind, KeyWindow, Lookup, Node};
use weir_plan::{Purpose, RelationKind};

use super::condition::{Condition, Method};
use super::flow::{Flow, Placement};
use super::{Planner, window};
use crate::error::{Result, Span};
use crate::syntax::ast;

impl Planner<'_> {
    /// Joins every other source to the first.
    pub(super) fn joined(
        &self,
        mut flow: Flow,
        others: impl Iterator<Item = (Flow, Condition)>,
    ) -> Result<Flow> {
        for ((right, condition), index) in others.zip(1..) {
            flow = self.join(flow, right, index, condition)?;
        }
        let scope = &self.binder.scope;
        let last = scope.columns.len() - 1;
        if scope.columns[last].source.is_none() {
            flow.in_key.insert(last, ExprKind::Key(0));
            let mut columns: Vec<_> = (0..=last).map(|at| scope.read(at)).collect();
            columns[last].kind = ExprKind::Key(0);
            flow.node = Node::Project { input: flow.node.into(), columns };
        }
        Ok(flow)
    }

    fn join(&self, left: Flow, right: Flow, index: usize, mut on: Condition) -> Result<Flow> {
        let join = &self.select.joins[index - 1];
        let span = join.on.span;
        let offset = self.binder.scope.sources[index].columns.start;
        on.right.replace_columns(&|at| ExprKind::Column(at - offset));
        if on.method == Method::Broadcast {
            return lookup(left, right, on.left, join);
        }
        self.check_windows(&left, &right, index, join)?;
        if on.method == Method::Foreign {
            left.check_unwindowed(span)?;
            let foreign_key = left.key_part(on.left);
            let node = ForeignKeyJoin::plan(left.node, foreign_key, right.node, join.kind);
            return Ok(Flow { node, placement: Placement::Shuffled, ..left });
        }
        self.check_partitions(index, join)?;
        let left = if on.follows { left } else { keyed(left, on.left, span)? };
        let mut right = keyed(right, on.right, span)?.gather();
        // A table that is worked out beside the stream would show its changes only at commits.
        let computes = |node: &Node| {
            node.is_keyed() || matches!(node, Node::Expire { .. } | Node::ForeignKeyJoin(_))
        };
        if left.node.kind() != right.node.kind() && right.has_in_stage(computes) {
            right = right.shuffle();
        }
        let (left, right) = side_by_side(left.gather(), right);

        let mut in_key = left.in_key;
        if left.window != right.window {
            in_key.retain(|_, part| *part != ExprKind::WindowEnd);
        }
        if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
            in_key.clear();
        }
        if matches!(join.kind, JoinKind::Inner | JoinKind::Right) {
            let keys = right.in_key.into_iter().filter(|(_, part)| *part == ExprKind::Key(0));
            in_key.extend(keys.map(|(at, part)| (at + offset, part)));
        }
        let within = join.within.as_ref().map(|within| window::within(within, join.kind));
        let placement = match left.placement {
            Placement::Shuffled => right.placement,
            anchored => anchored,
        };
        let node =
            Node::Join(Join { left: left.node, right: right.node, kind: join.kind, within }.into());
        Ok(Flow { node, key_len: 1, window: left.window, in_key, placement })
    }

    fn check_windows(
        &self,
        left: &Flow,
        right: &Flow,
        index: usize,
        join: &ast::Join,
    ) -> Result<()> {
        let sources = &self.binder.scope.sources;
        let is_framed =
            [0, index].iter().any(|&at| sources[at].relation.key_format.kind.is_framed());
        let problem = match (left.window, right.window) {
            (a, b) if a == b => return Ok(()),
            (None, _) | (_, None) => "a windowed source cannot be joined to one without windows",
            (Some(KeyWindow::Session), _) | (_, Some(KeyWindow::Session)) => {
                "a source with session windows can be joined only to another"
            }
            // As in ksqlDB, where these are rewritten for the join, and then meet by their starts.
            _ if is_framed => return Ok(()),
            _ => "the windows of these sources differ in type or size",
        };
        Err(join.source.name.span.invalid(problem).fix("give both sides the same window"))
    }

    fn check_partitions(&self, index: usize, join: &ast::Join) -> Result<()> {
        let sources = [0, index].map(|at| &self.binder.scope.sources[at]);
        // A subquery's rows may have moved. If not, its topic is checked when the query is deployed.
        if sources.iter().any(|source| source.selected.is_some()) {
            return Ok(());
        }
        let [left, right] = sources.map(|source| &source.name);
        let count = |name| self.context.session.partitions(name, self.context.environment);
        match (count(left), count(right)) {
            (Some(a), Some(b)) if a != b && !self.context.session.settings.repartitions() => Err(join
                .source
                .name
                .span
                .invalid(format!(
                    "{left} has {a} partitions and {right} has {b}, so equal keys would not meet"
                ))
                .fix(format!(
                    "set `coPartitioning: Repartition`, or join a copy of {right} made \
                     WITH (PARTITIONS={a})"
                ))),
            _ => Ok(()),
        }
    }
}

fn lookup(stream: Flow, table: Flow, key: Expr, join: &ast::Join) -> Result<Flow> {
    if table.window.is_some() {
        return Err(join
            .source
            .name
            .span
            .invalid("a windowed table cannot be broadcast")
            .fix("remove the hint"));
    }
    let (key, table) = (stream.key_part(key), Node::Broadcast { input: table.node.into() });
    let node = Node::Lookup(Lookup { stream: stream.node, table, key, kind: join.kind }.into());
    Ok(Flow { node, ..stream })
}

fn keyed(flow: Flow, key: Expr, span: Span) -> Result<Flow> {
    let key = vec![key];
    if flow.is_keyed_by(&key) {
        return Ok(flow);
    }
    if flow.node.kind() == RelationKind::Table {
        return Err(span
            .invalid("this is not the key of the table that the joins before it give")
            .fix("put those joins in a subquery"));
    }
    flow.check_unwindowed(span)?;
    Ok(flow.rekey(key, Purpose::Partition))
}

/// Moves one side when keys in two formats are in different partitions. A table stays if it can.
fn side_by_side(left: Flow, right: Flow) -> (Flow, Flow) {
    match (&left.placement, &right.placement) {
        (Placement::Source(a), Placement::Source(b)) if a != b => {
            match left.node.kind() == right.node.kind() {
                true => (left, right.shuffle()),
                false => (left.shuffle(), right),
            }
        }
        _ => (left, right),
    }
}
