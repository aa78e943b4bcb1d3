//! Partitions and their state move between workers, and nothing is lost or repeated.

use std::time::Duration;

use anyhow::{Result, ensure};
use weir_tests::wait_until;

use crate::load::{self, ORDERS, TOTALS, under_load, wait_for_commits};
use crate::scenario::Scenario;

#[test]
fn scaling_under_load_keeps_totals_exact_although_the_operator_is_killed() -> Result<()> {
    Scenario::new("scaling").run(|cluster| {
        cluster.stream("orders", ORDERS)?;
        cluster.table("totals", TOTALS)?;
        cluster.wait_until_running("mt/totals")?;
        let runs_on = |workers: usize| {
            cluster.wait_until_running("mt/totals")?;
            let pods = || cluster.pods("app.kubernetes.io/instance=totals-table");
            wait_until("the pods match the replicas", || Ok(pods()?.len() == workers))?;
            wait_for_commits(cluster)
        };
        let operator = cluster.operator()?;
        let orders = under_load(cluster, Duration::ZERO, || {
            runs_on(1)?;
            let first = || cluster.lives("statefulset.kubernetes.io/pod-name=totals-table-0");
            let before = first()?;
            cluster.kubectl(&["scale", "mt/totals", "--replicas=3"])?;
            cluster.kill(&operator, "operator")?;
            runs_on(3)?;
            ensure!(!cluster.get("pdb/totals-table")?.is_null(), "it has no disruption budget");
            cluster.kubectl(&["scale", "mt/totals", "--replicas=2"])?;
            runs_on(2)?;
            ensure!(first()? == before, "scaling restarted a worker that stays");
            Ok(())
        })?;
        load::wait_for_totals(cluster, &load::totals(&orders))
    })
}
