//! Event time across shuffles and chains of queries.

use std::sync::Arc;

use serde_json::json;
use weir_runtime::*;

use crate::world::World;

const SOURCES: &str = "
    CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (kafka_topic='s', value_format='JSON');
    CREATE TABLE t (k STRING PRIMARY KEY, m INT) WITH (kafka_topic='t', value_format='JSON');
    CREATE STREAM copied AS SELECT * FROM s;";

fn windows(source: &str, key: &str) -> Request {
    World::request(&format!(
        "{SOURCES} CREATE TABLE out AS SELECT {key}, SUM(n) AS n FROM {source}
         WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY {key} EMIT FINAL;"
    ))
}

/// Runs the query that writes `COPIED`, and has `reader` follow it.
fn chain(world: &World, reader: &mut Request) -> Worker {
    let writer = World::request(SOURCES);
    reader.upstreams.insert("COPIED".to_owned(), vec![writer.query.clone()]);
    let mut worker = world.start(&writer, &Arc::default());
    world.settle(&mut worker);
    worker
}

#[test]
fn a_chained_stream_joins_the_table_as_of_its_time_after_a_restart() {
    let (world, store) = (World::with_topics(&[("s", 1), ("t", 1)]), Arc::default());
    let join = "CREATE STREAM out AS SELECT c.k, m AS n FROM copied c JOIN t ON c.k = t.k;";
    let mut request = World::request(&format!("{SOURCES} {join}"));
    let mut writer = chain(&world, &mut request);
    world.settle(&mut world.start(&request, &store));

    for (m, time) in [(1, 10), (2, 30)] {
        world.send("t", "k", json!({"m": m}), time);
        world.send("s", "k", json!({}), time + 10);
    }
    world.settle(&mut writer);
    world.settle(&mut world.start(&request, &store));
    assert_eq!(world.column("OUT"), [1, 2]);
}

#[test]
fn rows_from_another_producer_move_time_while_the_writing_query_is_idle() {
    let world = World::with_topics(&[("s", 1)]);
    let mut request = windows("copied", "k");
    let _writer = chain(&world, &mut request);
    let mut reader = world.start(&request, &Arc::default());
    for (n, time) in [(1, 1_000), (2, 11_000), (3, 21_000)] {
        world.settle(&mut reader);
        world.send("COPIED", "k", json!({"n": n}), time);
    }
    world.settle(&mut reader);
    assert_eq!(world.column("OUT"), [1, 2]);
}

#[test]
fn a_late_row_does_not_make_the_combined_rows_before_it_late() {
    let world = World::with_topics(&[("s", 1)]);
    for (n, time) in [(1, 1_000), (2, 11_000), (3, 21_000), (4, 31_000), (90, 22_000)] {
        world.send("s", "k", json!({"g": "g", "n": n}), time);
    }
    world.settle(&mut world.start(&windows("s", "g"), &Arc::default()));
    assert_eq!(world.column("OUT")[..2], [1, 2]);
}

/// Two windows' worth of rows on every partition, of which the first window's sum to 5 a group.
fn send_two_windows(world: &World) {
    for time in [1_000, 11_000] {
        (0..20).for_each(|n| {
            world.send("s", &format!("k{n}"), json!({"g": format!("g{}", n % 4), "n": 1}), time)
        });
    }
}

fn pair(world: &World, request: &mut Request) -> [Worker; 2] {
    request.workers = 2;
    let deployment = deploy(&world.log, request).unwrap();
    [0, 1].map(|ordinal| world.worker(deployment.clone(), ordinal, &Arc::default()))
}

#[test]
fn replacing_workers_makes_no_row_late_however_long_a_new_one_takes() {
    let world = World::with_topics(&[("s", 2)]);
    let mut request = windows("s", "g");
    world.settle(&mut world.start(&request, &Arc::default()));
    request.workload = "another".to_owned();
    let mut workers = pair(&world, &mut request);
    send_two_windows(&world);
    [0, 1, 0, 1].into_iter().for_each(|n| _ = world.settle(&mut workers[n]));
    assert_eq!(world.column("OUT"), [5, 5, 5, 5]);
}

#[test]
fn a_worker_that_goes_silent_while_idle_holds_time_back_once_it_has_input() {
    let world = World::with_topics(&[("s", 2)]);
    let mut workers = pair(&world, &mut windows("s", "g"));
    [0, 1, 0, 1].into_iter().for_each(|n| _ = world.settle(&mut workers[n]));
    send_two_windows(&world);
    [0, 1, 0, 1].into_iter().for_each(|n| _ = world.settle(&mut workers[n]));
    assert_eq!(world.column("OUT"), [5, 5, 5, 5]);
}

#[test]
fn so_does_a_worker_of_the_query_that_writes_the_source() {
    let world = World::with_topics(&[("s", 2)]);
    let (mut writer, mut request) = (World::request(SOURCES), windows("copied", "g"));
    let [mut first, mut second] = pair(&world, &mut writer);
    request.upstreams.insert("COPIED".to_owned(), vec![writer.query]);
    let mut reader = world.start(&request, &Arc::default());
    [&mut first, &mut second, &mut reader].into_iter().for_each(|it| _ = world.settle(it));
    send_two_windows(&world);
    for writer in [&mut first, &mut second] {
        world.settle(writer);
        world.settle(&mut reader);
    }
    assert_eq!(world.column("OUT"), [5, 5, 5, 5]);
}
