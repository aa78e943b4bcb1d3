//! A namespace with an operator from the chart, driven with kubectl and Helm as a user would.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Mutex, RwLock};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use weir_tests::{Topic, wait_for, wait_until};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const OPERATOR: &str = "app.kubernetes.io/component=operator";

/// An operator that watches every namespace needs the cluster to itself.
static TURNS: RwLock<()> = RwLock::new(());
static CRDS: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Cluster,
    Namespace,
}

pub struct Cluster {
    pub namespace: String,
    pub broker: String,
}

/// Runs `test` with a KafkaConnection `default`. A failure comes with the state of the namespace.
pub fn scenario(name: &str, scope: Scope, test: impl FnOnce(&Cluster) -> Result<()>) -> Result<()> {
    let _alone = (scope == Scope::Cluster).then(|| TURNS.write());
    let _beside_others = (scope == Scope::Namespace).then(|| TURNS.read());
    let namespace = format!("{name}-{:06x}", fastrand::u32(..1 << 24));
    let cluster = Cluster { namespace, broker: variable("WEIR_TEST_KAFKA")? };
    let result = cluster.install(scope).and_then(|()| test(&cluster));
    if result.is_err() {
        cluster.show();
    }
    let removed = cluster.uninstall().and_then(|()| {
        cluster.kubectl(&["delete", "namespace", &cluster.namespace, "--wait=false"]).map(drop)
    });
    result.and(removed)
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("{name} is not set; use scripts/with-cluster.sh"))
}

fn output(mut command: Command, input: &str) -> Result<String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("starting {command:?}"))?;
    child.stdin.take().context("no input")?.write_all(input.as_bytes())?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

impl Cluster {
    /// kubectl or Helm, in the test's namespace and never in the user's own context.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new(program);
        command.current_dir(ROOT).arg("--kubeconfig").arg(variable("WEIR_TEST_KUBECONFIG")?);
        command.args(["--namespace", &self.namespace]).args(arguments);
        Ok(command)
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        output(self.command("kubectl", arguments)?, "")
    }

    /// Runs the command line against this namespace.
    pub fn weir(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(weir_tests::binary()?);
        command.env("KUBECONFIG", variable("WEIR_TEST_KUBECONFIG")?);
        command.args(arguments).args(["--namespace", &self.namespace]);
        output(command, "")
    }

    fn install(&self, scope: Scope) -> Result<()> {
        let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let metadata = json!({"name": self.namespace, "labels": restricted});
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))?;
        let image = variable("WEIR_TEST_IMAGE")?;
        let (repository, tag) = image.rsplit_once(':').context("WEIR_TEST_IMAGE has no tag")?;
        // The tests' pods must all fit a small node.
        let small = json!({"requests": {"cpu": "10m", "memory": "64Mi"}});
        let mut values = json!({
            "image": {"repository": repository, "tag": tag},
            "defaults": {"workerResources": small, "storage": {"size": "1Gi"}},
        });
        if scope == Scope::Namespace {
            // Under Helm's name, so that a release with the CRDs can follow without a conflict.
            let _one_at_a_time = CRDS.lock();
            self.kubectl(&["apply", "--server-side", "--field-manager=helm", "-f", "crds"])?;
            values["namespaces"] = json!([self.namespace]);
            values["crds"] = json!({"install": false});
        }
        let install = ["install", "weir", "charts/weir", "--take-ownership", "--values=-"];
        output(self.command("helm", &install)?, &values.to_string())?;
        wait_until("the CRDs are served", || Ok(self.kubectl(&["get", "kconn,sq,mt"]).is_ok()))?;
        self.put("KafkaConnection", "default", json!({"bootstrapServers": [self.broker]}))
    }

    pub fn uninstall(&self) -> Result<()> {
        output(self.command("helm", &["uninstall", "weir", "--ignore-not-found"])?, "")?;
        wait_until("the operator has ended", || Ok(self.pods(OPERATOR)?.is_empty()))
    }

    fn show(&self) {
        let logs = "logs --selector=app.kubernetes.io/name=weir --all-containers --prefix --tail=25 --ignore-errors";
        for command in ["get kconn,sq,mt,pods,pvc --output=wide", "events", logs] {
            let shown = self.kubectl(&Vec::from_iter(command.split(' ')));
            eprintln!("kubectl {command}\n{}", shown.unwrap_or_else(|error| error.to_string()));
        }
    }

    pub fn apply(&self, object: &Value) -> Result<()> {
        output(self.command("kubectl", &["apply", "-f", "-"])?, &object.to_string()).map(drop)
    }

    /// Applies a Weir resource. `{ns}` in its spec stands for the namespace.
    pub fn put(&self, kind: &str, name: &str, spec: Value) -> Result<()> {
        let spec: Value = spec.to_string().replace("{ns}", &self.namespace).parse()?;
        let metadata = json!({"name": name});
        self.apply(&json!({"apiVersion": "weir.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}))
    }

    pub fn stream(&self, name: &str, sql: &str) -> Result<()> {
        self.put("StreamQuery", name, json!({"sql": sql}))
    }

    pub fn table(&self, name: &str, sql: &str) -> Result<()> {
        self.put("MaterializedTable", name, json!({"sql": sql}))
    }

    /// Changes some fields of the spec of a resource, such as `mt/totals`.
    pub fn patch(&self, resource: &str, spec: Value) -> Result<()> {
        let patch = json!({"spec": spec}).to_string().replace("{ns}", &self.namespace);
        self.kubectl(&["patch", resource, "--type=merge", "--patch", &patch]).map(drop)
    }

    /// Null if it does not exist.
    pub fn get(&self, object: &str) -> Result<Value> {
        let json = self.kubectl(&["get", object, "--ignore-not-found", "--output=json"])?;
        Ok(if json.is_empty() { Value::Null } else { json.parse()? })
    }

    pub fn pods(&self, selector: &str) -> Result<Vec<Value>> {
        let list: Value =
            self.kubectl(&["get", "pods", "-l", selector, "--output=json"])?.parse()?;
        Ok(list["items"].as_array().cloned().unwrap_or_default())
    }

    pub fn operator(&self) -> Result<String> {
        let pods = self.pods(OPERATOR)?;
        let name = pods.first().and_then(|pod| pod["metadata"]["name"].as_str());
        Ok(name.context("the operator has no pod")?.to_owned())
    }

    /// The topic `{ns}.<name>`.
    pub fn topic(&self, name: &str) -> Topic {
        Topic { broker: self.broker.clone(), name: format!("{}.{name}", self.namespace) }
    }

    /// Waits until `condition` is true of the present spec for `reason`, and returns its message.
    pub fn wait(&self, resource: &str, condition: &str, reason: &str) -> Result<String> {
        wait_for(&format!("{resource} is {condition} for the reason {reason}"), || {
            let object = self.get(resource)?;
            let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
            let found = conditions.find(|it| {
                it["observedGeneration"] == object["metadata"]["generation"]
                    && it["type"] == condition
                    && it["reason"] == reason
            });
            // A suspended query is none of the four, for that reason.
            let found = found.filter(|it| (it["status"] == "True") != (reason == "Suspended"));
            Ok(found.and_then(|it| it["message"].as_str()).map(str::to_owned))
        })
    }

    pub fn wait_until_running(&self, resource: &str) -> Result<()> {
        self.wait(resource, "Ready", "Running").map(drop)
    }

    /// Ends a container with SIGKILL, and waits until another has taken its place.
    ///
    /// Kubernetes has no way to do that, so in a cluster of the user's own the pod is deleted.
    pub fn kill(&self, pod: &str, container: &str) -> Result<()> {
        let id = || -> Result<Option<String>> {
            let pod = self.get(&format!("pod/{pod}"))?;
            let mut all = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
            let status = all.find(|status| status["name"] == container);
            Ok(status.and_then(|it| it["containerID"].as_str()).map(str::to_owned))
        };
        let before = id()?.context("the container does not run")?;
        if variable("WEIR_TEST_KUBECONFIG")?.starts_with(&variable("CLUSTER_HOME")?) {
            let mut ctr = Command::new("ctr");
            ctr.args(["--namespace=k8s.io", "tasks", "kill", "--signal=KILL"]);
            ctr.arg(before.trim_start_matches("containerd://"));
            output(ctr, "")?;
        } else {
            self.kubectl(&["delete", "pod", pod, "--force"])?;
        }
        wait_until("the container is replaced", || Ok(id()?.as_ref() != Some(&before)))
    }
}

pub fn mentions(message: &str, parts: &[&str]) -> Result<()> {
    for part in parts {
        ensure!(message.contains(part), "`{part}` is not in: {message}");
    }
    Ok(())
}
