//! With `idleTimeout`, the clock closes the last window once input stops, and only once.

use anyhow::Result;
use serde_json::{Value, json};
use weir_runtime::Request;
use weir_tests::{Namespace, Query, Record, Topic};

use crate::LONG_AGO;

const MINUTE: i64 = 60_000;

/// Three beats, over two minutes. Only the clock can close the second.
fn counting_by(column: &str) -> Result<(Namespace, Topic, Request)> {
    let mut namespace = Namespace::new()?;
    let beats = namespace.topic("beats").create(2)?;
    beats.write([0, 1, 1].map(beat))?;
    let mut request = namespace.plan(&format!(
        "CREATE STREAM beats (host STRING KEY, rack STRING)
           WITH (kafka_topic='{{ns}}.beats', value_format='JSON');
         CREATE TABLE per_minute WITH (kafka_topic='{{ns}}.per-minute') AS
           SELECT {column}, COUNT(*) AS beats FROM beats
           WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY {column} EMIT FINAL;"
    ))?;
    request.settings.idle_timeout = Some(300);
    Ok((namespace, beats, request))
}

fn beat(minute: i64) -> Record {
    Record::json("a", json!({ "rack": "a" })).at(LONG_AGO + minute * MINUTE)
}

/// The sink has just these counts, each after its minute.
fn assert_emits(query: &Query, expected: &[(i64, i64)]) -> Result<()> {
    let window =
        |row: &Record| Ok(((row.windowed_key()?.1 - LONG_AGO) / MINUTE, row.value_json()?));
    let rows = query.sink.wait_for_records(expected.len())?;
    let expected = expected.iter().map(|&(minute, beats)| (minute, json!({ "BEATS": beats })));
    assert_eq!(
        rows.iter().map(window).collect::<Result<Vec<(i64, Value)>>>()?,
        expected.collect::<Vec<_>>()
    );
    Ok(())
}

/// A repeat would come before the later window that this waits for.
fn assert_a_restart_repeats_nothing(query: &mut Query, beats: &Topic) -> Result<()> {
    query.start()?;
    query.wait_until_running()?;
    beats.write([beat(5)])?;
    assert_emits(query, &[(0, 1), (1, 2), (5, 1)])
}

#[test]
fn the_last_window_comes_out_once_after_input_stops() -> Result<()> {
    // The second goes through a shuffle.
    for column in ["host", "rack"] {
        let (namespace, beats, request) = counting_by(column)?;
        let mut query = namespace.start(&request)?;
        assert_emits(&query, &[(0, 1), (1, 2)])?;
        assert_a_restart_repeats_nothing(&mut query, &beats)?;
    }
    Ok(())
}

#[test]
fn a_window_that_is_open_at_a_restart_comes_out_once() -> Result<()> {
    for column in ["host", "rack"] {
        let (namespace, beats, request) = counting_by(column)?;
        let mut patient = request.clone();
        patient.settings.idle_timeout = Some(60 * MINUTE);
        let mut query = namespace.start(&patient)?;
        query.wait_until_read(3)?;
        assert_emits(&query, &[(0, 1)])?;

        query.restart_with(namespace.deploy(&request)?)?;
        assert_emits(&query, &[(0, 1), (1, 2)])?;
        assert_a_restart_repeats_nothing(&mut query, &beats)?;
    }
    Ok(())
}
