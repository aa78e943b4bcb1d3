//! Changing, suspending and deleting a query that runs.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use weir_tests::wait_until;

use crate::cluster::{Cluster, Scope, mentions, scenario};
use crate::load::{self, ORDERS, TOTALS, under_load, wait_for_commits};

#[test]
fn a_query_runs_on_through_refused_edits_and_goes_on_after_a_pause_and_a_rename() -> Result<()> {
    scenario("edits", Scope::Namespace, |cluster| {
        cluster.stream("orders", ORDERS)?;
        cluster.table("totals", TOTALS)?;
        cluster.wait_until_running("mt/totals")?;
        let orders = under_load(cluster, Duration::ZERO, || {
            restarts_nothing(cluster)?;
            cluster.patch("mt/totals", json!({"suspend": true}))?;
            cluster.wait("mt/totals", "Processing", "Suspended")?;
            wait_until("the pod has gone", || Ok(cluster.get("pod/totals-table-0")?.is_null()))?;
            cluster.patch("mt/totals", json!({"suspend": false}))?;
            wait_for_commits(cluster)?;

            cluster.table("renamed", TOTALS)?;
            cluster.wait("mt/renamed", "Stalled", "NameConflict")?;
            cluster.kubectl(&["delete", "mt/totals"])?;
            cluster.wait_until_running("mt/renamed")?;
            wait_until("its workers have gone", || Ok(cluster.get("sts/totals-table")?.is_null()))?;
            ensure!(!cluster.get("pvc/state-totals-table-0")?.is_null(), "its volume was deleted");
            Ok(())
        })?;
        load::wait_for_totals(cluster, &load::totals(&orders))
    })
}

fn restarts_nothing(cluster: &Cluster) -> Result<()> {
    let pod = || cluster.get("pod/totals-table-0").map(|pod| pod["metadata"]["uid"].clone());
    let before = pod()?;
    for (sql, reason) in [
        (TOTALS.replace("SELECT", "SELEKT"), "InvalidSql"),
        (TOTALS.replace("SUM(amount)", "SUM(amount * 2)"), "IncompatibleEdit"),
    ] {
        cluster.table("totals", &sql)?;
        mentions(
            &cluster.wait("mt/totals", "Stalled", reason)?,
            &["run on with their stored plan"],
        )?;
        cluster.wait("mt/totals", "Processing", "Running")?;
    }
    // The plan that runs is now known only from what the operator has stored.
    cluster.kill(&cluster.operator()?, "operator")?;
    cluster.table("totals", &format!("-- By region.\n{TOTALS}"))?;
    cluster.wait_until_running("mt/totals")?;

    cluster.kubectl(&["delete", "sq/orders"])?;
    mentions(&cluster.wait("mt/totals", "Reconciling", "MissingSource")?, &["ORDERS"])?;
    wait_for_commits(cluster)?;
    cluster.stream("orders", ORDERS)?;
    cluster.wait_until_running("mt/totals")?;
    ensure!(pod()? == before, "the pod was replaced");
    Ok(())
}
