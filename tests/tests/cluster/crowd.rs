//! The operator with `WEIR_RESOURCES` queries: what it holds, writes, and takes for an edit.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use weir_tests::{setting, wait_until};

use crate::cluster::Cluster;
use crate::http::sum;
use crate::scenario::Scenario;

const EVENTS: &str = "CREATE STREAM events (id STRING KEY, region STRING, amount BIGINT) \
    WITH (kafka_topic='{ns}.events', value_format='JSON', partitions=1);";
/// What the operator writes, but for its Lease.
const WRITTEN: [&str; 10] = [
    "streamqueries",
    "materializedtables",
    "kafkaconnections",
    "statefulsets",
    "deployments",
    "configmaps",
    "services",
    "poddisruptionbudgets",
    "networkpolicies",
    "secrets",
];

/// Half are filters, and half are aggregates of those. No node could hold 500, so only the first gets a pod.
fn query(number: usize, least: usize) -> (&'static str, String, Value) {
    let (kind, sql) = if number.is_multiple_of(2) {
        (
            "StreamQuery",
            format!(
                "STREAM q{number} WITH (kafka_topic='{{ns}}.{number}') AS SELECT * FROM events WHERE amount > {least}"
            ),
        )
    } else {
        let source = number - 1;
        (
            "MaterializedTable",
            format!(
                "TABLE q{number} WITH (kafka_topic='{{ns}}.{number}') AS SELECT id, COUNT(*) AS n, SUM(amount) AS amount FROM q{source} GROUP BY id"
            ),
        )
    };
    let pod = (number > 0).then(|| json!({"nodeSelector": {"example.com/pool": "none"}}));
    (kind, format!("q{number}"), json!({"sql": format!("CREATE {sql};"), "pod": pod}))
}

#[test]
fn with_many_queries_nothing_is_written_while_nothing_changes() -> Result<()> {
    let count = setting("WEIR_RESOURCES", 10)? as usize;
    Scenario::new("crowd").cluster_wide().with_gateway().run(|cluster| {
        cluster.stream("events", EVENTS)?;
        let items = (0..count).map(|number| query(number, 0));
        let items = items.map(|(kind, name, spec)| cluster.resource(kind, &name, spec));
        cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items.collect::<Result<Vec<_>>>()?}))?;
        let reasons = "--output=jsonpath={.items[*].status.conditions[0].reason}";
        // In steps, so that the time allowed grows with their number.
        for settled in (count % 25..=count).step_by(25) {
            wait_until(&format!("{settled} queries have their pods"), || {
                let reasons = cluster.kubectl(&["get", "sq,mt", reasons])?;
                Ok(reasons.split(' ').filter(|it| ["Unschedulable", "Running"].contains(it)).count() >= settled)
            })?;
        }
        cluster.wait("kconn/default", "Ready", "Connected")?;
        writes_nothing(cluster, count)?;

        let mut times = (1..=5).map(|least| time_an_edit(cluster, least)).collect::<Result<Vec<_>>>()?;
        times.sort();
        println!("with {count} queries, an edit was deployed and in its status after {times:.2?}");
        let start = Instant::now();
        cluster.table("late", "CREATE TABLE late WITH (kafka_topic='{ns}.late') AS SELECT id, COUNT(*) FROM events GROUP BY id;")?;
        cluster.wait_until_running("mt/late")?;
        println!("a new table was Ready after {:.1?}", start.elapsed());
        let status = cluster.process_status(&cluster.operator()?, "operator")?.unwrap_or_default();
        let is_memory = |line: &&str| ["VmHWM", "RssAnon", "RssFile"].iter().any(|it| line.starts_with(it));
        status.lines().filter(is_memory).for_each(|line| println!("the operator's {line}"));
        Ok(())
    })
}

/// The API server does the counting, so a write that changes nothing shows too.
fn writes_nothing(cluster: &Cluster, count: usize) -> Result<()> {
    let writes = || -> Result<f64> {
        let has = |line: &str, label: &str, values: &[&str]| {
            values.iter().any(|it| line.contains(&format!(",{label}=\"{it}\"")))
        };
        let is_write = |line: &str| {
            line.starts_with("apiserver_request_total")
                && has(line, "verb", &["APPLY", "PATCH", "PUT", "POST", "DELETE"])
                && has(line, "resource", &WRITTEN)
        };
        Ok(sum(&cluster.kubectl(&["get", "--raw=/metrics"])?, is_write))
    };
    let operator = cluster.forward(&cluster.operator()?, 9090)?;
    let looks = || -> Result<f64> {
        let metrics = operator.get("/metrics").send()?.text()?;
        Ok(sum(&metrics, |line| line.starts_with("weir_operator_reconcile_seconds_count")))
    };
    // A worker that stumbles on a busy machine is a change, so any one quiet spell will do.
    wait_until("the operator looks at its resources, and writes nothing", || {
        let (written, looked) = (writes()?, looks()?);
        ensure!(written > 0.0, "the API server has counted no writes at all");
        wait_until("the operator has looked", || Ok(looks()? >= looked + 3.0 * count as f64))?;
        Ok(writes()? == written)
    })
}

/// From when the API server has the edit to when it has a status for it, as one watch sees both.
fn time_an_edit(cluster: &Cluster, least: usize) -> Result<Duration> {
    let columns = "--output=jsonpath={.metadata.generation} {.status.observedGeneration} {.status.epoch}{\"\\n\"}";
    let mut watch = cluster
        .command("kubectl", &["get", "sq/q0", "--watch", "--request-timeout=2m", columns])?;
    let mut watch = watch.stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(watch.stdout.take().context("no output")?).lines();
    let mut next = || -> Result<Vec<u64>> {
        let line = lines.next().context("the watch has ended")??;
        Ok(line.split(' ').map(str::parse).collect::<Result<_, _>>()?)
    };
    let timed = next().and_then(|before| {
        std::thread::scope(|scope| {
            let edit = scope.spawn(|| cluster.patch("sq/q0", query(0, least).2));
            while next()?[0] == before[0] {}
            let start = Instant::now();
            while !matches!(next()?[..], [spec, status, epoch] if status == spec && epoch > before[2]) {}
            let took = start.elapsed();
            edit.join().expect("an edit does not panic").map(|()| took)
        })
    });
    watch.kill().and_then(|()| watch.wait())?;
    cluster.wait_until_running("sq/q0")?;
    timed
}
