//! A stream-table join that starts on full topics misses no row. A race would show only on some
//! runs, so each case has ten.

use anyhow::Result;
use serde_json::json;
use weir_runtime::Request;
use weir_tests::{Namespace, Query, Record};

use crate::LONG_AGO;

const RUNS: u32 = 10;
const USERS: i64 = 2000;
const HOUR: i64 = 3_600_000;

/// A namespace with a click and a row for each user, the rows dated `offset` from the clicks.
fn filled(offset: i64) -> Result<Namespace> {
    let namespace = Namespace::new()?;
    // The rows are the longer, so that the clicks would be fetched first.
    let padding = "x".repeat(500);
    let user = |n| json!({ "name": format!("name-{n}"), "padding": padding });
    let users = (0..USERS).map(|n| Record::json(n.to_string(), user(n)).at(LONG_AGO + offset + n));
    namespace.topic("users").create(4)?.write(users)?;
    // Backwards, so that the first click needs the last row.
    let click = |n: i64| Record::json((USERS - 1 - n).to_string(), json!({})).at(LONG_AGO + n);
    namespace.topic("clicks").create(4)?.write((0..USERS).map(click))?;
    Ok(namespace)
}

/// Run `run` of the join with the table that `users` defines as `users_{run}`.
fn join(namespace: &mut Namespace, run: u32, users: &str) -> Result<Query> {
    let request = namespace.plan(&format!(
        "{users}
         CREATE STREAM clicks_{run} (id STRING KEY, page STRING)
           WITH (kafka_topic='{{ns}}.clicks', value_format='JSON');
         CREATE STREAM named_{run} WITH (kafka_topic='{{ns}}.named-{run}') AS
           SELECT c.id, name FROM clicks_{run} c LEFT JOIN users_{run} u ON c.id = u.id;"
    ))?;
    namespace.start(&Request { workers: 1 + run % 2, ..request })
}

fn assert_misses_no_row(query: &Query, run: u32) -> Result<()> {
    let named = query.sink.wait_for_records(USERS as usize)?;
    for click in &named {
        let expected = json!({ "NAME": format!("name-{}", click.key_text()) });
        assert_eq!(click.value_json()?, expected, "in run {run}");
    }
    assert_eq!((named.len(), query.sink.rows()?.len()), (USERS as usize, USERS as usize));
    Ok(())
}

fn joins_a_topic_dated(offset: i64) -> Result<()> {
    let mut namespace = filled(offset)?;
    (0..RUNS).try_for_each(|run| {
        let users = format!(
            "CREATE TABLE users_{run} (id STRING PRIMARY KEY, name STRING)
               WITH (kafka_topic='{{ns}}.users', value_format='JSON');"
        );
        assert_misses_no_row(&join(&mut namespace, run, &users)?, run)
    })
}

#[test]
fn a_backlog_joins_a_table_that_came_first() -> Result<()> {
    joins_a_topic_dated(-HOUR)
}

#[test]
fn a_backlog_joins_a_snapshot_that_is_newer() -> Result<()> {
    joins_a_topic_dated(HOUR)
}

#[test]
fn a_backlog_joins_another_querys_sink_that_is_still_filling() -> Result<()> {
    let mut namespace = filled(-HOUR)?;
    (0..RUNS).try_for_each(|run| {
        let request = namespace.plan(&format!(
            "CREATE STREAM updates_{run} (id STRING KEY, name STRING)
               WITH (kafka_topic='{{ns}}.users', value_format='JSON');
             CREATE TABLE users_{run} WITH (kafka_topic='{{ns}}.users-{run}') AS
               SELECT id, LATEST_BY_OFFSET(name) AS name FROM updates_{run} GROUP BY id;"
        ))?;
        let deployment = namespace.deploy(&Request { workers: 2, ..request })?;
        let mut users = Query::new(&namespace, deployment)?;
        // Half of the table cannot be written until the join is running.
        users.workers[0].start()?;
        users.sink.wait_for_records(1)?;
        let mut named = join(&mut namespace, run, "")?;
        named.wait_until_running()?;
        users.workers[1].start()?;
        assert_misses_no_row(&named, run)
    })
}
