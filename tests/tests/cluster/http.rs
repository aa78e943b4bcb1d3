//! Calls a pod's HTTP port through `kubectl port-forward`.

use std::io::{BufRead, BufReader, sink};
use std::process::{Child, Stdio};

use anyhow::{Context, Result};
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use weir_tests::http_client;

use crate::cluster::Cluster;

pub struct Port {
    kubectl: Child,
    /// With its scheme.
    address: String,
    client: Client,
}

impl Cluster {
    pub fn forward(&self, target: &str, port: u16) -> Result<Port> {
        self.forward_with(target, port, "http", http_client().build()?)
    }

    pub fn forward_with(
        &self,
        target: &str,
        port: u16,
        scheme: &str,
        client: Client,
    ) -> Result<Port> {
        let arguments = ["port-forward", "--address=127.0.0.1", target, &format!(":{port}")];
        let kubectl = self.command("kubectl", &arguments)?.stdout(Stdio::piped()).spawn()?;
        let mut port = Port { kubectl, address: String::new(), client };
        let mut output = BufReader::new(port.kubectl.stdout.take().context("no output")?);
        let mut line = String::new();
        output.read_line(&mut line)?;
        // It prints a line for each connection, and ends if nobody reads them.
        std::thread::spawn(move || std::io::copy(&mut output, &mut sink()));
        let address = line.split(' ').nth(2).context("the port was not forwarded")?;
        port.address = format!("{scheme}://{address}");
        Ok(port)
    }

    /// The generated token of the connection `default`.
    pub fn token(&self) -> Result<String> {
        let template = "--template={{.data.token | base64decode}}";
        self.kubectl(&["get", "secret/default-gateway-token", template])
    }
}

impl Port {
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.address))
    }

    /// The rows of a pull query, or none if it is refused for now.
    pub fn pull(&self, token: &str, sql: &str) -> Result<Option<Vec<Value>>> {
        let request = self.client.post(format!("{}/query-stream", self.address));
        let response = request.bearer_auth(token).json(&json!({"sql": sql})).send()?;
        let (status, body) = (response.status(), response.text()?);
        if !status.is_success() {
            eprintln!("{sql} was answered {status}: {body}");
            return Ok(None);
        }
        Ok(Some(body.lines().skip(1).map(str::parse).collect::<Result<_, _>>()?))
    }
}

/// The sum of the Prometheus series whose lines pass `wanted`.
pub fn sum(metrics: &str, wanted: impl Fn(&str) -> bool) -> f64 {
    let series = metrics.lines().filter(|line| !line.starts_with('#') && wanted(line));
    series.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

impl Drop for Port {
    fn drop(&mut self) {
        self.kubectl.kill().and_then(|()| self.kubectl.wait()).ok();
    }
}
