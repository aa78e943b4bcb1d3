//! A test's own namespace, with an operator that Helm installs from the chart.

use std::sync::{Mutex, RwLock};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use weir_tests::wait_until;

use crate::cluster::{Cluster, OPERATOR, output, variable};

/// A test that is `cluster_wide` has the cluster to itself.
static TURNS: RwLock<()> = RwLock::new(());
static CRDS: Mutex<()> = Mutex::new(());

pub struct Scenario {
    name: &'static str,
    is_cluster_wide: bool,
    broker: Option<String>,
    values: Value,
    connection: Value,
}

impl Scenario {
    /// Its operator has Roles in its own namespace alone, and its connection has no gateway.
    pub fn new(name: &'static str) -> Self {
        let connection = json!({"gateway": {"replicas": 0}});
        Self { name, is_cluster_wide: false, broker: None, values: json!({}), connection }
    }

    /// Its operator watches every namespace.
    pub fn cluster_wide(self) -> Self {
        Self { is_cluster_wide: true, ..self }
    }

    pub fn with_gateway(self) -> Self {
        Self { connection: json!({}), ..self }
    }

    pub fn on(self, broker: String) -> Self {
        Self { broker: Some(broker), ..self }
    }

    pub fn with_values(self, values: Value) -> Self {
        Self { values, ..self }
    }

    /// Runs `test` with a KafkaConnection `default`. A failure comes with the state of the namespace.
    pub fn run(mut self, test: impl FnOnce(&Cluster) -> Result<()>) -> Result<()> {
        let _alone = self.is_cluster_wide.then(|| TURNS.write());
        let _beside_others = (!self.is_cluster_wide).then(|| TURNS.read());
        let cluster = Cluster {
            namespace: format!("{}-{:06x}", self.name, fastrand::u32(..1 << 24)),
            broker: self.broker.take().map_or_else(|| variable("WEIR_TEST_KAFKA"), Ok)?,
        };
        let result = self.install(&cluster).and_then(|()| test(&cluster));
        if result.is_err() {
            cluster.show();
        }
        result.and(remove(&cluster))
    }

    fn install(mut self, cluster: &Cluster) -> Result<()> {
        cluster.create_namespace()?;
        let image = variable("WEIR_TEST_IMAGE")?;
        let (repository, tag) = image.rsplit_once(':').context("WEIR_TEST_IMAGE has no tag")?;
        let values = &mut self.values;
        values["image"] = json!({"repository": repository, "tag": tag});
        // The tests' pods must all fit a small node.
        let small = json!({"requests": {"cpu": "10m", "memory": "64Mi"}});
        values["defaults"] = json!({"workerResources": small, "storage": {"size": "1Gi"}});
        if !self.is_cluster_wide {
            // Under Helm's name, so that a release with the CRDs can follow without a conflict.
            let _one_at_a_time = CRDS.lock();
            cluster.kubectl(&["apply", "--server-side", "--field-manager=helm", "-f", "crds"])?;
            values["namespaces"] = json!([cluster.namespace]);
            values["crds"] = json!({"install": false});
        }
        cluster
            .helm(&["install", "weir", "charts/weir", "--take-ownership", "--values=-"], values)?;
        wait_until("the CRDs are served", || Ok(cluster.kubectl(&["get", "kconn,sq,mt"]).is_ok()))?;
        self.connection["bootstrapServers"] = json!([cluster.broker]);
        cluster.put("KafkaConnection", "default", self.connection)
    }
}

fn remove(cluster: &Cluster) -> Result<()> {
    cluster.helm(&["uninstall", "weir", "--ignore-not-found", "--no-hooks"], &json!({}))?;
    wait_until("the operator has ended", || Ok(cluster.pods(OPERATOR)?.is_empty()))?;
    cluster.delete_namespace()
}

impl Cluster {
    pub fn create_namespace(&self) -> Result<()> {
        let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let metadata = json!({"name": self.namespace, "labels": restricted});
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
    }

    pub fn delete_namespace(&self) -> Result<()> {
        let delete = ["delete", "namespace", &self.namespace, "--wait=false", "--ignore-not-found"];
        self.kubectl(&delete).map(drop)
    }

    pub fn helm(&self, arguments: &[&str], input: &Value) -> Result<()> {
        output(self.command("helm", arguments)?, &input.to_string()).map(drop)
    }

    /// Changes some values of the release, and waits until every operator has the change.
    pub fn upgrade(&self, values: Value) -> Result<()> {
        self.helm(&["upgrade", "weir", "charts/weir", "--reuse-values", "--values=-"], &values)?;
        self.kubectl(&["rollout", "status", "deployment/weir-operator", "--timeout=2m"]).map(drop)
    }
}
