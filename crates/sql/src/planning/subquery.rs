//! Makes a query's result a source of the query around it.

use weir_plan::{Expr, ExprKind};
use weir_types::SqlType;

use super::flow::Flow;
use super::{Context, KeyPart, Query};
use crate::error::Result;
use crate::syntax::ast;
use crate::typing::scope::{self, Column, ROW_TIME, Role, Scope, Source, WINDOW_END, WINDOW_START};

impl<'a> Context<'a> {
    /// Adds what `query` selects to `scope`, then the rest of its key, its time and its window.
    /// Gives rows of those columns, and their key.
    pub(super) fn subquery(
        &self,
        scope: &mut Scope<'a>,
        written: &ast::Source,
        Query { flow, outputs, mut key, .. }: Query,
    ) -> Result<(Flow, Vec<KeyPart>)> {
        let (source, start) = (Some(scope.sources.len()), scope.columns.len());
        let (mut row, mut budget) = (Vec::new(), self.budget.get());
        let mut add = |name: &str, value: Expr, role, is_arrival| {
            let column =
                Column { name: name.to_owned(), ty: value.ty.clone(), role, source, is_arrival };
            row.push(value);
            scope.add(column)
        };
        for output in &outputs {
            budget.spend(&output.value.ty, output.span)?;
            let role = scope::reserved_role(&output.name).unwrap_or(Role::Value);
            add(&output.name, output.value.clone(), role, output.is_arrival);
        }
        let mut keys = Vec::new();
        for (index, part) in key.iter_mut().enumerate() {
            let value = Expr::new(ExprKind::Key(index), part.value.ty.clone());
            let at = match outputs.iter().position(|output| output.value == value) {
                Some(at) => {
                    part.description.clone_from(&outputs[at].name);
                    part.span = written.alias.span;
                    start + at
                }
                None => add(&part.description, value, Role::Hidden, false),
            };
            part.value.kind = ExprKind::Column(at);
            keys.push(at);
        }
        let bounds = [(WINDOW_START, ExprKind::WindowStart), (WINDOW_END, ExprKind::WindowEnd)];
        let bounds = bounds.into_iter().filter(|_| flow.window.is_some());
        for (name, kind) in bounds.chain([(ROW_TIME, ExprKind::RowTime)]) {
            if outputs.iter().all(|output| output.name != name) {
                add(name, Expr::new(kind, SqlType::BigInt), Role::Pseudo, name == ROW_TIME);
            }
        }
        self.budget.set(budget);
        let first = written.origin.selects()[0].reads()[0];
        scope.sources.push(Source {
            alias: written.alias.text.clone(),
            name: written.name.text.clone(),
            kind: flow.node.kind(),
            relation: &self.session.entry(first)?.relation,
            columns: start..scope.columns.len(),
            scan: Vec::new(),
            keys,
            selected: Some(start..start + outputs.len()),
        });
        Ok((flow.project(row), key))
    }
}
