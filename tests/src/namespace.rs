//! A test's own topics and catalog on a shared broker. It deploys queries as the operator does.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use weir_kafka::{Connection, KafkaLog, RegistrySettings};
use weir_runtime::{Deployment, Log, QueryId, Refusal, Request};
use weir_sql::{Effect, Environment, Session};

use crate::{Query, Registry, Topic};

pub struct Namespace {
    /// What `{ns}` stands for in SQL.
    pub name: String,
    pub broker: String,
    pub registry: Registry,
    /// What workers are given.
    pub connection: Connection,
    log: KafkaLog,
    session: Session,
    deployed: Mutex<BTreeMap<QueryId, Deployment>>,
}

impl Namespace {
    /// On the broker that `WEIR_TEST_KAFKA` names.
    pub fn new() -> Result<Self> {
        let hint = "WEIR_TEST_KAFKA names no broker; run this under `scripts/kafka.sh run`";
        Self::on(std::env::var("WEIR_TEST_KAFKA").context(hint)?)
    }

    pub fn on(broker: String) -> Result<Self> {
        let registry = Registry::start()?;
        let schema_registry =
            Some(RegistrySettings { url: registry.url.clone(), ..Default::default() });
        let connection = Connection { schema_registry, ..Connection::plain(&broker) };
        Ok(Self {
            name: format!("t{:08x}", fastrand::u32(..)),
            log: KafkaLog::connect(&connection)?,
            connection,
            broker,
            registry,
            session: Session::default(),
            deployed: Mutex::default(),
        })
    }

    /// Has deployments and later workers use `connection`. Topics are still reached at `broker`.
    pub fn connect(&mut self, connection: Connection) -> Result<()> {
        (self.log, self.connection) = (KafkaLog::connect(&connection)?, connection);
        Ok(())
    }

    /// The topic `{ns}.<name>`, which need not exist yet.
    pub fn topic(&self, name: &str) -> Topic {
        self.topic_named(format!("{}.{name}", self.name))
    }

    pub fn topic_named(&self, name: String) -> Topic {
        Topic { broker: self.broker.clone(), name }
    }

    /// Adds statements to the catalog, and plans the last, which must be a query.
    pub fn plan(&mut self, sql: &str) -> Result<Request> {
        let topics = Topics { log: &self.log, registry: &self.registry };
        let mut effect = Effect::None;
        for statement in weir_sql::parse(&sql.replace("{ns}", &self.name))? {
            effect = self.session.execute(&statement, &topics)?;
        }
        let Effect::Query(plan) = effect else { bail!("the last statement is not a query") };
        let sink = plan.sink.written().context("the query writes no topic")?;
        Ok(Request::new(QueryId::new("", &self.name, &sink.name), plan))
    }

    /// Lets later queries join topics of unequal partitions, as `Repartition` does.
    pub fn allow_repartition(&mut self) -> Result<()> {
        Ok(self.session.set(weir_sql::REPARTITION, "true")?)
    }

    /// Records the next epoch, and starts no worker. Deploy a source's writer before its reader.
    pub fn deploy(&self, request: &Request) -> Result<Deployment, Refusal> {
        let mut request = request.clone();
        request.follow(self.deployed.lock().values());
        let deployment = weir_runtime::deploy(&self.log, &request)?;
        self.deployed.lock().insert(request.query, deployment.clone());
        Ok(deployment)
    }

    /// Deploys, and starts every worker.
    pub fn start(&self, request: &Request) -> Result<Query> {
        let mut query = Query::new(self, self.deploy(request)?)?;
        query.start().map(|()| query)
    }

    /// Plans and starts a query with every default.
    pub fn run(&mut self, sql: &str) -> Result<Query> {
        let request = self.plan(sql)?;
        self.start(&request)
    }
}

struct Topics<'a> {
    log: &'a KafkaLog,
    registry: &'a Registry,
}

impl Environment for Topics<'_> {
    fn registry(&self) -> &dyn weir_formats::Registry {
        &*self.registry.schemas
    }

    fn partitions(&self, topic: &str) -> Option<u32> {
        Some(self.log.topic(topic).ok()??.partitions)
    }
}
