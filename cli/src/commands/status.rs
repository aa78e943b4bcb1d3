//! `weir status`: the health of a namespace's queries, or of one query's workers and partitions.

use std::io::{self, Write};

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams};
use serde_json::json;
use weir_api::{ConditionType, Query};
use weir_operator::STATUS_PORT;
use weir_runtime::{Activity, Status};

use super::{Output, Verdict};
use crate::cluster::{self, Cluster};
use crate::table::Table;

#[derive(clap::Args)]
pub struct Options {
    /// One resource, as NAME or KIND/NAME, to show each of its workers and partitions
    name: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    cluster: cluster::Options,
}

/// A pod's name, and what its worker says or why it says nothing.
type Report = (String, Result<Status, String>);

/// Fails if a query is stalled.
pub fn run(Options { name, output, cluster }: &Options) -> Result<Verdict> {
    let (queries, workers) = cluster.with(async |cluster| match name {
        None => Ok((cluster.queries().await?, Vec::new())),
        Some(name) => {
            let query = cluster.query(name).await?;
            let workers = workers(cluster, &query).await?;
            Ok((vec![query], workers))
        }
    })?;

    if output.is_json() {
        let worker = |(pod, report): &Report| json!({"pod": pod, "status": report.as_ref().ok(), "error": report.as_ref().err()});
        for query in &queries {
            let mut line =
                json!({"kind": query.kind, "name": query.name(), "status": query.status});
            if name.is_some() {
                line["workers"] = workers.iter().map(worker).collect();
            }
            writeln!(io::stdout(), "{line}")?;
        }
    } else {
        let sections =
            [overview(&queries), troubles(&queries), activities(&workers), partitions(&workers)];
        let sections: Vec<_> = sections.into_iter().filter(|it| !it.is_empty()).collect();
        write!(io::stdout(), "{}", sections.join("\n"))?;
    }
    let mut statuses = queries.iter().filter_map(|query| query.status.as_ref());
    Ok(Verdict::of(!statuses.any(|it| ConditionType::Stalled.holds(&it.conditions))))
}

/// Asks each worker through the API server, since pods cannot be reached from outside.
async fn workers(cluster: &Cluster, query: &Query) -> Result<Vec<Report>> {
    let Some(selector) = query.status.as_ref().and_then(|it| it.selector.as_deref()) else {
        return Ok(Vec::new());
    };
    let pods = Api::<Pod>::namespaced(cluster.client.clone(), &cluster.namespace);
    let pods = pods.list_metadata(&ListParams::default().labels(selector)).await?;
    let ask = async |pod: String| {
        let path = format!(
            "/api/v1/namespaces/{}/pods/{pod}:{STATUS_PORT}/proxy/status",
            cluster.namespace
        );
        let request = http::Request::get(path).body(Vec::new())?;
        Ok((pod, cluster.client.request(request).await.map_err(|error| error.to_string())))
    };
    futures::future::try_join_all(pods.into_iter().filter_map(|pod| pod.metadata.name).map(ask))
        .await
}

fn overview(queries: &[Query]) -> String {
    let row = |query: &Query| {
        let status = query.status.clone().unwrap_or_default();
        let is_current = Some(status.observed_generation) == query.metadata.generation;
        let ready = ConditionType::Ready.find(&status.conditions).filter(|_| is_current);
        let state = match ready {
            None => "Pending".to_owned(),
            Some(_) if ConditionType::Ready.holds(&status.conditions) => "Ready".to_owned(),
            Some(it) if ConditionType::Stalled.holds(&status.conditions) => {
                format!("Stalled: {}", it.reason)
            }
            Some(it) => it.reason.clone(),
        };
        let workers =
            (status.replicas > 0).then(|| format!("{}/{}", status.ready_replicas, status.replicas));
        let optional = [workers, status.lag.map(|lag| lag.to_string()), status.sink];
        let optional = optional.map(|cell| cell.unwrap_or_else(|| "-".to_owned()));
        [[query.name().to_owned(), query.kind.to_string(), state], optional].concat()
    };
    section("NAME KIND STATE WORKERS LAG TOPIC", queries.iter().map(row))
        .unwrap_or("no queries\n".to_owned())
}

fn troubles(queries: &[Query]) -> String {
    let trouble = |query: &Query| {
        let ready = ConditionType::Ready.find(&query.status.as_ref()?.conditions)?;
        (ready.status != "True").then(|| format!("{}: {}\n", query.name(), ready.message))
    };
    queries.iter().filter_map(trouble).collect()
}

fn activities(workers: &[Report]) -> String {
    let row = |(pod, report): &Report| {
        let Status { activity, totals, .. } = match report {
            Ok(status) => status,
            Err(error) => {
                return [pod, "-", "-", "-", "-", &format!("no answer: {error}")]
                    .map(String::from)
                    .to_vec();
            }
        };
        let activity = match activity {
            Activity::Starting => "starting".to_owned(),
            Activity::Restoring { done, remaining } => {
                format!("restoring: {done} of {} offsets", done + remaining)
            }
            Activity::Running => "running".to_owned(),
            Activity::Waiting { reason } => format!("waiting: {reason}"),
            Activity::Paused { incident } => format!("paused: {}", incident.name),
            Activity::Stopped { reason } => format!("stopped: {reason}"),
        };
        let dead: Vec<_> =
            totals.dead_letters.iter().map(|(reason, n)| format!("{n} {reason}")).collect();
        let dead = if dead.is_empty() { "0".to_owned() } else { dead.join(", ") };
        let [read, written, errors] =
            [totals.records_read, totals.records_written, totals.expression_errors]
                .map(|it| it.to_string());
        vec![pod.clone(), read, written, dead, errors, activity]
    };
    let header = "WORKER READ WRITTEN DEAD-LETTERS EXPRESSION-ERRORS ACTIVITY";
    section(header, workers.iter().map(row)).unwrap_or_default()
}

fn partitions(workers: &[Report]) -> String {
    let inputs = workers
        .iter()
        .flat_map(|(pod, report)| report.iter().flat_map(|it| &it.inputs).map(move |it| (it, pod)));
    let mut inputs: Vec<_> = inputs.collect();
    inputs.sort_by_key(|(input, _)| (&input.topic, input.partition));
    let rows = inputs.into_iter().map(|(it, pod)| {
        vec![it.topic.clone(), it.partition.to_string(), it.lag.to_string(), pod.clone()]
    });
    section("INPUT PARTITION LAG WORKER", rows).unwrap_or_default()
}

/// None if there are no rows.
fn section(header: &str, rows: impl Iterator<Item = Vec<String>>) -> Option<String> {
    let lines: Vec<_> =
        [header.split(' ').map(String::from).collect()].into_iter().chain(rows).collect();
    (lines.len() > 1).then(|| Table::default().lay_out(&lines, None))
}
