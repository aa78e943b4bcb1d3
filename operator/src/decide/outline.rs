//! The names that each resource defines and reads, which are known even if it does not compile.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_api::Query;
use weir_sql::Statement;

use crate::digest::Digest;

/// What one resource's SQL says.
#[derive(Debug)]
pub struct Names {
    text: Digest,
    /// Its subject, unless it inserts.
    pub defines: Option<String>,
    /// What it needs of the catalog: its sources, and an INSERT's target.
    pub reads: BTreeSet<String>,
}

/// Resources are numbered by their place in the list that it is made of.
pub struct Outline {
    pub names: Vec<Arc<Names>>,
    /// The resource that has each name.
    pub holders: BTreeMap<String, usize>,
}

impl Names {
    pub fn of(sql: &str) -> Self {
        let statements = weir_sql::parse(sql).unwrap_or_default();
        let (mut private, mut reads) = (BTreeSet::new(), BTreeSet::new());
        for statement in &statements {
            let shared = statement.reads().into_iter().filter(|name| !private.contains(name));
            reads.extend(shared.map(str::to_owned));
            private.extend(statement.defines());
        }
        let defines = statements.last().and_then(Statement::defines).map(str::to_owned);
        Self { text: Digest::of(&sql), defines, reads }
    }
}

impl Outline {
    /// `queries` are given oldest first, each with its `names`.
    pub fn new(queries: &[&Query], names: Vec<Arc<Names>>) -> Self {
        // A resource keeps the name that it has, even if an older one is edited to want it.
        let had = |index: usize| queries[index].status.as_ref().and_then(|it| it.subject.as_ref());
        let mut order: Vec<_> = (0..queries.len()).collect();
        order.sort_by_key(|&index| had(index) != names[index].defines.as_ref());
        let named = order.into_iter().rev().filter_map(|it| Some((names[it].defines.clone()?, it)));
        let mut holders = BTreeMap::new();
        holders.extend(named);
        Self { names, holders }
    }

    /// The name that a resource wants and the resource that has it, if that is another.
    pub fn rival(&self, index: usize) -> Option<(&str, usize)> {
        let name = self.names[index].defines.as_ref()?;
        Some((name.as_str(), self.holders[name])).filter(|(_, holder)| *holder != index)
    }

    pub fn lacks_a_source(&self, index: usize) -> bool {
        self.names[index].reads.iter().any(|name| !self.holders.contains_key(name))
    }

    /// The resources, and all that they read from, however indirectly.
    pub fn ancestry(&self, mut pending: Vec<usize>) -> BTreeSet<usize> {
        let mut seen = BTreeSet::from_iter(pending.iter().copied());
        while let Some(next) = pending.pop() {
            let sources = self.names[next].reads.iter().filter_map(|name| self.holders.get(name));
            pending.extend(sources.filter(|&&source| seen.insert(source)));
        }
        seen
    }

    /// A digest of all the SQL that a resource's plan is made from.
    pub fn origin(&self, index: usize) -> String {
        let texts = self.ancestry(vec![index]).into_iter().map(|other| &self.names[other].text);
        Digest::of(&BTreeSet::from_iter(texts)).to_string()
    }
}
