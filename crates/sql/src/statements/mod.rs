//! Carries out each kind of statement on a session.

mod create;
mod declare;
mod encoding;
mod insert;
mod properties;

use std::sync::Arc;

use weir_plan::RelationKind;

pub use self::declare::parse_columns;
use crate::effect::{Describe, Effect, Explain, Extent};
use crate::error::{Result, Span};
use crate::planning::pull;
use crate::session::Session;
use crate::syntax::ast::{Command, Name, Type};
use crate::syntax::{Room, SCALARS, Statement};
use crate::typing::types;
use crate::{Environment, typing};

pub(crate) fn execute(
    session: &mut Session,
    command: &Command,
    statement: &Statement,
    environment: &dyn Environment,
) -> Result<Effect> {
    match command {
        Command::Create(create) => create::create(session, create, environment),
        Command::Insert { target, properties, select } => {
            insert::query(session, target, properties, select, environment).map(Effect::Query)
        }
        Command::InsertValues { target, columns, values } => {
            insert::values(session, target, columns, values).map(Effect::InsertValues)
        }
        Command::Drop { name, if_exists: true, .. } if session.relation(&name.text).is_none() => {
            Ok(Effect::None)
        }
        Command::Drop { kind, name, delete_topic, .. } => drop(session, *kind, name, *delete_topic),
        Command::CreateType { name, ty, if_not_exists } => {
            create_type(session, name, ty, *if_not_exists)
        }
        Command::DropType { name, if_exists } => drop_type(session, name, *if_exists),
        Command::Select(select) => pull::select(session, environment, select),
        Command::Set { name, value } => {
            session.settings.set(&name.text, value.as_deref(), name.span).map(|()| Effect::None)
        }
        Command::Define { name, value } => define(session, name, value.as_deref()),
        Command::Show(show) => Ok(Effect::Show(*show)),
        Command::Describe(describe) => Ok(Effect::Describe(describe.clone())),
        Command::DescribeRelation { name, extended } => {
            let relation = session.entry(name)?.relation.clone().into();
            Ok(Effect::Describe(Describe::Relation { relation, extended: *extended }))
        }
        Command::DescribeFunction(name) => match weir_functions::kind(&name.text) {
            Some(_) => Ok(Effect::Describe(Describe::Function(name.text.clone()))),
            None => Err(typing::unknown_function(name)),
        },
        Command::ExplainQuery(id) => Ok(Effect::Explain(Explain::Query(id.text.clone()))),
        Command::Explain { command, span } => {
            explain(session, command, *span, statement, environment)
        }
        Command::Terminate(id) => Ok(Effect::Terminate(id.as_ref().map(|id| id.text.clone()))),
        Command::Alter(name) => Err(name
            .span
            .invalid(format!("{} cannot be altered in place", session.entry(name)?.relation.name))
            .fix("change its CREATE statement, and apply that")),
    }
}

fn define(session: &mut Session, name: &Name, value: Option<&str>) -> Result<Effect> {
    let Some(value) = value else {
        session.variables.remove(&name.text.to_uppercase());
        return Ok(Effect::None);
    };
    Room::default().take(
        value.len() + session.variables.values().map(String::len).sum::<usize>(),
        name.span,
    )?;
    session.define(&name.text, value);
    Ok(Effect::None)
}

fn drop(
    session: &mut Session,
    kind: RelationKind,
    name: &Name,
    delete_topic: bool,
) -> Result<Effect> {
    let (entry, Name { text, span }) = (session.entry(name)?, name);
    if entry.relation.kind != kind {
        let kind = noun(entry.relation.kind);
        let error = span.invalid(format!("{text} is a {kind}"));
        return Err(error.fix(format!("use DROP {}", kind.to_uppercase())));
    }
    if delete_topic && entry.read_only {
        return Err(span
            .invalid(format!("{text} was made with CREATE SOURCE, so its topic is read-only"))
            .fix("remove DELETE TOPIC"));
    }
    let topic = &entry.relation.topic.name;
    for other in session.entries().filter(|other| other.relation.name != *text) {
        let shares_topic = delete_topic && other.relation.topic.name == *topic;
        if shares_topic || other.sources.contains(text) {
            let (other, what) = (&other.relation.name, if shares_topic { topic } else { text });
            return Err(span
                .invalid(format!("{other} uses {what}"))
                .fix(format!("drop {other} first")));
        }
    }
    let relation = entry.relation.clone();
    session.remove(text);
    Ok(Effect::Dropped { relation, delete_topic })
}

fn create_type(
    session: &mut Session,
    name: &Name,
    ty: &Type,
    if_not_exists: bool,
) -> Result<Effect> {
    let mut budget = session.declared;
    let ty = types::resolve(ty, session.types(), &mut budget)?;
    let mut built_in =
        SCALARS.map(|(name, _)| name).into_iter().chain(["DECIMAL", "ARRAY", "MAP", "STRUCT"]);
    if built_in.any(|taken| taken == name.text) || session.types.contains_key(&name.text) {
        return match if_not_exists {
            true => Ok(Effect::None),
            false => Err(name.span.invalid(format!("there is a type `{}` already", name.text))),
        };
    }
    session.declared = budget;
    Arc::make_mut(&mut session.types).insert(name.text.clone(), ty);
    Ok(Effect::None)
}

fn drop_type(session: &mut Session, name: &Name, if_exists: bool) -> Result<Effect> {
    match Arc::make_mut(&mut session.types).remove(&name.text).is_some() || if_exists {
        true => Ok(Effect::None),
        false => Err(name
            .span
            .invalid(format!("no type `{}`", name.text))
            .suggest(&name.text, session.types.keys())),
    }
}

fn explain(
    session: &Session,
    command: &Command,
    span: Span,
    statement: &Statement,
    environment: &dyn Environment,
) -> Result<Effect> {
    let plan = match command {
        Command::Select(select) => pull::push(session, environment, select, Extent::Endless)?.plan,
        _ => match execute(&mut session.clone(), command, statement, environment)? {
            Effect::Query(plan) => plan,
            _ => return Err(span.invalid("this statement starts no query, so it has no plan")),
        },
    };
    let text = statement.sql[span.start..span.end].to_owned();
    Ok(Effect::Explain(Explain::Statement { text, plan: plan.into() }))
}

fn noun(kind: RelationKind) -> &'static str {
    match kind {
        RelationKind::Stream => "stream",
        RelationKind::Table => "table",
    }
}
