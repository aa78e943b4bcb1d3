//! Compiles the resources of one connection together, and after an edit only those that it touches.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_api::{CoPartitioning, Query, QueryKind};
use weir_formats::{Registered, Registry, RegistryError, SchemaText};
use weir_plan::RelationKind;
use weir_sql::{Environment, Script, Subject};

use super::outline::{Names, Outline};
use super::request::identity;
use crate::instance::Instance;
use crate::problem::{Problem, Reason};
use crate::record::inserts;

type Compiled = Result<Arc<Subject>, Problem>;

#[derive(Default)]
pub struct Catalog {
    pub entries: BTreeMap<Instance, Entry>,
    /// The resource that has each name.
    pub holders: BTreeMap<String, Instance>,
    /// By name, the resources whose SQL needs it.
    readers: BTreeMap<String, Vec<Instance>>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// The resource as it was when it was compiled.
    pub query: Arc<Query>,
    pub names: Arc<Names>,
    pub subject: Compiled,
    /// A digest of its SQL, and that of every resource upstream.
    pub origin: String,
}

/// Partitions are compared when a query is deployed, so a plan does not depend on Kafka.
pub struct RegistryOnly(pub Arc<dyn Registry>);

impl Environment for RegistryOnly {
    fn registry(&self) -> &dyn Registry {
        &*self.0
    }

    fn partitions(&self, _: &str) -> Option<u32> {
        None
    }
}

/// The registry of a connection whose clients cannot be made, with the reason.
pub struct Unreachable(pub String);

impl Registry for Unreachable {
    fn by_id(&self, _: u32) -> Result<SchemaText, RegistryError> {
        Err(RegistryError::Unavailable(self.0.clone()))
    }

    fn version(&self, _: &str, _: Option<i32>) -> Result<Registered, RegistryError> {
        Err(RegistryError::Unavailable(self.0.clone()))
    }

    fn register(&self, _: &str, _: &SchemaText) -> Result<u32, RegistryError> {
        Err(RegistryError::Unavailable(self.0.clone()))
    }
}

/// The subject of each of one connection's resources, which are given oldest first.
pub fn compile(queries: &[&Query], environment: &dyn Environment) -> Vec<Result<Subject, Problem>> {
    let names = queries.iter().map(|query| Arc::new(Names::of(&query.spec.sql))).collect();
    let unknown = vec![None; queries.len()];
    let subjects = subjects(queries, &Outline::new(queries, names), unknown, environment);
    subjects.into_iter().map(|subject| subject.map(Arc::unwrap_or_clone)).collect()
}

impl Catalog {
    /// The catalog of `members`. What this one has compiled from the same SQL is taken over.
    pub fn next(&self, mut members: Vec<Arc<Query>>, environment: &dyn Environment) -> Self {
        members.sort_by_key(|query| query.metadata.creation_timestamp.clone());
        let queries: Vec<_> = members.iter().map(Arc::as_ref).collect();
        let before: Vec<_> = queries.iter().map(|query| self.entry(query)).collect();
        let names = queries.iter().zip(&before).map(|(query, before)| match before {
            Some(entry) => entry.names.clone(),
            None => Arc::new(Names::of(&query.spec.sql)),
        });
        let outline = Outline::new(&queries, names.collect());
        let origins: Vec<_> = (0..queries.len()).map(|index| outline.origin(index)).collect();
        let known = before.iter().zip(&origins).map(|(before, origin)| {
            let subject = &before.filter(|entry| entry.origin == *origin)?.subject;
            let is_contested = subject.as_ref().is_err_and(|it| it.reason == Reason::NameConflict);
            (!is_contested).then(|| subject.clone())
        });
        let subjects = subjects(&queries, &outline, known.collect(), environment);

        let holder = |(name, index): (String, usize)| (name, Instance::of_query(queries[index]));
        let holders = outline.holders.into_iter().map(holder).collect();
        let parts = members.iter().zip(outline.names).zip(subjects).zip(origins);
        let entries = parts.map(|(((query, names), subject), origin)| {
            (Instance::of_query(query), Entry { query: query.clone(), names, subject, origin })
        });
        let mut catalog = Self { entries: entries.collect(), holders, readers: BTreeMap::new() };
        for (instance, entry) in &catalog.entries {
            for name in &entry.names.reads {
                catalog.readers.entry(name.clone()).or_default().push(instance.clone());
            }
        }
        catalog
    }

    /// The entry of this very spec, once it has been compiled.
    pub fn entry(&self, query: &Query) -> Option<&Entry> {
        let entry = self.entries.get(&Instance::of_query(query));
        entry.filter(|entry| version(&entry.query) == version(query))
    }

    pub fn is_of(&self, members: &[Arc<Query>]) -> bool {
        members.len() == self.entries.len() && members.iter().all(|it| self.entry(it).is_some())
    }

    /// The resources that have the names which `entry` reads.
    pub fn sources<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Instance> {
        entry.names.reads.iter().filter_map(|name| self.holders.get(name))
    }

    pub fn readers(&self, name: &str) -> &[Instance] {
        self.readers.get(name).map_or(&[], Vec::as_slice)
    }

    /// The resources to which this catalog is news after `old`: those that differ, and their sources.
    pub fn news<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = &'a Instance> {
        let is_new = |entry: &Entry| {
            old.entry(&entry.query).is_none_or(|was| {
                was.origin != entry.origin
                    || was.subject.as_ref().err() != entry.subject.as_ref().err()
            })
        };
        let changed = self.entries.iter().filter(move |(_, entry)| is_new(entry));
        changed.flat_map(|(instance, entry)| self.sources(entry).chain([instance]))
    }
}

impl Entry {
    pub fn state_version(&self) -> u32 {
        self.query.spec.state_version.unsigned_abs()
    }
}

fn version(query: &Query) -> (Option<&str>, Option<i64>) {
    (query.metadata.uid.as_deref(), query.metadata.generation)
}

/// Compiles the resources that are not `known`.
fn subjects(
    queries: &[&Query],
    outline: &Outline,
    mut known: Vec<Option<Compiled>>,
    environment: &dyn Environment,
) -> Vec<Compiled> {
    for (index, subject) in known.iter_mut().enumerate() {
        if let Some((name, holder)) = outline.rival(index) {
            *subject = Some(Err(Reason::NameConflict.because(format_args!(
                "{} `{}` already defines {name}; choose another name, or delete one of the two",
                queries[holder].kind,
                queries[holder].name(),
            ))));
        }
    }
    let unknown: Vec<_> = (0..known.len()).filter(|&index| known[index].is_none()).collect();
    // The error for a missing source suggests the nearest of all the names.
    let needed = if unknown.iter().any(|&index| outline.lacks_a_source(index)) {
        (0..known.len()).filter(|&index| outline.rival(index).is_none()).collect()
    } else {
        outline.ancestry(unknown)
    };
    let scripts = needed.iter().map(|&index| {
        let spec = &queries[index].spec;
        Script { sql: &spec.sql, repartitions: spec.co_partitioning == CoPartitioning::Repartition }
    });
    let results = weir_sql::compile_catalog(&Vec::from_iter(scripts), environment);
    for (index, result) in needed.into_iter().zip(results) {
        known[index].get_or_insert_with(|| check_kind(queries[index], &result?));
    }
    let mut subjects: Vec<_> = known.into_iter().flatten().collect();
    refuse_twins(queries, &mut subjects);
    subjects
}

fn check_kind(query: &Query, subject: &Subject) -> Compiled {
    let (what, kind) = match subject.relation.kind {
        RelationKind::Stream => ("stream", QueryKind::StreamQuery),
        RelationKind::Table => ("table", QueryKind::MaterializedTable),
    };
    if kind == query.kind {
        // A copy is smaller than what the compiler has grown.
        return Ok(Arc::new(subject.clone()));
    }
    let name = &subject.relation.name;
    Err(Reason::WrongKind.because(format_args!("{name} is a {what}; write `kind: {kind}`")))
}

/// Of the INSERTs that would be one query in Kafka, leaves the one that runs, or else the oldest.
fn refuse_twins(queries: &[&Query], subjects: &mut [Compiled]) {
    let insert = |(index, subject): (usize, &Compiled)| {
        let plan = subject.as_ref().ok()?.plan.as_ref().filter(|plan| inserts(plan))?;
        let id = identity(queries[index], "", plan);
        let had = queries[index].status.as_ref().and_then(|status| status.query_id.as_ref());
        let is_new = had.is_none_or(|had| !had.ends_with(id.as_str()));
        Some((id, is_new, index))
    };
    let mut all: Vec<_> = subjects.iter().enumerate().filter_map(insert).collect();
    all.sort();
    for twins in all.chunk_by(|a, b| a.0 == b.0) {
        let holder = queries[twins[0].2].name();
        for (id, _, index) in &twins[1..] {
            subjects[*index] = Err(Reason::NameConflict.because(format_args!(
                "StreamQuery `{holder}` is already the query {id}; give this one a name of its own, as in INSERT INTO … WITH (QUERY_ID='other') SELECT …, or delete one of the two"
            )));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{LARGE, Shop, TOTALS, query};

    const INSERT: &str =
        "INSERT INTO large SELECT id, region, amount FROM orders WHERE amount < 0;";

    #[test]
    fn an_edit_compiles_only_what_it_touches() {
        let mut shop = Shop::running();
        let subject = |shop: &Shop, name| shop.entry(name).subject.clone().unwrap();
        let (large, totals) = (subject(&shop, "large"), subject(&shop, "totals"));
        shop.put("totals", &TOTALS.replace("AS amount", "AS sum"));
        assert!(Arc::ptr_eq(&large, &subject(&shop, "large")));
        assert_ne!(totals, subject(&shop, "totals"));

        shop.put("large", &LARGE.replace(", amount FROM", " FROM"));
        assert_eq!(shop.entry("totals").subject.clone().unwrap_err().reason, Reason::InvalidSql);
    }

    #[test]
    fn a_missing_source_is_told_the_nearest_name_of_the_whole_catalog() {
        let mut shop = Shop::running();
        shop.put("copy", "CREATE STREAM copied AS SELECT * FROM lage;");
        let problem = shop.entry("copy").subject.clone().unwrap_err();
        assert!(problem.message.contains("LARGE"), "{problem}");
    }

    #[test]
    fn an_insert_is_known_by_its_target_and_sources_and_not_by_its_resource() {
        let mut shop = Shop::running();
        let id = |shop: &Shop, name| shop.record(name).unwrap().deployment.query.clone();
        let first = id(shop.put("refunds", INSERT).start("refunds"), "refunds");
        let problem = shop.put("renamed", INSERT).choose("renamed").unwrap_err();
        assert_eq!(problem.reason, Reason::NameConflict);
        assert!(problem.message.contains("`refunds`") && problem.message.contains("QUERY_ID"));
        assert_eq!(id(shop.delete("refunds").start("renamed"), "renamed"), first);

        let named = INSERT.replace("large", "large WITH (QUERY_ID='again')");
        assert_ne!(id(shop.put("again", &named).start("again"), "again"), first);
    }

    #[test]
    fn sql_that_needs_a_registry_waits_for_one_that_cannot_be_reached() {
        let sql = "CREATE STREAM s WITH (kafka_topic='s', value_format='AVRO');";
        let environment = RegistryOnly(Arc::new(Unreachable("no Secret".into())));
        let problem = compile(&[&query("s", sql)], &environment).remove(0).unwrap_err();
        assert_eq!(problem.reason, Reason::RegistryUnavailable);
        assert!(problem.message.contains("no Secret"), "{problem}");
    }
}
