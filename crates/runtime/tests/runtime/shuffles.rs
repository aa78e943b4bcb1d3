//! Rows that share a record of a shuffle.

use std::sync::Arc;

use serde_json::json;
use weir_runtime::*;
use weir_types::{Header, Partition, Record};

use crate::world::World;

fn rekeying() -> Request {
    World::request(
        "CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (kafka_topic='s', value_format='JSON');
         CREATE TABLE t (k STRING PRIMARY KEY, m INT) WITH (kafka_topic='t', value_format='JSON');
         CREATE STREAM out AS SELECT g, n FROM s LEFT JOIN t ON s.g = t.k;",
    )
}

#[test]
fn a_worker_that_stops_in_the_middle_of_a_record_goes_on_from_its_next_row() {
    let (world, store) = (World::with_topics(&[("s", 8), ("t", 1)]), Arc::default());
    (0..5_000).for_each(|n| world.send("s", &n.to_string(), json!({"g": "g", "n": n}), n));
    let (request, written) = (rekeying(), || world.log.records("OUT").len());
    while written() < 5_000 {
        let (mut worker, before) = (world.start(&request, &store), written());
        while written() == before {
            world.clock.advance(1_000);
            worker.step().unwrap();
        }
    }
    assert_eq!(world.column("OUT"), Vec::from_iter(0..5_000));

    let is_within = |it: &StoredRecord| {
        it.value.as_ref().is_some_and(|json| String::from_utf8_lossy(json).contains("within"))
    };
    assert!(world.log.records(&request.query.progress_topic()).iter().any(is_within));
    let shuffle = world.log.topics().into_iter().find(|it| it.contains("shuffle")).unwrap();
    assert!(world.log.offsets(&shuffle, 1, Position::End).unwrap()[0].0 < 200);
}

#[test]
fn each_row_keeps_its_own_headers() {
    let world = World::with_topics(&[("s", 1), ("t", 1)]);
    let trace = |id: &str| Header { key: "trace".into(), value: Some(id.into()) };
    let all = [vec![], vec![trace("a")], vec![trace("a")], vec![trace("b")], vec![]];
    for headers in &all {
        let record = Record { value: Some(br#"{"g":"g"}"#), headers, ..UNSTAMPED };
        let record = Record { timestamp: weir_types::Timestamp(1), ..record };
        world.log.append("s", Partition(0), record).unwrap();
    }
    world.settle(&mut world.start(&rekeying(), &Arc::default()));
    let written: Vec<_> = world.log.records("OUT").into_iter().map(|it| it.headers).collect();
    assert_eq!(written, all);
}
