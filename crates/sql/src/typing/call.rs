//! Types calls of functions and operators, and gathers aggregates and table functions.

use std::collections::HashMap;
use std::mem;

use weir_functions::{Argument, Kind, Signature};
use weir_plan::{Call, Expr, ExprKind};
use weir_types::{SqlType, Value};

use super::coerce::convert;
use super::types;
use super::{Binder, Place, constant};
use crate::error::{ErrorKind, Result, Span};
use crate::syntax::ast::{self, Name};

const ARITHMETIC: [&str; 6] = ["+", "-", "*", "/", "%", "NEGATE"];

/// The aggregates of a query, or its table functions: it cannot have both.
#[derive(Default)]
pub(crate) struct Calls {
    /// Their kind, and where the first is.
    pub first: Option<(Kind, Span)>,
    pub all: Vec<Call>,
    positions: HashMap<Call, usize>,
}

impl Calls {
    /// Where the first call of this kind is.
    pub fn of(&self, kind: Kind) -> Option<Span> {
        self.first.filter(|(first, _)| *first == kind).map(|(_, span)| span)
    }

    /// Equal calls are worked out once.
    fn position(&mut self, call: Call) -> usize {
        *self.positions.entry(call).or_insert_with_key(|call| {
            self.all.push(call.clone());
            self.all.len() - 1
        })
    }
}

/// What an aggregate's call may have besides its arguments.
#[derive(Default)]
pub(super) struct Modifiers<'a> {
    pub distinct: bool,
    pub filter: Option<&'a ast::Expr>,
}

impl Binder<'_> {
    pub(super) fn call(
        &mut self,
        name: &Name,
        arguments: &[ast::Expr],
        span: Span,
    ) -> Result<Expr> {
        match weir_functions::kind(&name.text) {
            Some(Kind::Scalar) => {
                let bound = self.arguments(name, arguments)?;
                let (arguments, signature) = self.resolve(name, bound, span)?;
                let function = name.text.clone();
                Ok(Expr::new(ExprKind::Call { function, arguments }, signature.returns))
            }
            Some(kind) => self.gather(kind, name, arguments, Modifiers::default(), span),
            None => Err(unknown(name)),
        }
    }

    pub(super) fn aggregate(
        &mut self,
        name: &Name,
        arguments: &[ast::Expr],
        modifiers: Modifiers<'_>,
        span: Span,
    ) -> Result<Expr> {
        if weir_functions::kind(&name.text).ok_or_else(|| unknown(name))? != Kind::Aggregate {
            return Err(span
                .invalid(format!(
                    "{} is no aggregate, so it takes neither DISTINCT nor FILTER",
                    name.text
                ))
                .fix("use CASE to choose among rows"));
        }
        if modifiers.distinct && (name.text != "COUNT" || arguments.len() != 1) {
            return Err(span
                .invalid("DISTINCT is only for COUNT of one expression")
                .fix("put several columns in a STRUCT, or GROUP BY the value in a subquery"));
        }
        self.gather(Kind::Aggregate, name, arguments, modifiers, span)
    }

    /// Sets an aggregate or table function aside, and reads its result from a column.
    fn gather(
        &mut self,
        kind: Kind,
        name: &Name,
        arguments: &[ast::Expr],
        Modifiers { distinct, filter }: Modifiers<'_>,
        span: Span,
    ) -> Result<Expr> {
        self.admit(kind, name, span)?;
        let inside = Place::Row("the arguments of an aggregate or table function");
        let outside = (mem::replace(&mut self.place, inside), mem::take(&mut self.parameters));
        let mut bound = self.arguments(name, arguments)?;
        let filter = filter.map(|test| self.predicate(test, Place::Row("FILTER"))).transpose()?;
        (self.place, self.parameters) = outside;
        if let Some(limit) = self.session.settings.collect_limit(&name.text) {
            bound.push((Expr::literal(Value::Int(limit), SqlType::Int), span));
        }
        let (arguments, signature) = self.resolve(name, bound, span)?;
        if kind == Kind::Aggregate && self.retracts && !signature.retracts {
            return Err(span
                .invalid(format!("{} cannot take back a row, as reading a table needs", name.text))
                .fix("read a stream, or use an aggregate such as COUNT, SUM, AVG, MIN or MAX"));
        }
        if self.retracts && (distinct || matches!(name.text.as_str(), "MIN" | "MAX")) {
            arguments.iter().chain(&filter).try_for_each(|it| check_repeatable(it, span))?;
        }
        let call = Call { function: name.text.clone(), arguments, distinct, filter };
        let position = self.calls.position(call);
        Ok(Expr::new(ExprKind::Column(self.scope.columns.len() + position), signature.returns))
    }

    fn admit(&mut self, kind: Kind, name: &Name, span: Span) -> Result<()> {
        let what = if kind == Kind::Aggregate { "an aggregate" } else { "a table function" };
        let refuse =
            |place| span.invalid(format!("{} is {what}, which {place} cannot hold", name.text));
        match self.place {
            Place::Filter("WHERE") if kind == Kind::Aggregate => {
                Err(refuse("WHERE").fix("use HAVING"))
            }
            Place::Filter(place) | Place::Row(place) => {
                Err(refuse(place).fix("work it out in a subquery"))
            }
            _ if self.calls.first.get_or_insert((kind, span)).0 != kind => Err(span
                .invalid("a query cannot have both aggregates and table functions")
                .fix("put the table function in a subquery, and aggregate that")),
            Place::Having if kind == Kind::Table => Err(refuse("HAVING")),
            _ => Ok(()),
        }
    }

    /// Lambdas are typed last, since the other arguments give their parameters' types.
    fn arguments(&mut self, name: &Name, arguments: &[ast::Expr]) -> Result<Vec<(Expr, Span)>> {
        let is_lambda =
            |argument: &ast::Expr| matches!(*argument.kind, ast::ExprKind::Lambda { .. });
        let mut bound = Vec::new();
        for argument in arguments.iter().filter(|argument| !is_lambda(argument)) {
            bound.push((self.expr(argument)?, argument.span));
        }
        if bound.len() < arguments.len() {
            self.lambdas(name, arguments, &mut bound)?;
        }
        Ok(bound)
    }

    fn lambdas(
        &mut self,
        name: &Name,
        arguments: &[ast::Expr],
        bound: &mut Vec<(Expr, Span)>,
    ) -> Result<()> {
        let values: Vec<_> = bound.iter().map(|(value, _)| value.ty.clone()).collect();
        let types = weir_functions::lambda_parameters(&name.text, &values)
            .map_err(|error| name.span.invalid(error))?;
        for (position, argument) in arguments.iter().enumerate() {
            let ast::ExprKind::Lambda { parameters, body } = &*argument.kind else { continue };
            self.enter(parameters, &types, argument.span)?;
            let body = self.expr(body)?;
            self.parameters.truncate(self.parameters.len() - types.len());
            bound.insert(position, (lambda(types.clone(), body), argument.span));
        }
        Ok(())
    }

    fn enter(&mut self, parameters: &[Name], types: &[SqlType], span: Span) -> Result<()> {
        types::distinct(parameters, "parameter")?;
        if parameters.len() != types.len() {
            let wanted: Vec<_> = types.iter().map(SqlType::to_string).collect();
            return Err(span.invalid(format!(
                "this lambda has {} parameters, and is given {}: {}",
                parameters.len(),
                wanted.len(),
                wanted.join(", ")
            )));
        }
        for (name, ty) in parameters.iter().zip(types) {
            let is_outer = self.parameters.iter().any(|(outer, _)| *outer == name.text);
            if is_outer || self.scope.has(name) {
                let owner = if is_outer { "an enclosing lambda's parameter" } else { "a column" };
                let error = name.span.invalid(format!("`{}` is the name of {owner}", name.text));
                return Err(error.fix("give this parameter another"));
            }
            self.budget.spend(ty, span)?;
            self.parameters.push((name.text.clone(), ty.clone()));
        }
        Ok(())
    }

    /// Chooses the overload, and converts the arguments to it.
    fn resolve(
        &mut self,
        name: &Name,
        bound: Vec<(Expr, Span)>,
        span: Span,
    ) -> Result<(Vec<Expr>, Signature)> {
        let arguments: Vec<_> = bound.iter().map(|(value, _)| constant::argument(value)).collect();
        let is_null = |argument: &Argument| *argument.ty() == SqlType::Null;
        if ARITHMETIC.contains(&name.text.as_str()) && arguments.iter().any(is_null) {
            return Err(span
                .invalid("arithmetic on a bare NULL is always NULL")
                .fix("write CAST(NULL AS type) in its place"));
        }
        let signature =
            weir_functions::resolve(&name.text, &arguments).map_err(|error| span.invalid(error))?;
        let converted = bound.into_iter().zip(&signature.parameters).map(|((value, span), ty)| {
            self.budget.spend(ty, span)?;
            match value.kind {
                ExprKind::Lambda { parameters, body } => {
                    Ok(lambda(parameters, convert(*body, ty, span)?))
                }
                _ => convert(value, ty, span),
            }
        });
        Ok((converted.collect::<Result<_>>()?, signature))
    }
}

/// Checks an expression that is worked out again to find the row that leaves a table.
pub(crate) fn check_repeatable(expr: &Expr, span: Span) -> Result<()> {
    let Some(function) = expr.varying_call() else { return Ok(()) };
    Err(span
        .invalid(format!(
            "{function}() gives another value each time, so a table's row could not be taken back"
        ))
        .fix("compute the value in a table of its own first, and read that"))
}

fn lambda(parameters: Vec<SqlType>, body: Expr) -> Expr {
    let ty = body.ty.clone();
    Expr::new(ExprKind::Lambda { parameters, body: body.into() }, ty)
}

pub(crate) fn unknown(name: &Name) -> crate::Error {
    name.span
        .error(
            ErrorKind::UnknownFunction(name.text.clone()),
            format!("no function `{}`", name.text),
        )
        .fix("SHOW FUNCTIONS lists them; Weir runs no user-defined functions")
        .suggest(&name.text, weir_functions::names())
}
