//! Runs statements in order, as ksqlDB did, and keeps a draft of each thing that is left at the end.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use anyhow::{Result, ensure};
use weir_formats::Part;
use weir_sql::{Effect, Environment, ErrorKind, OffsetReset, Session, has_effect};

use super::draft::{Draft, outcome, paragraphs};
use super::edit::Sql;
use super::report::Report;
use super::script::Piece;
use super::spell::{self, quoted};

/// The first words of statements that leave nothing behind, and why each is left out.
const PASSING: [(&[&str], &str); 2] = [
    (
        &["SELECT", "SHOW", "LIST", "DESCRIBE", "EXPLAIN", "PRINT", "ASSERT", "EXIT ;"],
        "it makes no stream, table or query",
    ),
    (&["PAUSE", "RESUME"], "a resource is paused by `suspend: true`"),
];

pub struct Replay<'a> {
    world: &'a dyn Environment,
    session: Session,
    /// For each type, the statements that make it and those that it is made of.
    types: BTreeMap<String, Vec<Arc<str>>>,
    /// Those of statements that make no resource, which go to the next that does.
    comments: Vec<String>,
    pub drafts: Vec<Draft>,
    pub report: Report,
}

impl<'a> Replay<'a> {
    pub fn new(world: &'a dyn Environment) -> Self {
        Self {
            world,
            session: Session::default(),
            types: BTreeMap::new(),
            comments: Vec::new(),
            drafts: Vec::new(),
            report: Report::default(),
        }
    }

    pub fn define(&mut self, name: &str, value: &str) {
        self.session.define(name, value);
    }

    /// Forgets the settings so far, and takes those of these that Weir understands.
    pub fn set_only<'s>(&mut self, settings: impl Iterator<Item = (&'s str, String)>) {
        for name in self.session.properties().clone().keys() {
            let unset = weir_sql::parse(&format!("UNSET {};", quoted(name)));
            unset.iter().flatten().for_each(|it| _ = self.session.execute(it, self.world));
        }
        let settings = settings.filter(|(name, _)| has_effect(name));
        settings.for_each(|(name, value)| _ = self.session.set(name, &value));
    }

    /// Notes why a statement cannot be carried over. It fails only if asking again might help.
    pub fn run(&mut self, piece: &Piece) -> Result<()> {
        let Piece { origin, comments, sql } = piece;
        let creates = sql.starts("CREATE") && !sql.is_about_connector();
        if !creates && (!sql.starts("INSERT") || sql.inserts_values()) {
            let own = [comments, sql.remark()].into_iter().filter(|it| !it.is_empty());
            self.comments.extend(own.map(str::to_owned));
        }
        let passing = PASSING.iter().find_map(|(phrases, why)| {
            phrases.iter().any(|phrase| sql.starts(phrase)).then(|| (sql.names().next(), *why))
        });
        let is_unparsed = sql.is_about_connector() || sql.inserts_values() || passing.is_some();
        if is_unparsed && sql.runs_on() {
            let why = "it runs on into what follows; close its quotes, and end it with `;`";
            self.report.lose(origin, sql.names().next().unwrap_or_default(), why);
        } else if sql.is_about_connector() {
            self.report.connector(origin, sql.subject().unwrap_or_default(), sql.starts("CREATE"));
        } else if sql.inserts_values() {
            let what = format!("INSERT INTO {} VALUES", sql.subject().unwrap_or_default());
            self.report.skip(
                origin,
                &what,
                "it writes a record once; `weir sql` can write it again",
            );
        } else if let Some((verb, why)) = passing {
            self.report.skip(origin, verb.unwrap_or_default(), why);
        } else if let Err(error) = self.execute(piece) {
            ensure!(*error.kind() != ErrorKind::Unavailable, "{origin}: {}", error.message());
            self.refuse(piece, &error);
        }
        Ok(())
    }

    pub fn finish(mut self) -> (Vec<Draft>, Report) {
        self.drafts.iter_mut().for_each(|draft| draft.pin_sources(&self.session, self.world));
        if let Some(last) = self.drafts.last_mut() {
            last.sql = Sql::new(paragraphs("\n\n", [last.sql.text(), &self.comments.join("\n\n")]));
        }
        (self.drafts, self.report)
    }

    fn execute(&mut self, piece: &Piece) -> Result<(), weir_sql::Error> {
        let Some(statement) = weir_sql::parse(piece.sql.text())?.pop() else { return Ok(()) };
        let filled = self.session.substitute(&statement)?;
        let mut sql = Sql::new(paragraphs(" ", [&filled, piece.sql.remark()]));
        if sql.starts("ALTER") {
            return self.alter(piece, &sql);
        }
        let lost_id = undo_server_additions(&mut sql);
        let Some(statement) = weir_sql::parse(sql.text())?.pop() else { return Ok(()) };
        let sources = statement.reads().into_iter().filter_map(|it| self.session.relation(it));
        let mut sources: Vec<_> = sources.cloned().collect();
        sources.sort_by(|a, b| a.name.cmp(&b.name));
        sources.dedup();

        let effect = match self.session.execute(&statement, self.world) {
            // Scripts often start by clearing away what an earlier run made.
            Err(error)
                if sql.starts("DROP") && matches!(error.kind(), ErrorKind::MissingSource(_)) =>
            {
                Effect::None
            }
            effect => effect?,
        };
        let name = sql.subject().unwrap_or_default().to_owned();
        sql.make_unconditional();
        if let Some(setting) = sql.string_after("SET") {
            self.report.setting(setting);
        } else if sql.starts("CREATE TYPE") {
            let mut statements = self.types_in(&sql);
            statements.push(paragraphs("\n", [&piece.comments, sql.text()]).into());
            self.types.entry(name).or_insert(statements);
        } else if sql.starts("DROP TYPE") {
            self.types.remove(&name);
        } else if sql.starts("DROP") {
            let uses = |draft: &Draft| draft.sources.iter().any(|source| source.name == name);
            self.drafts.retain(|draft| !(draft.creates(&name) || draft.inserts() && uses(draft)));
            self.report.forget(&name);
            self.report.forget(&format!("INSERT INTO {name}"));
        } else if let Effect::Terminate(id) = &effect {
            self.terminate(piece, id.as_deref());
        } else if let Some((relation, plan)) = outcome(effect) {
            if lost_id {
                self.report.without_schema_id.insert(relation.name.clone());
            }
            let draft = Draft {
                origin: piece.origin.clone(),
                comments: piece.comments.clone(),
                context: [self.settings(), self.types_in(&sql)].concat(),
                sql,
                sources,
                pinned: Vec::new(),
                relation,
                plan,
                starts_late: self.session.offset_reset() == Some(OffsetReset::Latest),
                is_paused: false,
                group: None,
            };
            self.add(draft);
        }
        Ok(())
    }

    fn add(&mut self, mut draft: Draft) {
        let earlier = take(&mut self.comments).join("\n\n");
        draft.comments = paragraphs("\n\n", [&earlier, &draft.comments]);
        draft.write_out_columns(self.world);
        draft.trim_context(self.world);
        if draft.inserts() {
            return self.drafts.push(draft);
        }
        self.report.forget(&draft.relation.name);
        match self.drafts.iter_mut().find(|old| old.creates(&draft.relation.name)) {
            Some(old) => {
                if !draft.comments.contains(&old.comments) {
                    draft.comments = paragraphs("\n", [&old.comments, &draft.comments]);
                }
                *old = draft;
            }
            None => self.drafts.push(draft),
        }
    }

    /// The statements that make the present settings, of those that have an effect.
    fn settings(&self) -> Vec<Arc<str>> {
        let settings = self.session.properties().iter().filter(|(name, _)| has_effect(name));
        settings
            .map(|(name, value)| format!("SET {} = {};", quoted(name), quoted(value)).into())
            .collect()
    }

    /// The statements that make the types whose names are in `sql`.
    fn types_in(&self, sql: &Sql) -> Vec<Arc<str>> {
        let mut statements = Vec::new();
        for statement in sql.names().filter_map(|name| self.types.get(name)).flatten() {
            if !statements.contains(statement) {
                statements.push(statement.clone());
            }
        }
        statements
    }

    fn alter(&mut self, piece: &Piece, alter: &Sql) -> Result<(), weir_sql::Error> {
        let name = alter.subject().unwrap_or_default();
        match self.drafts.iter().find(|draft| draft.creates(name) && draft.sql.has_columns()) {
            Some(draft) => {
                let mut sql = draft.sql.clone();
                sql.add_columns(&[], &alter.added_columns());
                sql.make_replacing();
                self.execute(&Piece {
                    origin: draft.origin.clone(),
                    comments: String::new(),
                    sql,
                })?;
            }
            None => self.report.lose(
                &piece.origin,
                &format!("ALTER {name}"),
                "no statement before it lists those columns; add the new ones to the resource",
            ),
        }
        Ok(())
    }

    fn terminate(&mut self, piece: &Piece, id: Option<&str>) {
        let what = format!("TERMINATE {}", id.unwrap_or("ALL"));
        let stops = |draft: &Draft| match id {
            Some(id) => draft.may_have_id(id) || draft.may_be_numbered(id),
            None => draft.writer().is_some(),
        };
        let count = self.drafts.iter().filter(|draft| stops(draft)).count();
        if id.is_some() && count > 1 {
            let why = "the id does not tell which INSERT it stops; delete that one's resource";
            return self.report.lose(&piece.origin, &what, why);
        } else if count == 0 {
            return self.report.skip(
                &piece.origin,
                &what,
                "no such query has been started before it",
            );
        }
        self.drafts.retain(|draft| !(draft.inserts() && stops(draft)));
        self.drafts.iter_mut().filter(|draft| stops(draft)).for_each(Draft::stop);
    }

    fn refuse(&mut self, Piece { origin, sql, .. }: &Piece, error: &weir_sql::Error) {
        let filled = weir_sql::parse(sql.text()).ok().and_then(|mut all| all.pop());
        let filled = filled.and_then(|it| self.session.substitute(&it).ok()).map(Sql::new);
        let verb = sql.names().next().unwrap_or("a statement");
        let what = match (verb, filled.as_ref().unwrap_or(sql).subject()) {
            ("CREATE", Some(name)) => name.to_owned(),
            ("INSERT", Some(name)) => format!("INSERT INTO {name}"),
            (_, Some(name)) => format!("{verb} {name}"),
            (_, None) => verb.to_owned(),
        };
        // What it replaces no longer runs.
        if sql.starts("CREATE OR REPLACE") {
            self.drafts.retain(|draft| !draft.creates(&what));
        }
        self.report.refuse(&origin.below(error.position().0 - 1), &what, error);
    }
}

/// A server lists statements with properties that it has added, and would not take back. Returns
/// whether a schema's id had to go, as its columns are written out too.
fn undo_server_additions(sql: &mut Sql) -> bool {
    if sql.property("CLEANUP_POLICY") == Some("compact") && sql.count("CREATE STREAM") == 0 {
        sql.remove_property("RETENTION_MS");
    }
    sql.remove_property("CLEANUP_POLICY");
    let (has_key, has_value) = sql.declares();
    let mut lost_id = false;
    for (part, is_written) in [(Part::Key, has_key), (Part::Value, has_value)] {
        let id = spell::property(part, "SCHEMA_ID");
        if is_written && sql.property(&id).is_some() {
            sql.remove_property(&id);
            lost_id = true;
        }
    }
    lost_id
}
