//! A table of totals on some workers, each with its sidecar, and a gateway.

use std::io::{BufRead, BufReader};

use anyhow::{Context, Result};
use reqwest::blocking::Response;
use serde_json::{Value, json};
use weir_runtime::{Ordinal, Request};
use weir_tests::{Namespace, Query, Record, Server, Servers, Topic, wait_until};
use weir_types::Partition;

const PAYMENTS: &str = "CREATE STREAM payments (payer STRING KEY, amount BIGINT, note STRING)
    WITH (kafka_topic='{ns}.payments', value_format='JSON');";
pub const TOTALS: &str = "CREATE TABLE totals WITH (kafka_topic='{ns}.totals') AS
    SELECT payer, SUM(amount) AS total, LATEST_BY_OFFSET(note) AS note FROM payments GROUP BY payer;";

pub struct Pods {
    pub namespace: Namespace,
    pub payments: Topic,
    pub request: Request,
    pub query: Query,
    /// Their files stay as the first epoch's.
    pub servers: Servers,
}

pub fn payment(payer: impl ToString, amount: i64) -> Record {
    Record::json(payer.to_string(), json!({ "amount": amount }))
}

impl Pods {
    /// Starts the workers, and no server.
    pub fn new(workers: u32, standbys: u32) -> Result<Self> {
        let mut namespace = Namespace::new()?;
        let payments = namespace.topic("payments").create(4)?;
        let request =
            Request { workers, standbys, ..namespace.plan(&[PAYMENTS, TOTALS].concat())? };
        let query = namespace.start(&request)?;
        let servers = Servers::new(&namespace, &query.deployment)?;
        Ok(Self { namespace, payments, request, query, servers })
    }

    pub fn sidecars(&self) -> Result<Vec<Server>> {
        self.query.workers.iter().zip(0..).map(|(it, n)| self.servers.sidecar(it, n)).collect()
    }

    pub fn gateway(&self) -> Result<Server> {
        self.servers.gateway()
    }

    /// A payer whose row that worker owns, and its partition.
    pub fn payer_of(&self, worker: u32) -> Result<(String, Partition)> {
        let layout = &self.query.deployment.stages[0];
        (0..100)
            .filter_map(|n| Some((n.to_string(), layout.partition_of(n.to_string().as_bytes())?)))
            .find(|(_, partition)| layout.owner(*partition) == Ordinal(worker))
            .context("the worker owns no key")
    }
}

/// Reads the table through a server.
pub trait Totals {
    fn row(&self, payer: &str) -> Result<Response>;

    fn wait_for_total(&self, payer: &str, total: i64) -> Result<()> {
        wait_until(&format!("{payer} has paid {total}"), || {
            Ok(self.row(payer)?.json::<Value>()?["TOTAL"] == total)
        })
    }
}

impl Totals for Server {
    fn row(&self, payer: &str) -> Result<Response> {
        Ok(self.get(&format!("/v1/tables/totals/rows/{payer}")).send()?)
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
