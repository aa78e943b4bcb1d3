//! Status tells the truth about pods and topics, and the operator repairs what it can.

use anyhow::Result;
use serde_json::json;
use weir_tests::{Record, wait_for_value, wait_until};

use crate::cluster::mentions;
use crate::load::{ORDERS, Order};
use crate::scenario::Scenario;

const COPY: &str = "CREATE STREAM copied WITH (kafka_topic='{ns}.copied') AS SELECT * FROM orders;";

#[test]
fn a_query_that_does_not_process_says_why_until_it_is_put_right() -> Result<()> {
    Scenario::new("health").run(|cluster| {
        let sink = cluster.topic("copied").create(4)?;
        sink.write([Record::new("earlier", "{}")])?;
        cluster.stream("orders", ORDERS)?;
        let nowhere = json!({"nodeSelector": {"example.com/pool": "none"}});
        cluster.put("StreamQuery", "copied", json!({"sql": COPY, "pod": nowhere}))?;

        cluster.resume("sq/copied", "SinkNotEmpty")?;
        mentions(
            &cluster.wait("sq/copied", "Reconciling", "Unschedulable")?,
            &["copied-stream-0"],
        )?;

        let too_little = json!({"limits": {"memory": "48Mi"}});
        cluster.patch("sq/copied", json!({"pod": null, "resources": too_little}))?;
        mentions(&cluster.wait("sq/copied", "Stalled", "CrashLoop")?, &["memory"])?;
        cluster.patch("sq/copied", json!({"resources": null}))?;
        cluster.wait_until_running("sq/copied")?;

        let events = cluster.kubectl(&["events", "--for=streamquery/copied", "--types=Warning"])?;
        mentions(&events, &["SinkNotEmpty", "Unschedulable", "CrashLoop"])?;

        cluster.kubectl(&["delete", "service/copied-stream"])?;
        wait_until("the Service is back", || Ok(!cluster.get("service/copied-stream")?.is_null()))?;
        cluster.kubectl(&["scale", "sts/copied-stream", "--replicas=2"])?;
        let replicas = || Ok(cluster.get("sts/copied-stream")?["spec"]["replicas"].take());
        wait_for_value("the StatefulSet is as it was", &json!(1), replicas)?;

        let orders = cluster.topic("orders");
        orders.grow(5)?;
        orders.write([Order { customer: 1, amount: 1 }.record().in_partition(4)])?;
        wait_for_value("the new partition is read", &2, || Ok(sink.read()?.len()))
    })
}
