//! A query that differs from an earlier one only in its key gives what it would if it were the first.

use serde_json::{Value, json};
use weir_query::{Catalog, Error, Request, Select, Shape, Surroundings};
use weir_runtime::Partitioner::Murmur2;

use crate::world::{World, request};

const TEXTS: [&str; 7] = ["a", "b", "", "it's", "a' AND n = 1", "= 1;", "é"];
const NUMBERS: [i64; 6] = [0, 1, -1, 2, 3_000_000_000, i64::MIN];

fn world() -> World {
    let mut world = World::new(
        "CREATE STREAM s (k STRING KEY, t STRING, i INT, b BIGINT, d DOUBLE)
           WITH (kafka_topic='s', partitions=3, value_format='JSON');
         CREATE TABLE texts AS SELECT t, COUNT(*) AS n FROM s GROUP BY t;
         CREATE TABLE ints AS SELECT i, COUNT(*) AS n FROM s GROUP BY i;
         CREATE TABLE doubles AS SELECT d, COUNT(*) AS n FROM s GROUP BY d;
         CREATE TABLE pairs WITH (key_format='JSON') AS
           SELECT t, b, COUNT(*) AS n FROM s GROUP BY t, b;
         CREATE TABLE twins WITH (key_format='JSON') AS
           SELECT i, b + 1 AS c, COUNT(*) AS n FROM s GROUP BY i, b + 1;
         CREATE TABLE windows AS
           SELECT t, COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY t;",
    );
    let mut random = fastrand::Rng::with_seed(1);
    for time in 0..200 {
        let (t, b) = (random.choice(TEXTS).unwrap(), random.choice(NUMBERS).unwrap());
        let row = json!({"t": t, "i": b as i32, "b": b, "d": b});
        world.write("s", Murmur2, "k", &row.to_string(), time * 20);
    }
    world.settle();
    world
}

/// The whole response, but for the query's id.
fn answer(catalog: &Catalog, request: &Request, shape: Shape) -> Result<Value, Error> {
    let Select::Pull(pull) = catalog.select(request, shape)? else { panic!("it reads a topic") };
    let mut answer: Value = serde_json::from_slice(&pull.run_in_process()?).unwrap();
    let id = if shape == Shape::Tagged { "/0/header/queryId" } else { "/0/queryId" };
    answer.pointer_mut(id).unwrap().take();
    Ok(answer)
}

#[test]
fn a_catalog_that_has_seen_other_keys_answers_as_a_new_one_does() {
    let forms = [
        "SELECT * FROM texts WHERE t = ?;",
        "select n, ROWTIME, t as `= 1;` from texts where t=?",
        "SELECT n * 2, t = ? FROM texts WHERE t = ?;",
        "SELECT * FROM texts WHERE t = ? AND n = #;",
        "SELECT * FROM texts WHERE t = ? AND t = ?;",
        "SELECT * FROM texts WHERE t = ? OR t = ?;",
        "SELECT * FROM texts WHERE t = '' || ?;",
        "SELECT * FROM texts WHERE t = #;",
        "SELECT COUNT(*) FROM texts WHERE t = ?;",
        "SELECT * FROM ints WHERE i = #;",
        "SELECT * FROM ints WHERE i = # * 2;",
        "SELECT * FROM ints WHERE i = # /* AND i = # */ LIMIT 1;",
        "SELECT * FROM doubles WHERE d = #;",
        "SELECT * FROM pairs WHERE b = # AND t = ?;",
        "SELECT * FROM pairs WHERE t = ?;",
        "SELECT * FROM twins WHERE c = # AND i = #;",
        "SELECT * FROM twins WHERE # = c AND i = #;",
        "SELECT * FROM twins WHERE c = (#) AND i = #;",
        "SELECT * FROM windows WHERE t = ?;",
        "SELECT WINDOWEND, n FROM windows WHERE t = ? LIMIT 2;",
        "SELECT * FROM windows WHERE t = ? AND WINDOWSTART = #;",
        "SELECT * FROM windows WHERE t = ? ORDER BY n, WINDOWSTART DESC;",
    ];
    let (world, mut random) = (world(), fastrand::Rng::with_seed(2));
    let (used, mut found) = (world.catalog(), 0);
    for form in forms.iter().cycle().take(30 * forms.len()) {
        let mut fill = |c| match c {
            '?' => format!("'{}'", random.choice(TEXTS).unwrap().replace('\'', "''")),
            '#' => random.choice(NUMBERS).unwrap().to_string(),
            c => c.to_string(),
        };
        let request = request(&form.chars().map(&mut fill).collect::<String>());
        for shape in [Shape::Array, Shape::Tagged] {
            let fresh = answer(&Catalog::clone(&used), &request, shape);
            assert_eq!(answer(&used, &request, shape), fresh, "{}", request.sql);
            found += usize::from(fresh.is_ok_and(|answer| answer.get(1).is_some()));
        }
    }
    assert!(found > 500, "only {found} answers have a row");
}

#[test]
fn each_request_has_its_own_properties_and_variables() {
    let world = world();
    let catalog = world.catalog();
    let ask =
        |request: Value| answer(&catalog, &serde_json::from_value(request).unwrap(), Shape::Array);
    let sql = "SELECT t FROM texts WHERE t = 'a';";
    assert!(ask(json!({"sql": sql})).is_ok());
    let lag = json!({"ksql.query.pull.max.allowed.offset.lag": "soon"});
    assert!(ask(json!({"sql": sql, "properties": lag})).is_err());
    let sql = "SELECT t FROM texts WHERE t = '${which}';";
    let answer = ask(json!({"sql": sql, "sessionVariables": {"which": "b"}})).unwrap();
    assert_eq!(answer[1], json!(["b"]));
}
