//! Works out expressions that read no row.

use weir_functions::{Argument, Context};
use weir_plan::{Expr, ExprKind};
use weir_types::{Arena, OwnedValue, SqlType, Value};

/// An expression as a function's argument, exactly as the engine will present it.
pub fn argument(expr: &Expr) -> Argument {
    let ty = expr.ty.clone();
    match &expr.kind {
        ExprKind::Lambda { parameters, .. } => {
            Argument::Lambda { parameters: parameters.clone(), returns: ty }
        }
        ExprKind::Literal(value) => Argument::Value { ty, literal: Some(value.clone()) },
        _ => Argument::of(ty),
    }
}

/// None if the value can vary, or if working it out fails.
pub fn evaluate<'a>(expr: &'a Expr, arena: &'a Arena) -> Option<Value<'a>> {
    let all = |exprs: &'a [Expr]| {
        let values: Option<Vec<_>> = exprs.iter().map(|expr| evaluate(expr, arena)).collect();
        Some(&*arena.alloc_slice_copy(&values?))
    };
    match &expr.kind {
        ExprKind::Literal(value) => Some(value.get(arena)),
        ExprKind::Cast(from) => cast(evaluate(from, arena)?, &from.ty, &expr.ty, arena),
        ExprKind::Array(elements) => all(elements).map(Value::Array),
        ExprKind::Struct(fields) => all(fields).map(Value::Struct),
        // The functions that read the clock or chance take no arguments.
        ExprKind::Call { function, arguments } if !arguments.is_empty() => {
            let values = all(arguments)?;
            let arguments: Vec<_> = arguments.iter().map(argument).collect();
            let function = weir_functions::scalar(function, &arguments).ok()?;
            function.call(values, &Context::new(arena)).ok()
        }
        _ => None,
    }
}

pub fn cast<'a>(
    value: Value<'a>,
    from: &SqlType,
    to: &SqlType,
    arena: &'a Arena,
) -> Option<Value<'a>> {
    weir_functions::cast(from, to).ok()?.call(&[value], &Context::new(arena)).ok()
}

/// The text of a string literal.
pub fn text(expr: &Expr) -> Option<String> {
    match literal(expr)?.get(&Arena::new()) {
        Value::String(text) => Some(text.to_owned()),
        _ => None,
    }
}

pub fn literal(expr: &Expr) -> Option<&OwnedValue> {
    match &expr.kind {
        ExprKind::Literal(value) => Some(value),
        _ => None,
    }
}

/// Whether a number keeps its value when it is cast to `to`.
pub fn fits(value: Value<'_>, from: &SqlType, to: &SqlType) -> bool {
    let arena = Arena::new();
    let back = cast(value, from, to, &arena).and_then(|there| cast(there, to, from, &arena));
    back.is_some_and(|back| weir_functions::equal(&back, &value))
}
