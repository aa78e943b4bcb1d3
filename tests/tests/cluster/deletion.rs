//! What deleting a resource or a namespace deletes, and what goes on afterwards.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use weir_tests::{wait_for_value, wait_until};

use crate::cluster::{Cluster, mentions};
use crate::load::{self, ORDERS, TOTALS, under_load, wait_for_commits};
use crate::scenario::Scenario;

fn put_deleting(cluster: &Cluster, kind: &str, name: &str, sql: &str) -> Result<()> {
    cluster.put(kind, name, json!({"sql": sql, "deletionPolicy": "Delete"}))
}

fn delete(cluster: &Cluster, resources: &[&str]) -> Result<()> {
    cluster.kubectl(&[&["delete", "--timeout=2m"], resources].concat()).map(drop)
}

#[test]
fn deleting_takes_only_what_weir_made_and_no_other_resource_needs() -> Result<()> {
    Scenario::new("deletion").run(|cluster| {
        cluster.topic("copies").create(4)?;
        let copies =
            "CREATE STREAM copies WITH (kafka_topic='{ns}.copies') AS SELECT * FROM orders;";
        put_deleting(cluster, "StreamQuery", "orders", ORDERS)?;
        put_deleting(cluster, "StreamQuery", "spare", &ORDERS.replace("orders", "spare"))?;
        put_deleting(cluster, "StreamQuery", "copies", copies)?;
        put_deleting(cluster, "MaterializedTable", "totals", TOTALS)?;
        put_deleting(cluster, "StreamQuery", "broken", "CREATE STREAM broken AS SELEKT;")?;
        cluster.wait("sq/broken", "Stalled", "InvalidSql")?;
        cluster.wait_until_running("mt/totals")?;
        let orders = under_load(cluster, Duration::ZERO, || {
            wait_for_commits(cluster)?;
            // As a sync does that prunes before it applies.
            delete(cluster, &["mt/totals", "--wait=false"])?;
            put_deleting(cluster, "MaterializedTable", "renamed", TOTALS)?;
            cluster.wait_until_gone("mt/totals")?;
            cluster.wait_until_running("mt/renamed")
        })?;
        load::wait_for_totals(cluster, &load::totals(&orders))?;

        delete(cluster, &["sq/orders", "sq/spare", "sq/copies", "sq/broken"])?;
        mentions(&cluster.kubectl(&["events"])?, &["goes on with the query", "it never ran"])?;
        delete(cluster, &["mt/renamed"])?;
        // One was in use when its resource was deleted, and Weir did not create the other.
        let kept = ["{ns}.copies", "{ns}.orders"].map(String::from).to_vec();
        wait_for_value("the other topics have gone", &kept, || cluster.topics())?;
        let volumes = || cluster.kubectl(&["get", "pvc", "--output=name"]);
        wait_for_value("the volumes have gone", &String::new(), volumes)
    })
}

/// A namespace that is made anew is, to Kafka, another cluster.
#[test]
fn a_namespace_is_deleted_without_kafka_and_its_query_goes_on_in_another() -> Result<()> {
    Scenario::new("takeover").run(|home| {
        let cluster =
            &Cluster { namespace: format!("{}-a", home.namespace), broker: home.broker.clone() };
        let result = take_over(home, cluster);
        if result.is_err() {
            cluster.show();
        }
        result.and(cluster.delete_namespace())
    })
}

fn take_over(home: &Cluster, cluster: &Cluster) -> Result<()> {
    let set_up = |run: &str| {
        cluster.create_namespace()?;
        let restarted = json!({"podAnnotations": {"run": run}});
        home.upgrade(json!({"namespaces": [cluster.namespace], "operator": restarted}))?;
        let connection = json!({"bootstrapServers": [cluster.broker], "gateway": {"replicas": 0}});
        cluster.put("KafkaConnection", "default", connection)?;
        cluster.stream("orders", ORDERS)?;
        cluster.table("totals", TOTALS)
    };
    set_up("first")?;
    put_deleting(cluster, "StreamQuery", "spare", &ORDERS.replace("orders", "spare"))?;
    cluster.wait_until_running("mt/totals")?;
    let orders = under_load(cluster, Duration::ZERO, || {
        wait_for_commits(cluster)?;
        delete(cluster, &["mt/totals"])?;
        let retained = || Ok(cluster.get("kconn/default")?["status"]["retained"].to_string());
        wait_until("its topics are listed", || {
            retained().map(|it: String| it.contains("TOTALS.progress"))
        })?;
        cluster.table("totals", TOTALS)?;
        cluster.wait_until_running("mt/totals")?;
        wait_for_commits(cluster)?;

        // The operator's own loopback, where nothing listens.
        cluster.patch("kconn/default", json!({"bootstrapServers": ["127.0.0.1:1"]}))?;
        cluster.wait("kconn/default", "Reconciling", "KafkaUnavailable")?;
        delete(cluster, &["sq/spare", "--wait=false"])?;
        let waiting = cluster.wait("sq/spare", "Reconciling", "KafkaUnavailable")?;
        mentions(&waiting, &["deletionPolicy: Retain"])?;
        cluster.delete_namespace()?;
        cluster.wait_until_gone(&format!("namespace/{}", cluster.namespace))?;

        set_up("second")?;
        cluster.resume("mt/totals", "OwnedElsewhere")?;
        wait_for_commits(cluster)
    })?;
    ensure!(cluster.topics()?.contains(&"{ns}.spare".to_owned()), "Kafka was reached after all");
    load::wait_for_totals(cluster, &load::totals(&orders))
}
