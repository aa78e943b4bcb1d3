//! Resources, records and pods for the tests of the pure functions.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use weir_api::{KafkaConnection, Query};
use weir_formats::NoRegistry;
use weir_runtime::{MemoryLog, declare};

use crate::apply::kafka;
use crate::build::{Owner, token};
use crate::decide::catalog::{Catalog, Entry, RegistryOnly};
use crate::decide::edit::{Choice, choose};
use crate::decide::neighbours::Neighbours;
use crate::decide::request::request;
use crate::defaults::Defaults;
use crate::digest::Digest;
use crate::instance::Instance;
use crate::problem::{Problem, Reason};
use crate::record::{Access, Record};
use crate::records::Records;

pub const ORDERS: &str = "CREATE STREAM orders (id STRING KEY, region STRING, amount INT) \
    WITH (kafka_topic='orders', value_format='JSON', partitions=2);";
pub const LARGE: &str =
    "CREATE STREAM large AS SELECT id, region, amount FROM orders WHERE amount > 9;";
pub const TOTALS: &str =
    "CREATE TABLE totals AS SELECT region, SUM(amount) AS amount FROM large GROUP BY region;";

pub fn from<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

pub fn query(name: &str, sql: &str) -> Query {
    let kind = if sql.contains("CREATE TABLE") { "MaterializedTable" } else { "StreamQuery" };
    let metadata = json!({"name": name, "namespace": "shop", "uid": format!("uid-of-{name}")});
    from(json!({"kind": kind, "metadata": metadata, "spec": {"sql": sql}}))
}

/// With every kind of credential.
pub fn connection() -> (Owner, Access) {
    let key = |name, key| json!({"secretName": name, "key": key});
    let connection: KafkaConnection = from(json!({
        "metadata": {"name": "default", "namespace": "shop", "uid": "uid-of-default"},
        "spec": {
            "bootstrapServers": ["kafka:9093"],
            "tls": {"ca": key("ca", "ca.crt")},
            "sasl": {"mechanism": "PLAIN", "username": key("user", "name"), "password": key("user", "password")},
            "schemaRegistry": {"url": "https://registry", "bearerToken": key("registry", "token"), "tls": {"ca": key("ca", "ca.crt")}},
        },
    }));
    let owner = Owner::connection(&connection);
    let token = token::generated_key(&owner);
    (owner, Access { spec: connection.spec, credentials: Digest::of(&1), token })
}

pub fn defaults() -> Defaults {
    let defaults = from(json!({
        "imagePullPolicy": "IfNotPresent",
        "logFormat": "text",
        "pod": {"priorityClassName": "streaming"},
        "storage": {"size": "10Gi"},
        "workerResources": {"limits": {"memory": "512Mi"}},
        "sidecarResources": {},
        "gatewayResources": {},
    }));
    Defaults { image: "weir:1".into(), ..defaults }
}

pub fn pod(name: &str, revision: &str, is_ready: bool) -> Pod {
    let ready = if is_ready { "True" } else { "False" };
    from(json!({
        "metadata": {"name": name, "labels": {"controller-revision-hash": revision}},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    }))
}

/// One connection's resources, oldest first, and what they run on a log in memory.
#[derive(Default)]
pub struct Shop {
    queries: Vec<Query>,
    pub catalog: Catalog,
    pub records: Records,
    pub log: MemoryLog,
}

impl Shop {
    /// `orders`, with `large` and `totals` running.
    pub fn running() -> Self {
        let mut shop = Self::default();
        shop.put("orders", ORDERS).put("large", LARGE).put("totals", TOTALS);
        shop.start("orders").start("large").start("totals");
        shop
    }

    pub fn put(&mut self, name: &str, sql: &str) -> &mut Self {
        if self.queries.iter().all(|query| query.name() != name) {
            let mut query = query(name, sql);
            let created = format!("2026-01-01T00:00:{:02}Z", self.queries.len());
            query.metadata.creation_timestamp = from(json!(created));
            self.queries.push(query);
        }
        self.edit(name, |query| query.spec.sql = sql.to_owned())
    }

    pub fn version(&mut self, name: &str, state_version: i32) -> &mut Self {
        self.edit(name, |query| query.spec.state_version = state_version)
    }

    pub fn delete(&mut self, name: &str) -> &mut Self {
        let instance = Instance::of_query(self.query(name));
        self.records.remove(&instance);
        self.queries.retain(|query| query.name() != name);
        self.compile()
    }

    fn edit(&mut self, name: &str, change: impl FnOnce(&mut Query)) -> &mut Self {
        let query = self.queries.iter_mut().find(|query| query.name() == name).unwrap();
        change(query);
        *query.metadata.generation.get_or_insert(0) += 1;
        self.compile()
    }

    fn compile(&mut self) -> &mut Self {
        let members = self.queries.iter().cloned().map(Arc::new).collect();
        self.catalog = self.catalog.next(members, &RegistryOnly(Arc::new(NoRegistry)));
        self
    }

    /// Deploys it once. With no workers, a transition gets no further than its first step.
    pub fn start(&mut self, name: &str) -> &mut Self {
        let (entry, running) = (self.entry(name), self.record(name));
        let mut status = json!({"subject": entry.subject.as_ref().unwrap().relation.name});
        match self.choose(name).unwrap() {
            Choice::Declare(relation) => drop(declare(&self.log, &relation).unwrap()),
            Choice::Run(program) => {
                let mut request = request(&entry.query, "", program.plan.clone());
                request.origin = program.origin.clone();
                self.neighbours().follow(&mut request, &[]);
                let upstreams = request.upstreams.clone();
                let deployment = kafka::deploy(&self.log, request, None, |_| Ok(())).unwrap();
                status["queryId"] = json!(deployment.query);
                let (access, request) = (connection().1, Digest::default());
                let record =
                    Record::after(running, program, deployment, access, request, upstreams);
                self.records.insert(&Instance::of_query(&entry.query), record);
            }
        }
        self.edit(name, |query| query.status = from(status))
    }

    pub fn entry(&self, name: &str) -> &Entry {
        self.catalog.entries.values().find(|entry| entry.query.name() == name).unwrap()
    }

    pub fn query(&self, name: &str) -> &Query {
        &self.entry(name).query
    }

    pub fn record(&self, name: &str) -> Option<&Record> {
        self.records.get(&Instance::of_query(self.query(name))).map(Arc::as_ref)
    }

    pub fn neighbours(&self) -> Neighbours<'_> {
        Neighbours { catalog: &self.catalog, records: &self.records }
    }

    pub fn choose(&self, name: &str) -> Result<Choice, Problem> {
        choose(self.entry(name), self.record(name), self.neighbours())
    }

    pub fn refusal(&self, name: &str) -> Option<Reason> {
        self.choose(name).err().map(|problem| problem.reason)
    }
}
