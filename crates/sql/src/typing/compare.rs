//! Types comparisons, BETWEEN, IN and CASE.

use weir_functions::common_type;
use weir_plan::{Comparison, Expr, ExprKind};
use weir_types::{Arena, SqlType, Value};

use super::coerce::{convert, unify, widen};
use super::scope::{ROW_TIME, WINDOW_END, WINDOW_START};
use super::{Binder, boolean, constant};
use crate::error::{Result, Span};
use crate::syntax::{ast, literal};

impl Binder<'_> {
    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: &ast::Expr,
        right: &ast::Expr,
    ) -> Result<Expr> {
        let first = self.operand(left, right)?;
        let second = self.operand(right, left)?;
        comparison_of(comparison, (first, left.span), (second, right.span))
    }

    /// Beside ROWTIME or a window's bound, a string is a date and time, as milliseconds.
    fn operand(&mut self, operand: &ast::Expr, beside: &ast::Expr) -> Result<Expr> {
        let bound = self.expr(operand)?;
        let is_time = matches!(&*beside.kind, ast::ExprKind::Column { name, .. }
            if [ROW_TIME, WINDOW_START, WINDOW_END].contains(&name.text.as_str()));
        if !is_time || constant::text(&bound).is_none() {
            return Ok(bound);
        }
        let time = convert(bound, &SqlType::Timestamp, operand.span)
            .map_err(|error| error.fix("write it like '2030-01-31T23:59:59.999+0100'"))?;
        Ok(match constant::evaluate(&time, &Arena::new()) {
            Some(Value::Timestamp(millis)) => Expr::literal(Value::BigInt(millis), SqlType::BigInt),
            _ => literal::null(SqlType::BigInt),
        })
    }

    pub(super) fn between(
        &mut self,
        value: &ast::Expr,
        low: &ast::Expr,
        high: &ast::Expr,
    ) -> Result<Expr> {
        let low = self.compare(Comparison::GreaterOrEqual, value, low)?;
        let high = self.compare(Comparison::LessOrEqual, value, high)?;
        Ok(boolean(ExprKind::And(vec![low, high])))
    }

    pub(super) fn membership(&mut self, value: &ast::Expr, list: &[ast::Expr]) -> Result<Expr> {
        let mut all = vec![(self.expr(value)?, value.span)];
        for element in list {
            all.push((self.operand(element, value)?, element.span));
        }
        let (mut list, _) = unify(all, &mut self.budget)?;
        let value = list.remove(0).into();
        Ok(boolean(ExprKind::In { value, list }))
    }

    pub(super) fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
        span: Span,
    ) -> Result<Expr> {
        let mut conditions = Vec::new();
        for (when, _) in branches {
            conditions.push(match operand {
                Some(operand) => self.compare(Comparison::Equal, operand, when)?,
                None => self.condition(when)?,
            });
        }
        let mut results = Vec::new();
        for result in branches.iter().map(|(_, then)| then).chain(otherwise) {
            results.push((self.expr(result)?, result.span));
        }
        self.choice(conditions, results, span)
    }

    /// `results` has one for each condition, and perhaps one more for when none holds.
    fn choice(
        &mut self,
        conditions: Vec<Expr>,
        results: Vec<(Expr, Span)>,
        span: Span,
    ) -> Result<Expr> {
        results.iter().try_fold(SqlType::Null, |ty, (result, span)| {
            common_type(&ty, &result.ty).ok_or_else(|| {
                span.invalid(format!("this result is {}, and those before it are {ty}", result.ty))
                    .fix("CAST them to one type")
            })
        })?;
        let (mut results, ty) = unify(results, &mut self.budget)?;
        if ty == SqlType::Null {
            return Err(span
                .invalid("every result of this CASE is NULL")
                .fix("CAST one to a type"));
        }
        let otherwise = results.split_off(conditions.len()).pop();
        let otherwise = otherwise.unwrap_or_else(|| literal::null(ty.clone())).into();
        let branches = conditions.into_iter().zip(results).collect();
        Ok(Expr::new(ExprKind::Case { branches, otherwise }, ty))
    }
}

fn comparison_of(comparison: Comparison, left: (Expr, Span), right: (Expr, Span)) -> Result<Expr> {
    use Comparison::{Distinct, Equal, NotDistinct, NotEqual};
    let (span, a, b) = (left.1.to(right.1), &left.0.ty, &right.0.ty);
    if [a, b].contains(&&SqlType::Null) && !matches!(comparison, Distinct | NotDistinct) {
        return Err(span
            .invalid("a comparison with NULL is never true")
            .fix("use IS NULL or IS NOT NULL"));
    }
    let ty = meeting(a, b).ok_or_else(|| {
        span.invalid(format!("cannot compare {a} with {b}")).fix("CAST one to the other's type")
    })?;
    if !has_order(&ty) && !matches!(comparison, Equal | NotEqual | Distinct | NotDistinct) {
        return Err(span.invalid(format!("{ty} has no order")).fix("compare it with = or <>"));
    }
    let (left, right) =
        (convert(left.0, &ty, left.1)?.into(), convert(right.0, &ty, right.1)?.into());
    Ok(boolean(ExprKind::Compare { comparison, left, right }))
}

pub(super) fn has_order(ty: &SqlType) -> bool {
    !ty.is_structured() && *ty != SqlType::Boolean
}

/// The type in which two operands are compared.
fn meeting(a: &SqlType, b: &SqlType) -> Option<SqlType> {
    use SqlType::{Date, String, Time, Timestamp};
    match (a, b) {
        (Date, Timestamp) | (Timestamp, Date) => Some(Timestamp),
        (time @ (Date | Time | Timestamp), String) | (String, time @ (Date | Time | Timestamp)) => {
            Some(time.clone())
        }
        _ => widen(a, b, None),
    }
}
