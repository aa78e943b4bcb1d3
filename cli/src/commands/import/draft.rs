//! A statement on its way to being a resource, and all that it needs to stand alone.

use std::sync::Arc;

use weir_formats::Part;
use weir_plan::{Plan, Relation, RelationKind, Sink};
use weir_sql::{Effect, Environment, Session};

use super::edit::Sql;
use super::script::Origin;
use super::spell;

pub struct Draft {
    pub origin: Origin,
    pub comments: String,
    pub sql: Sql,
    /// The `SET` and `CREATE TYPE` statements that it needs.
    pub context: Vec<Arc<str>>,
    /// What it reads or inserts into, as those were when it ran.
    pub sources: Vec<Relation>,
    /// Those of them that have changed since, and that it declares for itself as they were.
    pub pinned: Vec<Relation>,
    /// What it creates, or inserts into.
    pub relation: Relation,
    pub plan: Option<Plan>,
    /// The script asks for the latest offset.
    pub starts_late: bool,
    pub is_paused: bool,
    /// The consumer group of ksqlDB's query.
    pub group: Option<String>,
}

impl Draft {
    pub fn inserts(&self) -> bool {
        matches!(self.plan, Some(Plan { sink: Sink::Insert(_), .. }))
    }

    pub fn creates(&self, name: &str) -> bool {
        !self.inserts() && self.relation.name == name
    }

    /// The plan, unless it writes no topic.
    pub fn writer(&self) -> Option<&Plan> {
        self.plan.as_ref().filter(|plan| plan.sink.written().is_some())
    }

    pub fn title(&self) -> String {
        format!("{}{}", if self.inserts() { "INSERT INTO " } else { "" }, self.relation.name)
    }

    /// Whether ksqlDB would give its query this id. Only `QUERY_ID` tells that of an INSERT.
    pub fn may_have_id(&self, id: &str) -> bool {
        let Some(plan) = &self.plan else { return false };
        let prefix = match (&plan.sink, self.relation.kind) {
            (Sink::Insert(_), _) => {
                return self
                    .sql
                    .property("QUERY_ID")
                    .is_some_and(|own| own.eq_ignore_ascii_case(id));
            }
            (Sink::Materialize(_), _) => "CST",
            (_, RelationKind::Stream) => "CSAS",
            (_, RelationKind::Table) => "CTAS",
        };
        is_numbered(id, &format!("{prefix}_{}", self.relation.name))
    }

    /// Whether it is an INSERT that ksqlDB gives an id of its own, such as `id`.
    pub fn may_be_numbered(&self, id: &str) -> bool {
        self.inserts() && self.sql.property("QUERY_ID").is_none() && is_numbered(id, "INSERTQUERY")
    }

    /// Makes it a declaration of what its query has written.
    pub fn stop(&mut self) {
        self.sql = Sql::new(spell::declaration(&self.relation));
        (self.plan, self.context, self.sources) = (None, Vec::new(), Vec::new());
    }

    /// Writes out the columns that came from a subject's latest schema. Those of a schema's id
    /// cannot change, and stay as they are.
    pub fn write_out_columns(&mut self, world: &dyn Environment) {
        if !self.sources.is_empty() {
            return;
        }
        let (relation, mut sql) = (&self.relation, self.sql.clone());
        let (has_key, has_value) = sql.declares();
        let parts = [
            (Part::Key, has_key, &relation.key_format, relation.schema.keys().collect()),
            (
                Part::Value,
                has_value,
                &relation.value_format,
                relation.schema.values().collect::<Vec<_>>(),
            ),
        ];
        let [keys, values] = parts.map(|(part, is_written, format, columns)| {
            if is_written || format.schema_id.is_some() || columns.is_empty() {
                return Vec::new();
            }
            let is_named = sql.property(&spell::property(part, "AVRO_SCHEMA_FULL_NAME")).is_some();
            if let (Some(name), false) = (&format.full_name, is_named) {
                sql.set_property(&spell::property(part, "SCHEMA_FULL_NAME"), name);
            }
            columns.into_iter().map(|column| spell::column(column, relation.kind)).collect()
        });
        if keys.len() + values.len() > 0 {
            sql.add_columns(&keys, &values);
            if self.is_made_by(&self.context, &sql, world) {
                self.sql = sql;
            }
        }
    }

    /// Keeps only the settings and types that make a difference to it.
    pub fn trim_context(&mut self, world: &dyn Environment) {
        for index in (0..self.context.len()).rev() {
            let mut fewer = self.context.clone();
            fewer.remove(index);
            if self.is_made_by(&fewer, &self.sql, world) {
                self.context = fewer;
            }
        }
    }

    /// A running query keeps the source that it was planned with. If a source has since changed
    /// in a way that matters, this declares the old one for the query alone.
    pub fn pin_sources(&mut self, session: &Session, world: &dyn Environment) {
        let now = |old: &Relation| session.relation(&old.name).unwrap_or(old).clone();
        let current: Vec<_> = self.sources.iter().map(now).collect();
        let changed = || self.sources.iter().zip(&current).filter(|(old, new)| old != new);
        let is_harmless = changed().next().is_none()
            || changed().all(|(old, new)| old.time == new.time)
                && evaluate(&current, &self.context, &self.sql, world)
                    .is_some_and(|(relation, _)| relation == self.relation);
        if !is_harmless {
            self.pinned = changed().map(|(old, _)| old.clone()).collect();
        }
    }

    /// The resource's SQL.
    pub fn script(&self) -> String {
        let subject = paragraphs("\n", [&*self.comments, self.sql.text()]);
        let pin =
            |old| format!("-- As it was when the query started.\n{}\n\n", spell::declaration(old));
        let pins: String = self.pinned.iter().map(pin).collect();
        pins + &paragraphs("\n\n", [&*self.context.join("\n"), &subject]) + "\n"
    }

    fn is_made_by(&self, context: &[Arc<str>], sql: &Sql, world: &dyn Environment) -> bool {
        evaluate(&self.sources, context, sql, world)
            .is_some_and(|(relation, plan)| relation == self.relation && plan == self.plan)
    }
}

/// What a statement makes, if it makes a stream, a table or a query.
pub fn outcome(effect: Effect) -> Option<(Relation, Option<Plan>)> {
    match effect {
        Effect::Declared(relation) => Some((relation, None)),
        Effect::Query(plan) => {
            Some((plan.sink.written().or(plan.sink.table())?.clone(), Some(plan)))
        }
        _ => None,
    }
}

/// Joins the texts that are not empty.
pub fn paragraphs<const N: usize>(between: &str, texts: [&str; N]) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join(between)
}

fn evaluate(
    sources: &[Relation],
    context: &[Arc<str>],
    sql: &Sql,
    world: &dyn Environment,
) -> Option<(Relation, Option<Plan>)> {
    let (mut session, mut effect) = (Session::default(), Effect::None);
    sources.iter().for_each(|source| session.declare(source.clone()));
    for text in context.iter().map(|text| &**text).chain([sql.text()]) {
        effect = session.execute(weir_sql::parse(text).ok()?.first()?, world).ok()?;
    }
    outcome(effect)
}

fn is_numbered(id: &str, stem: &str) -> bool {
    id.rsplit_once('_').is_some_and(|(start, number)| {
        start.eq_ignore_ascii_case(stem) && number.parse::<u64>().is_ok()
    })
}
