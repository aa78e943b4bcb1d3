//! Plans the queries whose rows go to the caller.

use std::collections::BTreeSet;

use weir_plan::{Expr, ExprKind, Node, Plan, RelationKind, Scan, ScanColumn, Sink};
use weir_types::{Column, ColumnKind, Schema};

use super::{Context, Output, Planner, Reader, bounds, output, prune};
use crate::Environment;
use crate::effect::{Effect, Extent, Pull, Push, Selection};
use crate::error::Result;
use crate::session::Session;
use crate::syntax::ast::Select;
use crate::syntax::literal;
use crate::typing::scope::{Role, Scope, WINDOW_END, WINDOW_START};

/// A push query if it says EMIT, and otherwise a pull query.
pub(crate) fn select(
    session: &Session,
    environment: &dyn Environment,
    select: &Select,
) -> Result<Effect> {
    if select.emit.is_some() {
        return push(session, environment, select, Extent::Endless).map(Effect::Push);
    }
    let mut binder = super::binder(session, select)?;
    let outputs = output::expand(&mut binder, select, &[], Reader::Caller)?;
    let clauses = [
        ("JOIN", select.joins.first().map(|it| it.span)),
        ("WINDOW", select.window.as_ref().map(|it| it.span)),
        ("PARTITION BY", select.partition_by.first().map(|it| it.span)),
    ];
    if let Some((clause, span)) = clauses.into_iter().find_map(|(it, span)| Some((it, span?))) {
        return Err(span
            .invalid(format!("a pull query cannot have {clause}"))
            .fix("add EMIT CHANGES for a push query, or make a table of it and read that"));
    }
    let relation = binder.scope.sources[0].relation;
    let is_key = |name: &str| {
        [WINDOW_START, WINDOW_END].contains(&name)
            || relation.schema.keys().any(|it| it.name == name)
    };
    let columns = schema(&outputs, |name| relation.kind == RelationKind::Table && is_key(name));
    let context = &Context::new(session, environment);
    let (reader, source_key) = (Reader::Caller, Vec::new());
    let mut planner = Planner { context, select, reader, binder, source_key };
    let selection = planner.selection(outputs)?;
    let scope = &planner.binder.scope;
    match relation.kind {
        RelationKind::Table => pull(scope, select, columns, selection).map(Effect::Pull),
        RelationKind::Stream if selection.summarizes() => {
            Ok(Effect::Push(summary(scope, select, columns, selection)))
        }
        RelationKind::Stream => {
            push(session, environment, select, Extent::Existing).map(Effect::Push)
        }
    }
}

pub(crate) fn push(
    session: &Session,
    environment: &dyn Environment,
    select: &Select,
    extent: Extent,
) -> Result<Push> {
    let query = super::plan(session, environment, select, Reader::Caller)?;
    let columns = schema(&query.outputs, |_| false);
    let values: Vec<_> = query.outputs.iter().map(|output| output.value.clone()).collect();
    let survives = |value: &Expr| match value.kind {
        ExprKind::Key(_) | ExprKind::WindowStart | ExprKind::WindowEnd => value.clone(),
        _ => literal::null(value.ty.clone()),
    };
    let tombstone = values.iter().map(survives).collect();
    let sink = Sink::Caller { kind: query.kind(), schema: columns.clone() };
    let plan = Plan::new(query.root(values), sink);
    Ok(Push { plan, summary: None, columns, tombstone, extent, limit: limit(select) })
}

/// The plan only reads the stream's columns that the selection needs.
fn summary(scope: &Scope<'_>, select: &Select, columns: Schema, mut selection: Selection) -> Push {
    let inputs = selection.inputs_mut();
    let needed: BTreeSet<_> = inputs.iter().flat_map(|it| it.columns()).map(|it| it.0).collect();
    for input in inputs {
        input.replace_columns(&|at| ExprKind::Column(needed.range(..at).count()));
    }
    let source = &scope.sources[0];
    let scan = Scan { source: source.relation.clone(), columns: source.scan.clone() };
    let row = needed.iter().map(|&at| scope.read(at)).collect();
    let sink = Sink::Caller { kind: RelationKind::Stream, schema: columns.clone() };
    Push {
        plan: Plan::new(prune::project(Node::Scan(scan.into()), row), sink),
        summary: Some(selection.into()),
        columns,
        tombstone: Vec::new(),
        extent: Extent::Existing,
        limit: limit(select),
    }
}

fn pull(
    scope: &Scope<'_>,
    select: &Select,
    columns: Schema,
    mut selection: Selection,
) -> Result<Pull> {
    let (relation, stored) = (scope.sources[0].relation, stored_columns(scope));
    for input in selection.inputs_mut() {
        if input.columns().iter().any(|(at, _)| stored[*at].is_none()) {
            return Err((select.span)
                .invalid("a table keeps no ROWPARTITION or ROWOFFSET for pull queries")
                .fix("select it under another name in the query that makes the table"));
        }
        input.replace_columns(&|at| stored[at].clone().unwrap_or(ExprKind::Column(at)));
    }
    let predicate = selection.predicate.as_ref();
    Ok(Pull {
        relation: relation.clone(),
        columns,
        keys: bounds::keys(predicate, &relation.schema),
        window_start: bounds::times(predicate, ExprKind::WindowStart),
        window_end: bounds::times(predicate, ExprKind::WindowEnd),
        selection,
        limit: limit(select),
    })
}

fn limit(select: &Select) -> Option<u64> {
    select.limit.map(|(limit, _)| limit)
}

/// Where a stored row has each of the scope's columns, if it does.
fn stored_columns(scope: &Scope<'_>) -> Vec<Option<ExprKind>> {
    let (mut keys, mut others) = ((0..).map(ExprKind::Key), (0..).map(ExprKind::Column));
    let columns = scope.sources[0].scan.iter().zip(&scope.columns);
    let stored = columns.map(|(scanned, column)| match scanned {
        ScanColumn::Column(_) if column.role == Role::Key => keys.next(),
        ScanColumn::Column(_) => others.next(),
        ScanColumn::RowTime => Some(ExprKind::RowTime),
        ScanColumn::WindowStart => Some(ExprKind::WindowStart),
        ScanColumn::WindowEnd => Some(ExprKind::WindowEnd),
        ScanColumn::RowPartition | ScanColumn::RowOffset => None,
    });
    stored.collect()
}

fn schema(outputs: &[Output], is_key: impl Fn(&str) -> bool) -> Schema {
    let column = |output: &Output| Column {
        name: output.name.clone(),
        ty: output.value.ty.clone(),
        kind: if is_key(&output.name) { ColumnKind::Key } else { ColumnKind::Value },
    };
    Schema { columns: outputs.iter().map(column).collect() }
}
