//! Changing, suspending and deleting a query that runs.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::cluster::{Cluster, mentions};
use crate::load::{self, ORDERS, TOTALS, under_load, wait_for_commits};
use crate::scenario::Scenario;

#[test]
fn a_query_runs_on_through_refused_edits_and_goes_on_after_a_pause_and_a_rename() -> Result<()> {
    Scenario::new("edits").run(|cluster| {
        cluster.stream("orders", ORDERS)?;
        cluster.table("totals", TOTALS)?;
        cluster.wait_until_running("mt/totals")?;
        let orders = under_load(cluster, Duration::ZERO, || {
            restarts_nothing(cluster)?;
            cluster.patch("mt/totals", json!({"suspend": true}))?;
            cluster.wait_until_false("mt/totals", "Processing", "Suspended")?;
            cluster.wait_until_gone("pod/totals-table-0")?;
            cluster.patch("mt/totals", json!({"suspend": false}))?;
            wait_for_commits(cluster)?;

            cluster.table("renamed", &TOTALS.replace("SUM(amount)", "SUM(-amount)"))?;
            cluster.wait("mt/renamed", "Stalled", "NameConflict")?;
            cluster.kubectl(&["delete", "mt/totals"])?;
            cluster.wait("mt/renamed", "Stalled", "NeedsRebuild")?;
            cluster.wait("mt/renamed", "Processing", "Running")?;
            cluster.table("renamed", TOTALS)?;
            cluster.wait_until_running("mt/renamed")?;
            cluster.wait_until_gone("sts/totals-table")?;
            ensure!(!cluster.get("pvc/state-totals-table-0")?.is_null(), "its volume was deleted");
            Ok(())
        })?;
        load::wait_for_totals(cluster, &load::totals(&orders))
    })
}

#[test]
fn an_insert_goes_on_under_a_new_name_and_a_stream_that_gains_state_gets_a_volume() -> Result<()> {
    const INSERT: &str = "INSERT INTO copies SELECT * FROM orders;";
    const STATELESS: &str = "CREATE STREAM joined WITH (kafka_topic='{ns}.joined') AS \
        SELECT o.customer AS customer, o.amount AS amount FROM orders o;";
    Scenario::new("inserts").run(|cluster| {
        cluster.stream("orders", ORDERS)?;
        cluster.stream("copies", &ORDERS.replace("orders", "copies"))?;
        cluster.stream("first", INSERT)?;
        cluster.stream("joined", STATELESS)?;
        ["sq/first", "sq/joined"].iter().try_for_each(|it| cluster.wait_until_running(it))?;
        let sinks = ["copies", "joined"].map(|name| cluster.topic(name));
        let orders = under_load(cluster, Duration::ZERO, || {
            sinks.iter().try_for_each(|sink| sink.wait_for_records(1).map(drop))?;
            let customers = "CREATE TABLE customers (id STRING PRIMARY KEY, home STRING) \
                WITH (kafka_topic='{ns}.customers', value_format='JSON', partitions=4);";
            let join = STATELESS.replace(';', " LEFT JOIN customers c ON o.customer = c.id;");
            cluster.patch(
                "sq/joined",
                json!({"sql": format!("{customers}{join}"), "stateVersion": 2}),
            )?;

            cluster.stream("second", INSERT)?;
            mentions(
                &cluster.wait("sq/second", "Stalled", "NameConflict")?,
                &["`first`", "QUERY_ID"],
            )?;
            cluster.kubectl(&["delete", "sq/first"])?;
            ["sq/second", "sq/joined"].iter().try_for_each(|it| cluster.wait_until_running(it))
        })?;
        ensure!(!cluster.get("pvc/state-joined-stream-0")?.is_null(), "its state has no volume");
        sinks.iter().try_for_each(|sink| load::wait_for_copies(sink, &orders))
    })
}

fn restarts_nothing(cluster: &Cluster) -> Result<()> {
    let pod = || cluster.lives("app.kubernetes.io/instance=totals-table");
    let before = pod()?;
    for (sql, reason) in [
        (TOTALS.replace("SELECT", "SELEKT"), "InvalidSql"),
        (TOTALS.replace("SUM(amount)", "SUM(amount * 2)"), "NeedsRebuild"),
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
    ensure!(pod()? == before, "the pod was restarted");
    Ok(())
}
