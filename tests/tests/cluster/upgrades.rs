//! Upgrades of Weir itself go a few queries at a time, and lose nothing.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use weir_tests::wait_for;

use crate::cluster::Cluster;
use crate::load::{self, ORDERS, TOTALS, under_load, wait_for_commits};
use crate::scenario::Scenario;

const QUERIES: [(&str, &str); 2] = [("mt/totals", "totals-table"), ("sq/copies", "copies-stream")];

#[test]
fn a_broken_upgrade_stops_at_the_first_query_and_a_good_one_loses_nothing() -> Result<()> {
    let values = json!({"operator": {"replicas": 2, "concurrentUpgrades": 1}});
    Scenario::new("upgrades").with_values(values).run(|cluster| {
        cluster.stream("orders", ORDERS)?;
        cluster.table("totals", TOTALS)?;
        cluster.stream(
            "copies",
            "CREATE STREAM copies WITH (kafka_topic='{ns}.copies') AS SELECT * FROM orders;",
        )?;
        QUERIES.iter().try_for_each(|(query, _)| cluster.wait_until_running(query))?;
        let orders = under_load(cluster, Duration::ZERO, || {
            wait_for_commits(cluster)?;
            break_and_mend(cluster)?;
            wait_for_commits(cluster)
        })?;
        load::wait_for_totals(cluster, &load::totals(&orders))?;
        load::wait_for_copies(&cluster.topic("copies"), &orders)
    })
}

fn break_and_mend(cluster: &Cluster) -> Result<()> {
    let lives = |instance| cluster.lives(&format!("app.kubernetes.io/instance={instance}"));
    let before = [lives(QUERIES[0].1)?, lives(QUERIES[1].1)?];
    let on = |os| json!({"pod": {"nodeSelector": {"kubernetes.io/os": os}}});
    cluster.upgrade(json!({"defaults": on("none")}))?;
    let spared = wait_for("one query waits for the other", || {
        let reasons = QUERIES
            .map(|(query, _)| Ok(cluster.get(query)?["status"]["conditions"][0]["reason"].clone()));
        let reasons = reasons.into_iter().collect::<Result<Vec<_>>>()?;
        let is_stuck = reasons.contains(&json!("Unschedulable"));
        Ok(reasons.iter().position(|reason| is_stuck && reason == "AwaitingUpgrade"))
    })?;

    // The next leader knows whose turn it is. An edit shows when it has looked.
    cluster.kill(&cluster.operator()?, "operator")?;
    let (query, instance) = QUERIES[spared];
    cluster.patch(query, json!({"commitInterval": "200ms"}))?;
    cluster.wait(query, "Ready", "AwaitingUpgrade")?;
    ensure!(lives(instance)? == before[spared], "the broken release reached a second query");

    cluster.upgrade(json!({"defaults": on("linux"), "logFormat": "json"}))?;
    for (query, instance) in QUERIES {
        cluster.wait_until_running(query)?;
        let log = cluster.kubectl(&["logs", &format!("{instance}-0"), "--container=sidecar"])?;
        let first: Value = log.lines().next().unwrap_or_default().parse()?;
        ensure!(first["level"].is_string(), "{instance} does not log JSON: {log}");
    }
    Ok(())
}
