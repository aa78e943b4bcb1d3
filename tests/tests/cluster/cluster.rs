//! A namespace, driven with kubectl as a user would.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use serde_json::{Value, json};
use weir_tests::{PATIENCE, Topic, wait_for, wait_until};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const OPERATOR: &str = "app.kubernetes.io/component=operator";

pub struct Cluster {
    pub namespace: String,
    pub broker: String,
}

pub fn variable(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("{name} is not set; use scripts/with-cluster.sh"))
}

pub fn output(mut command: Command, input: &str) -> Result<String> {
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

    /// Prints the state of the namespace.
    pub fn show(&self) {
        let logs = "logs --selector=app.kubernetes.io/name=weir --all-containers --prefix --tail=25 --ignore-errors";
        for command in ["get kconn,sq,mt,pods,pvc --output=wide", "events", logs] {
            let shown = self.kubectl(&Vec::from_iter(command.split(' ')));
            eprintln!("kubectl {command}\n{}", shown.unwrap_or_else(|error| error.to_string()));
        }
    }

    pub fn apply(&self, object: &Value) -> Result<()> {
        output(self.command("kubectl", &["apply", "-f", "-"])?, &object.to_string()).map(drop)
    }

    /// A Weir resource. `{ns}` in its spec stands for the namespace.
    pub fn resource(&self, kind: &str, name: &str, spec: Value) -> Result<Value> {
        let spec: Value = spec.to_string().replace("{ns}", &self.namespace).parse()?;
        let metadata = json!({"name": name});
        Ok(
            json!({"apiVersion": "weir.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}),
        )
    }

    pub fn put(&self, kind: &str, name: &str, spec: Value) -> Result<()> {
        self.apply(&self.resource(kind, name, spec)?)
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

    /// By pod, its UID and how often its containers have restarted. While that stays, it has run on.
    pub fn lives(&self, selector: &str) -> Result<BTreeMap<String, Value>> {
        let life = |pod: &Value| {
            let containers = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
            let restarts: u64 = containers.filter_map(|it| it["restartCount"].as_u64()).sum();
            let name = pod["metadata"]["name"].as_str().unwrap_or_default();
            (name.to_owned(), json!([pod["metadata"]["uid"], restarts]))
        };
        Ok(self.pods(selector)?.iter().map(life).collect())
    }

    /// The pod of the operator that leads.
    pub fn operator(&self) -> Result<String> {
        wait_for("an operator leads", || {
            Ok(self.get("lease/weir-operator")?["spec"]["holderIdentity"]
                .as_str()
                .map(str::to_owned))
        })
    }

    /// The names of the topics that have the namespace in theirs, with `{ns}` in its place.
    pub fn topics(&self) -> Result<Vec<String>> {
        let client: BaseConsumer =
            ClientConfig::new().set("bootstrap.servers", &self.broker).create()?;
        let metadata = client.fetch_metadata(None, PATIENCE)?;
        let own = metadata.topics().iter().filter(|topic| topic.name().contains(&self.namespace));
        let mut names: Vec<_> = own.map(|it| it.name().replace(&self.namespace, "{ns}")).collect();
        names.sort();
        Ok(names)
    }

    /// The topic `{ns}.<name>`.
    pub fn topic(&self, name: &str) -> Topic {
        Topic { broker: self.broker.clone(), name: format!("{}.{name}", self.namespace) }
    }

    /// Waits until `condition` is true of the present spec for `reason`, and returns its message.
    pub fn wait(&self, resource: &str, condition: &str, reason: &str) -> Result<String> {
        self.wait_until_it_is("True", resource, condition, reason)
    }

    pub fn wait_until_false(
        &self,
        resource: &str,
        condition: &str,
        reason: &str,
    ) -> Result<String> {
        self.wait_until_it_is("False", resource, condition, reason)
    }

    fn wait_until_it_is(
        &self,
        status: &str,
        resource: &str,
        condition: &str,
        reason: &str,
    ) -> Result<String> {
        wait_for(&format!("{condition} of {resource} is {status} for the reason {reason}"), || {
            let object = self.get(resource)?;
            let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
            let found = conditions.find(|it| {
                it["observedGeneration"] == object["metadata"]["generation"]
                    && it["type"] == condition
                    && it["reason"] == reason
                    && it["status"] == status
            });
            Ok(found.and_then(|it| it["message"].as_str()).map(str::to_owned))
        })
    }

    pub fn wait_until_running(&self, resource: &str) -> Result<()> {
        self.wait(resource, "Ready", "Running").map(drop)
    }

    pub fn wait_until_gone(&self, object: &str) -> Result<()> {
        wait_until(&format!("{object} has gone"), || Ok(self.get(object)?.is_null()))
    }

    /// Accepts the incident that has stalled a resource.
    pub fn resume(&self, resource: &str, reason: &str) -> Result<()> {
        self.wait(resource, "Stalled", reason)?;
        let object = self.get(resource)?;
        let incident = object["status"]["incident"].as_str().context("no incident is named")?;
        let name = object["metadata"]["name"].as_str().context("it has no name")?;
        self.weir(&["resume", name, "--incident", incident]).map(drop)
    }

    fn container(&self, pod: &str, container: &str) -> Result<Option<String>> {
        let pod = self.get(&format!("pod/{pod}"))?;
        let mut all = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
        let id = all.find(|it| it["name"] == container).and_then(|it| it["containerID"].as_str());
        Ok(id.map(|id| id.trim_start_matches("containerd://").to_owned()))
    }

    /// Ends a container with SIGKILL, and waits until another has taken its place.
    ///
    /// Kubernetes has no way to do that, so in a cluster of the user's own the pod is deleted.
    pub fn kill(&self, pod: &str, container: &str) -> Result<()> {
        let before = self.container(pod, container)?.context("the container does not run")?;
        if tasks(&["kill", "--signal=KILL", &before])?.is_none() {
            self.kubectl(&["delete", "pod", pod, "--force"])?;
        }
        let is_replaced = || Ok(self.container(pod, container)?.as_ref() != Some(&before));
        wait_until("the container is replaced", is_replaced)
    }

    /// What Linux says of a container's process, unless the cluster is the user's own.
    pub fn process_status(&self, pod: &str, container: &str) -> Result<Option<String>> {
        let id = self.container(pod, container)?.context("the container does not run")?;
        let Some(list) = tasks(&["list"])? else { return Ok(None) };
        let task = list.lines().find(|line| line.starts_with(&id));
        let pid = task.and_then(|line| line.split_whitespace().nth(1)).context("it has no task")?;
        Ok(Some(std::fs::read_to_string(format!("/proc/{pid}/status"))?))
    }
}

/// Has the test cluster's containerd act on its tasks. It gives nothing in any other cluster.
fn tasks(arguments: &[&str]) -> Result<Option<String>> {
    if !variable("WEIR_TEST_KUBECONFIG")?.starts_with(&variable("CLUSTER_HOME")?) {
        return Ok(None);
    }
    let mut ctr = Command::new("ctr");
    ctr.args(["--namespace=k8s.io", "tasks"]).args(arguments);
    output(ctr, "").map(Some)
}

pub fn mentions(message: &str, parts: &[&str]) -> Result<()> {
    for part in parts {
        ensure!(message.contains(part), "`{part}` is not in: {message}");
    }
    Ok(())
}
