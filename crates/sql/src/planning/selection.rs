//! Types the clauses of a pull query: which rows pass, how they are grouped and ordered, and what
//! is shown of them.

use weir_functions::Kind;
use weir_plan::{Expr, ExprKind, RelationKind, SortKey};
use weir_types::{Arena, SqlType, Value};

use super::{Output, Planner, check_column_type};
use crate::effect::{Grouping, Selection};
use crate::error::Result;
use crate::syntax::ast;
use crate::typing::Place;

impl Planner<'_> {
    /// What it reads of a source's row, it reads as columns of the scope.
    pub(super) fn selection(&mut self, mut outputs: Vec<Output>) -> Result<Selection> {
        let select = self.select;
        let mut condition = |test: &Option<ast::Expr>, place| {
            test.as_ref().map(|it| self.binder.predicate(it, place)).transpose()
        };
        let predicate = condition(&select.filter, Place::Filter("WHERE"))?;
        let mut having = condition(&select.having, Place::Having)?;
        let key = self.keys(&select.group_by, "GROUP BY")?;
        let order = select.order_by.iter().map(|key| self.sort_key(key, &outputs));
        let mut order = order.collect::<Result<Vec<_>>>()?;
        self.check_calls()?;

        let mut calls = self.binder.calls.all.clone();
        let is_grouped = !key.is_empty() || !calls.is_empty() || having.is_some();
        if is_grouped {
            let groups = key.iter().map(|part| &part.value).zip(0..).collect();
            let shown = outputs.iter_mut().map(|output| (&mut output.value, output.span));
            let tested = having.iter_mut().zip(select.having.iter().map(|it| it.span));
            let spans = select.order_by.iter().map(|key| key.value.span);
            let sorted = order.iter_mut().map(|key| &mut key.value).zip(spans);
            for (expr, span) in shown.chain(tested).chain(sorted) {
                self.regroup(expr, &groups, span)?;
            }
        }
        let mut key: Vec<_> = key.into_iter().map(|part| part.value).collect();
        let counted = calls.iter_mut().filter(|it| it.distinct).flat_map(|it| &mut it.arguments);
        let sorted = order.iter_mut().map(|key| &mut key.value);
        key.iter_mut().chain(counted).chain(sorted).for_each(fix_scale);
        Ok(Selection {
            predicate,
            grouping: is_grouped.then_some(Grouping { key, calls, having }),
            order,
            projection: outputs.into_iter().map(|output| output.value).collect(),
        })
    }

    /// A bare name is a column of the result before it is the source's, and a number is a position.
    fn sort_key(&mut self, key: &ast::SortKey, outputs: &[Output]) -> Result<SortKey> {
        let span = key.value.span;
        let output = match &*key.value.kind {
            ast::ExprKind::Column { source: None, name } => {
                outputs.iter().find(|output| output.name == name.text)
            }
            ast::ExprKind::Literal(literal) => {
                Some(numbered(literal, outputs).ok_or_else(|| {
                    let count = outputs.len();
                    span.invalid("a constant puts nothing in order").fix(format!(
                        "give an expression, or a column's position from 1 to {count}"
                    ))
                })?)
            }
            _ => None,
        };
        let value = match output {
            Some(output) => output.value.clone(),
            None => self.binder.bind(&key.value, Place::Select)?,
        };
        self.binder.charge(&value, span)?;
        check_column_type(&value.ty, span)?;
        if value.ty.is_structured() {
            return Err(span
                .invalid(format!("values of {} have no order", value.ty))
                .fix("order by a field or an element"));
        }
        Ok(SortKey { value, descending: key.descending, nulls_first: key.nulls_first })
    }

    fn check_calls(&self) -> Result<()> {
        let calls = &self.binder.calls;
        if let Some(span) = calls.of(Kind::Table) {
            return Err(span
                .invalid("a pull query cannot have a table function")
                .fix("add EMIT CHANGES for a push query"));
        }
        if let Some(over) = &self.binder.over {
            return Err(over
                .span
                .invalid("a pull query cannot have ROW_NUMBER()")
                .fix("use ORDER BY and LIMIT"));
        }
        let reads_table = self.binder.scope.sources[0].relation.kind == RelationKind::Table;
        match calls.all.iter().find(|call| call.function.ends_with("_BY_OFFSET")) {
            Some(call) if reads_table => Err((self.select.span)
                .invalid(format!("a table's rows have no offsets for {} to go by", call.function))
                .fix("use MIN or MAX, or ORDER BY ROWTIME")),
            _ => Ok(()),
        }
    }
}

fn numbered<'a>(literal: &Expr, outputs: &'a [Output]) -> Option<&'a Output> {
    let ExprKind::Literal(value) = &literal.kind else { return None };
    let Value::Int(position) = value.get(&Arena::new()) else { return None };
    outputs.get(usize::try_from(position).ok()?.checked_sub(1)?)
}

/// Decimals are compared by their bytes, which agree with their values only at one scale.
fn fix_scale(expr: &mut Expr) {
    if expr.ty.contains(&|ty| matches!(ty, SqlType::Decimal { .. })) {
        expr.kind = ExprKind::Cast(expr.clone().into());
    }
}

impl Selection {
    /// Whether it must see every row before it can give any.
    pub fn summarizes(&self) -> bool {
        self.grouping.is_some() || !self.order.is_empty()
    }

    /// The expressions that read a source's row.
    pub(super) fn inputs_mut(&mut self) -> Vec<&mut Expr> {
        let mut inputs: Vec<_> = self.predicate.iter_mut().collect();
        match &mut self.grouping {
            Some(Grouping { key, calls, .. }) => {
                inputs.extend(key.iter_mut().chain(calls.iter_mut().flat_map(|it| it.inputs_mut())))
            }
            None => {
                let sorted = self.order.iter_mut().map(|key| &mut key.value);
                inputs.extend(sorted.chain(&mut self.projection));
            }
        }
        inputs
    }
}
