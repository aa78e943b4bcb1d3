//! Thirty days of history pass through a shuffle into windows with a minute's grace. The short
//! partitions reach the last day while the long one is still on the first.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;
use weir_runtime::Request;
use weir_tests::{Namespace, Query, Record, wait_for_value};

use crate::LONG_AGO;

const HOUR: i64 = 3_600_000;
const HISTORY: i64 = 30 * 24 * HOUR;
const LENGTHS: [i64; 4] = [50_000, 200, 30, 2];

const VIEWS: &str = "CREATE STREAM views (visitor STRING KEY, region STRING)
    WITH (kafka_topic='{ns}.views', value_format='JSON');";

/// By region and hour.
type Counts = BTreeMap<(String, i64), i64>;

fn write_history(namespace: &Namespace) -> Result<Counts> {
    let (mut views, mut counts) = (Vec::new(), Counts::new());
    for (length, partition) in LENGTHS.into_iter().zip(0..) {
        for n in 0..length {
            let (region, time) =
                (format!("region-{}", n % 7), LONG_AGO + HISTORY * n / (length - 1));
            let view = Record::json("visitor", json!({ "region": region }));
            views.push(view.at(time).in_partition(partition));
            *counts.entry((region, time / HOUR * HOUR)).or_default() += 1;
        }
    }
    namespace.topic("views").create(LENGTHS.len() as i32)?.write(views)?;
    Ok(counts)
}

fn start(namespace: &mut Namespace, sql: &str) -> Result<Query> {
    let request = namespace.plan(sql)?;
    namespace.start(&Request { workers: 2, ..request })
}

fn hourly(source: &str) -> String {
    format!(
        "CREATE TABLE hourly WITH (kafka_topic='{{ns}}.hourly') AS
           SELECT region, COUNT(*) AS views FROM {source}
           WINDOW TUMBLING (SIZE 1 HOUR, GRACE PERIOD 1 MINUTE) GROUP BY region;"
    )
}

fn assert_counts(query: &Query, expected: &Counts) -> Result<()> {
    wait_for_value("every view is counted", expected, || {
        assert_eq!(query.dead_letters.read()?.first(), None);
        let count = |row: &Record| {
            Ok((row.windowed_key()?, serde_json::from_value(row.value_json()?["VIEWS"].take())?))
        };
        query.sink.rows()?.iter().map(count).collect()
    })
}

#[test]
fn a_backfill_through_a_shuffle_loses_no_record() -> Result<()> {
    let mut namespace = Namespace::new()?;
    let counts = write_history(&namespace)?;
    let query = start(&mut namespace, &format!("{VIEWS} {}", hourly("views")))?;
    assert_eq!(query.deployment.stages.len(), 2);
    assert_counts(&query, &counts)
}

#[test]
fn a_backfill_loses_no_record_when_the_rekey_and_the_window_are_two_queries() -> Result<()> {
    let mut namespace = Namespace::new()?;
    let counts = write_history(&namespace)?;
    let rekey = "CREATE STREAM by_region WITH (kafka_topic='{ns}.by-region') AS
        SELECT * FROM views PARTITION BY region;";
    let rekey = namespace.plan(&format!("{VIEWS} {rekey}"))?;
    let mut rekey = Query::new(&namespace, namespace.deploy(&Request { workers: 2, ..rekey })?)?;

    // The window is offered the last day before the long partition's worker has even started.
    let slow = rekey.deployment.stages[0].owners[0].0 as usize;
    rekey.workers[1 - slow].start()?;
    rekey.sink.wait_for_records(1)?;
    let mut window = start(&mut namespace, &hourly("by_region"))?;
    window.wait_until_running()?;
    rekey.workers[slow].start()?;
    assert_counts(&window, &counts)
}
