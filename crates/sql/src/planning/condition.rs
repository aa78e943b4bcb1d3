//! Checks the conditions of joins, and finds the key of their result.

use weir_plan::{Comparison, Expr, ExprKind, JoinKind, RelationKind};

use super::names::Names;
use super::{Planner, check_key_type};
use crate::error::{Result, Span};
use crate::syntax::ast;
use crate::typing::Place;
use crate::typing::scope::{Column, Role};

/// The two sides of a join's ON, whichever way round they were written.
pub(super) struct Condition {
    pub left: Expr,
    pub right: Expr,
    pub method: Method,
    /// The left side equals the key that the joins before this one give.
    pub follows: bool,
}

/// How a row finds its match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    /// Both sides have the condition's key, and meet where that belongs.
    Keyed,
    /// The left side is a table's column that is not its key.
    Foreign,
    /// The right side is a table that every task has whole.
    Broadcast,
}

impl Planner<'_> {
    /// The condition of each join, checked against the kinds of its sides.
    pub(super) fn conditions(&mut self) -> Result<Vec<Condition>> {
        let hinted = self.select.broadcast.iter().map(|name| self.broadcast(name));
        let hinted = hinted.collect::<Result<Vec<_>>>()?;
        let joins = self.select.joins.iter().zip(1..);
        joins.map(|(join, right)| self.condition(join, right, hinted.contains(&right))).collect()
    }

    /// The source that a hint names, by its alias or else by its own name.
    fn broadcast(&self, name: &ast::Name) -> Result<usize> {
        let scope = &self.binder.scope;
        let unaliased = scope.sources.iter().position(|source| source.name == name.text);
        let index = scope.source(name).or_else(|error| unaliased.ok_or(error))?;
        match (scope.sources[0].kind, scope.sources[index].kind) {
            (RelationKind::Stream, RelationKind::Table) => Ok(index),
            _ => Err(name
                .span
                .invalid("only a table that a stream is joined to can be broadcast")
                .fix("remove the hint")),
        }
    }

    fn condition(
        &mut self,
        join: &ast::Join,
        index: usize,
        is_broadcast: bool,
    ) -> Result<Condition> {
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
            self.check_kinds(join, index, self.is_key(first, &left), self.is_key(index, &right))?;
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
        let method = match (is_broadcast, foreign) {
            (true, _) => Method::Broadcast,
            (false, true) => Method::Foreign,
            (false, false) => Method::Keyed,
        };
        Ok(Condition { left, right, method, follows: false })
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
        matches!(self.binder.scope.sources[source].keys[..], [key] if expr.kind == ExprKind::Column(key))
    }

    /// Refuses the joins that have no meaning, and says whether this one is on a foreign key.
    fn check_kinds(
        &self,
        join: &ast::Join,
        index: usize,
        left_is_key: bool,
        right_is_key: bool,
    ) -> Result<bool> {
        use RelationKind::{Stream, Table};
        let left = self.binder.scope.sources[0].kind;
        let right = &self.binder.scope.sources[index];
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
            (Table, Table, _) if !left_is_key && index > 1 => refuse(
                join.on.span,
                "only a query's first join can be on a foreign key",
                "put the joins before it in a subquery",
            ),
            (_, Table, _) => Ok(left == Table && !left_is_key),
        }
    }

    /// The columns that can be the key of the last join's result, or none if it has its first
    /// source's key. When no source's column can be, the join's key becomes a column of its own.
    pub(super) fn viable_keys(&mut self, conditions: &mut [Condition]) -> Option<Vec<usize>> {
        let mut equal: Vec<Expr> = Vec::new();
        let rekeys = |condition: &Condition| condition.method != Method::Broadcast;
        for (condition, join) in
            conditions.iter_mut().zip(&self.select.joins).filter(|it| rekeys(it.0))
        {
            condition.follows = equal.contains(&condition.left);
            if !condition.follows {
                equal = vec![condition.left.clone()];
            }
            equal.push(condition.right.clone());
            if condition.method == Method::Foreign || join.kind == JoinKind::Full {
                equal.clear();
            }
        }
        let last =
            conditions.iter().rfind(|it| rekeys(it)).filter(|last| last.method == Method::Keyed)?;
        let column = |expr: &Expr| match expr.kind {
            ExprKind::Column(at) => Some(at),
            _ => None,
        };
        let mut viable: Vec<_> = equal.iter().filter_map(column).collect();
        if viable.is_empty() {
            let scope = &mut self.binder.scope;
            let (name, ty) = (Names::default().unique("ROWKEY", scope), last.left.ty.clone());
            viable.push(scope.add(Column {
                name,
                ty,
                role: Role::Key,
                source: None,
                is_arrival: false,
            }));
        }
        Some(viable)
    }
}
