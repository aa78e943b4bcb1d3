//! The record of every query, found by the query, by what it reads, or by what it writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::instance::Instance;
use crate::record::Record;

#[derive(Default)]
pub struct Records {
    by_query: BTreeMap<Instance, Arc<Record>>,
    by_role: BTreeMap<Role, BTreeSet<Instance>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The stream or table of this name.
    Reads(String),
    /// The topic of this name.
    Writes(String),
}

impl Records {
    pub fn get(&self, query: &Instance) -> Option<&Arc<Record>> {
        self.by_query.get(query)
    }

    /// The queries of every namespace whose running plan, or its rebuild, has the role.
    pub fn that(&self, role: Role) -> impl Iterator<Item = (&Instance, &Record)> {
        let queries = self.by_role.get(&role).into_iter().flatten();
        queries.map(|query| (query, &*self.by_query[query]))
    }

    pub fn insert(&mut self, query: &Instance, record: &Record) {
        self.remove(query);
        for role in roles(record) {
            self.by_role.entry(role).or_default().insert(query.clone());
        }
        // A copy has none of the room to spare that parsing and planning leave in every list.
        self.by_query.insert(query.clone(), Arc::new(record.clone()));
    }

    pub fn remove(&mut self, query: &Instance) {
        let Some(record) = self.by_query.remove(query) else { return };
        for role in roles(&record) {
            let mut queries = self.by_role.remove(&role).unwrap_or_default();
            queries.remove(query);
            self.by_role.extend((!queries.is_empty()).then_some((role, queries)));
        }
    }
}

fn roles(record: &Record) -> impl Iterator<Item = Role> {
    let running = &record.deployment;
    let writes = running.plan.sink.written().map(|sink| Role::Writes(sink.topic.name.clone()));
    let sources = running.states().flat_map(|state| state.plan.sources());
    sources.map(|source| Role::Reads(source.name.clone())).chain(writes)
}
