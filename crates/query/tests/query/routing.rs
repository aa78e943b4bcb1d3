//! A key is looked for where it is, and nowhere else when that can be known.

use serde_json::json;
use weir_query::{ErrorKind, Reader, Refusal, Shape, Surroundings, Workers};
use weir_runtime::Partitioner;

use crate::world::World;

fn events(key_format: &str) -> World {
    World::new(&format!(
        "CREATE STREAM events (k STRING KEY, v STRING)
           WITH (kafka_topic='events', partitions=5, key_format='{key_format}', value_format='JSON');"
    ))
}

const BY_KEY: &str = "CREATE TABLE by_key AS SELECT k, COUNT(*) AS n FROM events GROUP BY k;";

#[test]
fn a_key_takes_one_partition_under_every_partitioner_and_after_a_shuffle() {
    for partitioner in Partitioner::ALL {
        let mut world = events("KAFKA");
        (0..50).for_each(|n| {
            world.write("events", partitioner, &format!("k{n}"), &format!(r#"{{"v": "k{n}"}}"#), 0)
        });
        world.declare(BY_KEY);
        world.declare(
            "CREATE TABLE by_value AS SELECT v AS k, COUNT(*) AS n FROM events GROUP BY v;",
        );
        world.settle();
        for (table, n) in
            ["by_key", "by_value"].into_iter().flat_map(|it| (0..50).map(move |n| (it, n)))
        {
            let sql = format!("SELECT n FROM {table} WHERE k = 'k{n}';");
            assert_eq!(world.rows(&sql), [json!([1])], "{partitioner}: {sql}");
            assert!(world.pull(&sql, Shape::Array).probes().is_empty(), "{partitioner}: {sql}");
        }
    }
}

#[test]
fn a_list_of_more_keys_than_one_question_takes_finds_each_once() {
    let mut world = events("KAFKA");
    (0..3000)
        .for_each(|n| world.write("events", Partitioner::Murmur2, &format!("k{}", n * 2), "{}", 0));
    world.declare(BY_KEY);
    world.settle();
    let keys: Vec<_> = (0..6000).map(|n| format!("'k{n}'")).collect();
    let rows = world.rows(&format!("SELECT k FROM by_key WHERE k IN ({});", keys.join(",")));
    assert_eq!(rows.len(), 3000);
    assert_eq!(rows.iter().collect::<std::collections::HashSet<_>>().len(), 3000);
}

#[test]
fn a_key_that_its_producer_spells_another_way_is_still_found() {
    let mut world = events("JSON");
    (0..20).for_each(|n| {
        world.write("events", Partitioner::Murmur2, &format!(r#""\u00e9{n}""#), "{}", 0)
    });
    world.declare(BY_KEY);
    world.settle();
    for n in 0..20 {
        assert_eq!(world.rows(&format!("SELECT n FROM by_key WHERE k = 'é{n}';")), [json!([1])]);
    }
}

#[test]
fn an_inserted_key_goes_where_the_topics_producers_put_it() {
    let mut world = events("KAFKA");
    (0..50).for_each(|n| world.write("events", Partitioner::Crc32, &format!("k{n}"), "{}", 0));
    world.declare(BY_KEY);
    for n in 0..10 {
        assert_eq!(
            world.statements(&format!("INSERT INTO events (k) VALUES ('k{n}');")),
            json!([])
        );
    }
    world.settle();
    assert_eq!(world.rows("SELECT k FROM by_key WHERE n = 2;").len(), 10);
}

#[test]
fn a_worker_that_has_not_restored_refuses() {
    let mut world = events("KAFKA");
    world.declare(BY_KEY);
    let error = world.pull("SELECT * FROM by_key;", Shape::Array).run_in_process().unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unavailable);
}

#[test]
fn a_worker_tells_an_asker_that_has_other_columns_in_mind_what_they_are() {
    let [mut old, mut new] = [events("KAFKA"), events("KAFKA")];
    old.declare(BY_KEY);
    new.declare(&BY_KEY.replace("COUNT(*)", "MAX(v)"));
    new.settle();
    let mut pull = old.pull("SELECT * FROM by_key;", Shape::Array);
    let (assumed, rows) = pull.next_read().unwrap();
    let table = new.catalog().table("BY_KEY").unwrap();
    let Workers::InProcess(monitor) = &table.workers else { unreachable!() };
    let read = |stamp| Reader::default().read(monitor, stamp, rows);
    let Err(Refusal::Outdated(news)) = read(assumed.stamp) else { panic!("it answers") };

    let learnt = old.catalog().with(*news.clone()).unwrap();
    assert!(read(learnt.table("BY_KEY").unwrap().stamp).is_ok());
    assert!(learnt.with(*news).is_none());
}
