//! Resolves the names in expressions, and gives each expression its type.

mod call;
pub(crate) mod coerce;
mod compare;
pub(crate) mod constant;
mod construct;
pub(crate) mod numbering;
pub(crate) mod scope;
pub(crate) mod types;

use std::collections::HashMap;

use weir_plan::{Expr, ExprKind};
use weir_types::SqlType;

use self::call::Modifiers;
pub(crate) use self::call::{Calls, check_repeatable, unknown as unknown_function};
use self::numbering::Over;
use self::scope::Scope;
use self::types::Budget;
use crate::error::{Result, Span};
use crate::session::Session;
use crate::syntax::ast::{self, ExprKind as Syntax, Name};
use crate::syntax::literal;

/// Where an expression stands, which settles what it may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Select,
    /// Like SELECT, whose aliases it can name.
    Qualify,
    /// The PARTITION BY or ORDER BY of ROW_NUMBER(), which can name the aliases before it.
    Over,
    Having,
    /// Read before any window is formed: WHERE, or a join's condition.
    Filter(&'static str),
    /// Anywhere else that takes neither aggregates nor table functions, by its name for an error.
    Row(&'static str),
}

/// Types the expressions of one statement. Their columns are positions in the [`Scope`], followed
/// by the results of its [`Calls`].
pub(crate) struct Binder<'a> {
    session: &'a Session,
    pub scope: Scope<'a>,
    pub calls: Calls,
    /// The query has a WINDOW clause, whose bounds hide those of its source.
    pub windowed: bool,
    /// Its aggregates follow a table, so they must be able to take a row back.
    pub retracts: bool,
    /// How ROW_NUMBER() numbers rows, if the query has it.
    pub over: Option<Over>,
    /// The items of SELECT that have been given a name.
    pub aliases: HashMap<String, Expr>,
    place: Place,
    /// Those of the enclosing lambdas, from the outermost.
    parameters: Vec<(String, SqlType)>,
    pub budget: Budget,
}

impl<'a> Binder<'a> {
    pub fn new(session: &'a Session, scope: Scope<'a>) -> Self {
        let (calls, windowed, retracts, over, aliases, parameters, budget) = Default::default();
        Self {
            session,
            scope,
            calls,
            windowed,
            retracts,
            over,
            aliases,
            place: Place::Select,
            parameters,
            budget,
        }
    }

    pub fn bind(&mut self, expr: &ast::Expr, place: Place) -> Result<Expr> {
        self.place = place;
        self.expr(expr)
    }

    /// Binds an expression that must be true or false.
    pub fn predicate(&mut self, expr: &ast::Expr, place: Place) -> Result<Expr> {
        self.place = place;
        self.condition(expr)
    }

    /// Counts an expression that the compiler wrote out against the limit on a statement's size.
    pub fn charge(&mut self, expr: &Expr, span: Span) -> Result<()> {
        self.budget.spend(&expr.ty, span)?;
        expr.children().into_iter().try_for_each(|child| self.charge(child, span))
    }

    fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let bound = self.untallied(expr)?;
        self.budget.spend(&bound.ty, expr.span).map(|()| bound)
    }

    fn untallied(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let span = expr.span;
        match &*expr.kind {
            Syntax::Literal(literal) => Ok(literal.clone()),
            Syntax::Column { source, name } => self.column(source.as_ref(), name),
            Syntax::Call { name, arguments } => self.call(name, arguments, span),
            Syntax::Aggregate { name, arguments, distinct, filter } => self.aggregate(
                name,
                arguments,
                Modifiers { distinct: *distinct, filter: filter.as_ref() },
                span,
            ),
            Syntax::RowNumber { partition, order } => self.row_number(partition, order, span),
            Syntax::Lambda { .. } => Err(span.invalid("this function takes no lambda here")),
            Syntax::Cast { value, ty } => self.cast(value, ty),
            Syntax::Compare { comparison, left, right } => self.compare(*comparison, left, right),
            Syntax::Between { value, low, high } => self.between(value, low, high),
            Syntax::In { value, list } => self.membership(value, list),
            Syntax::IsNull(value) => {
                self.expr(value).map(|it| boolean(ExprKind::IsNull(it.into())))
            }
            Syntax::Not(test) => self.condition(test).map(|it| boolean(ExprKind::Not(it.into()))),
            Syntax::And(tests) => self.logic(tests, ExprKind::And),
            Syntax::Or(tests) => self.logic(tests, ExprKind::Or),
            Syntax::Case { operand, branches, otherwise } => {
                self.case(operand.as_ref(), branches, otherwise.as_ref(), span)
            }
            Syntax::Field { of, name } => self.field(of, name),
            Syntax::Array(elements) => self.array(elements, span),
            Syntax::Map(entries) => self.map(entries, span),
            Syntax::Struct(fields) => self.structure(fields),
        }
    }

    fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let bound = self.expr(expr)?;
        match &bound.ty {
            SqlType::Boolean | SqlType::Null => {
                coerce::convert(bound, &SqlType::Boolean, expr.span)
            }
            other => Err(expr
                .span
                .invalid(format!("a condition must be BOOLEAN, and this is {other}"))
                .fix("compare it with something")),
        }
    }

    fn logic(&mut self, tests: &[ast::Expr], kind: fn(Vec<Expr>) -> ExprKind) -> Result<Expr> {
        let mut bound = Vec::new();
        for test in tests {
            bound.push(self.condition(test)?);
        }
        Ok(boolean(kind(bound)))
    }

    fn column(&mut self, source: Option<&Name>, name: &Name) -> Result<Expr> {
        let parameter = self.parameters.iter().position(|(known, _)| *known == name.text);
        if let (None, Some(index)) = (source, parameter) {
            return Ok(Expr::new(ExprKind::Parameter(index), self.parameters[index].1.clone()));
        }
        let sees_aliases = matches!(self.place, Place::Qualify | Place::Over);
        if sees_aliases
            && source.is_none()
            && !self.scope.has(name)
            && let Some(item) = self.aliases.get(&name.text).cloned()
        {
            return self.charge(&item, name.span).map(|()| item);
        }
        let bound = match name.text.as_str() {
            scope::WINDOW_START => ExprKind::WindowStart,
            scope::WINDOW_END => ExprKind::WindowEnd,
            _ => return self.scope.resolve(source, name),
        };
        let is_sources = !self.windowed || matches!(self.place, Place::Filter(_));
        if is_sources && self.scope.has(name) {
            return self.scope.resolve(source, name);
        }
        if !self.windowed || !(sees_aliases || self.place == Place::Select) {
            return Err(name.span.invalid(format!("there is no {} here", name.text)).fix(
                "a window's bounds are columns of a windowed source, and of the SELECT list of a \
                 windowed aggregation, outside its aggregates",
            ));
        }
        match source {
            Some(source) => self.scope.source(source).map(|_| ())?,
            None if self.scope.is_join() => {
                let first = &self.scope.sources[0].alias;
                return Err(name
                    .span
                    .invalid(format!("in a join, {} needs the name of a source", name.text))
                    .fix(format!("write {first}.{}", name.text)));
            }
            None => {}
        }
        Ok(Expr::new(bound, SqlType::BigInt))
    }

    fn cast(&mut self, value: &ast::Expr, ty: &ast::Type) -> Result<Expr> {
        let (value, span) = (self.expr(value)?, value.span.to(ty.span));
        let ty = types::resolve(ty, self.session.types(), &mut self.budget)?;
        if value.ty == SqlType::Null {
            return Ok(literal::null(ty));
        }
        if !weir_functions::can_cast(&value.ty, &ty) {
            return Err(span.invalid(format!("{} cannot be cast to {ty}", value.ty)));
        }
        Ok(Expr::new(ExprKind::Cast(value.into()), ty))
    }

    fn field(&mut self, of: &ast::Expr, name: &Name) -> Result<Expr> {
        let (of, span) = (self.expr(of)?, of.span);
        let fields = fields(&of, span)?;
        let Some(index) = fields.iter().position(|field| field.name == name.text) else {
            return Err(name
                .span
                .invalid(format!("no field `{}` in {}", name.text, of.ty))
                .suggest(&name.text, fields.iter().map(|field| &field.name)));
        };
        let ty = fields[index].ty.clone();
        Ok(Expr::new(ExprKind::Field { of: of.into(), index }, ty))
    }
}

/// The fields of the operand of `->`.
pub(crate) fn fields(of: &Expr, span: Span) -> Result<&[weir_types::Field]> {
    match &of.ty {
        SqlType::Struct(fields) => Ok(fields),
        other => Err(span
            .invalid(format!("only a STRUCT has fields, and this is {other}"))
            .fix("read an ARRAY or MAP with […], and JSON text with EXTRACTJSONFIELD")),
    }
}

pub(crate) fn boolean(kind: ExprKind) -> Expr {
    Expr::new(kind, SqlType::Boolean)
}
