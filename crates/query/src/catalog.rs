//! The streams and tables that requests can name. Nothing else can be reached through them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_plan::Relation;
use weir_runtime::{Deployment, Monitor};
use weir_sql::Session;

use crate::{Error, ErrorKind, Table, Workers};

/// One resource. The gateway's catalog file is a JSON array of these.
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
    pub deployment: Option<Arc<Deployment>>,
    /// The `host:port` of its sidecars, with `{ordinal}` for a worker's number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peers: Option<String>,
}

impl Entry {
    pub fn new(relation: Relation, deployment: Option<Arc<Deployment>>) -> Self {
        Self { relation, sql: String::new(), read_only: false, deployment, peers: None }
    }
}

#[derive(Default)]
pub struct Catalog {
    pub(crate) session: Session,
    pub(crate) entries: Vec<(Entry, Option<Monitor>)>,
    tables: BTreeMap<String, Arc<Table>>,
}

impl Catalog {
    /// A catalog with the relations, types and settings of `session`, and no running query.
    pub fn new(session: Session) -> Self {
        Self { session, ..Self::default() }
    }

    /// `monitor` is given when the entry's only worker is in this process.
    pub fn add(&mut self, entry: Entry, monitor: Option<Monitor>) {
        let name = &entry.relation.name;
        if entry.read_only {
            self.session.declare_source(entry.relation.clone());
        } else if self.session.relation(name).is_none() {
            self.session.declare(entry.relation.clone());
        }
        let peers = entry.peers.as_deref().map(|peers| Workers::Pods(peers.into()));
        if let Some(workers) = monitor.clone().map(Workers::InProcess).or(peers)
            && let Some(deployment) = &entry.deployment
            && let Some(table) = Table::new(deployment, workers)
        {
            self.tables.insert(name.clone(), Arc::new(table));
        }
        self.entries.push((entry, monitor));
    }

    /// The relation of this name or else, as SQL reads an unquoted name, of its upper case.
    pub(crate) fn relation(&self, name: &str) -> Result<&Relation, Error> {
        let quoted = || self.session.relation(name.strip_prefix('`')?.strip_suffix('`')?);
        let folded = || self.session.relation(&name.to_uppercase());
        self.session.relation(name).or_else(quoted).or_else(folded).ok_or_else(|| {
            ErrorKind::BadRequest
                .because(format_args!("no stream or table `{name}` in the catalog"))
        })
    }

    pub(crate) fn table(&self, relation: &Relation) -> Result<Arc<Table>, Error> {
        self.tables.get(&relation.name).cloned().ok_or_else(|| {
            ErrorKind::BadStatement.because(format_args!(
                "no running query keeps the rows of `{}`; declare a table with CREATE SOURCE TABLE, \
                 derive one with CREATE TABLE … AS SELECT, or add EMIT CHANGES",
                relation.name
            ))
        })
    }

    /// The entries that have a query.
    pub(crate) fn queries(&self) -> impl Iterator<Item = Query<'_>> {
        self.entries.iter().filter_map(|(entry, monitor)| {
            let deployment = entry.deployment.as_deref()?;
            Some(Query { entry, deployment, monitor: monitor.as_ref() })
        })
    }
}

/// A persistent query.
#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub entry: &'a Entry,
    pub deployment: &'a Deployment,
    pub monitor: Option<&'a Monitor>,
}

impl FromIterator<Entry> for Catalog {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut catalog = Self::default();
        entries.into_iter().for_each(|entry| catalog.add(entry, None));
        catalog
    }
}
