//! Tables that are one total, that rank rows, or whose rows expire, are read as any other is.

use serde_json::{Value, json};
use weir_query::{Lookup, Surroundings};
use weir_runtime::Partitioner::Murmur2;

use crate::world::World;

/// Each sale has its own item, whose number is its price and its time in seconds.
fn sold(select: &str, items: impl IntoIterator<Item = i64>) -> World {
    let mut world = World::new(&format!(
        "CREATE STREAM sales (item STRING KEY, shop STRING, price BIGINT)
           WITH (kafka_topic='sales', partitions=3, value_format='JSON');
         CREATE TABLE result WITH (key_format='JSON') AS {select};"
    ));
    for n in items {
        let sale = json!({"shop": format!("s{}", n % 2), "price": n});
        world.write("sales", Murmur2, &format!("i{n}"), &sale.to_string(), n * 1000);
    }
    world.settle();
    world
}

fn by_key(world: &World, key: &[&str]) -> Option<Value> {
    let lookup = Lookup { table: "result", key, window_starts: i64::MIN..=i64::MAX, max_lag: 0 };
    serde_json::from_slice(&world.catalog().look_up(&lookup).unwrap().run_in_process().unwrap())
        .ok()
}

#[test]
fn a_total_without_group_by_is_one_row() {
    let world = sold("SELECT COUNT(*) AS n, SUM(price) AS total FROM sales", 0..10);
    assert_eq!(world.rows("SELECT * FROM result;"), [json!([1, 10, 45])]);
    assert_eq!(world.rows("SELECT total FROM result WHERE n > 10;"), [] as [Value; 0]);
    assert_eq!(by_key(&world, &["1"]), Some(json!({"ROWKEY": 1, "N": 10, "TOTAL": 45})));
}

#[test]
fn a_ranking_is_read_by_group_or_by_place() {
    let world = sold(
        "SELECT shop, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY price DESC) AS place, price
         FROM sales QUALIFY place <= 3",
        0..10,
    );
    let odd = world.rows("SELECT price FROM result WHERE shop = 's1' ORDER BY place;");
    assert_eq!(Value::from(odd), json!([[9], [7], [5]]));
    assert_eq!(
        world.rows("SELECT price FROM result WHERE shop = 's0' AND place = 2;"),
        [json!([6])]
    );
    assert_eq!(by_key(&world, &["s0", "1"]), Some(json!({"SHOP": "s0", "PLACE": 1, "PRICE": 8})));
    assert_eq!(by_key(&world, &["s0", "4"]), None);
}

#[test]
fn a_column_of_chance_is_read_as_it_was_written() {
    for window in ["", "WINDOW TUMBLING (SIZE 2 SECONDS)", "WINDOW SESSION (1 SECOND)"] {
        let select = format!(
            "SELECT item, COUNT(*) AS n, UUID() AS id FROM sales {window}
             GROUP BY item HAVING RANDOM() < 0.5"
        );
        let world = sold(&select, 0..60);
        let id = |value: Vec<u8>| serde_json::from_slice::<Value>(&value).unwrap()["ID"].take();
        let written =
            world.log.records("RESULT").into_iter().map(|it| json!([id(it.value.unwrap())]));
        let mut written: Vec<_> = written.collect();
        written.sort_by_key(Value::to_string);
        assert!(!written.is_empty());
        assert_eq!(world.rows("SELECT id FROM result ORDER BY id;"), written, "{window}");
    }
}

#[test]
fn a_row_that_has_outlived_its_time_is_not_found() {
    let select = "SELECT item, MAX(price) AS price FROM sales GROUP BY item TTL 100 SECONDS";
    let world = sold(select, (0..10).chain(1000..1030));
    assert_eq!(world.rows("SELECT COUNT(*), MIN(price) FROM result;"), [json!([30, 1000])]);
    assert_eq!(by_key(&world, &["i3"]), None);
    assert_eq!(by_key(&world, &["i1003"]), Some(json!({"ITEM": "i1003", "PRICE": 1003})));
}
