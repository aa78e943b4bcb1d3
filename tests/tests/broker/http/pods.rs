//! A table of totals on some workers, each with its sidecar, and a gateway.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_runtime::{Ordinal, Request};
use weir_tests::{Namespace, Query, Record, Topic, binary, http_client, own_address, wait_until};
use weir_types::Partition;

pub const TOKEN: &str = "the-first-token";
const TOTALS: &str = "
    CREATE STREAM payments (payer STRING KEY, amount BIGINT, note STRING)
      WITH (kafka_topic='{ns}.payments', value_format='JSON');
    CREATE TABLE totals WITH (kafka_topic='{ns}.totals') AS
      SELECT payer, SUM(amount) AS total, LATEST_BY_OFFSET(note) AS note FROM payments GROUP BY payer;";

pub struct Pods {
    pub namespace: Namespace,
    pub payments: Topic,
    pub request: Request,
    pub query: Query,
    /// Added to the command line of each server.
    pub arguments: Vec<&'static str>,
    folder: TempDir,
    pub host: IpAddr,
}

/// A process that serves the API. Dropping it kills it.
pub struct Server {
    pub address: String,
    pub url: String,
    pub http: Client,
    pub process: Child,
}

pub fn payment(payer: impl ToString, amount: i64) -> Record {
    Record::json(payer.to_string(), json!({ "amount": amount }))
}

impl Pods {
    /// Starts the workers, and no server.
    pub fn new(workers: u32, standbys: u32) -> Result<Self> {
        let mut namespace = Namespace::new()?;
        let payments = namespace.topic("payments").create(4)?;
        let request = Request { workers, standbys, ..namespace.plan(TOTALS)? };
        let query = namespace.start(&request)?;
        let (folder, host) = (TempDir::with_prefix("weir-pods.")?, own_address()?.ip());
        let pods = Self { namespace, payments, request, query, arguments: vec![], folder, host };
        let deployment = &pods.query.deployment;
        let catalog = json!([
            {"relation": deployment.plan.sources().next()},
            {"relation": deployment.plan.sink.table(), "deployment": deployment, "peers": pods.peers()},
        ]);
        pods.mount("catalog.json", catalog.to_string())?;
        pods.mount("deployment.json", serde_json::to_string(deployment)?)?;
        pods.mount("connection.json", serde_json::to_string(&pods.namespace.connection)?)?;
        pods.mount("token", TOKEN)?;
        Ok(pods)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces a file in one step, as Kubernetes does.
    pub fn mount(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        fs::write(self.path("next"), contents)?;
        Ok(fs::rename(self.path("next"), self.path(name))?)
    }

    pub fn sidecars(&self) -> Result<Vec<Server>> {
        let sidecar = |(worker, n): (&weir_tests::Worker, u32)| {
            let mut command = self.command(n)?;
            command.args(["--deployment", "deployment.json", "--peers", &self.peers()]);
            command.args(["--ordinal", &n.to_string(), "--socket"]).arg(worker.socket());
            self.start(command, n)
        };
        self.query.workers.iter().zip(0..).map(sidecar).collect()
    }

    pub fn gateway(&self) -> Result<Server> {
        let mut command = self.command(9)?;
        command.args(["--catalog", "catalog.json"]);
        self.start(command, 9)
    }

    /// A payer whose row that worker owns, and its partition.
    pub fn payer_of(&self, worker: u32) -> Result<(String, Partition)> {
        let layout = &self.query.deployment.stages[0];
        (0..100)
            .filter_map(|n| Some((n.to_string(), layout.partition_of(n.to_string().as_bytes())?)))
            .find(|(_, partition)| layout.owner(*partition) == Ordinal(worker))
            .context("the worker owns no key")
    }

    fn peers(&self) -> String {
        format!("{}:1808{{ordinal}}", self.host)
    }

    fn address(&self, n: u32) -> String {
        self.peers().replace("{ordinal}", &n.to_string())
    }

    fn command(&self, n: u32) -> Result<Command> {
        let mut command = Command::new(binary()?);
        command.current_dir(&self.folder).args(["sidecar", "--listen", &self.address(n)]);
        command.args(["--token-file", "token", "--connection", "connection.json"]);
        command.args(&self.arguments).env("RUST_LOG", "warn");
        Ok(command)
    }

    fn start(&self, mut command: Command, n: u32) -> Result<Server> {
        let mut server = Server::new(self.address(n), command.spawn()?)?;
        wait_until("the server listens", || {
            ensure!(server.process.try_wait()?.is_none(), "it has exited");
            Ok(TcpStream::connect(&server.address).is_ok())
        })?;
        Ok(server)
    }
}

impl Server {
    pub fn new(address: String, process: Child) -> Result<Self> {
        let http = http_client().build()?;
        Ok(Self { url: format!("http://{address}"), address, http, process })
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url)).bearer_auth(TOKEN)
    }

    pub fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url)).bearer_auth(TOKEN).json(body)
    }

    pub fn sql(&self, path: &str, sql: &str) -> Result<Response> {
        Ok(self.post(path, &json!({ "sql": sql })).send()?)
    }

    pub fn row(&self, payer: &str) -> Result<Response> {
        Ok(self.get(&format!("/v1/tables/totals/rows/{payer}")).send()?)
    }

    pub fn wait_for_total(&self, payer: &str, total: i64) -> Result<()> {
        wait_until(&format!("{payer} has paid {total}"), || {
            Ok(self.row(payer)?.json::<Value>()?["TOTAL"] == total)
        })
    }

    pub fn wait_for_metric(&self, line: &str) -> Result<()> {
        wait_until(line, || Ok(self.get("/metrics").send()?.text()?.lines().any(|it| it == line)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// The values of a delimited response, as they arrive.
pub fn lines(response: Response) -> impl Iterator<Item = Value> {
    let parse = |line: String| serde_json::from_str(&line).unwrap_or_else(|_| panic!("{line}"));
    BufReader::new(response).lines().map(Result::unwrap).map(parse)
}

/// The status and message of an error.
pub fn refusal(response: Response) -> Result<(u16, String)> {
    let status = response.status().as_u16();
    Ok((status, response.json::<Value>()?["message"].as_str().unwrap_or_default().to_owned()))
}
