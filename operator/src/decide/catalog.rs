//! Compiles the resources of one connection together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_api::{CoPartitioning, Query, QueryKind};
use weir_formats::Registry;
use weir_plan::RelationKind;
use weir_sql::{Environment, Script, Statement, Subject};

use crate::digest::Digest;
use crate::instance::Instance;
use crate::problem::{Problem, Reason};

pub type Catalog = BTreeMap<Instance, Entry>;

#[derive(Clone, Debug)]
pub struct Entry {
    /// The resource as it was when it was compiled.
    pub query: Arc<Query>,
    pub subject: Result<Subject, Problem>,
    pub lineage: Digest,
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

/// The subject of each of one connection's resources, which are given oldest first.
pub fn compile(queries: &[&Query], environment: &dyn Environment) -> Vec<Result<Subject, Problem>> {
    Outline::of(queries).compile(queries, environment)
}

pub fn catalog(mut members: Vec<Arc<Query>>, environment: &dyn Environment) -> Catalog {
    members.sort_by_key(|query| query.metadata.creation_timestamp.clone());
    let queries: Vec<_> = members.iter().map(Arc::as_ref).collect();
    let outline = Outline::of(&queries);
    let texts: Vec<_> = queries.iter().map(|query| Digest::of(&query.spec.sql)).collect();
    let subjects = outline.compile(&queries, environment);
    let entry = |(index, (query, subject)): (usize, (&Arc<Query>, _))| {
        let upstream: BTreeSet<_> = outline.ancestry(index).map(|other| &texts[other]).collect();
        let lineage = Digest::of(&upstream);
        (Instance::of_query(query), Entry { query: query.clone(), subject, lineage })
    };
    members.iter().zip(subjects).enumerate().map(entry).collect()
}

/// All that compiling takes from a resource.
pub fn input(query: &Query) -> (Option<&str>, &str, bool) {
    let repartitions = query.spec.co_partitioning == CoPartitioning::Repartition;
    (query.metadata.uid.as_deref(), &query.spec.sql, repartitions)
}

/// The names that each resource defines and reads, which are known even if it does not compile.
struct Outline {
    defines: Vec<Option<String>>,
    reads: Vec<Vec<String>>,
    /// The resource that has each name.
    holders: BTreeMap<String, usize>,
}

impl Outline {
    fn of(queries: &[&Query]) -> Self {
        let names = |query: &&Query| {
            let statements = weir_sql::parse(&query.spec.sql).unwrap_or_default();
            let reads = statements.iter().flat_map(Statement::reads).map(str::to_owned).collect();
            (statements.last().and_then(Statement::defines).map(str::to_owned), reads)
        };
        let (defines, reads): (Vec<_>, Vec<_>) = queries.iter().map(names).unzip();
        // A resource keeps the name that it has, even if an older one is edited to want it.
        let had = |index: usize| queries[index].status.as_ref().and_then(|it| it.subject.as_ref());
        let mut order: Vec<_> = (0..queries.len()).collect();
        order.sort_by_key(|&index| had(index) != defines[index].as_ref());
        let named = order.into_iter().rev().filter_map(|it| Some((defines[it].clone()?, it)));
        let mut holders = BTreeMap::new();
        holders.extend(named);
        Self { defines, reads, holders }
    }

    /// The name that a resource wants and the resource that has it, if that is another.
    fn rival(&self, index: usize) -> Option<(&str, usize)> {
        let name = self.defines[index].as_ref()?;
        Some((name.as_str(), self.holders[name])).filter(|(_, holder)| *holder != index)
    }

    /// A resource, and all that it reads from, however indirectly.
    fn ancestry(&self, index: usize) -> impl Iterator<Item = usize> {
        let (mut seen, mut pending) = (BTreeSet::from([index]), vec![index]);
        while let Some(next) = pending.pop() {
            let sources = self.reads[next].iter().filter_map(|name| self.holders.get(name));
            pending.extend(sources.filter(|&&source| seen.insert(source)));
        }
        seen.into_iter()
    }

    fn compile(
        &self,
        queries: &[&Query],
        environment: &dyn Environment,
    ) -> Vec<Result<Subject, Problem>> {
        let unrivalled =
            queries.iter().enumerate().filter(|(index, _)| self.rival(*index).is_none());
        let scripts = unrivalled.map(|(_, query)| {
            let (_, sql, repartitions) = input(query);
            Script { sql, repartitions }
        });
        let scripts: Vec<_> = scripts.collect();
        let mut results = weir_sql::compile_catalog(&scripts, environment).into_iter();
        let subject = |(index, query): (usize, &&Query)| match self.rival(index) {
            Some((name, holder)) => Err(Reason::NameConflict.because(format_args!(
                "{} `{}` already defines {name}; choose another name, or delete one of the two",
                queries[holder].kind,
                queries[holder].name(),
            ))),
            None => check_kind(query, results.next().expect("a result for each script")?),
        };
        queries.iter().enumerate().map(subject).collect()
    }
}

fn check_kind(query: &Query, subject: Subject) -> Result<Subject, Problem> {
    let (what, kind) = match subject.relation.kind {
        RelationKind::Stream => ("stream", QueryKind::StreamQuery),
        RelationKind::Table => ("table", QueryKind::MaterializedTable),
    };
    if kind == query.kind {
        return Ok(subject);
    }
    let name = &subject.relation.name;
    Err(Reason::WrongKind.because(format_args!("{name} is a {what}; write `kind: {kind}`")))
}
