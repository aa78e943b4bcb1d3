//! Plans joins: their conditions, the shuffles that they need, and the key of their result.

use weir_plan::{Comparison, Expr, ExprKind, ForeignKeyJoin, Join, JoinKind, KeyWindow, Node};
use weir_plan::{Purpose, RelationKind};

use super::flow::{Flow, Placement};
use super::names::Names;
use super::{Planner, check_key_type, window};
use crate::error::{Result, Span};
use crate::syntax::ast;
use crate::typing::Place;
use crate::typing::scope::{Column, Role};

/// The two sides of a join's ON, whichever way round they were written.
pub(super) struct Condition {
    left: Expr,
    right: Expr,
    /// The left side is a table's column that is not its key.
    foreign: bool,
    /// The left side equals the key that the joins before this one give.
    follows: bool,
}

impl Planner<'_> {
    /// The condition of each join, checked against the kinds of its sides.
    pub(super) fn conditions(&mut self) -> Result<Vec<Condition>> {
        let joins = self.select.joins.iter().zip(1..);
        joins.map(|(join, right)| self.condition(join, right)).collect()
    }

    fn condition(&mut self, join: &ast::Join, index: usize) -> Result<Condition> {
        let ast::ExprKind::Compare { comparison: Comparison::Equal, left, right } = &*join.on.kind
        else {
            return Err(join.on.span.invalid("a join's condition is one equality").fix(
                "move other tests to WHERE; to join on several columns, put them in a STRUCT",
            ));
        };
        let mut sides = [self.side(left)?, self.side(right)?];
        sides.sort_by_key(|(source, _)| *source);
        let [(first, left), (second, right)] = sides;
        if first == index || second != index {
            return Err(join.on.span.invalid(format!(
                "one side of this condition must read {}, and the other a source before it",
                join.source.alias.text
            )));
        }
        let foreign =
            self.check_kinds(join, self.is_key(first, &left), self.is_key(index, &right))?;
        if left.ty != right.ty {
            return Err(join
                .on
                .span
                .invalid(format!(
                    "a join's keys need one type, and are {} and {}",
                    left.ty, right.ty
                ))
                .fix("CAST the stream's side, or the left table's, to the other's type"));
        }
        check_key_type(&left.ty, join.on.span)?;
        Ok(Condition { left, right, foreign, follows: false })
    }

    /// Binds a side of a condition, and finds the one source that it reads.
    fn side(&mut self, side: &ast::Expr) -> Result<(usize, Expr)> {
        let bound = self.binder.bind(side, Place::Filter("a join's condition"))?;
        let columns = &self.binder.scope.columns;
        let mut sources: Vec<_> =
            bound.columns().iter().map(|(at, _)| columns[*at].source).collect();
        sources.dedup();
        match sources[..] {
            [Some(source)] => Ok((source, bound)),
            _ => Err(side
                .span
                .invalid("each side of a join's condition must read exactly one source")
                .fix("move other tests to WHERE")),
        }
    }

    /// Whether an expression is the whole key of a source.
    fn is_key(&self, source: usize, expr: &Expr) -> bool {
        let mut keys = self.binder.scope.with_role(source, Role::Key).map(ExprKind::Column);
        keys.next().as_ref() == Some(&expr.kind) && keys.next().is_none()
    }

    /// Refuses the joins that have no meaning, and says whether this one is on a foreign key.
    fn check_kinds(&self, join: &ast::Join, left_is_key: bool, right_is_key: bool) -> Result<bool> {
        use RelationKind::{Stream, Table};
        let left = self.binder.scope.sources[0].relation.kind;
        let right = &self.session.entry(&join.source.name)?.relation;
        let keeps_right = matches!(join.kind, JoinKind::Right | JoinKind::Full);
        let refuse = |span: Span, what: &str, fix: &str| Err(span.invalid(what).fix(fix));
        match (left, right.kind, &join.within) {
            (Table, Stream, _) => {
                refuse(join.span, "a table cannot be joined to a stream", "put the stream first")
            }
            (Stream, Stream, Some(_)) => Ok(false),
            (Stream, Stream, None) => refuse(
                join.source.alias.span,
                "a join of two streams needs WITHIN",
                "say how far apart in time rows may be, as in WITHIN 1 HOUR",
            ),
            (_, Table, Some(within)) => {
                refuse(within.before.span, "only a join of two streams takes WITHIN", "remove it")
            }
            (Stream, Table, _) if keeps_right => refuse(
                join.span,
                "a stream's join to a table cannot be RIGHT or FULL, since a table's row causes no result",
                "use JOIN or LEFT JOIN",
            ),
            (_, Table, _) if !right_is_key => refuse(
                join.on.span,
                &format!("the table {} can be joined only on its whole primary key", right.name),
                "make a table whose one key column is what you join on, with GROUP BY",
            ),
            (Table, Table, _) if !left_is_key && keeps_right => refuse(
                join.span,
                "a join on a foreign key cannot be RIGHT or FULL",
                "use JOIN or LEFT JOIN",
            ),
            (Table, Table, _) if !left_is_key && !std::ptr::eq(join, &self.select.joins[0]) => {
                refuse(
                    join.on.span,
                    "only a query's first join can be on a foreign key",
                    "make a table of the joins before it, and join that",
                )
            }
            (_, Table, _) => Ok(left == Table && !left_is_key),
        }
    }

    /// The columns that can be the key of the last join's result, or none if it has its first
    /// source's key. When no source's column can be, the join's key becomes a column of its own.
    pub(super) fn viable_keys(&mut self, conditions: &mut [Condition]) -> Option<Vec<usize>> {
        let mut equal: Vec<Expr> = Vec::new();
        for (condition, join) in conditions.iter_mut().zip(&self.select.joins) {
            condition.follows = equal.contains(&condition.left);
            if !condition.follows {
                equal = vec![condition.left.clone()];
            }
            equal.push(condition.right.clone());
            if condition.foreign || join.kind == JoinKind::Full {
                equal.clear();
            }
        }
        let last = conditions.last().filter(|last| !last.foreign)?;
        let column = |expr: &Expr| match expr.kind {
            ExprKind::Column(at) => Some(at),
            _ => None,
        };
        let mut viable: Vec<_> = equal.iter().filter_map(column).collect();
        if viable.is_empty() {
            let scope = &mut self.binder.scope;
            let (name, ty) = (Names::default().unique("ROWKEY", scope), last.left.ty.clone());
            viable.push(scope.add(Column { name, ty, role: Role::Key, source: None }));
        }
        Some(viable)
    }

    /// Joins every other source to the first.
    pub(super) fn joined(&self, mut flow: Flow, conditions: Vec<Condition>) -> Result<Flow> {
        for ((condition, join), index) in conditions.into_iter().zip(&self.select.joins).zip(1..) {
            flow = self.join(flow, index, condition, join)?;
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

    fn join(&self, left: Flow, index: usize, mut on: Condition, join: &ast::Join) -> Result<Flow> {
        let (right, span) = (self.scan(index), join.on.span);
        let offset = self.binder.scope.sources[index].columns.start;
        on.right.replace_columns(&|at| ExprKind::Column(at - offset));
        self.check_windows(&left, &right, index, join)?;
        if on.foreign {
            left.check_unwindowed(span)?;
            let foreign_key = left.key_part(on.left);
            let node = ForeignKeyJoin::plan(left.node, foreign_key, right.node, join.kind);
            return Ok(Flow { node, placement: Placement::Shuffled, ..left });
        }
        self.check_partitions(index, join)?;
        let left = if on.follows { left } else { keyed(left, on.left, span)? };
        let (left, right) = side_by_side(left.gather(), keyed(right, on.right, span)?.gather());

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
        let [left, right] = [0, index].map(|at| &self.binder.scope.sources[at].relation.name);
        let count = |name| self.session.partitions(name, self.environment);
        match (count(left), count(right)) {
            (Some(a), Some(b)) if a != b && !self.session.settings.repartitions() => Err(join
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

fn keyed(flow: Flow, key: Expr, span: Span) -> Result<Flow> {
    let key = vec![key];
    if flow.is_keyed_by(&key) {
        return Ok(flow);
    }
    if flow.node.kind() == RelationKind::Table {
        return Err(span
            .invalid("this is not the key of the table that the joins before it give")
            .fix("make a table of those joins, and join that"));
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
