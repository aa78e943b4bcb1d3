//! Plans the queries whose rows go to the caller.

use weir_plan::{Expr, ExprKind, Plan, RelationKind, ScanColumn, Sink};
use weir_types::{Column, ColumnKind, Schema};

use super::{Output, Reader, bounds, output};
use crate::Environment;
use crate::effect::{Effect, Extent, Pull, Push};
use crate::error::{Result, Span};
use crate::session::Session;
use crate::syntax::ast::Select;
use crate::syntax::literal;
use crate::typing::scope::{Role, Scope, WINDOW_END, WINDOW_START};
use crate::typing::{Binder, Place};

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
        ("GROUP BY", select.group_by.first().map(|it| it.span)),
        ("PARTITION BY", select.partition_by.first().map(|it| it.span)),
        ("HAVING", select.having.as_ref().map(|it| it.span)),
        ("an aggregate or a table function", binder.calls.first.map(|(_, span)| span)),
    ];
    if let Some((clause, span)) = clauses.into_iter().find_map(|(it, span)| Some((it, span?))) {
        return Err(span
            .invalid(format!("a pull query cannot have {clause}"))
            .fix("add EMIT CHANGES for a push query, or make a table of it and read that"));
    }
    match binder.scope.sources[0].relation.kind {
        RelationKind::Stream => {
            push(session, environment, select, Extent::Existing).map(Effect::Push)
        }
        RelationKind::Table => pull(binder, select, outputs).map(Effect::Pull),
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
    let plan = Plan { root: query.root(values), sink };
    Ok(Push { plan, columns, tombstone, extent, limit: select.limit.map(|(limit, _)| limit) })
}

fn pull(mut binder: Binder<'_>, select: &Select, outputs: Vec<Output>) -> Result<Pull> {
    let relation = binder.scope.sources[0].relation;
    let stored = stored_columns(&binder.scope);
    let read_stored = |mut expr: Expr, span: Span| {
        if expr.columns().iter().any(|(at, _)| stored[*at].is_none()) {
            return Err(span
                .invalid("a table keeps no ROWPARTITION or ROWOFFSET for pull queries")
                .fix("select it under another name in the query that makes the table"));
        }
        expr.replace_columns(&|at| stored[at].clone().unwrap_or(ExprKind::Column(at)));
        Ok(expr)
    };
    let predicate = select
        .filter
        .as_ref()
        .map(|filter| read_stored(binder.predicate(filter, Place::Filter("WHERE"))?, filter.span));
    let predicate = predicate.transpose()?;
    let columns = schema(&outputs, |name| {
        [WINDOW_START, WINDOW_END].contains(&name)
            || relation.schema.keys().any(|it| it.name == name)
    });
    let projection = outputs.into_iter().map(|output| read_stored(output.value, output.span));
    Ok(Pull {
        relation: relation.clone(),
        columns,
        projection: projection.collect::<Result<_>>()?,
        keys: bounds::keys(predicate.as_ref(), &relation.schema),
        window_start: bounds::times(predicate.as_ref(), ExprKind::WindowStart),
        window_end: bounds::times(predicate.as_ref(), ExprKind::WindowEnd),
        predicate,
        limit: select.limit.map(|(limit, _)| limit),
    })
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
