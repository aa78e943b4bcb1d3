//! CREATE STREAM and CREATE TABLE, and the sink of one that has a query.

use weir_formats::{Part, Spec};
use weir_plan::{Expr, Format, FormatKind, Node, Plan, Relation, RelationKind, Sink};
use weir_types::{Column, ColumnKind, Schema};

use super::encoding::{named, registry_error};
use super::properties::{COMMON, Properties};
use super::{declare, noun};
use crate::Environment;
use crate::effect::Effect;
use crate::error::{Result, Span};
use crate::planning::{self, Output, Query, Reader};
use crate::session::{Entry, Session};
use crate::syntax::ast::{Body, Create, Name, Select};

pub(super) fn create(
    session: &mut Session,
    create: &Create,
    environment: &dyn Environment,
) -> Result<Effect> {
    let Name { text: name, span } = &create.name;
    let existing = session.entry_named(name);
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
        return Err(
            span.invalid("the name of a stream or table has only letters, digits, `_` and `-`")
        );
    }
    if create.or_replace && (create.read_only || existing.is_some_and(|it| it.read_only)) {
        return Err(span
            .invalid("what CREATE SOURCE makes cannot be replaced")
            .fix("drop it first"));
    }
    match existing {
        Some(_) if create.if_not_exists => return Ok(Effect::None),
        Some(existing) if !create.or_replace => {
            return Err(span
                .invalid(format!("there is a {} {name} already", noun(existing.relation.kind)))
                .fix("choose another name, or use CREATE OR REPLACE"));
        }
        _ => {}
    }
    let mut budget = session.declared;
    let (entry, effect) = match &create.body {
        Body::Columns(columns) => {
            let relation = declare::relation(session, create, columns, &mut budget, environment)?;
            let effect = match create.read_only && create.kind == RelationKind::Table {
                true => Effect::Query(planning::materialize(&relation)),
                false => Effect::Declared(relation.clone()),
            };
            (Entry::declared(relation, create.read_only), effect)
        }
        Body::Select(select) => {
            let (relation, root) = sink(session, create, select, environment)?;
            let sources: Vec<_> = select.reads().iter().map(|name| name.text.clone()).collect();
            let inherited = || session.partitions(&sources[0], environment);
            let entry = Entry {
                read_only: false,
                partitions: relation.topic.partitions.or_else(inherited),
                sources,
                relation: relation.clone(),
            };
            (entry, Effect::Query(Plan::new(root, Sink::Create(relation))))
        }
    };
    if let Some(existing) = existing {
        check_replacement(&existing.relation, &entry.relation, *span)?;
    }
    session.declared = budget;
    session.insert(entry.into());
    Ok(effect)
}

/// The records that a topic has must stay readable under the new declaration.
fn check_replacement(old: &Relation, new: &Relation, span: Span) -> Result<()> {
    let keeps_type =
        |column: &Column| new.schema.column(&column.name).is_none_or(|it| it == column);
    let encoding = |format: &Format| (format.kind, format.unwrapped, format.delimiter);
    let kept = [
        ("kind", old.kind == new.kind),
        ("topic", old.topic.name == new.topic.name),
        ("key", old.key_fields() == new.key_fields() && old.window == new.window),
        ("key's format", encoding(&old.key_format) == encoding(&new.key_format)),
        ("value's format", encoding(&old.value_format) == encoding(&new.value_format)),
        ("columns' types", old.schema.columns.iter().all(keeps_type)),
    ];
    match kept.iter().find(|(_, is_kept)| !is_kept) {
        None => Ok(()),
        Some((what, _)) => Err(span
            .invalid(format!("replacing {} cannot change its {what}", old.name))
            .fix("drop it first, or choose another name")),
    }
}

fn sink(
    session: &Session,
    create: &Create,
    select: &Select,
    environment: &dyn Environment,
) -> Result<(Relation, Node)> {
    let (Name { text: name, span }, settings) = (&create.name, &session.settings);
    let properties = Properties::new(&create.properties, &COMMON, *span)?;
    let query = planning::plan(session, environment, select, Reader::Topic)?;
    if query.kind() != create.kind {
        let kind = noun(query.kind());
        let error = span.invalid(format!("this query gives a {kind}"));
        return Err(error.fix(format!("use CREATE {}", kind.to_uppercase())));
    }
    let (schema, values) = columns(&query, select)?;
    let default_topic = format!("{}{name}", settings.topic_prefix());
    let topic = properties.topic(Some(default_topic), create.kind, query.window())?;
    check_no_loop(session, select, &topic.name)?;

    let sources = select.reads().into_iter().filter_map(|name| session.relation(&name.text));
    let (keys, values_from): (Vec<_>, Vec<_>) =
        sources.map(|it| (&it.key_format, &it.value_format)).unzip();
    let [none, json] = [FormatKind::None, FormatKind::Json].map(Format::new);
    let inherited = match (query.drops_key, properties.stated_format(Part::Key)?) {
        (true, Some((kind, span))) if kind != FormatKind::None => {
            return Err(span
                .invalid("after PARTITION BY NULL there is no key to have a format")
                .fix("set only VALUE_FORMAT"));
        }
        (true, _) => Some(&none),
        _ if query.key.is_empty() => Some(keys[0]),
        _ => {
            let first = keys.into_iter().find(|format| format.kind != FormatKind::None);
            // KAFKA holds one column, and the query never asked for a second.
            let is_single = first.is_none_or(|format| format.kind == FormatKind::Kafka);
            if is_single && query.extends_key() { Some(&json) } else { first }
        }
    };
    let mut relation = Relation {
        name: name.clone(),
        kind: create.kind,
        key_format: properties.format(Part::Key, inherited, settings)?,
        value_format: properties.format(Part::Value, Some(values_from[0]), settings)?,
        window: query.window(),
        time: properties.time(&schema)?,
        schema,
        topic,
    };
    properties.fit_formats(&mut relation, settings)?;
    check_registered(&relation, &properties, environment)?;
    Ok((relation, query.root(values)))
}

/// The columns of a persistent query's result, and the values of those that are not its key.
pub(super) fn columns(query: &Query, select: &Select) -> Result<(Schema, Vec<Expr>)> {
    if let Some((_, span)) = select.limit {
        return Err(span.invalid("a persistent query never ends").fix("remove LIMIT"));
    }
    let column = |output: &Output, kind| Column {
        name: output.name.clone(),
        ty: output.value.ty.clone(),
        kind,
    };
    let mut keys: Vec<Option<&Output>> = vec![None; query.key.len()];
    for (index, output) in query.outputs.iter().filter_map(|it| Some((it.key?, it))) {
        if let Some(first) = keys[index].replace(output) {
            return Err(output
                .span
                .invalid(format!(
                    "the key is selected twice, as `{}` and `{}`",
                    first.name, output.name
                ))
                .fix("to copy it into the value, use AS_VALUE(…)"));
        }
    }
    let mut columns = Vec::new();
    for (output, part) in keys.into_iter().zip(&query.key) {
        let output = output.ok_or_else(|| {
            let error = format!("{} is in the result's key, and is not selected", part.description);
            part.span.invalid(error).fix("add it to SELECT")
        })?;
        columns.push(column(output, ColumnKind::Key));
    }
    let values: Vec<_> = query.outputs.iter().filter(|output| output.key.is_none()).collect();
    if values.is_empty() {
        return Err(select
            .span
            .invalid("the result has only its key, and no value")
            .fix("select another column, or copy the key with AS_VALUE(…)"));
    }
    columns.extend(values.iter().map(|output| column(output, ColumnKind::Value)));
    Ok((Schema { columns }, values.iter().map(|output| output.value.clone()).collect()))
}

/// A query that read its own results would never stop writing.
pub(super) fn check_no_loop(session: &Session, select: &Select, topic: &str) -> Result<()> {
    select.reads().into_iter().try_for_each(|name| {
        match session.entry(name)?.relation.topic.name == topic {
            true => Err(name
                .span
                .invalid(format!("this query would read the topic that it writes, {topic}"))
                .fix("write to another topic")),
            false => Ok(()),
        }
    })
}

/// A sink that is written with a registered schema must fit it.
fn check_registered(
    relation: &Relation,
    properties: &Properties<'_>,
    environment: &dyn Environment,
) -> Result<()> {
    let parts = [
        (Part::Key, &relation.key_format, relation.key_fields()),
        (Part::Value, &relation.value_format, relation.value_fields()),
    ];
    for (part, format, fields) in &parts {
        if let Some(id) = properties.get(&named(*part, "SCHEMA_ID")) {
            let spec = Spec { format, fields, topic: &relation.topic.name, part: *part };
            weir_formats::check_schema(spec, environment.registry())
                .map_err(|error| registry_error(error, id.span))?;
        }
    }
    Ok(())
}
