//! A filter, a join and an aggregate, from `helm install` to exact totals, through lost workers.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use weir_tests::{Record, wait_for_value, wait_until};

use crate::cluster::{Cluster, OPERATOR, mentions};
use crate::load::{self, CUSTOMERS, ORDERS, Totals, region, under_load, wait_for_commits};
use crate::metrics;
use crate::scenario::Scenario;

const QUERIES: [&str; 3] = ["sq/large", "sq/placed", "mt/totals"];

#[test]
fn totals_are_exact_although_a_worker_is_killed_and_another_loses_its_volume() -> Result<()> {
    Scenario::new("pipeline").cluster_wide().with_gateway().run(|cluster| {
        apply_in_the_wrong_order(cluster)?;
        let orders = under_load(cluster, Duration::ZERO, || {
            wait_for_commits(cluster)?;
            cluster.kill("totals-table-0", "worker")?;
            wait_for_commits(cluster)?;
            lose_volume(cluster, "totals-table-1")?;
            wait_for_commits(cluster)
        })?;
        let expected = load::totals(orders.iter().filter(|order| order.amount >= 20));
        load::wait_for_totals(cluster, &expected)?;

        cluster.kubectl(&["wait", "--for=condition=Ready", "--timeout=2m", "--all", "weir"])?;
        for target in ["pod/totals-table-0", "pod/totals-table-1", "service/default-gateway"] {
            answers_pull_queries(cluster, target, &expected)?;
        }
        let running = || {
            Ok(cluster
                .weir(&["status", "totals"])?
                .lines()
                .filter(|line| line.ends_with("running"))
                .count())
        };
        wait_for_value("`weir status` shows both workers running", &2, running)?;
        cluster.topic("orders").write([Record::new("customer-1", "a dead letter")])?;
        metrics::are_as_documented(cluster, "pod/totals-table-0", "pod/large-stream-0")?;
        uninstalling_deletes_nothing(cluster, &expected)
    })
}

fn uninstalling_deletes_nothing(cluster: &Cluster, expected: &Totals) -> Result<()> {
    cluster.patch("mt/totals", json!({"deletionPolicy": "Delete"}))?;
    wait_until("it has a finalizer", || {
        Ok(cluster.get("mt/totals")?["metadata"]["finalizers"].is_array())
    })?;
    let topics = cluster.topics()?;
    cluster.helm(&["uninstall", "weir"], &json!({}))?;
    wait_until("the operator has ended", || Ok(cluster.pods(OPERATOR)?.is_empty()))?;
    answers_pull_queries(cluster, "pod/totals-table-0", expected)?;
    // This fails if the resource has gone with the release, and if it is stuck without its operator.
    cluster.kubectl(&["delete", "mt/totals", "--timeout=2m"])?;
    ensure!(cluster.topics()? == topics, "a topic was deleted");
    Ok(())
}

fn apply_in_the_wrong_order(cluster: &Cluster) -> Result<()> {
    let customers = (0..CUSTOMERS)
        .map(|id| Record::json(format!("customer-{id}"), json!({"home": region(id)})));
    cluster.topic("customers").create(4)?.write(customers)?;

    let totals = "CREATE TABLE totals WITH (kafka_topic='{ns}.totals') AS \
        SELECT home, COUNT(*) AS orders, SUM(amount) AS amount FROM placed GROUP BY home;";
    cluster.put("MaterializedTable", "totals", json!({"sql": totals, "replicas": 2}))?;
    mentions(&cluster.wait("mt/totals", "Reconciling", "MissingSource")?, &["PLACED"])?;
    cluster.stream(
        "placed",
        "CREATE STREAM placed WITH (kafka_topic='{ns}.placed') AS \
         SELECT l.customer, c.home, l.amount FROM large l JOIN customers c ON l.customer = c.id;",
    )?;
    cluster.stream(
        "large",
        "CREATE STREAM large WITH (kafka_topic='{ns}.large') AS \
         SELECT customer, amount FROM orders WHERE amount >= 20;",
    )?;
    cluster.table(
        "customers",
        "CREATE TABLE customers (id STRING PRIMARY KEY, home STRING) \
         WITH (kafka_topic='{ns}.customers', value_format='JSON');",
    )?;
    cluster.stream("orders", ORDERS)?;
    QUERIES.iter().try_for_each(|query| cluster.wait_until_running(query))
}

fn lose_volume(cluster: &Cluster, pod: &str) -> Result<()> {
    let claim = format!("pvc/state-{pod}");
    let volume = || Ok::<_, anyhow::Error>(cluster.get(&claim)?["spec"]["volumeName"].clone());
    let before = volume()?;
    ensure!(before.is_string(), "{pod} has no volume");
    // The claim goes once its pod has.
    cluster.kubectl(&["delete", &claim, "--wait=false"])?;
    cluster.kubectl(&["delete", "pod", pod, "--wait=false"])?;
    wait_until("the pod has a new volume", || volume().map(|now| now.is_string() && now != before))
}

fn answers_pull_queries(cluster: &Cluster, target: &str, expected: &Totals) -> Result<()> {
    let (port, token) = (cluster.forward(target, 8088)?, cluster.token()?);
    for (region, (count, amount)) in expected {
        let sql = format!("SELECT * FROM totals WHERE home = '{region}';");
        let row = Some(vec![json!([region, count, amount])]);
        wait_for_value(&format!("{target} has {region}"), &row, || port.pull(&token, &sql))?;
    }
    let status = port.get("/v1/tables/TOTALS/rows/region-0").send()?.status();
    ensure!(status == 401, "{target} answered {status} without the token");
    Ok(())
}
