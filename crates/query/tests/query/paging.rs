//! Results that take many pages have each row once.

use serde_json::{Value, json};
use weir_query::Shape;
use weir_runtime::Partitioner::Murmur2;

use crate::world::World;

const KEYS: [&str; 3] = ["a", "ab", "b"];
const SECONDS: i64 = 400;

/// Each key has a row for every other second, and far more than a page of them.
fn filled(window: &str) -> World {
    let mut world = World::new(&format!(
        "CREATE STREAM notes (k STRING KEY, text STRING)
           WITH (kafka_topic='notes', partitions=2, value_format='JSON');
         CREATE TABLE latest AS SELECT k, LATEST_BY_OFFSET(text) AS text FROM notes
           WINDOW {window} GROUP BY k;"
    ));
    let value = json!({"text": "t".repeat(1000)}).to_string();
    for second in (0..SECONDS).step_by(2) {
        KEYS.iter().for_each(|key| world.write("notes", Murmur2, key, &value, second * 1000));
    }
    world.settle();
    world
}

#[test]
fn any_bounds_on_keys_and_windows_give_what_a_filter_would() {
    let mut random = fastrand::Rng::with_seed(6);
    for (window, length) in [("TUMBLING (SIZE 1 SECOND)", 1000), ("SESSION (1 SECOND)", 0)] {
        let world = filled(window);
        for _ in 0..20 {
            let (first, last) = (random.i64(0..SECONDS / 4) * 1000, random.i64(0..SECONDS) * 1000);
            let (test, keys) = [
                ("k = 'ab'", &KEYS[1..2]),
                ("k IN ('a', 'ab', 'a')", &KEYS[..2]),
                ("k > 'a'", &KEYS[1..]),
                ("LEN(k) > 0", &KEYS[..]),
            ][random.usize(..4)];
            let sql = format!(
                "SELECT k, WINDOWSTART FROM latest
                 WHERE {test} AND WINDOWSTART >= {first} AND WINDOWEND <= {last};"
            );
            let mut rows = world.rows(&sql);
            rows.sort_by_key(|row| row[0].to_string());
            let starts = || {
                (0..SECONDS * 1000).step_by(2000).filter(|at| *at >= first && at + length <= last)
            };
            let expected: Vec<Value> =
                keys.iter().flat_map(|key| starts().map(move |at| json!([key, at]))).collect();
            assert_eq!(rows, expected, "{sql}");
        }
    }
}

#[test]
fn a_page_is_bounded_and_a_limit_reads_no_further_than_it_needs() {
    let world = filled("TUMBLING (SIZE 1 SECOND)");
    let pages = |sql| {
        let mut pull = world.pull(sql, Shape::Delimited);
        let mut pages = 0;
        while let Some(page) = World::page(&mut pull) {
            pull.advance(Some(&page));
            assert!(pull.response().take().len() < 80_000);
            pages += 1;
        }
        (pages, pull.response().rows())
    };
    assert!(matches!(pages("SELECT * FROM latest;"), (10.., 600)));
    assert_eq!(pages("SELECT * FROM latest WHERE k = 'a' AND WINDOWSTART = 398000;"), (1, 1));
    assert!(matches!(pages("SELECT * FROM latest LIMIT 3;"), (..=2, 3)));
}
