//! Resolves an expression's functions, and folds its constants.

use weir_functions::{Argument, EvalError};
use weir_plan::{Call, Expr, ExprKind};
use weir_types::{Arena, OwnedValue, SqlType, Timestamp, Value};

use super::{Expression, Failures, Scope};
use crate::BuildError;
use crate::flow::Change;

impl Expression {
    pub fn compile(expr: &Expr) -> Result<Self, BuildError> {
        let expression = Self::translate(expr)?;
        if !expression.has_constant_operands() {
            return Ok(expression);
        }
        // One that fails is left to fail for each row, where it is reported.
        let folded = expression.constant(&Arena::new()).map(Self::literal);
        Ok(folded.unwrap_or(expression))
    }

    /// A column of a key. Equal decimals are equal keys only at one scale, so it gets its type's.
    pub fn key(expr: &Expr) -> Result<Self, BuildError> {
        let expression = Self::compile(expr)?;
        Ok(match expr.ty {
            SqlType::Decimal { .. } => {
                Self::Cast(weir_functions::cast(&expr.ty, &expr.ty)?, Box::new(expression))
            }
            _ => expression,
        })
    }

    /// A call of a table function, whose value is an array of its rows.
    pub fn table_call(call: &Call) -> Result<Self, BuildError> {
        let function = weir_functions::table(&call.function, &describe(&call.arguments))?;
        Ok(Self::Call(function, compile_all(&call.arguments)?))
    }

    pub(super) fn constant<'a>(&'a self, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        let failures = Failures::default();
        let change = Change::new(&[], None, None, Timestamp::default(), arena);
        let value = self.value(&Scope::new(&change, &failures));
        failures.0.into_inner().first().map_or(Ok(value), |&error| Err(error))
    }

    fn translate(expr: &Expr) -> Result<Self, BuildError> {
        let one = |expr: &Expr| Self::compile(expr).map(Box::new);
        let pair = |a, b| Ok([Self::compile(a)?, Self::compile(b)?]);
        let pairs = |all| -> Result<Box<[_]>, BuildError> {
            <[(Expr, Expr)]>::iter(all).map(|(a, b)| pair(a, b)).collect()
        };
        Ok(match &expr.kind {
            ExprKind::Literal(value) => Self::literal(value.get(&Arena::new())),
            ExprKind::Column(index) => Self::Column(*index),
            ExprKind::Key(index) => Self::Key(*index),
            ExprKind::RowTime => Self::RowTime,
            ExprKind::WindowStart => Self::WindowStart,
            ExprKind::WindowEnd => Self::WindowEnd,
            ExprKind::Parameter(index) => Self::Parameter(*index),
            ExprKind::Call { function, arguments } => {
                let catches = is_named(function);
                let function = weir_functions::scalar(function, &describe(arguments))?;
                let arguments = arguments.iter().map(|each| Self::argument(each, catches));
                let arguments: Box<[_]> = arguments.collect::<Result<_, _>>()?;
                if arguments.iter().any(|argument| matches!(argument, Self::Lambda(_))) {
                    Self::Apply(function, arguments)
                } else {
                    Self::Call(function, arguments)
                }
            }
            ExprKind::Lambda { body, .. } => Self::Lambda(one(body)?),
            ExprKind::Cast(value) => {
                Self::Cast(weir_functions::cast(&value.ty, &expr.ty)?, one(value)?)
            }
            ExprKind::Compare { comparison, left, right } => {
                Self::Compare(*comparison, Box::new(pair(left, right)?))
            }
            ExprKind::In { value, list } => Self::In(one(value)?, compile_all(list)?),
            ExprKind::IsNull(value) => Self::IsNull(one(value)?),
            ExprKind::Not(condition) => Self::Not(one(condition)?),
            ExprKind::And(all) => Self::And(compile_all(all)?),
            ExprKind::Or(all) => Self::Or(compile_all(all)?),
            ExprKind::Case { branches, otherwise } => Self::Case(pairs(branches)?, one(otherwise)?),
            ExprKind::Field { of, index } => Self::Field(one(of)?, *index),
            ExprKind::Array(elements) => Self::Array(compile_all(elements)?),
            ExprKind::Map(entries) => Self::Map(pairs(entries)?),
            ExprKind::Struct(fields) => Self::Struct(compile_all(fields)?),
        })
    }

    /// A function that fails as the argument of another gives it NULL. Operators pass failures on.
    fn argument(expr: &Expr, catches: bool) -> Result<Self, BuildError> {
        let expression = Self::compile(expr)?;
        let is_function =
            matches!(&expr.kind, ExprKind::Call { function, .. } if is_named(function));
        let is_caught = catches && is_function && !expression.is_constant();
        Ok(if is_caught { Self::Caught(Box::new(expression)) } else { expression })
    }

    fn literal(value: Value<'_>) -> Self {
        Self::Plain(match value {
            Value::Null => Value::Null,
            Value::Boolean(value) => Value::Boolean(value),
            Value::Int(value) => Value::Int(value),
            Value::BigInt(value) => Value::BigInt(value),
            Value::Double(value) => Value::Double(value),
            Value::Timestamp(value) => Value::Timestamp(value),
            Value::String(text) => return Self::Text(text.into()),
            Value::Decimal(decimal) => return Self::Decimal(Box::new(*decimal)),
            _ => return Self::Packed(OwnedValue::new(value)),
        })
    }

    fn is_constant(&self) -> bool {
        matches!(self, Self::Plain(_) | Self::Text(_) | Self::Decimal(_) | Self::Packed(_))
    }

    fn has_constant_operands(&self) -> bool {
        let constant = |all: &[Self]| all.iter().all(Self::is_constant);
        match self {
            // The functions that read the clock or draw a number are those without arguments.
            Self::Call(_, arguments) => !arguments.is_empty() && constant(arguments),
            Self::Cast(_, one) | Self::IsNull(one) | Self::Not(one) | Self::Field(one, _) => {
                one.is_constant()
            }
            Self::Compare(_, operands) => constant(&**operands),
            Self::And(all) | Self::Or(all) | Self::Array(all) | Self::Struct(all) => constant(all),
            Self::Map(entries) => constant(entries.as_flattened()),
            _ => false,
        }
    }
}

fn is_named(function: &str) -> bool {
    function.starts_with(char::is_alphabetic) && !matches!(function, "NEGATE" | "LIKE")
}

pub(crate) fn compile_all(all: &[Expr]) -> Result<Box<[Expression]>, BuildError> {
    all.iter().map(Expression::compile).collect()
}

/// The arguments of a call, as choosing its overload needs them.
pub fn describe(arguments: &[Expr]) -> Vec<Argument> {
    let describe = |Expr { ty, kind }: &Expr| match kind {
        ExprKind::Lambda { parameters, .. } => {
            Argument::Lambda { parameters: parameters.clone(), returns: ty.clone() }
        }
        ExprKind::Literal(value) => {
            Argument::Value { ty: ty.clone(), literal: Some(value.clone()) }
        }
        _ => Argument::of(ty.clone()),
    };
    arguments.iter().map(describe).collect()
}
