//! Groups and orders over many partitions are those of all the rows taken together.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use weir_query::{ErrorKind, Shape};
use weir_runtime::Partitioner::Murmur2;

use crate::world::World;

/// A stream and a table with the same rows.
const RELATIONS: &str = "
    CREATE STREAM events (k STRING KEY, a INT, b INT, s STRING, d DECIMAL(4, 2))
      WITH (kafka_topic='events', partitions=5, value_format='JSON');
    CREATE SOURCE TABLE things (k STRING PRIMARY KEY, a INT, b INT, s STRING, d DECIMAL(4, 2))
      WITH (kafka_topic='events', value_format='JSON');";
const COLUMNS: [&str; 3] = ["a", "b", "s"];

type Row = Vec<Value>;
/// An aggregate in SQL, and the same over rows.
type Aggregate = (&'static str, fn(&[&Row]) -> Value);

const AGGREGATES: [Aggregate; 7] = [
    ("COUNT(*)", |rows| rows.len().into()),
    ("COUNT(s)", |rows| present(rows, 2).count().into()),
    ("COUNT(DISTINCT s)", |rows| {
        present(rows, 2).map(Value::to_string).collect::<BTreeSet<_>>().len().into()
    }),
    ("COUNT(*) FILTER (WHERE b > 0)", |rows| numbers(rows, 1).filter(|b| *b > 0).count().into()),
    ("SUM(b)", |rows| numbers(rows, 1).sum::<i64>().into()),
    ("MIN(b)", |rows| numbers(rows, 1).min().into()),
    ("MAX(a)", |rows| numbers(rows, 0).max().into()),
];

fn present<'a>(rows: &'a [&Row], column: usize) -> impl Iterator<Item = &'a Value> {
    rows.iter().map(move |row| &row[column]).filter(|value| !value.is_null())
}

fn numbers(rows: &[&Row], column: usize) -> impl Iterator<Item = i64> {
    present(rows, column).filter_map(Value::as_i64)
}

fn filled(rows: impl IntoIterator<Item = Value>) -> World {
    let mut world = World::new(RELATIONS);
    for (row, n) in rows.into_iter().zip(0..) {
        world.write("events", Murmur2, &format!("k{n}"), &row.to_string(), n);
    }
    world.settle();
    world
}

fn random_row(random: &mut Rng) -> Row {
    let text = ["", "a", "a\0", "ab", "b", "é"][random.usize(..6)];
    let row = [json!(random.i32(-2..3)), json!(random.i32(-300..300)), json!(text)];
    row.map(|value| if random.u8(..6) == 0 { Value::Null } else { value }).into()
}

/// A query's SELECT list and its clauses up to HAVING, and its rows in no order.
fn random_query(random: &mut Rng, rows: &[Row]) -> (String, String, Vec<Row>) {
    let least = random.i64(-3..4);
    let (mut clauses, rows): (_, Vec<_>) = match random.bool() {
        true => (String::new(), rows.iter().collect()),
        false => (
            format!("WHERE a >= {least}"),
            rows.iter().filter(|row| row[0].as_i64() >= Some(least)).collect(),
        ),
    };
    if random.u8(..3) == 0 {
        return (COLUMNS.join(", "), clauses, rows.into_iter().cloned().collect());
    }
    let key: Vec<_> = (0..COLUMNS.len()).filter(|_| random.u8(..3) == 0).collect();
    let calls = random.choose_multiple(AGGREGATES, 3);
    let mut groups = BTreeMap::from_iter(key.is_empty().then(|| (Vec::new(), Vec::new())));
    for row in rows {
        groups.entry(key.iter().map(|&at| row[at].to_string()).collect()).or_default().push(row);
    }
    let mut items: Vec<_> = key.iter().map(|&at| COLUMNS[at]).collect();
    if !key.is_empty() {
        clauses += &format!(" GROUP BY {}", items.join(", "));
    }
    if random.bool() {
        clauses += " HAVING COUNT(b) > 1";
        groups.retain(|_, rows| present(rows, 1).count() > 1);
    }
    items.extend(calls.iter().map(|(sql, _)| sql));
    let result = |rows: &Vec<&Row>| {
        let key = key.iter().map(|&at| rows[0][at].clone());
        key.chain(calls.iter().map(|(_, call)| call(rows))).collect()
    };
    (items.join(", "), clauses, groups.values().map(result).collect())
}

fn compare(a: &Value, b: &Value, descending: bool, nulls_first: bool) -> Ordering {
    let order = (a.as_i64(), a.as_str()).cmp(&(b.as_i64(), b.as_str()));
    let is_later = |value: &Value| value.is_null() != nulls_first;
    is_later(a).cmp(&is_later(b)).then(if descending { order.reverse() } else { order })
}

#[test]
fn random_queries_give_what_a_batch_evaluation_does() {
    for (seed, count) in [0, 1, 40, 300].into_iter().enumerate() {
        let mut random = Rng::with_seed(seed as u64);
        let rows: Vec<_> = (0..count).map(|_| random_row(&mut random)).collect();
        let world = filled(rows.iter().map(|row| json!({"a": row[0], "b": row[1], "s": row[2]})));
        for source in ["things", "events"].repeat(40) {
            let (items, clauses, mut expected) = random_query(&mut random, &rows);
            // With every column in the order, rows that tie are equal.
            let mut order: Vec<_> = (0..=items.matches(',').count())
                .map(|at| (at, random.bool(), random.bool()))
                .collect();
            random.shuffle(&mut order);
            expected.sort_by(|a, b| {
                let each =
                    order.iter().map(|&(at, down, first)| compare(&a[at], &b[at], down, first));
                each.fold(Ordering::Equal, Ordering::then)
            });
            let spelt = order.iter().map(|&(at, down, first)| {
                let (way, nulls) = (["", "DESC"][usize::from(down)], ["", "NULLS FIRST"]);
                format!("{} {way} {}", at + 1, nulls[usize::from(first)])
            });
            let limit = [0, 1, 7, 1000][random.usize(..4)];
            expected.truncate(limit);
            let order = spelt.collect::<Vec<_>>().join(", ");
            let sql =
                format!("SELECT {items} FROM {source} {clauses} ORDER BY {order} LIMIT {limit};");
            assert_eq!(Value::from(world.rows(&sql)), json!(expected), "seed {seed}: {sql}");
        }
    }
}

#[test]
fn order_by_takes_an_alias_an_unselected_column_or_an_aggregate() {
    let world = filled(
        [(1, 5, "9.5"), (2, 4, "10"), (2, 3, "-1"), (3, 0, "9.50")]
            .map(|(a, b, d)| json!({"a": a, "b": b, "d": d})),
    );
    for (sql, expected) in [
        ("SELECT -b AS b FROM things ORDER BY b LIMIT 2;", json!([[-5], [-4]])),
        ("SELECT k FROM things ORDER BY a DESC, b LIMIT 2;", json!([["k3"], ["k2"]])),
        ("SELECT k FROM things ORDER BY d * 2, k;", json!([["k2"], ["k0"], ["k3"], ["k1"]])),
        ("SELECT k FROM events ORDER BY ROWTIME DESC LIMIT 1;", json!([["k3"]])),
        ("SELECT a FROM things GROUP BY a ORDER BY SUM(b) DESC;", json!([[2], [1], [3]])),
        ("SELECT a FROM things GROUP BY a LIMIT 2;", json!([[1], [2]])),
        ("SELECT COUNT(DISTINCT d) FROM things;", json!([[3]])),
        ("SELECT SUM(b) FROM things WHERE k IN ('k0', 'k2', 'x');", json!([[8]])),
        ("SELECT COUNT(*) FROM things WHERE k = 'a' AND k = 'b';", json!([[0]])),
    ] {
        assert_eq!(Value::from(world.rows(sql)), expected, "{sql}");
    }
}

#[test]
fn a_key_that_is_never_the_same_gives_each_row_a_group() {
    let world = filled([json!({"a": 1}), json!({"a": 1})]);
    let rows = world.rows("SELECT COUNT(*) FROM things GROUP BY CONCAT(k, UUID());");
    assert_eq!(Value::from(rows), json!([[1], [1]]));
}

#[test]
fn what_has_no_answer_is_refused_with_the_reason() {
    let world = filled([json!({"a": i32::MAX, "d": 99}), json!({"a": 1, "d": 99})]);
    for (sql, reason) in [
        ("SELECT a, COUNT(*) FROM things;", "neither in GROUP BY"),
        ("SELECT a FROM things GROUP BY a ORDER BY b;", "neither in GROUP BY"),
        ("SELECT a FROM things ORDER BY 2;", "position from 1 to 1"),
        ("SELECT a FROM things ORDER BY ARRAY[a];", "have no order"),
        ("SELECT LATEST_BY_OFFSET(a) FROM things;", "no offsets"),
        ("SELECT a FROM things ORDER BY ROWOFFSET;", "keeps no ROWPARTITION or ROWOFFSET"),
        ("SELECT a FROM events ORDER BY EXPLODE(ARRAY[a]);", "table function"),
        ("SELECT SUM(d) FROM things;", "SUM has failed"),
    ] {
        let error = world.try_rows(sql).unwrap_err();
        assert!(error.message.contains(reason), "{sql}: {error}");
    }
}

#[test]
fn memory_follows_the_limit_and_the_groups_and_is_bounded() {
    let world = filled((0..1000).map(|n| json!({"a": n % 3, "b": n, "s": "x".repeat(100)})));
    let wide = "RPAD(k, 100000, s)";
    for source in ["things", "events"] {
        let first = format!("SELECT {wide} FROM {source} ORDER BY b LIMIT 100;");
        assert_eq!(world.rows(&first).len(), 100);
        for (sql, what) in [
            (format!("SELECT {wide} FROM {source} ORDER BY b;"), "the rows of ORDER BY"),
            (format!("SELECT COUNT(*) FROM {source} GROUP BY {wide};"), "the groups"),
            (format!("SELECT COLLECT_LIST({wide}) FROM {source} GROUP BY a;"), "the groups"),
            (format!("SELECT COUNT(DISTINCT {wide}) FROM {source};"), "the groups"),
        ] {
            let error = world.try_rows(&sql).unwrap_err();
            assert_eq!(error.kind, ErrorKind::TooLarge, "{sql}: {error}");
            assert!(error.message.starts_with(what) && error.message.contains("32 MiB"), "{error}");
        }
    }
}

#[test]
fn a_long_result_is_written_in_pieces_after_the_last_page() {
    let world = filled((0..1000).map(|n| json!({"b": n, "s": "x".repeat(1000)})));
    let mut pull = world.pull("SELECT s FROM things ORDER BY b;", Shape::Delimited);
    while !pull.is_done() {
        let page = World::page(&mut pull);
        pull.advance(page.as_ref());
        assert!(pull.response().take().len() < 80_000);
    }
    assert_eq!((pull.response().rows(), pull.size()), (1000, 0));
}
