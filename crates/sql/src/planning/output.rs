//! Expands the items of SELECT into named columns.

use std::collections::{HashMap, HashSet};

use weir_plan::{Expr, ExprKind};
use weir_types::SqlType;

use super::names::Names;
use super::{KeyPart, Reader, check_column_type};
use crate::error::{Result, Span};
use crate::syntax::ast::{self, Item, Name, Select};
use crate::syntax::literal;
use crate::typing::scope::{Role, Scope, is_reserved};
use crate::typing::{self, Binder, Place};

/// A column of a query's result.
pub(crate) struct Output {
    pub name: String,
    pub value: Expr,
    /// The part of the key that it is.
    pub key: Option<usize>,
    /// It is a copy of the row's time or offset.
    pub is_arrival: bool,
    pub span: Span,
}

pub(super) fn expand(
    binder: &mut Binder<'_>,
    select: &Select,
    partition: &[KeyPart],
    reader: Reader,
) -> Result<Vec<Output>> {
    let (mut names, mut seen, mut outputs) = (Names::default(), HashSet::new(), Vec::new());
    let mut add = |name: String, value: Expr, span: Span| {
        if reader != Reader::Union || value != literal::null(SqlType::Null) {
            check_column_type(&value.ty, span)?;
        }
        if reader != Reader::Union && !seen.insert(name.clone()) {
            return Err(span
                .invalid(format!("the result has two columns named `{name}`"))
                .fix("give one another name with AS"));
        }
        outputs.push(Output { name, value, key: None, is_arrival: false, span });
        Ok(())
    };
    for item in &select.items {
        match item {
            Item::All { source, span } => {
                let source = source.as_ref().map(|alias| binder.scope.source(alias)).transpose()?;
                for value in star(&binder.scope, source, partition, reader) {
                    let name = match value.kind {
                        ExprKind::Column(at) => binder.scope.qualified(at, '_'),
                        _ => names.of(&value, &binder.scope),
                    };
                    add(name, value, *span)?;
                }
            }
            Item::Fields(written) => {
                let of = binder.bind(written, Place::Select)?;
                for (index, field) in typing::fields(&of, written.span)?.iter().enumerate() {
                    let kind = ExprKind::Field { of: of.clone().into(), index };
                    let value = Expr::new(kind, field.ty.clone());
                    binder.charge(&value, written.span)?;
                    check_name(&field.name, reader != Reader::Topic, written.span)?;
                    add(field.name.clone(), value, written.span)?;
                }
            }
            Item::One { value: written, alias } => {
                let value = binder.bind(written, Place::Select)?;
                if let Some(alias) = alias {
                    binder.aliases.insert(alias.text.clone(), value.clone());
                }
                let own = column_name(written, &value, &binder.scope);
                let name = match (alias, &own) {
                    (Some(Name { text, .. }), _) | (None, Some(text)) => text.clone(),
                    (None, None) => names.of(&value, &binder.scope),
                };
                let span = alias.as_ref().map_or(written.span, |alias| written.span.to(alias.span));
                check_name(&name, reader != Reader::Topic && own.as_ref() == Some(&name), span)?;
                add(name, value, span)?;
            }
        }
    }
    for output in &mut outputs {
        output.is_arrival = binder.scope.is_arrival(&output.value);
    }
    Ok(outputs)
}

/// The name of an item that is a column. In a join, one that several sources have gets a prefix.
fn column_name(written: &ast::Expr, value: &Expr, scope: &Scope<'_>) -> Option<String> {
    let ast::ExprKind::Column { name, .. } = &*written.kind else { return None };
    Some(match value.kind {
        ExprKind::Column(at) if scope.count(&name.text) > 1 => scope.qualified(at, '_'),
        _ => name.text.clone(),
    })
}

fn check_name(name: &str, may_be_reserved: bool, span: Span) -> Result<()> {
    match is_reserved(name) && !may_be_reserved {
        true => Err(span
            .invalid(format!("`{name}` is a reserved name, which a result's column cannot have"))
            .fix("give the column another with AS")),
        false => Ok(()),
    }
}

/// What `*` stands for, or `source.*`, in ksqlDB's order.
fn star(
    scope: &Scope<'_>,
    only: Option<usize>,
    partition: &[KeyPart],
    reader: Reader,
) -> Vec<Expr> {
    use Role::{Bound, Header, Key, Pseudo, Value};
    let roles: &[Role] = match (partition.is_empty(), scope.is_join()) {
        (false, true) => &[Value, Header, Pseudo, Key, Bound],
        (false, false) => &[Value, Header, Key],
        (true, false) if reader == Reader::Topic => &[Key, Value, Header],
        (true, _) => &[Key, Bound, Value, Header],
    };
    let is_wanted = |source: Option<usize>| only.is_none() || source == only;
    let new_key = partition.iter().map(|part| part.value.clone()).filter(|key| match key.kind {
        ExprKind::Column(at) => is_wanted(scope.columns[at].source),
        _ => only.is_none() && key.ty != SqlType::Null,
    });
    let join_key = (0..scope.columns.len()).filter(|&at| scope.columns[at].source.is_none());
    let is_writable =
        |&at: &usize| reader != Reader::Topic || !is_reserved(&scope.columns[at].name);
    let sources = scope.sources.iter().enumerate().flat_map(|(index, source)| -> Vec<_> {
        match source.selected.clone() {
            Some(selected) => selected.filter(is_writable).collect(),
            None => roles.iter().flat_map(|&role| scope.with_role(index, role)).collect(),
        }
    });
    let columns = join_key.chain(sources).filter(|&at| is_wanted(scope.columns[at].source));
    let mut seen = HashSet::new();
    new_key.chain(columns.map(|at| scope.read(at))).filter(|it| seen.insert(it.clone())).collect()
}

/// Marks the outputs that are a part of the key, and makes them read it.
pub(super) fn match_keys(outputs: &mut [Output], key: &[KeyPart]) {
    let parts: HashMap<_, _> = key.iter().map(|part| &part.value).zip(0..).collect();
    for output in outputs {
        output.key = parts.get(&output.value).copied();
        if let Some(index) = output.key {
            output.value.kind = ExprKind::Key(index);
        }
    }
}
