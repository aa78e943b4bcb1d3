//! What a broker forgets with time costs a query nothing.

use anyhow::{Result, ensure};
use futures::executor::block_on;
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use serde_json::json;
use weir_kafka::KafkaLog;
use weir_runtime::{Log, Position};
use weir_tests::{Broker, Namespace, Record, wait_for_value, wait_until};
use weir_types::Offset;

use crate::LONG_AGO;

const SALES: &str = "
    CREATE STREAM sales (till STRING KEY, shop STRING, amount BIGINT)
      WITH (kafka_topic='{ns}.sales', value_format='JSON');";

/// Its days are seconds.
const FORGETFUL: &str = "
log.retention.ms=1000
log.roll.ms=500
log.retention.check.interval.ms=200
log.initial.task.delay.ms=0
log.cleaner.backoff.ms=200
log.cleaner.delete.retention.ms=500
log.cleaner.min.cleanable.ratio=0.01";
const KEPT: [(&str, &str); 1] = [("retention.ms", "-1")];

fn sale(amount: i64) -> Record {
    Record::json("till", json!({ "shop": "north", "amount": amount })).at(LONG_AGO)
}

#[test]
fn deleting_the_groups_offsets_causes_no_replay_and_no_gap() -> Result<()> {
    let mut namespace = Namespace::new()?;
    let sales = namespace.topic("sales").create(1)?;
    sales.write([1, 2].map(sale))?;
    let mut query = namespace.run(&format!(
        "{SALES} CREATE STREAM copy WITH (kafka_topic='{{ns}}.copy') AS SELECT * FROM sales;"
    ))?;
    let (log, group) = (KafkaLog::connect(&namespace.connection)?, query.deployment.query.clone());
    let await_offset = |offset| {
        wait_for_value("the group shows the progress", &vec![Offset(offset)], || {
            Ok(log.offsets(&sales.name, 1, Position::Group(group.as_str()))?)
        })
    };
    await_offset(2)?;

    query.workers[0].kill();
    let admin: AdminClient<_> =
        ClientConfig::new().set("bootstrap.servers", &namespace.broker).create()?;
    let deleted = block_on(admin.delete_groups(&[group.as_str()], &AdminOptions::new()))?;
    ensure!(deleted.iter().all(Result::is_ok), "{deleted:?}");
    await_offset(-1)?;
    sales.write([3, 4].map(sale))?;
    std::fs::remove_dir_all(query.workers[0].volume())?;
    query.start()?;

    await_offset(4)?;
    let copies = query.sink.wait_for_records(4)?;
    let amounts = copies.iter().map(|copy| Ok(copy.value_json()?["AMOUNT"].clone()));
    assert_eq!(amounts.collect::<Result<Vec<_>>>()?, [1, 2, 3, 4]);
    Ok(())
}

#[test]
fn open_windows_outlast_a_long_suspension_and_a_lost_volume() -> Result<()> {
    let broker = Broker::new()?;
    let mut namespace = Namespace::on(broker.start_with(&[], FORGETFUL)?)?;
    let sales = namespace.topic("sales").create_with(2, &KEPT)?;
    namespace.topic("takings").create_with(2, &KEPT)?;
    let mut query = namespace.run(&format!(
        "{SALES} CREATE TABLE takings WITH (kafka_topic='{{ns}}.takings') AS
           SELECT shop, SUM(amount) AS total FROM sales
           WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 1 SECOND, GRACE PERIOD 0 SECONDS)
           GROUP BY shop;"
    ))?;
    let sink = query.sink.clone();
    let sell = |amount, total: i64| {
        sales.write([sale(amount)])?;
        wait_for_value("the window has its total", &vec![json!({ "TOTAL": total })], || {
            sink.rows()?.iter().map(Record::value_json).collect()
        })
    };
    sell(1, 1)?;
    sell(20, 21)?;
    ensure!(query.workers[0].terminate()?.success(), "it did not stop cleanly");

    // Three records, one after another, each outlive a second's retention and are deleted.
    let (canary, log) =
        (namespace.topic("canary").create(1)?, KafkaLog::connect(&namespace.connection)?);
    for written in 1..=3 {
        canary.write([Record::new("", "")])?;
        wait_until("retention has deleted a newer record", || {
            Ok(log.offsets(&canary.name, 1, Position::Start)? == [Offset(written)])
        })?;
    }
    std::fs::remove_dir_all(query.workers[0].volume())?;
    query.start()?;
    sell(300, 321)
}
