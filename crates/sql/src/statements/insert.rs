//! INSERT INTO, with a query or with values.

use std::collections::HashMap;

use weir_functions::common_type;
use weir_plan::{Expr, ExprKind, Plan, Relation, RelationKind, Sink};
use weir_types::{Arena, Column, ColumnKind, Field, SqlType};

use super::create::{check_no_loop, columns};
use super::properties::Properties;
use crate::Environment;
use crate::effect::InsertValues;
use crate::error::{Result, Span};
use crate::planning::{self, Reader};
use crate::session::Session;
use crate::syntax::ast::{self, Name, Property, Select};
use crate::syntax::literal;
use crate::typing::coerce::convert;
use crate::typing::scope::{ROW_TIME, Scope};
use crate::typing::types::distinct;
use crate::typing::{Binder, Place, constant};

pub(super) fn query(
    session: &Session,
    target: &Name,
    properties: &[Property],
    select: &Select,
    environment: &dyn Environment,
) -> Result<Plan> {
    let Name { text: name, span } = target;
    let properties = Properties::new(properties, &["QUERY_ID"], *span)?;
    let query_id = properties.read("QUERY_ID", "up to 100 letters, digits and `_`", |id| {
        let is_legal = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        (is_legal && (1..=100).contains(&id.len())).then(|| id.to_ascii_uppercase())
    })?;
    if session.entry(target)?.relation.kind == RelationKind::Table {
        return Err(span
            .invalid(format!("{name} is a table, and a query can insert only into a stream"))
            .fix("insert into a stream, and make the table from that"));
    }
    let sink = writable(session, target)?;
    if sink.schema.keys().count() + sink.schema.values().count() < sink.schema.columns.len() {
        return Err(span.invalid(format!("{name} has header columns, which a query cannot write")));
    }
    check_no_loop(session, select, &sink.topic.name)?;
    let mut query = planning::plan(session, environment, select, Reader::Topic)?;
    if query.kind() == RelationKind::Table {
        return Err(select
            .span
            .invalid(format!("this query gives a table, and {name} is a stream")));
    }
    if query.window() != sink.window {
        return Err(select
            .span
            .invalid(format!("this query's keys and {name}'s have different windows")));
    }

    let (schema, values) = columns(&query, select)?;
    let key = schema.keys().zip(0..).map(|(key, at)| Expr::new(ExprKind::Key(at), key.ty.clone()));
    let given: Vec<_> = schema.columns.iter().zip(key.chain(values)).collect();
    let wanted: Vec<_> = sink.schema.keys().chain(sink.schema.values()).collect();
    let fits = |((given, value), wanted): (&(&Column, Expr), &&Column)| {
        given.name == wanted.name && given.kind == wanted.kind && widens(value, &wanted.ty)
    };
    if given.len() != wanted.len() || !given.iter().zip(&wanted).all(fits) {
        return Err(select
            .span
            .invalid(format!("this query gives ({schema}), and {name} has ({})", sink.schema))
            .fix("make them agree with AS and CAST"));
    }
    let converted =
        given.into_iter().zip(wanted).map(|((_, it), to)| convert(it, &to.ty, select.span));
    let mut key = converted.collect::<Result<Vec<_>>>()?;
    let values = key.split_off(schema.keys().count());
    if schema.keys().ne(sink.schema.keys()) {
        query = query.rekey(key);
    }
    Ok(Plan { root: query.root(values), sink: Sink::Insert(sink.clone()), query_id })
}

/// A query's column has the sink's type, or is a DECIMAL or a literal that a DECIMAL there holds.
fn widens(value: &Expr, to: &SqlType) -> bool {
    match (&value.ty, to) {
        (from, SqlType::Decimal { .. })
            if from.is_numeric() && constant::literal(value).is_some() =>
        {
            keeps_value(value, to)
        }
        (SqlType::Decimal { .. }, SqlType::Decimal { .. }) => {
            common_type(&value.ty, to).as_ref() == Some(to)
        }
        (from, _) => from == to,
    }
}

fn keeps_value(number: &Expr, to: &SqlType) -> bool {
    let arena = Arena::new();
    constant::evaluate(number, &arena).is_some_and(|value| constant::fits(value, &number.ty, to))
}

fn writable<'a>(session: &'a Session, target: &Name) -> Result<&'a Relation> {
    match session.entry(target)? {
        entry if entry.read_only => Err(target
            .span
            .invalid(format!("{} was made with CREATE SOURCE, so it is read-only", target.text))
            .fix("declare it without SOURCE")),
        entry => Ok(&entry.relation),
    }
}

pub(super) fn values(
    session: &Session,
    target: &Name,
    names: &[Name],
    values: &[ast::Expr],
) -> Result<InsertValues> {
    let relation = writable(session, target)?;
    if relation.window.is_some() {
        return Err(target
            .span
            .invalid("a windowed key cannot be inserted, since VALUES has no window"));
    }
    let columns = targets(relation, names)?;
    if columns.len() != values.len() {
        let (wanted, given) = (columns.len(), values.len());
        return Err(target
            .span
            .invalid(format!("{given} values are given for {wanted} columns"))
            .fix("give one for each, or list the columns after the name"));
    }
    let mut binder = Binder::new(session, Scope::default());
    let mut given = HashMap::new();
    for (Field { name, ty }, written) in columns.into_iter().zip(values) {
        let value = binder.bind(written, Place::Row("VALUES"))?;
        given.insert(name.clone(), assign(value, &Field { name, ty }, written.span)?);
    }
    let mut take =
        |it: &Column| given.remove(&it.name).unwrap_or_else(|| literal::null(it.ty.clone()));
    let key: Vec<_> = relation.schema.keys().map(&mut take).collect();
    let value = relation.schema.values().map(&mut take).collect();
    let is_null = |part: &Expr| *part == literal::null(part.ty.clone());
    if relation.kind == RelationKind::Table && key.iter().any(is_null) {
        return Err(target.span.invalid("a table's row needs a value for each PRIMARY KEY column"));
    }
    Ok(InsertValues { relation: relation.clone(), key, value, timestamp: given.remove(ROW_TIME) })
}

/// The columns that are listed, or else the key's and then the value's.
fn targets(relation: &Relation, names: &[Name]) -> Result<Vec<Field>> {
    let columns = &relation.schema.columns;
    if names.is_empty() {
        return Ok([relation.key_fields(), relation.value_fields()].concat());
    }
    distinct(names, "column")?;
    let target = |Name { text, span }: &Name| match relation.schema.column(text) {
        Some(column @ Column { kind: ColumnKind::Key | ColumnKind::Value, .. }) => {
            Ok(column.field())
        }
        Some(_) => {
            Err(span.invalid(format!("`{text}` is a header column, which cannot be written")))
        }
        None if text == ROW_TIME => Ok(Field::new(ROW_TIME, SqlType::BigInt)),
        None => Err(span
            .invalid(format!("no column `{text}` in {}", relation.name))
            .suggest(text, columns.iter().map(|column| &column.name))),
    };
    names.iter().map(target).collect()
}

fn assign(value: Expr, column: &Field, span: Span) -> Result<Expr> {
    match assignable(&value, &column.ty) {
        true => convert(value, &column.ty, span),
        false => {
            Err(span.invalid(format!("this {} does not fit {column}", value.ty)).fix("CAST it"))
        }
    }
}

/// Numbers may widen, text may be a date or a time, and a struct's fields are matched by name.
fn assignable(value: &Expr, to: &SqlType) -> bool {
    match (&value.kind, &value.ty, to) {
        (ExprKind::Array(elements), _, SqlType::Array(to)) => {
            elements.iter().all(|it| assignable(it, to))
        }
        (ExprKind::Map(entries), _, SqlType::Map(key, to)) => {
            entries.iter().all(|(k, v)| assignable(k, key) && assignable(v, to))
        }
        (ExprKind::Struct(values), SqlType::Struct(names), SqlType::Struct(fields)) => {
            let given: HashMap<_, _> = names.iter().map(|it| &it.name).zip(values).collect();
            fields
                .iter()
                .all(|field| given.get(&field.name).is_none_or(|it| assignable(it, &field.ty)))
        }
        (_, SqlType::String, SqlType::Date | SqlType::Time | SqlType::Timestamp) => true,
        (_, SqlType::Int | SqlType::BigInt | SqlType::Decimal { .. }, SqlType::Decimal { .. }) => {
            keeps_value(value, to) || common_type(&value.ty, to).as_ref() == Some(to)
        }
        (_, from, _) => common_type(from, to).as_ref() == Some(to),
    }
}
