//! What the operator knows: the watched objects, and what each resource's task tells the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use parking_lot::{Mutex, RwLock};
use tokio::sync::mpsc;
use weir_api::{KafkaConnection, Query};
use weir_runtime::QueryId;

use super::cache::Cache;
use super::leaving::Leaving;
use super::link::Link;
use crate::apply::finalizer;
use crate::decide::catalog::Catalog;
use crate::instance::Instance;
use crate::problem::Problem;
use crate::record::Claim;
use crate::records::Records;

/// Of the objects that the operator makes, the caches keep only what it looks at.
pub struct World {
    pub queries: Cache<Query>,
    pub connections: Cache<KafkaConnection>,
    pub stateful_sets: Cache<StatefulSet>,
    pub deployments: Cache<Deployment>,
    pub services: Cache<Service>,
    pub config_maps: Cache<ConfigMap>,
    pub budgets: Cache<PodDisruptionBudget>,
    pub network_policies: Cache<NetworkPolicy>,
    pub pods: Cache<Pod>,
    pub volumes: Cache<PersistentVolumeClaim>,
    /// The resource version of every Secret, by its namespace and name.
    pub secrets: Cache<String>,
    /// By connection. Only its task writes it.
    pub offers: RwLock<BTreeMap<Instance, Offer>>,
    /// Only a query's own task writes its record.
    pub records: RwLock<Records>,
    pub leaving: Leaving,
    /// By query, from just before it is first deployed.
    pub claims: Mutex<BTreeMap<Instance, Claim>>,
    /// The UIDs of the queries that go with their namespace, and that no finalizer may hold.
    pub doomed: RwLock<BTreeSet<String>>,
    changes: mpsc::UnboundedSender<Instance>,
}

/// What a connection gives its queries.
#[derive(Clone)]
pub struct Offer {
    pub catalog: Arc<Catalog>,
    pub link: Result<Arc<Link>, Problem>,
}

impl Offer {
    /// The clients, or why `query` cannot have them.
    pub fn link_for(&self, query: &Query) -> Result<Arc<Link>, Problem> {
        self.link.clone().map_err(|problem| {
            let connection = &query.spec.connection;
            problem.reason.because(format_args!("KafkaConnection `{connection}`: {problem}"))
        })
    }
}

impl World {
    /// `changes` gets each resource that has something new to look at.
    pub fn new(changes: mpsc::UnboundedSender<Instance>) -> Self {
        Self {
            queries: Cache::default(),
            connections: Cache::default(),
            stateful_sets: Cache::default(),
            deployments: Cache::default(),
            services: Cache::default(),
            config_maps: Cache::default(),
            budgets: Cache::default(),
            network_policies: Cache::default(),
            secrets: Cache::default(),
            doomed: RwLock::default(),
            pods: Cache::default(),
            volumes: Cache::default(),
            offers: RwLock::default(),
            records: RwLock::default(),
            leaving: Leaving::default(),
            claims: Mutex::default(),
            changes,
        }
    }

    pub fn wake(&self, instance: &Instance) {
        // The receiver goes only when the process ends.
        self.changes.send(instance.clone()).ok();
    }

    /// The resource, unless the operator is done with it.
    pub fn query(&self, instance: &Instance) -> Option<Arc<Query>> {
        let is_due = |it: &Query| self.stays(it) || finalizer::holds(it) && !self.is_doomed(it);
        self.queries.of(instance).pop().filter(|query| is_due(query))
    }

    /// Notes that a query's resource is deleted.
    pub fn leave(&self, instance: &Instance) {
        let record = self.records.read().get(instance).cloned();
        record.into_iter().for_each(|record| self.leaving.add(instance, record));
    }

    pub fn stays(&self, query: &Query) -> bool {
        query.metadata.deletion_timestamp.is_none() && !self.is_doomed(query)
    }

    pub fn is_doomed(&self, query: &Query) -> bool {
        query.metadata.uid.as_ref().is_some_and(|uid| self.doomed.read().contains(uid))
    }

    pub fn connection(&self, instance: &Instance) -> Option<Arc<KafkaConnection>> {
        self.connections.of(instance).pop().filter(|it| it.metadata.deletion_timestamp.is_none())
    }

    pub fn offer(&self, query: &Query) -> Option<Offer> {
        self.offers.read().get(&connection_of(query)).cloned()
    }

    /// The identities that the resources of a namespace have claimed.
    pub fn queries_of(&self, namespace: &str) -> BTreeSet<QueryId> {
        let claims = self.claims.lock();
        let own = claims.iter().filter(|(holder, _)| holder.namespace == namespace);
        own.map(|(_, claim)| claim.query.clone()).collect()
    }

    pub fn members(&self, connection: &Instance) -> Vec<Arc<Query>> {
        let mut queries = self.queries.within(&connection.namespace);
        queries.retain(|query| self.stays(query) && connection_of(query) == *connection);
        queries
    }
}

pub fn connection_of(query: &Query) -> Instance {
    Instance::of_connection(&query.metadata, &query.spec.connection)
}
