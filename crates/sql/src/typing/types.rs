//! Resolves written types, and bounds the size of all the types in a statement.

use std::collections::{BTreeMap, HashSet};

use weir_types::{Field, SqlType, limits};

use crate::error::{Result, Span};
use crate::syntax::SCALARS;
use crate::syntax::ast::{Name, Type, TypeKind};

/// Named types, BETWEEN, `*` and lambdas each repeat what is written once, so a short statement
/// could otherwise grow without bound.
const PARTS: usize = 500_000;

/// A name counts as one part more for each so many bytes.
const BYTES_PER_PART: usize = 64;

/// Counts the parts of a query's expressions and types, or of all that a session declares.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    spent: usize,
}

impl Budget {
    pub fn spend(&mut self, ty: &SqlType, span: Span) -> Result<()> {
        self.count(ty, 0, span)
    }

    fn count(&mut self, ty: &SqlType, depth: usize, span: Span) -> Result<()> {
        self.spent += 1;
        if depth > limits::NESTING {
            return Err(span.too_deep());
        }
        if self.spent > PARTS {
            return Err(span
                .invalid(format!("written out, the SQL passes the limit of {PARTS} parts"))
                .fix("split it into several queries"));
        }
        match ty {
            SqlType::Array(element) => self.count(element, depth + 1, span),
            SqlType::Map(key, value) => {
                self.count(key, depth + 1, span)?;
                self.count(value, depth + 1, span)
            }
            SqlType::Struct(fields) => fields.iter().try_for_each(|field| {
                self.spent += field.name.len() / BYTES_PER_PART;
                self.count(&field.ty, depth + 1, span)
            }),
            _ => Ok(()),
        }
    }
}

pub fn resolve(
    ty: &Type,
    named: &BTreeMap<String, SqlType>,
    budget: &mut Budget,
) -> Result<SqlType> {
    let resolved = expand(ty, named, budget)?;
    budget.spend(&resolved, ty.span).map(|()| resolved)
}

fn expand(ty: &Type, named: &BTreeMap<String, SqlType>, budget: &mut Budget) -> Result<SqlType> {
    Ok(match &ty.kind {
        TypeKind::Scalar(scalar) => scalar.clone(),
        TypeKind::Named(name) => {
            let found = named.get(name).ok_or_else(|| unknown(name, named, ty.span))?;
            budget.spend(found, ty.span)?;
            found.clone()
        }
        TypeKind::Array(element) => SqlType::array(expand(element, named, budget)?),
        TypeKind::Map(key, value) => {
            SqlType::map(expand(key, named, budget)?, expand(value, named, budget)?)
        }
        TypeKind::Struct(fields) => {
            distinct(fields.iter().map(|(name, _)| name), "field")?;
            let mut expanded = Vec::new();
            for (name, ty) in fields {
                expanded.push(Field::new(&name.text, expand(ty, named, budget)?));
            }
            SqlType::Struct(expanded)
        }
    })
}

fn unknown(name: &str, named: &BTreeMap<String, SqlType>, span: Span) -> crate::Error {
    let built_in = SCALARS.map(|(name, _)| name).into_iter().chain(["DECIMAL"]);
    span.invalid(format!("no type `{name}`"))
        .fix("declare it first, with CREATE TYPE")
        .suggest(name, built_in.chain(named.keys().map(String::as_str)))
}

/// Refuses the second of two equal names.
pub fn distinct<'a>(names: impl IntoIterator<Item = &'a Name>, what: &str) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(&name.text)) {
        None => Ok(()),
        Some(Name { text, span }) => Err(span
            .invalid(format!("the {what} `{text}` appears twice"))
            .fix("rename or remove one")),
    }
}
