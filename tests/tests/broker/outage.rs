//! A worker sits out an outage of Kafka by itself, and says meanwhile what is wrong. `OUTAGE` is
//! how many seconds it lasts once the worker has noticed.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use weir_kafka::KafkaLog;
use weir_runtime::{Log, Place};
use weir_tests::{Broker, Namespace, Query, Record, setting, wait_for, wait_for_value};
use weir_types::{Offset, Partition};

const QUERY: &str = "
    CREATE STREAM clicks (page STRING KEY, user STRING)
      WITH (kafka_topic='{ns}.clicks', value_format='JSON');
    CREATE TABLE views WITH (kafka_topic='{ns}.views') AS
      SELECT user, COUNT(*) AS n FROM clicks GROUP BY user;";

fn click_and_count(namespace: &Namespace, query: &Query, expected: u64) -> Result<()> {
    namespace.topic("clicks").write([Record::json("home", json!({ "user": "ann" }))])?;
    wait_for_value("the click is counted", &vec![json!({ "N": expected })], || {
        query.sink.rows()?.iter().map(Record::value_json).collect()
    })
}

#[test]
fn an_outage_needs_no_restart_and_shows_in_the_status() -> Result<()> {
    let broker = Broker::new()?;
    let mut namespace = Namespace::on(broker.start_with(&[], "")?)?;
    namespace.topic("clicks").create(2)?;
    let mut query = namespace.run(QUERY)?;
    click_and_count(&namespace, &query, 1)?;
    query.wait_until("all is committed", |all| all[0].lag() == 0)?;

    broker.stop()?;
    // A busy worker leaves a request like this one unanswered, which can crash librdkafka later.
    let (log, topic) = (KafkaLog::connect(&namespace.connection)?, namespace.topic("clicks").name);
    log.mirror("busy", &[Place { topic, partition: Partition(0), offset: Offset(0) }]);
    let worker = &mut query.workers[0];
    wait_for("the worker notices", || worker.complaint())?;
    let end = Instant::now() + Duration::from_secs(setting("OUTAGE", 3)?);
    while Instant::now() < end {
        let complaint = worker.complaint()?.unwrap_or_default();
        let names_broker = complaint.contains(&namespace.broker);
        ensure!(complaint.starts_with("Kafka is unavailable") && names_broker, "{complaint:?}");
        ensure!(worker.probe("/healthz")?, "Kubernetes would restart it");
        std::thread::sleep(Duration::from_millis(250));
    }

    broker.start()?;
    // This fails if the process has exited.
    query.wait_until_running()?;
    click_and_count(&namespace, &query, 2)?;
    ensure!(query.workers[0].terminate()?.success(), "it did not stop cleanly");
    Ok(())
}
