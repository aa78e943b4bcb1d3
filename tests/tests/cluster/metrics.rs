//! Keeps the reference of metrics true.

use std::collections::BTreeSet;

use anyhow::Result;
use weir_tests::wait_for_value;

use crate::cluster::Cluster;

const REFERENCE: &str = include_str!("../../../docs/metrics.md");
/// No rebuild is under way.
const ABSENT: &str = "weir_worker_rebuild_lag gauge";

/// The pod of a `table` has answered pull queries, and that of a `stream` has had a dead letter.
pub fn are_as_documented(cluster: &Cluster, table: &str, stream: &str) -> Result<()> {
    let rows = REFERENCE.lines().filter(|line| line.starts_with("| `weir_"));
    let described = rows.map(|row| {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        format!("{} {}", cells[1], cells[2])
    });
    let described: BTreeSet<_> = described.filter(|metric| metric != ABSENT).collect();
    let operator = cluster.operator()?;
    let targets = [(operator.as_str(), 9090), (table, 9090), (table, 8088), (stream, 9090)];
    let ports = targets.map(|(pod, port)| cluster.forward(pod, port));
    let ports = ports.into_iter().collect::<Result<Vec<_>>>()?;
    wait_for_value(
        "the pods serve the metrics of docs/metrics.md, and no others",
        &Vec::new(),
        || {
            let mut served = BTreeSet::new();
            for port in &ports {
                let page = port.get("/metrics").send()?.text()?;
                served.extend(
                    page.lines().filter_map(|line| line.strip_prefix("# TYPE ")).map(str::to_owned),
                );
            }
            Ok(served.symmetric_difference(&described).cloned().collect())
        },
    )
}
