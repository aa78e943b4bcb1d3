//! The key of a query's result: stated, inherited from its sources, or made by Weir.

use std::collections::HashSet;

use weir_plan::{Expr, ExprKind, Purpose, RelationKind};
use weir_types::{SqlType, Value};

use super::flow::Flow;
use super::{Output, Planner, check_column_type};
use crate::error::{Result, Span};
use crate::syntax::ast;
use crate::typing::Place;

/// A part of the key that an item of SELECT can stand for.
#[derive(Clone)]
pub(crate) struct KeyPart {
    pub(super) value: Expr,
    /// What an error calls it, and where it points.
    pub description: String,
    pub span: Span,
    /// The column that Weir adds for it if SELECT has none. Only a part that Weir made has one.
    pub(super) made: Option<&'static str>,
}

impl KeyPart {
    pub(super) fn new(value: Expr, description: String, span: Span) -> Self {
        Self { value, description, span, made: None }
    }

    pub(super) fn made(name: &'static str, value: Expr, span: Span) -> Self {
        Self { value, description: name.to_owned(), span, made: Some(name) }
    }

    /// The key of a table of one row, since a compacted topic takes no record without one.
    pub(super) fn constant(span: Span) -> Self {
        Self::made("ROWKEY", Expr::literal(Value::Int(1), SqlType::Int), span)
    }
}

impl Planner<'_> {
    /// Binds the expressions of GROUP BY or PARTITION BY.
    pub(super) fn keys(
        &mut self,
        keys: &[ast::Expr],
        clause: &'static str,
    ) -> Result<Vec<KeyPart>> {
        let bind = |key: &ast::Expr| Ok((self.binder.bind(key, Place::Row(clause))?, key.span));
        let bound = keys.iter().map(bind).collect::<Result<Vec<_>>>()?;
        match &bound[..] {
            [(none, span)] if none.ty == SqlType::Null && clause == "PARTITION BY" => {
                Ok(vec![KeyPart::new(none.clone(), "NULL".to_owned(), *span)])
            }
            _ => stated(bound, clause),
        }
    }

    pub(super) fn partition(&self, flow: Flow, key: &[KeyPart]) -> Result<Flow> {
        let values = values(key);
        if flow.is_keyed_by(&values) {
            return Ok(flow);
        }
        let span = self.select.partition_by[0].span;
        if flow.node.kind() == RelationKind::Table {
            return Err(span
                .invalid("a table's rows cannot take another key")
                .fix("use GROUP BY, which says what becomes of rows with equal keys"));
        }
        flow.check_unwindowed(span)?;
        Ok(flow.rekey(values, Purpose::Partition))
    }

    /// The key of a query that names none: its source's, or its last join's.
    pub(super) fn inherited_key(
        &self,
        viable: Option<Vec<usize>>,
        outputs: &[Output],
    ) -> Vec<KeyPart> {
        let Some(viable) = viable else { return self.source_key.clone() };
        let scope = &self.binder.scope;
        let selected =
            |&key: &usize| outputs.iter().any(|it| it.value.kind == ExprKind::Column(key));
        let column = viable.iter().copied().find(selected).unwrap_or(viable[0]);
        let names: Vec<_> = viable.iter().map(|&name| scope.qualified(name, '.')).collect();
        vec![KeyPart::new(scope.read(column), names.join(" or "), self.select.span)]
    }
}

/// The key that a clause lists.
pub(super) fn stated(parts: Vec<(Expr, Span)>, clause: &str) -> Result<Vec<KeyPart>> {
    let mut seen = HashSet::new();
    let check = |(value, span): (Expr, Span)| {
        if !seen.insert(value.clone()) {
            return Err(span.invalid(format!("{clause} has this twice")).fix("remove one"));
        }
        check_key_type(&value.ty, span)?;
        Ok(KeyPart::new(value, format!("this expression of {clause}"), span))
    };
    parts.into_iter().map(check).collect()
}

pub(super) fn values(key: &[KeyPart]) -> Vec<Expr> {
    key.iter().map(|part| part.value.clone()).collect()
}

/// Adds a column for each part that Weir made, unless one is selected.
pub(super) fn select_made(outputs: &mut Vec<Output>, key: &[KeyPart]) {
    for (index, part) in key.iter().enumerate() {
        let is_selected = outputs.iter().any(|output| output.key == Some(index));
        let Some(made) = part.made.filter(|_| !is_selected) else { continue };
        let mut name = made.to_owned();
        while outputs.iter().any(|output| output.name == name) {
            name.push('_');
        }
        let value = Expr::new(ExprKind::Key(index), part.value.ty.clone());
        outputs.push(Output { name, value, key: Some(index), is_arrival: false, span: part.span });
    }
}

pub(crate) fn check_key_type(ty: &SqlType, span: Span) -> Result<()> {
    if ty.contains(&|part| matches!(part, SqlType::Map(..))) {
        return Err(span
            .invalid(format!("a key cannot be {ty}, since equal maps can have different bytes"))
            .fix("use a STRUCT, or one of the map's values"));
    }
    check_column_type(ty, span)
}
