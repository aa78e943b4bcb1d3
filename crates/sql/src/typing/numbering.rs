//! Types ROW_NUMBER(), and what follows its OVER.

use std::mem;

use weir_plan::{Expr, ExprKind, SortKey};
use weir_types::SqlType;

use super::compare::has_order;
use super::{Binder, Place};
use crate::error::{Result, Span};
use crate::syntax::ast;

/// What follows `ROW_NUMBER() OVER`.
pub(crate) struct Over {
    pub partition: Vec<(Expr, Span)>,
    pub order: Vec<SortKey>,
    pub span: Span,
}

/// Stands for ROW_NUMBER() in an expression, until the planner knows where the number is.
pub(crate) fn number() -> Expr {
    let call = ExprKind::Call { function: "ROW_NUMBER".to_owned(), arguments: Vec::new() };
    Expr::new(call, SqlType::BigInt)
}

/// Puts `with` wherever [`number`] is.
pub(crate) fn replace_number(expr: &mut Expr, with: &ExprKind) {
    match *expr == number() {
        true => expr.kind = with.clone(),
        false => expr.children_mut().into_iter().for_each(|child| replace_number(child, with)),
    }
}

fn has_number(expr: &Expr) -> bool {
    *expr == number() || expr.children().into_iter().any(has_number)
}

impl Binder<'_> {
    pub(super) fn row_number(
        &mut self,
        partition: &[ast::Expr],
        order: &[ast::SortKey],
        span: Span,
    ) -> Result<Expr> {
        if !matches!(self.place, Place::Select | Place::Qualify) {
            return Err(span
                .invalid("only SELECT and QUALIFY can hold ROW_NUMBER(), outside aggregates")
                .fix("test it in QUALIFY, which comes after HAVING"));
        }
        let outside = (mem::replace(&mut self.place, Place::Over), mem::take(&mut self.parameters));
        let partition = partition.iter().map(|part| Ok((self.over_part(part)?, part.span)));
        let partition = partition.collect::<Result<Vec<_>>>()?;
        let order = order.iter().map(|key| sort_key(self.over_part(&key.value)?, key));
        let order = order.collect::<Result<Vec<_>>>()?;
        (self.place, self.parameters) = outside;

        let Some(first) = &self.over else {
            self.over = Some(Over { partition, order, span });
            return Ok(number());
        };
        let same = first.partition.iter().map(|it| &it.0).eq(partition.iter().map(|it| &it.0));
        match same && first.order == order {
            true => Ok(number()),
            false => Err(span
                .invalid("a SELECT numbers its rows in one way, and this OVER is a second")
                .fix("put one of them in a subquery")),
        }
    }

    fn over_part(&mut self, part: &ast::Expr) -> Result<Expr> {
        Some(self.expr(part)?)
            .filter(|bound| !has_number(bound))
            .ok_or_else(|| part.span.invalid("rows cannot be numbered by their own numbers"))
    }
}

/// A key of ORDER BY, whose expression has been bound as `value`.
fn sort_key(value: Expr, written: &ast::SortKey) -> Result<SortKey> {
    if !has_order(&value.ty) || value.ty == SqlType::Null {
        return Err(written
            .value
            .span
            .invalid(format!("{} has no order", value.ty))
            .fix("order by a number, a string or a time"));
    }
    Ok(SortKey { value, descending: written.descending, nulls_first: written.nulls_first })
}
