//! What one query's workers say of themselves, and its latest dead letters.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde::Serialize;
use weir_api::Query;
use weir_operator::STATUS_PORT;
use weir_query::DeadLetter;
use weir_runtime::{Activity, Status};

use super::{or_dash, section};
use crate::cluster::Cluster;
use crate::logging::tell;
use crate::server::{Server, plain_client};

const WORKERS_AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Detail {
    pub workers: Vec<Worker>,
    /// Absent if they could not be read.
    pub dead_letters: Option<Vec<DeadLetter>>,
}

/// It has a status, or else an error that says why not.
#[derive(Serialize)]
pub struct Worker {
    pod: String,
    status: Option<Status>,
    error: Option<String>,
}

impl Detail {
    pub async fn read(cluster: &Cluster, query: &Query) -> Result<Self> {
        let (workers, letters) =
            futures::join!(workers(cluster, query), dead_letters(cluster, query));
        let letters = letters
            .inspect_err(|it| tell(format_args!("note: dead letters are not shown: {it:#}")));
        Ok(Self { workers: workers?, dead_letters: letters.ok() })
    }

    pub fn sections(&self) -> Vec<String> {
        let header = ["WORKER", "READ", "WRITTEN", "DEAD-LETTERS", "EXPRESSION-ERRORS", "ACTIVITY"];
        let letters = self.dead_letters.iter().flatten().map(|letter| {
            let time = jiff::Timestamp::from_second(letter.time.0 / 1000).ok();
            let origin = or_dash(letter.origin.as_ref());
            [or_dash(time), letter.reason.clone(), origin, letter.detail.clone()]
        });
        vec![
            section(header, self.workers.iter().map(Worker::cells)),
            self.inputs("INPUT", |status| Some(status)),
            self.inputs("REBUILD-INPUT", |status| status.rebuild.as_deref()),
            self.restores(),
            section(["DEAD-LETTER", "REASON", "ORIGIN", "DETAIL"], letters),
        ]
    }

    fn statuses(&self) -> impl Iterator<Item = (&Status, &String)> {
        self.workers.iter().filter_map(|worker| Some((worker.status.as_ref()?, &worker.pod)))
    }

    fn inputs(&self, title: &str, part: impl Fn(&Status) -> Option<&Status>) -> String {
        let parts = self.statuses().filter_map(|(status, pod)| Some((part(status)?, pod)));
        let mut inputs: Vec<_> =
            parts.flat_map(|(status, pod)| status.inputs.iter().map(move |it| (it, pod))).collect();
        inputs.sort_by_key(|(input, _)| (&input.topic, input.partition));
        let rows = inputs.into_iter().map(|(it, pod)| {
            [it.topic.clone(), it.partition.to_string(), it.lag.to_string(), pod.clone()]
        });
        section([title, "PARTITION", "LAG", "WORKER"], rows)
    }

    fn restores(&self) -> String {
        let of_worker = self.statuses().flat_map(|(status, pod)| {
            let rebuilt = status.rebuild.iter().flat_map(|it| &it.restores);
            status.restores.iter().chain(rebuilt).map(move |it| (it, pod))
        });
        let mut restores: Vec<_> = of_worker.collect();
        restores.sort_by_key(|(restore, _)| (&restore.topic, restore.partition));
        let rows = restores.into_iter().map(|(it, pod)| {
            let restored = progress(it.done, it.remaining);
            [it.topic.clone(), it.partition.to_string(), restored, pod.clone()]
        });
        section(["CHANGELOG", "PARTITION", "RESTORED", "WORKER"], rows)
    }
}

impl Worker {
    fn cells(&self) -> [String; 6] {
        let totals = self.status.as_ref().map(|status| &status.totals);
        let dead_letters = totals.map(|totals| {
            let counts = totals.dead_letters.iter().map(|(reason, n)| format!("{n} {reason}"));
            counts.reduce(|all, next| format!("{all}, {next}")).unwrap_or("0".to_owned())
        });
        [
            self.pod.clone(),
            or_dash(totals.map(|it| it.records_read)),
            or_dash(totals.map(|it| it.records_written)),
            or_dash(dead_letters),
            or_dash(totals.map(|it| it.expression_errors)),
            or_dash(self.status.as_ref().map(activity).or_else(|| self.error.clone())),
        ]
    }
}

fn activity(status: &Status) -> String {
    let own = match &status.activity {
        Activity::Starting => "starting".to_owned(),
        Activity::Restoring { done, remaining } => {
            format!("restoring: {}", progress(*done, *remaining))
        }
        Activity::Running => "running".to_owned(),
        Activity::Waiting { reason } => format!("waiting: {reason}"),
        Activity::Paused { incident } => format!("paused: {}", incident.name),
        Activity::Stopped { reason } => format!("stopped: {reason}"),
    };
    match &status.rebuild {
        Some(rebuild) => format!("{own}; its rebuild is {}", activity(rebuild)),
        None => own,
    }
}

fn progress(done: u64, remaining: u64) -> String {
    let all = done.saturating_add(remaining);
    let percent = done.saturating_mul(100).checked_div(all).unwrap_or(100);
    format!("{percent}% of {all} offsets")
}

async fn workers(cluster: &Cluster, query: &Query) -> Result<Vec<Worker>> {
    let Some(selector) = query.status.as_ref().and_then(|it| it.selector.as_deref()) else {
        return Ok(Vec::new());
    };
    let mut pods = cluster.list::<Pod>(selector).await?;
    // Their names differ only in a final number.
    pods.sort_by_key(|pod| (pod.name_any().len(), pod.name_any()));
    let http = plain_client().timeout(PATIENCE).build()?;
    let worker = async |pod: Pod| {
        let answer = ask_worker(cluster, &http, &pod).await;
        let error = answer.as_ref().err().map(|error| format!("{error:#}"));
        Worker { pod: pod.name_any(), status: answer.ok(), error }
    };
    Ok(stream::iter(pods).map(worker).buffered(WORKERS_AT_ONCE).collect().await)
}

async fn ask_worker(cluster: &Cluster, http: &reqwest::Client, pod: &Pod) -> Result<Status> {
    let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref()).unwrap_or("Pending");
    anyhow::ensure!(phase == "Running", "its pod is {phase}");
    let address = cluster.forward(&pod.name_any(), STATUS_PORT).await?;
    let response = http.get(format!("http://{address}/status")).send().await.ok();
    let status = response.context("no answer; `kubectl logs` may say why")?.json().await;
    status.ok().context("its answer is not understood; is this `weir` of the cluster's version?")
}

async fn dead_letters(cluster: &Cluster, query: &Query) -> Result<Vec<DeadLetter>> {
    let Some(topic) = query.status.as_ref().and_then(|it| it.dead_letter_topic.as_ref()) else {
        return Ok(Vec::new());
    };
    let gateway = Server::gateway(cluster, Some(&query.spec.connection), None).await?;
    Ok(gateway.request(&format!("/v1/dead-letters/{topic}"), None).await?.json().await?)
}

#[cfg(test)]
mod tests {
    use weir_runtime::{InputStatus, RestoreStatus};
    use weir_types::Partition;

    use super::*;

    #[test]
    fn each_partition_has_its_lag_its_restore_and_its_worker() {
        let input = |lag| InputStatus { topic: "taps".into(), partition: Partition(1), lag };
        let (topic, partition) = ("log".to_owned(), Partition(2));
        let rebuild =
            Status { activity: Activity::Running, inputs: vec![input(900)], ..Status::default() };
        let status = Status {
            activity: Activity::Restoring { done: 3, remaining: 17 },
            inputs: vec![input(12)],
            restores: vec![RestoreStatus { topic, partition, done: 3, remaining: 7 }],
            rebuild: Some(rebuild.into()),
            ..Status::default()
        };
        let workers = vec![
            Worker { pod: "w-0".into(), status: Some(status), error: None },
            Worker { pod: "w-1".into(), status: None, error: Some("its pod is Pending".into()) },
        ];
        let text = Detail { workers, dead_letters: None }.sections().concat();
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        for expected in [
            "w-0 0 0 0 0 restoring: 15% of 20 offsets; its rebuild is running",
            "w-1 - - - - its pod is Pending",
            " INPUT PARTITION LAG WORKER taps 1 12 w-0",
            "REBUILD-INPUT PARTITION LAG WORKER taps 1 900 w-0",
            "log 2 30% of 10 offsets w-0",
        ] {
            assert!(words.contains(expected), "{text}");
        }
    }
}
