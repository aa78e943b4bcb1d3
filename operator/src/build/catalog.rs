//! The ConfigMaps that tell a gateway what exists, and which pods serve each table.
//!
//! A ConfigMap holds 1 MiB, so the resources are spread over several, which are mounted as one folder.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};
use weir_query::{Entry, Outline};

use super::Owner;
use super::connection::in_pod;
use crate::decide::catalog::{self, Catalog};
use crate::instance::Instance;
use crate::record::{Access, Record};
use crate::records::Records;

const SHARDS: usize = 16;

/// The resources of one ConfigMap.
pub struct Shard<'a> {
    pub name: String,
    members: Vec<(&'a Instance, &'a catalog::Entry, Option<Arc<Record>>)>,
}

pub fn shard_names(owner: &Owner) -> impl Iterator<Item = String> {
    (0..SHARDS).map(|shard| format!("{}-catalog-{shard}", owner.instance.name))
}

/// A resource stays in one shard, so the gateway never misses it while they are rewritten.
pub fn shards<'a>(owner: &Owner, catalog: &'a Catalog, records: &Records) -> Vec<Shard<'a>> {
    let mut shards: Vec<_> =
        shard_names(owner).map(|name| Shard { name, members: vec![] }).collect();
    for (instance, entry) in &catalog.entries {
        let shard = crc32fast::hash(instance.name.as_bytes()) as usize % SHARDS;
        shards[shard].members.push((instance, entry, records.get(instance).cloned()));
    }
    shards
}

impl Shard<'_> {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Changes whenever the content does, and is cheaper to make.
    pub fn version(&self) -> impl std::hash::Hash {
        let versions = self.members.iter().map(|(_, entry, record)| {
            let declared =
                declared(entry).map(|it| (&entry.origin, json!(it.relation).to_string()));
            (&entry.query.metadata.uid, record.as_ref().map(|record| record.revision), declared)
        });
        Vec::from_iter(versions)
    }

    /// It lists what runs, so pull queries go on while an edit is refused.
    pub fn config_map(&self, owner: &Owner) -> Value {
        let files = self.members.iter().filter_map(|(instance, entry, record)| {
            let entry = match record {
                Some(record) => Entry {
                    sql: record.sql.clone(),
                    read_only: record.deployment.plan.sink.written().is_none(),
                    query: Some(Outline::of(&record.deployment).into()),
                    peers: Some(instance.peers()),
                    relation: record.subject().clone(),
                },
                None => declared(entry).map(|subject| Entry {
                    sql: entry.query.spec.sql.clone(),
                    read_only: subject.read_only,
                    query: None,
                    peers: None,
                    relation: subject.relation.clone(),
                })?,
            };
            Some((format!("{}.json", instance.name), json!(entry).to_string()))
        });
        owner.object::<ConfigMap>(&self.name, json!({"data": Value::from_iter(files)}))
    }
}

fn declared(entry: &catalog::Entry) -> Option<&weir_sql::Subject> {
    entry.subject.as_deref().ok().filter(|subject| subject.plan.is_none())
}

pub fn connection(owner: &Owner, access: &Access) -> Value {
    let data = json!({"connection.json": json!(in_pod(&access.spec)).to_string()});
    owner.object::<ConfigMap>(&owner.instance.name, json!({"data": data}))
}
