//! Resources, records and pods for the tests of the pure functions.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use weir_api::{KafkaConnection, Query};
use weir_formats::NoRegistry;
use weir_runtime::{
    Budget, ManualClock, MemoryLog, MemoryStore, Ordinal, Runner, Services, declare,
};
use weir_types::Timestamp;

use crate::apply::kafka;
use crate::build::{Owner, token};
use crate::decide::catalog::{Catalog, Entry, RegistryOnly};
use crate::decide::edit::{Choice, choose, fallbacks};
use crate::decide::neighbours::Neighbours;
use crate::decide::request::request;
use crate::defaults::Defaults;
use crate::digest::Digest;
use crate::instance::Instance;
use crate::problem::{Problem, Reason};
use crate::record::{Access, Program, Record};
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
    let kind = if sql.contains(" TABLE ") { "MaterializedTable" } else { "StreamQuery" };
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

    pub fn suspend(&mut self, name: &str, suspend: bool) -> &mut Self {
        self.edit(name, |query| query.spec.suspend = suspend)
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

    /// Deploys it once. Until its workers `work`, a transition gets no further than its first step.
    pub fn start(&mut self, name: &str) -> &mut Self {
        let subject = &self.entry(name).subject;
        let mut status = json!({"subject": subject.as_ref().unwrap().relation.name});
        match self.choose(name).unwrap() {
            Choice::Declare(relation) => drop(declare(&self.log, &relation).unwrap()),
            Choice::Run(program) => {
                self.deploy(name, program).unwrap();
                status["queryId"] = json!(self.record(name).unwrap().deployment.query);
            }
        }
        self.edit(name, |query| query.status = from(status))
    }

    /// Deploys the first plan that is not refused, as a query's task does. Gives the first refusal.
    pub fn look(&mut self, name: &str) -> Option<Reason> {
        let others = fallbacks(self.entry(name), self.record(name), self.neighbours());
        let (chosen, mut refusal) = match self.choose(name) {
            Ok(Choice::Run(program)) => (Some(program), None),
            other => (None, other.err()),
        };
        for program in chosen.into_iter().chain(others) {
            let Err(problem) = self.deploy(name, program) else { break };
            refusal.get_or_insert(problem);
        }
        refusal.map(|problem| problem.reason)
    }

    fn deploy(&mut self, name: &str, program: Program) -> Result<(), Problem> {
        let (entry, running) = (self.entry(name), self.record(name));
        let mut request = request(&entry.query, "", program.plan.clone());
        (request.origin, request.state_version) = (program.origin.clone(), program.state_version);
        self.neighbours().follow(&mut request, &[]);
        let upstreams = request.upstreams.clone();
        let deployment = kafka::deploy(&self.log, request, None, |_| Ok(()))?;
        let (access, request) = (connection().1, Digest::default());
        let record = Record::after(running, program, deployment, access, request, upstreams);
        self.records.insert(&Instance::of_query(&entry.query), &record);
        Ok(())
    }

    /// Runs a worker until it has done all that it can.
    pub fn work(&mut self, name: &str) -> &mut Self {
        let clock = Arc::new(ManualClock::new(Timestamp(1 << 40)));
        let services = Services {
            log: Arc::new(self.log.clone()),
            store: Arc::new(MemoryStore::default()),
            clock: clock.clone(),
            registry: Arc::new(NoRegistry),
            budget: Budget::default(),
        };
        let deployment = Arc::new(self.record(name).unwrap().deployment.clone());
        let mut runner = Runner::new(deployment, Ordinal(0), services);
        for _ in 0..30 {
            clock.advance(300);
            runner.step().unwrap();
        }
        self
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
