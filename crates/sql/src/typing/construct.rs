//! Types the constructors of arrays, maps and structs.

use weir_plan::{Expr, ExprKind};
use weir_types::{Field, SqlType};

use super::Binder;
use super::coerce::unify;
use super::types::distinct;
use crate::error::{Result, Span};
use crate::syntax::ast::{self, Name};

impl Binder<'_> {
    pub(super) fn array(&mut self, elements: &[ast::Expr], span: Span) -> Result<Expr> {
        let (elements, ty) = self.list(elements.iter().collect(), "an ARRAY's elements", span)?;
        Ok(Expr::new(ExprKind::Array(elements), SqlType::array(ty)))
    }

    pub(super) fn map(&mut self, entries: &[(ast::Expr, ast::Expr)], span: Span) -> Result<Expr> {
        let (keys, values) = entries.iter().map(|(key, value)| (key, value)).unzip();
        let (keys, key) = self.list(keys, "a MAP's keys", span)?;
        let (values, value) = self.list(values, "a MAP's values", span)?;
        let entries = keys.into_iter().zip(values).collect();
        Ok(Expr::new(ExprKind::Map(entries), SqlType::map(key, value)))
    }

    fn list(
        &mut self,
        list: Vec<&ast::Expr>,
        what: &str,
        span: Span,
    ) -> Result<(Vec<Expr>, SqlType)> {
        let mut bound = Vec::new();
        for element in list {
            bound.push((self.expr(element)?, element.span));
        }
        match unify(bound, &mut self.budget)? {
            (_, SqlType::Null) => Err(span
                .invalid(format!("{what} have no type, since none is given or all are NULL"))
                .fix("give at least one, and CAST a NULL to its type")),
            unified => Ok(unified),
        }
    }

    pub(super) fn structure(&mut self, fields: &[(Name, ast::Expr)]) -> Result<Expr> {
        distinct(fields.iter().map(|(name, _)| name), "field")?;
        let (mut types, mut values) = (Vec::new(), Vec::new());
        for (name, value) in fields {
            let value = self.expr(value)?;
            types.push(Field::new(&name.text, value.ty.clone()));
            values.push(value);
        }
        Ok(Expr::new(ExprKind::Struct(values), SqlType::Struct(types)))
    }
}
