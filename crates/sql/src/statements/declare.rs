//! Declares a stream or table on a topic, with its columns written out or inferred.

use std::collections::HashSet;

use weir_formats::{MemoryRegistry, Part, Registry, RegistryError, Spec, generate_schema, infer};
use weir_plan::{Format, Relation, RelationKind};
use weir_types::{Column, ColumnKind, Field, Schema, SqlType};

use super::encoding::{named, registry_error};
use super::properties::{COMMON, DECLARED, Properties};
use crate::Environment;
use crate::error::{Result, Span};
use crate::planning::check_key_type;
use crate::session::Session;
use crate::settings::Settings;
use crate::syntax::ast::{ColumnDefinition, Create};
use crate::typing::scope::is_reserved;
use crate::typing::types::{self, Budget, distinct};

/// Parses a list of columns such as `ID INT KEY, NAME STRING`, and checks only its types.
pub fn parse_columns(sql: &str) -> Result<Schema> {
    let sql = crate::syntax::checked(sql)?;
    let schema = crate::syntax::columns(&sql)
        .and_then(|columns| schema(&Session::default(), &columns, &mut Budget::default()));
    schema.map_err(|error| error.within(&sql))
}

fn schema(
    session: &Session,
    definitions: &[ColumnDefinition],
    budget: &mut Budget,
) -> Result<Schema> {
    let column = |ColumnDefinition { name, ty, kind, .. }: &ColumnDefinition| {
        let ty = types::resolve(ty, session.types(), budget)?;
        Ok(Column { name: name.text.clone(), ty, kind: kind.clone() })
    };
    Ok(Schema { columns: definitions.iter().map(column).collect::<Result<_>>()? })
}

pub(super) fn relation(
    session: &Session,
    create: &Create,
    definitions: &[ColumnDefinition],
    budget: &mut Budget,
    environment: &dyn Environment,
) -> Result<Relation> {
    let (kind, span, settings) = (create.kind, create.name.span, &session.settings);
    let properties = Properties::new(&create.properties, &[&COMMON[..], &DECLARED].concat(), span)?;
    let window = properties.window()?;
    let topic = properties.topic(None, kind, window)?;
    let mut key_format = properties.format(Part::Key, None, settings)?;
    let mut value_format = properties.format(Part::Value, None, settings)?;
    let mut schema = schema(session, definitions, budget)?;
    check_definitions(kind, definitions, &schema)?;

    let inference = Inference { session, environment, properties: &properties, topic: &topic.name };
    let keys = inference.columns(Part::Key, &mut key_format, &schema)?;
    let values = inference.columns(Part::Value, &mut value_format, &schema)?;
    schema.columns = [keys, schema.columns, values].concat();
    check_schema(&schema, span)?;
    if schema.keys().next().is_none() && (kind == RelationKind::Table || window.is_some()) {
        return Err(match kind {
            RelationKind::Table => {
                span.invalid("a table needs a key").fix("mark a column PRIMARY KEY")
            }
            RelationKind::Stream => {
                span.invalid("a windowed stream needs a key").fix("mark a column KEY")
            }
        });
    }
    let (name, time) = (create.name.text.clone(), properties.time(&schema)?);
    let mut relation =
        Relation { name, kind, schema, topic, key_format, value_format, window, time };
    properties.fit_formats(&mut relation, settings)?;
    Ok(relation)
}

fn check_definitions(
    kind: RelationKind,
    definitions: &[ColumnDefinition],
    schema: &Schema,
) -> Result<()> {
    distinct(definitions.iter().map(|definition| &definition.name), "column")?;
    let header = [Field::new("KEY", SqlType::String), Field::new("VALUE", SqlType::Bytes)];
    let all_headers = SqlType::array(SqlType::Struct(header.into()));
    let mut headers = HashSet::new();
    for (ColumnDefinition { name, ty, primary, .. }, column) in
        definitions.iter().zip(&schema.columns)
    {
        let (header, wanted) = match &column.kind {
            ColumnKind::Value => continue,
            ColumnKind::Key if *primary == (kind == RelationKind::Table) => {
                check_key_type(&column.ty, ty.span)?;
                continue;
            }
            ColumnKind::Key if *primary => {
                return Err(name.span.invalid("a stream has no PRIMARY KEY").fix("write KEY"));
            }
            ColumnKind::Key => {
                return Err(name.span.invalid("a table's key is primary").fix("write PRIMARY KEY"));
            }
            ColumnKind::Headers => (None, &all_headers),
            ColumnKind::Header(header) => (Some(header), &SqlType::Bytes),
        };
        if column.ty != *wanted {
            return Err(ty.span.invalid(format!("this header column's type must be {wanted}")));
        }
        if !headers.insert(header) || (headers.len() > 1 && headers.contains(&None)) {
            return Err(name
                .span
                .invalid("another column has this header already")
                .fix("use one HEADERS column, or one HEADER column for each name"));
        }
    }
    definitions.iter().try_for_each(|it| check_name(&it.name.text, it.name.span))
}

fn check_name(name: &str, span: Span) -> Result<()> {
    match is_reserved(name) {
        true => Err(span
            .invalid(format!("`{name}` is a reserved name, which a column cannot have"))
            .fix("leave it out: queries can read it without a declaration")),
        false => Ok(()),
    }
}

/// Checks the columns once those from the registry are among them.
fn check_schema(schema: &Schema, span: Span) -> Result<()> {
    if schema.columns.is_empty() {
        return Err(span
            .invalid("no columns are given, and this format has no schema to infer them from")
            .fix("list them after the name"));
    }
    let mut names = HashSet::new();
    for Column { name, ty, kind } in &schema.columns {
        check_name(name, span)?;
        if !names.insert(name) {
            return Err(span
                .invalid(format!("with the inferred columns, two are named `{name}`"))
                .fix("write the key's or the value's columns out"));
        }
        if *kind == ColumnKind::Key {
            check_key_type(ty, span)?;
        }
    }
    Ok(())
}

struct Inference<'a> {
    session: &'a Session,
    environment: &'a dyn Environment,
    properties: &'a Properties<'a>,
    topic: &'a str,
}

impl Inference<'_> {
    /// The columns that the registry has for a part, if its format uses one and the SQL has none.
    fn columns(&self, part: Part, format: &mut Format, written: &Schema) -> Result<Vec<Column>> {
        let kind = if part == Part::Key { ColumnKind::Key } else { ColumnKind::Value };
        let id = self.properties.get(&named(part, "SCHEMA_ID"));
        let is_written = written.columns.iter().any(|column| column.kind == kind);
        if let (Some(id), true) = (id, is_written) {
            return Err(id
                .name
                .span
                .invalid(format!("{} gives columns that are also written out", id.name.text))
                .fix("remove one or the other"));
        }
        if is_written || !format.kind.is_framed() {
            return Ok(Vec::new());
        }
        // The session's default is for values of one column, and the count is not known yet.
        format.unwrapped =
            self.properties.is_unwrapped(part, format.kind, 1, &Settings::default())?;
        let span = id.map_or(self.properties.span, |id| id.span);
        let mut inferred = infer(format, self.topic, part, self.environment.registry());
        if let (Err(RegistryError::NotFound(_)), None) = (&inferred, id)
            && let Some(foreseen) = self.foreseen(part)
        {
            inferred = infer(format, self.topic, part, &foreseen);
        }
        let inferred = inferred.map_err(|error| match (&error, part) {
            (RegistryError::NotFound(_), Part::Key) => span
                .invalid(error)
                .fix("register it, declare a key column, or use KEY_FORMAT='NONE'"),
            (RegistryError::NotFound(_), Part::Value) => {
                span.invalid(error).fix("register it, or write the columns out")
            }
            _ => registry_error(error, span),
        })?;
        format.full_name = format.full_name.take().or(inferred.full_name);
        let column = |Field { name, ty }| Column { name, ty, kind: kind.clone() };
        Ok(inferred.fields.into_iter().map(column).collect())
    }

    /// A registry with the schema that the query writing the topic will register when it starts.
    fn foreseen(&self, part: Part) -> Option<MemoryRegistry> {
        let sinks = self.session.entries().filter(|entry| !entry.sources.is_empty());
        let sink = sinks.map(|entry| &entry.relation).find(|it| it.topic.name == self.topic)?;
        let (format, fields) = match part {
            Part::Key => (&sink.key_format, sink.key_fields()),
            Part::Value => (&sink.value_format, sink.value_fields()),
        };
        if !format.kind.is_framed() || format.schema_id.is_some() {
            return None;
        }
        let spec = Spec { format, fields: &fields, topic: self.topic, part };
        let registry = MemoryRegistry::default();
        registry.register(&part.subject(self.topic), &generate_schema(spec).ok()??).ok()?;
        Some(registry)
    }
}
