//! Kafka goes away, for `WEIR_OUTAGE_SECONDS` after every status has said so.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use weir_tests::{Broker, setting};

use crate::cluster::mentions;
use crate::load::{self, ORDERS, TOTALS, under_load, wait_for_commits};
use crate::scenario::Scenario;

const ALL: &str = "app.kubernetes.io/name=weir";

#[test]
fn an_outage_of_kafka_shows_in_status_restarts_no_pod_and_needs_nobody() -> Result<()> {
    let length = Duration::from_secs(setting("WEIR_OUTAGE_SECONDS", 0)?);
    let broker = Broker::new()?;
    Scenario::new("outage").with_gateway().on(broker.start_with(&[], "")?).run(|cluster| {
        cluster.stream("orders", ORDERS)?;
        cluster.table("totals", TOTALS)?;
        cluster.wait_until_running("mt/totals")?;
        cluster.wait("kconn/default", "Ready", "Connected")?;
        let before = cluster.lives(ALL)?;
        let mut orders = under_load(cluster, Duration::ZERO, || wait_for_commits(cluster))?;

        broker.stop()?;
        let says_why = || {
            cluster.wait("kconn/default", "Reconciling", "KafkaUnavailable")?;
            mentions(
                &cluster.wait("mt/totals", "Reconciling", "KafkaUnavailable")?,
                &["Kafka is unavailable"],
            )?;
            cluster.wait_until_false("mt/totals", "Processing", "WorkerWaiting")
        };
        mentions(&says_why()?, &["Kafka"])?;
        let start = Instant::now();
        while start.elapsed() < length {
            std::thread::sleep(length / 20);
            says_why()?;
        }
        broker.start()?;

        cluster.wait_until_running("mt/totals")?;
        orders.extend(under_load(cluster, Duration::ZERO, || wait_for_commits(cluster))?);
        load::wait_for_totals(cluster, &load::totals(&orders))?;
        let after = cluster.lives(ALL)?;
        ensure!(after == before, "pods were restarted: {before:?} became {after:?}");
        Ok(())
    })
}
