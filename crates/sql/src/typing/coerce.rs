//! The conversions that need no CAST in the SQL. Each becomes a cast, or a new literal, in the plan.
//!
//! Numbers widen. A literal, also one inside a constructor, takes the type of what it stands beside.

use std::collections::HashMap;

use weir_functions::common_type;
use weir_plan::{Expr, ExprKind};
use weir_types::{Arena, Field, SqlType, Value};

use super::constant;
use super::types::Budget;
use crate::error::{Result, Span};
use crate::syntax::literal;

/// Converts the elements of a list to the one type that holds them all, and gives that too.
pub fn unify(list: Vec<(Expr, Span)>, budget: &mut Budget) -> Result<(Vec<Expr>, SqlType)> {
    let mut ty = SqlType::Null;
    for (expr, span) in &list {
        ty = widen(&ty, &expr.ty, Some(expr)).ok_or_else(|| match constant::text(expr) {
            Some(text) => span.invalid(format!("'{text}' cannot be read as {ty}")),
            None => span
                .invalid(format!("this is {}, which does not go with {ty}", expr.ty))
                .fix("CAST one to the other's type"),
        })?;
        budget.spend(&ty, *span)?;
    }
    let converted = list.into_iter().map(|(expr, span)| {
        budget.spend(&ty, span)?;
        convert(expr, &ty, span)
    });
    Ok((converted.collect::<Result<_>>()?, ty))
}

/// The type that holds both the values of `common` and an expression of type `ty`.
pub fn widen(common: &SqlType, ty: &SqlType, expr: Option<&Expr>) -> Option<SqlType> {
    let text = expr.and_then(constant::text);
    let is_literal = expr.and_then(constant::literal).is_some();
    let each = |common: &SqlType, exprs: &mut dyn Iterator<Item = &Expr>| {
        let mut common = common.clone();
        for expr in exprs {
            common = widen(&common, &expr.ty, Some(expr))?;
        }
        Some(common)
    };
    match (common, ty, expr.map(|expr| &expr.kind)) {
        _ if common == ty => Some(common.clone()),
        (SqlType::String, ..) if is_literal && !ty.is_structured() => Some(SqlType::String),
        (SqlType::Boolean, SqlType::String, _) => boolean(&text?).map(|_| SqlType::Boolean),
        (SqlType::Date | SqlType::Time | SqlType::Timestamp, SqlType::String, _) => {
            text.map(|_| common.clone())
        }
        (_, SqlType::String, _) if common.is_numeric() => common_type(common, &number(&text?)?.ty),
        (SqlType::Array(element), _, Some(ExprKind::Array(elements))) => {
            each(element, &mut elements.iter()).map(SqlType::array)
        }
        (SqlType::Map(key, value), _, Some(ExprKind::Map(entries))) => Some(SqlType::map(
            each(key, &mut entries.iter().map(|(key, _)| key))?,
            each(value, &mut entries.iter().map(|(_, value)| value))?,
        )),
        (SqlType::Array(common), SqlType::Array(ty), _) => {
            widen(common, ty, None).map(SqlType::array)
        }
        (SqlType::Map(key, value), SqlType::Map(other_key, other), _) => {
            Some(SqlType::map(widen(key, other_key, None)?, widen(value, other, None)?))
        }
        (SqlType::Struct(common), SqlType::Struct(fields), Some(ExprKind::Struct(values))) => {
            union(common, fields, values)
        }
        (SqlType::Struct(common), SqlType::Struct(fields), _) => union(common, fields, &[]),
        _ => common_type(common, ty),
    }
}

/// A struct with the fields of both. `values` are those of `fields`, if a constructor gives them.
fn union(common: &[Field], fields: &[Field], values: &[Expr]) -> Option<SqlType> {
    let known: HashMap<_, _> = common.iter().enumerate().map(|(at, it)| (&it.name, at)).collect();
    let mut all = common.to_vec();
    for (index, field) in fields.iter().enumerate() {
        match known.get(&field.name) {
            Some(&at) => all[at].ty = widen(&common[at].ty, &field.ty, values.get(index))?,
            None => all.push(field.clone()),
        }
    }
    Some(SqlType::Struct(all))
}

/// Gives an expression the type `to`, which the caller has found that it may take.
pub fn convert(expr: Expr, to: &SqlType, span: Span) -> Result<Expr> {
    if expr.ty == *to || *to == SqlType::Null {
        return Ok(expr);
    }
    if expr.ty == SqlType::Null {
        return Ok(literal::null(to.clone()));
    }
    if constant::literal(&expr).is_some() {
        return convert_literal(expr, to, span);
    }
    let kind = match (expr.kind, expr.ty, to) {
        (ExprKind::Array(elements), _, SqlType::Array(ty)) => {
            let elements = elements.into_iter().map(|element| convert(element, ty, span));
            ExprKind::Array(elements.collect::<Result<_>>()?)
        }
        (ExprKind::Map(entries), _, SqlType::Map(key, value)) => {
            let entry = |(k, v)| Ok((convert(k, key, span)?, convert(v, value, span)?));
            ExprKind::Map(entries.into_iter().map(entry).collect::<Result<_>>()?)
        }
        (ExprKind::Struct(values), SqlType::Struct(names), SqlType::Struct(fields)) => {
            let mut given: HashMap<_, _> =
                names.into_iter().map(|it| it.name).zip(values).collect();
            let field = |field: &Field| match given.remove(&field.name) {
                Some(value) => convert(value, &field.ty, span),
                None => Ok(literal::null(field.ty.clone())),
            };
            ExprKind::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        (kind, from, _) if weir_functions::can_cast(&from, to) => {
            ExprKind::Cast(Expr::new(kind, from).into())
        }
        (_, from, _) => return Err(span.invalid(format!("{from} cannot be converted to {to}"))),
    };
    Ok(Expr::new(kind, to.clone()))
}

fn convert_literal(expr: Expr, to: &SqlType, span: Span) -> Result<Expr> {
    let text = constant::text(&expr);
    let read = match (&text, to) {
        (Some(text), SqlType::Boolean) => boolean(text).map(literal::boolean),
        (Some(text), _) if to.is_numeric() => number(text),
        _ => Some(expr),
    };
    let arena = Arena::new();
    let converted = read.as_ref().and_then(|read| match constant::evaluate(read, &arena)? {
        Value::Null => Some(Value::Null),
        value => constant::cast(value, &read.ty, to, &arena).filter(|value| !value.is_null()),
    });
    converted.map(|value| Expr::literal(value, to.clone())).ok_or_else(|| match text {
        Some(text) => span.invalid(format!("'{text}' cannot be read as {to}")),
        None => span.invalid(format!("this value does not fit {to}")),
    })
}

/// Any start of true, yes, false or no.
fn boolean(text: &str) -> Option<bool> {
    let text = text.trim().to_ascii_lowercase();
    let words = [("true", true), ("yes", true), ("false", false), ("no", false)];
    let word = words.iter().find(|(word, _)| !text.is_empty() && word.starts_with(&text));
    word.map(|&(_, value)| value)
}

/// The number in a string. One with an exponent is a DECIMAL here.
pub fn number(text: &str) -> Option<Expr> {
    literal::integer(text.trim()).or_else(|| literal::decimal(text.trim()))
}
