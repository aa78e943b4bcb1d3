//! The text of results.

use serde_json::{Value, json};
use weir_query::{ErrorKind, Lookup, Shape, Surroundings};

use crate::world::World;

fn visits() -> World {
    let mut world = World::new(
        "CREATE STREAM visits (site STRING, day DATE, seen TIMESTAMP)
           WITH (kafka_topic='visits', partitions=2, format='JSON');
         CREATE TABLE days AS SELECT site, day, COLLECT_LIST(seen) AS seen FROM visits GROUP BY site, day;
         CREATE TABLE minutes AS SELECT site, COUNT(*) AS n FROM visits
           WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY site;",
    );
    for time in [0, 60_000] {
        let values = format!("({time}, 'a/b', '2024-02-29', '2024-02-29T01:02:03.004')");
        let insert = format!("INSERT INTO visits (ROWTIME, site, day, seen) VALUES {values};");
        assert_eq!(world.statements(&insert), json!([]));
    }
    world.settle();
    world
}

#[test]
fn a_key_given_as_text_finds_objects_with_dates_as_text() {
    let catalog = visits().catalog();
    let look_up = |table, key: &[&str], window_starts| {
        let pull = catalog.look_up(&Lookup { table, key, window_starts, max_lag: 0 })?;
        pull.run_in_process().map(|text| serde_json::from_slice::<Value>(&text).unwrap())
    };
    let seen = ["2024-02-29T01:02:03.004"; 2];
    assert_eq!(
        look_up("days", &["a/b", "2024-02-29"], 0..=0),
        Ok(json!({"SITE": "a/b", "DAY": "2024-02-29", "SEEN": seen}))
    );
    assert_eq!(
        look_up("minutes", &["a/b"], 1..=i64::MAX),
        Ok(json!([{"SITE": "a/b", "WINDOWSTART": 60_000, "WINDOWEND": 120_000, "N": 1}]))
    );
    assert_eq!(look_up("minutes", &["other"], 0..=i64::MAX), Ok(json!([])));
    for key in [&["a/b"][..], &["a/b", "never"]] {
        assert_eq!(look_up("days", key, 0..=0).unwrap_err().kind, ErrorKind::BadRequest);
    }
}

#[test]
fn a_result_that_fails_part_way_cannot_pass_for_whole() {
    let world = visits();
    let failed = |shape| {
        let mut pull = world.pull("SELECT n FROM minutes;", shape);
        pull.fail(ErrorKind::Unavailable.because("gone"));
        String::from_utf8(pull.finish()).unwrap()
    };
    let error = json!({"@type": "generic_error", "error_code": 50300, "message": "gone"});
    assert_eq!(failed(Shape::Delimited).lines().nth(1), Some(&*error.to_string()));
    assert_eq!(failed(Shape::Tagged).parse::<Value>().unwrap()[1]["errorMessage"], error);
    assert!(failed(Shape::Array).parse::<Value>().is_err());
}
