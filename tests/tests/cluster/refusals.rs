//! Resources that cannot run say why and what to do, and start no pods.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::cluster::mentions;
use crate::load::{ORDERS, TOTALS};
use crate::scenario::Scenario;

#[test]
fn a_query_that_cannot_be_right_is_stalled_with_its_fix_and_has_no_pods() -> Result<()> {
    Scenario::new("refusals").run(|cluster| {
        cluster.topic("customers").create(6)?;
        cluster.stream("orders", ORDERS)?;
        cluster.table(
            "customers",
            "CREATE TABLE customers (id STRING PRIMARY KEY, home STRING) \
             WITH (kafka_topic='{ns}.customers', value_format='JSON');",
        )?;
        cluster.wait("sq/orders", "Ready", "Declared")?;
        cluster.stream(
            "misspelt",
            "CREATE STREAM misspelt AS\n  SELECT customer, amuont FROM orders;",
        )?;
        cluster.stream(
            "uneven",
            "CREATE STREAM uneven AS SELECT o.customer, c.home \
             FROM orders o JOIN customers c ON o.customer = c.id;",
        )?;
        cluster.stream("again", ORDERS)?;
        cluster.stream("totals", TOTALS)?;

        for (resource, reason, parts) in [
            ("sq/misspelt", "InvalidSql", &["line 2:20", "AMUONT", "did you mean `AMOUNT`"][..]),
            (
                "sq/uneven",
                "NotCoPartitioned",
                &["4 partitions", "has 6", "coPartitioning: Repartition"],
            ),
            ("sq/again", "NameConflict", &["StreamQuery `orders`", "ORDERS"]),
            ("sq/totals", "WrongKind", &["kind: MaterializedTable"]),
        ] {
            mentions(&cluster.wait(resource, "Stalled", reason)?, parts)?;
        }
        let workloads = cluster.kubectl(&["get", "statefulsets", "--output=name"])?;
        ensure!(workloads.is_empty(), "a stalled query has workers: {workloads}");
        mentions(
            &cluster.kubectl(&["events", "--for=streamquery/misspelt"])?,
            &["Warning", "InvalidSql"],
        )?;

        cluster.patch("sq/uneven", json!({"coPartitioning": "Repartition"}))?;
        cluster.wait_until_running("sq/uneven")
    })
}

#[test]
fn a_connection_that_cannot_be_used_says_why_and_holds_up_no_other() -> Result<()> {
    Scenario::new("connections").run(|cluster| {
        let connection = |name, mut spec: serde_json::Value| {
            // The operator's own loopback, where nothing listens.
            spec["bootstrapServers"] = json!(["127.0.0.1:1"]);
            spec["gateway"] = json!({"replicas": 0});
            cluster.put("KafkaConnection", name, spec)
        };
        let key = |key| json!({"secretName": "login", "key": key});
        let sasl = json!({"mechanism": "PLAIN", "username": key("user"), "password": key("word")});
        connection("down", json!({"sasl": sasl}))?;
        connection("weakened", json!({"config": {"isolation.level": "read_uncommitted"}}))?;
        cluster.put("StreamQuery", "stuck", json!({"sql": ORDERS, "connection": "down"}))?;
        cluster.put("StreamQuery", "lost", json!({"sql": ORDERS, "connection": "nowhere"}))?;
        mentions(
            &cluster.wait("sq/stuck", "Reconciling", "MissingSecret")?,
            &["`down`", "`login`"],
        )?;
        mentions(&cluster.wait("sq/lost", "Reconciling", "MissingConnection")?, &["`nowhere`"])?;
        mentions(
            &cluster.wait("kconn/weakened", "Stalled", "InvalidConnection")?,
            &["isolation.level"],
        )?;

        let (user, word) = ("--from-literal=user=ada", "--from-literal=word=open-sesame");
        cluster.kubectl(&["create", "secret", "generic", "login", user, word])?;
        cluster.stream("orders", ORDERS)?;
        cluster.wait("sq/orders", "Ready", "Declared")?;
        cluster.wait("sq/stuck", "Reconciling", "KafkaUnavailable")?;
        let objects =
            cluster.kubectl(&["get", "weir,configmaps,deployments,events", "--output=yaml"])?;
        let log = cluster.kubectl(&["logs", &cluster.operator()?])?;
        ensure!(!(objects + &log).contains("open-sesame"), "the password has leaked");
        Ok(())
    })
}
