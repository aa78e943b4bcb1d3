//! The streams and tables that requests can name. Nothing else can be reached through them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_plan::Relation;
use weir_runtime::{Deployment, Monitors};
use weir_sql::Session;

use crate::outline::Role;
use crate::prepared::Prepared;
use crate::{Error, ErrorKind, Outline, Stamp, Table, Workers};

/// One resource. The gateway's catalog is a folder of these, as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// What the resource declares, creates or inserts into.
    pub relation: Relation,
    #[serde(default)]
    pub sql: String,
    /// Declared with `CREATE SOURCE`, so that nothing may be inserted.
    #[serde(default)]
    pub read_only: bool,
    /// Absent for a bare declaration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<Arc<Outline>>,
    /// The `host:port` of its sidecars, with `{ordinal}` for a worker's number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peers: Option<String>,
}

impl Entry {
    pub fn declared(relation: Relation) -> Self {
        Self { relation, sql: String::new(), read_only: false, query: None, peers: None }
    }

    /// What a worker can say of its resource. `None` if its rows go to a caller.
    pub fn running(deployment: &Deployment) -> Option<Self> {
        let sink = &deployment.plan.sink;
        Some(Self {
            read_only: sink.written().is_none(),
            query: Some(Outline::of(deployment).into()),
            ..Self::declared(sink.written().or(sink.table())?.clone())
        })
    }

    pub fn stamp(&self) -> Option<Stamp> {
        self.query.as_ref().map(|query| query.stamp(&self.relation))
    }

    fn inserts(&self) -> bool {
        self.query.as_ref().is_some_and(|query| query.role == Role::Inserts)
    }
}

#[derive(Clone, Default)]
pub struct Catalog {
    pub(crate) session: Session,
    entries: Vec<(Arc<Entry>, Option<Monitors>)>,
    tables: BTreeMap<String, Arc<Table>>,
    pub(crate) prepared: Prepared,
}

/// A persistent query.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub entry: &'a Entry,
    pub outline: &'a Outline,
    pub monitors: Option<&'a Monitors>,
}

impl Catalog {
    /// A catalog with the relations, types and settings of `session`, and no running query.
    pub fn new(session: Session) -> Self {
        Self { session, ..Self::default() }
    }

    /// `monitors` are given when the entry's only worker is in this process.
    pub fn add(&mut self, entry: Entry, monitors: Option<Monitors>) {
        self.declare(&entry, monitors.as_ref());
        self.entries.push((entry.into(), monitors));
    }

    /// The catalog with what a worker has said of its query, if that is news.
    pub fn with(&self, news: Entry) -> Option<Self> {
        let (id, stamp) = (&news.query.as_ref()?.id, news.stamp()?);
        let is_it = |entry: &Entry| entry.query.as_ref().is_some_and(|query| query.id == *id);
        let at = self.entries.iter().position(|(entry, _)| is_it(entry))?;
        let (old, monitors) = &self.entries[at];
        old.stamp().filter(|known| *known != stamp && !known.is_after(stamp))?;

        let entry = Entry { relation: news.relation, query: news.query, ..Entry::clone(old) };
        let mut catalog = self.clone();
        catalog.declare(&entry, monitors.as_ref());
        catalog.entries[at].0 = entry.into();
        Some(catalog)
    }

    fn declare(&mut self, entry: &Entry, monitors: Option<&Monitors>) {
        self.prepared = Prepared::default();
        let name = &entry.relation.name;
        if entry.read_only {
            self.session.declare_source(entry.relation.clone());
        } else if self.session.relation(name) != Some(&entry.relation)
            && !(entry.inserts() && self.definition(name).is_some())
        {
            self.session.declare(entry.relation.clone());
        }
        let peers = entry.peers.as_deref().map(|peers| Workers::Pods(peers.into()));
        if let Some(workers) = monitors.cloned().map(Workers::InProcess).or(peers)
            && let Some(table) = Table::new(entry, workers)
        {
            self.tables.insert(name.clone(), Arc::new(table));
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|(entry, _)| &**entry)
    }

    /// The resource that declares or creates a relation.
    pub fn definition(&self, name: &str) -> Option<&Entry> {
        self.entries().find(|entry| entry.relation.name == name && !entry.inserts())
    }

    /// The relation of this name or else, as SQL reads an unquoted name, of its upper case.
    pub fn relation(&self, name: &str) -> Result<&Relation, Error> {
        let quoted = || self.session.relation(name.strip_prefix('`')?.strip_suffix('`')?);
        let folded = || self.session.relation(&name.to_uppercase());
        self.session.relation(name).or_else(quoted).or_else(folded).ok_or_else(|| {
            ErrorKind::BadRequest
                .because(format_args!("no stream or table `{name}` in the catalog"))
        })
    }

    pub fn table(&self, name: &str) -> Result<Arc<Table>, Error> {
        self.tables.get(name).cloned().ok_or_else(|| {
            ErrorKind::BadStatement.because(format_args!(
                "no running query keeps the rows of `{name}`; declare a table with CREATE SOURCE TABLE, \
                 derive one with CREATE TABLE … AS SELECT, or add EMIT CHANGES"
            ))
        })
    }

    /// The entries that have a query.
    pub(crate) fn queries(&self) -> impl Iterator<Item = Query<'_>> {
        self.entries.iter().filter_map(|(entry, monitors)| {
            Some(Query { entry, outline: entry.query.as_deref()?, monitors: monitors.as_ref() })
        })
    }
}

impl FromIterator<Entry> for Catalog {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut catalog = Self::default();
        entries.into_iter().for_each(|entry| catalog.add(entry, None));
        catalog
    }
}
