//! Plans UNION ALL.

use weir_functions::common_type;
use weir_plan::{Expr, ExprKind, Node, Purpose, RelationKind};
use weir_types::SqlType;

use super::flow::{Flow, Placement};
use super::rank::Bounds;
use super::{Context, Output, Query, Reader};
use crate::error::Result;
use crate::syntax::ast::Select;
use crate::typing::coerce::convert;

impl Context<'_> {
    /// Its columns have the names of the first SELECT's, and types that hold those of all. It has a
    /// key if every SELECT has its key in the same columns.
    pub(super) fn union(&self, selects: &[Select]) -> Result<Query> {
        let mut queries = Vec::new();
        for select in selects {
            queries.push(self.select(select, Reader::Union, Bounds::default())?);
        }
        let types = column_types(selects, &queries)?;
        let first = &queries[0];
        let key_columns = key_columns(first, &types);
        let agrees = |query: &Query| {
            key_columns.is_some()
                && self::key_columns(query, &types) == key_columns
                && query.window() == first.window()
        };
        let keeps_key = queries.iter().all(agrees);
        let (key, window) =
            if keeps_key { (first.key.clone(), first.window()) } else { (Vec::new(), None) };
        let output = |(at, (output, ty)): (usize, (&Output, &SqlType))| {
            let part = key_columns.iter().flatten().position(|&key| keeps_key && key == at);
            Output {
                name: output.name.clone(),
                value: Expr::new(part.map_or(ExprKind::Column(at), ExprKind::Key), ty.clone()),
                key: part,
                is_arrival: queries.iter().all(|query| query.outputs[at].is_arrival),
                span: output.span,
            }
        };
        let outputs = first.outputs.iter().zip(&types).enumerate().map(output).collect();
        let inputs = queries.into_iter().map(|query| branch(query, &types, keeps_key));
        let node = Node::Union { inputs: inputs.collect::<Result<_>>()? };
        let (key_len, in_key) = (key.len(), Default::default());
        let flow = Flow { node, key_len, window, in_key, placement: Placement::Scattered };
        Ok(Query { flow, outputs, key, drops_key: false })
    }
}

fn column_types(selects: &[Select], queries: &[Query]) -> Result<Vec<SqlType>> {
    let mut types = vec![SqlType::Null; queries[0].outputs.len()];
    for (select, query) in selects.iter().zip(queries) {
        if query.kind() == RelationKind::Table {
            return Err(select
                .span
                .invalid("UNION ALL takes streams, and this gives a table")
                .fix("take the union of the streams first, or FULL JOIN the tables"));
        }
        if query.outputs.len() != types.len() {
            let (own, first) = (query.outputs.len(), types.len());
            return Err(select
                .span
                .invalid(format!(
                    "this SELECT has {own} columns, and the union's first has {first}"
                ))
                .fix("select NULL for a column that one side lacks"));
        }
        for (ty, Output { value, span, .. }) in types.iter_mut().zip(&query.outputs) {
            *ty = common_type(ty, &value.ty).ok_or_else(|| {
                span.invalid(format!("this column is {}, and those above it are {ty}", value.ty))
                    .fix("CAST them to one type; columns are matched by position")
            })?;
        }
    }
    Ok(types)
}

/// The column that each part of a query's key is, if it selects all and the union keeps their types.
fn key_columns(query: &Query, types: &[SqlType]) -> Option<Vec<usize>> {
    let column = |part| {
        let at = query.outputs.iter().position(|it| it.value.kind == ExprKind::Key(part))?;
        (query.outputs[at].value.ty == types[at]).then_some(at)
    };
    (0..query.key.len()).map(column).collect()
}

fn branch(Query { flow, outputs, .. }: Query, types: &[SqlType], keeps_key: bool) -> Result<Node> {
    // Otherwise the other branches' topics would have to be partitioned as this one's are.
    let flow = if flow.has_in_stage(Node::is_keyed) { flow.shuffle() } else { flow };
    let columns = outputs.into_iter().zip(types).map(|(it, ty)| convert(it.value, ty, it.span));
    let flow = flow.project(columns.collect::<Result<_>>()?);
    let has_key = flow.key_len > 0;
    Ok(if keeps_key || !has_key { flow } else { flow.rekey(Vec::new(), Purpose::Partition) }.node)
}
