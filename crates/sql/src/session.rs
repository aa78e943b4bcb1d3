//! What statements have declared so far: relations, types, settings and variables.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_plan::Relation;
use weir_types::SqlType;

use crate::effect::Effect;
use crate::error::{Error, ErrorKind, Result, Span};
use crate::settings::{OffsetReset, Settings};
use crate::syntax::ast::Name;
use crate::syntax::{Statement, Variables};
use crate::typing::types::Budget;
use crate::{Environment, statements};

/// A clone shares its relations and types, so one for each request is cheap.
#[derive(Clone, Debug, Default)]
pub struct Session {
    entries: Arc<BTreeMap<String, Arc<Entry>>>,
    pub(crate) types: Arc<BTreeMap<String, SqlType>>,
    pub(crate) settings: Settings,
    pub(crate) variables: Variables,
    pub(crate) declared: Budget,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub relation: Relation,
    /// From `CREATE SOURCE`.
    pub read_only: bool,
    /// What the query that made it reads; nothing, if it was declared on a topic.
    pub sources: Vec<String>,
    /// The count that its topic has, or will have when it is created.
    pub partitions: Option<u32>,
}

impl Entry {
    pub fn declared(relation: Relation, read_only: bool) -> Self {
        Self { partitions: relation.topic.partitions, relation, read_only, sources: Vec::new() }
    }
}

impl Session {
    /// A statement that fails leaves the session as it was.
    pub fn execute(
        &mut self,
        statement: &Statement,
        environment: &dyn Environment,
    ) -> Result<Effect> {
        statement
            .command(&self.variables)
            .and_then(|command| statements::execute(self, &command, statement, environment))
            .map_err(|error| error.within(&statement.sql))
    }

    /// The statement's text with its variables filled in, so that it can run where they are not defined.
    pub fn substitute(&self, statement: &Statement) -> Result<String> {
        statement.substituted(&self.variables).map_err(|error| error.within(&statement.sql))
    }

    /// Adds a relation that was compiled elsewhere.
    pub fn declare(&mut self, relation: Relation) {
        self.insert(Entry::declared(relation, false).into());
    }

    /// Adds a relation that nothing may write, as `CREATE SOURCE` does.
    pub fn declare_source(&mut self, relation: Relation) {
        self.insert(Entry::declared(relation, true).into());
    }

    pub fn relation(&self, name: &str) -> Option<&Relation> {
        self.entry_named(name).map(|entry| &entry.relation)
    }

    /// In the order of their names.
    pub fn relations(&self) -> impl Iterator<Item = &Relation> {
        self.entries().map(|entry| &entry.relation)
    }

    /// Whether `CREATE SOURCE` made the relation.
    pub fn is_source(&self, name: &str) -> bool {
        self.entry_named(name).is_some_and(|entry| entry.read_only)
    }

    pub fn types(&self) -> &BTreeMap<String, SqlType> {
        &self.types
    }

    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.variables
    }

    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.settings.values
    }

    /// As `SET` does.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        self.settings.set(name, Some(value), Span::default())
    }

    /// As `DEFINE` does.
    pub fn define(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_uppercase(), value.to_owned());
    }

    /// The value of `auto.offset.reset`, if it is set.
    pub fn offset_reset(&self) -> Option<OffsetReset> {
        self.settings.offset_reset()
    }

    pub(crate) fn insert(&mut self, entry: Arc<Entry>) {
        Arc::make_mut(&mut self.entries).insert(entry.relation.name.clone(), entry);
    }

    pub(crate) fn remove(&mut self, name: &str) {
        Arc::make_mut(&mut self.entries).remove(name);
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().map(Arc::as_ref)
    }

    pub(crate) fn entry_named(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name).map(Arc::as_ref)
    }

    pub(crate) fn entry(&self, name: &Name) -> Result<&Entry> {
        self.entry_named(&name.text).ok_or_else(|| missing(name, self.entries.keys()))
    }

    /// How many partitions a relation's topic has, or will have.
    pub(crate) fn partitions(&self, name: &str, environment: &dyn Environment) -> Option<u32> {
        let entry = self.entry_named(name)?;
        environment.partitions(&entry.relation.topic.name).or(entry.partitions)
    }
}

pub(crate) fn missing<S: AsRef<str>>(name: &Name, known: impl IntoIterator<Item = S>) -> Error {
    name.span
        .error(
            ErrorKind::MissingSource(name.text.clone()),
            format!("no stream or table `{}`", name.text),
        )
        .fix("declare it with CREATE STREAM or CREATE TABLE")
        .suggest(&name.text, known)
}
