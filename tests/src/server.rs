//! Runs `weir sidecar`, beside a worker or as a gateway, with the files that a pod is given.

use std::fs;
use std::net::{IpAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_query::Entry;
use weir_runtime::Deployment;

use crate::{Namespace, Worker, binary, http_client, own_address, wait_until};

pub const TOKEN: &str = "the-first-token";
/// The gateway's number, among the addresses of the sidecars.
const GATEWAY: u32 = 9;

/// What the servers of one query have in common.
pub struct Servers {
    /// Added to the command line of each.
    pub arguments: Vec<&'static str>,
    pub host: IpAddr,
    folder: TempDir,
}

/// A process that serves the API. Dropping it kills it.
pub struct Server {
    pub address: String,
    pub url: String,
    pub http: Client,
    pub process: Child,
}

impl Servers {
    /// Writes their files, with a catalog of the query and its sources, and starts none.
    pub fn new(namespace: &Namespace, deployment: &Deployment) -> Result<Self> {
        let (folder, host) = (TempDir::with_prefix("weir-servers.")?, own_address()?.ip());
        let servers = Self { arguments: Vec::new(), host, folder };
        fs::create_dir(servers.path("catalog"))?;
        let subject = Entry::running(deployment).context("the query has no subject")?;
        let sources = deployment.plan.sources().cloned().map(Entry::declared);
        let subject = Entry { peers: Some(servers.peers()), ..subject };
        sources.chain([subject]).try_for_each(|entry| servers.list(&entry))?;
        servers.mount("deployment.json", serde_json::to_vec(deployment)?)?;
        servers.mount("connection.json", serde_json::to_vec(&namespace.connection)?)?;
        servers.mount("token", TOKEN)?;
        Ok(servers)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces a file in one step, as Kubernetes does.
    pub fn mount(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        fs::write(self.path("next"), contents)?;
        Ok(fs::rename(self.path("next"), self.path(name))?)
    }

    /// Puts a resource in the gateway's catalog.
    pub fn list(&self, entry: &Entry) -> Result<()> {
        self.mount(&format!("catalog/{}.json", entry.relation.name), serde_json::to_vec(entry)?)
    }

    pub fn sidecar(&self, worker: &Worker, ordinal: u32) -> Result<Server> {
        self.start(ordinal, |command| {
            command.args(["--deployment", "deployment.json", "--peers", &self.peers()]);
            command.args(["--ordinal", &ordinal.to_string(), "--socket"]).arg(worker.socket())
        })
    }

    pub fn gateway(&self) -> Result<Server> {
        self.start(GATEWAY, |command| command.args(["--catalog", "catalog"]))
    }

    fn peers(&self) -> String {
        format!("{}:1808{{ordinal}}", self.host)
    }

    fn start(&self, n: u32, role: impl FnOnce(&mut Command) -> &mut Command) -> Result<Server> {
        let address = self.peers().replace("{ordinal}", &n.to_string());
        let mut command = Command::new(binary()?);
        command.current_dir(&self.folder).args(["sidecar", "--listen", &address]);
        command.args(["--token-file", "token", "--connection", "connection.json"]);
        command.args(&self.arguments).env("WEIR_LOG", "warn");
        let mut server = Server::new(address, role(&mut command).spawn()?)?;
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
