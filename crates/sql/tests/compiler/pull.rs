//! What the compiler says of pull and push queries.

use weir_plan::ExprKind;
use weir_sql::{Effect, Extent, Keys, Pull, Push};
use weir_types::{OwnedValue, Value, key};

use crate::compile;

const GRID: &str = "CREATE TABLE grid (x INT PRIMARY KEY, y INT PRIMARY KEY, v INT)
    WITH (kafka_topic='grid', format='JSON', window_type='TUMBLING', window_size='1 DAY');";

fn pull(filter: &str) -> Pull {
    match compile(&format!("{GRID} SELECT * FROM grid WHERE {filter}")).unwrap() {
        Effect::Pull(pull) => pull,
        other => panic!("not a pull query: {other:?}"),
    }
}

fn push(sql: &str) -> Push {
    match compile(sql).unwrap() {
        Effect::Push(push) => push,
        other => panic!("not a push query: {other:?}"),
    }
}

fn reads(keys: &Keys, x: i32, y: i32) -> bool {
    let (point, mut bytes) = ([Value::Int(x), Value::Int(y)], Vec::new());
    key::write(&point, &mut bytes);
    match keys {
        Keys::Exact(keys) => keys.contains(&point.map(OwnedValue::new).to_vec()),
        Keys::Range { from, to } => *from <= bytes && to.as_ref().is_none_or(|to| bytes < *to),
    }
}

#[test]
fn equalities_on_every_key_column_give_exact_keys() {
    let key = |x, y| vec![OwnedValue::new(Value::Int(x)), OwnedValue::new(Value::Int(y))];
    let keys = pull("x IN (2, 1.0, 2) AND v > 0 AND 3 + 4 = y").keys;
    assert_eq!(keys, Keys::Exact(vec![key(1, 7), key(2, 7)]));
}

#[test]
fn a_fixed_prefix_and_bounds_give_a_range() {
    let keys = pull("x = 1 AND y BETWEEN 2 AND 4").keys;
    let read = [(1, 1), (1, 2), (1, 4), (1, 5), (0, 3), (2, 3)].map(|(x, y)| reads(&keys, x, y));
    assert_eq!(read, [false, true, true, false, false, false]);
}

#[test]
fn a_cast_that_merges_keys_bounds_nothing() {
    let sql = "CREATE TABLE t (k DOUBLE PRIMARY KEY, v INT) WITH (kafka_topic='t', format='JSON');
        SELECT * FROM t WHERE CAST(k AS INT) = 1";
    let Ok(Effect::Pull(pull)) = compile(sql) else { panic!("not a pull query") };
    assert_eq!(pull.keys, Keys::Range { from: Vec::new(), to: None });
}

type Test = fn(&f64, &f64) -> bool;

/// A random predicate, and which of the keys from (0, 0) to (3, 3) pass it, as bits.
fn predicate(random: &mut fastrand::Rng, depth: u32) -> (String, u16) {
    if depth > 0 && random.bool() {
        let [(a, first), (b, second)] = [(); 2].map(|()| predicate(random, depth - 1));
        return match random.u8(..5) {
            0 => (format!("(NOT {a})"), !first),
            1 | 2 => (format!("({a} OR {b})"), first | second),
            _ => (format!("({a} AND {b})"), first & second),
        };
    }
    let tests: [(_, Test); 5] =
        [("=", f64::eq), ("<>", f64::ne), ("<", f64::lt), (">=", f64::ge), ("=", f64::eq)];
    let (sign, test) = tests[random.usize(..tests.len())];
    let (is_x, flipped, number) = (random.bool(), random.bool(), f64::from(random.u8(..8)) / 2.0);
    let column = if is_x { "x" } else { "y" };
    let passes = |key: &u16| {
        let value = f64::from(if is_x { key / 4 } else { key % 4 });
        if flipped { test(&number, &value) } else { test(&value, &number) }
    };
    let text = if flipped {
        format!("{number} {sign} {column}")
    } else {
        format!("{column} {sign} {number}")
    };
    (text, (0..16).filter(passes).map(|key| 1 << key).sum())
}

#[test]
fn bounds_never_leave_out_a_row_that_passes() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let (text, passing) = predicate(&mut random, 3);
        let keys = pull(&text).keys;
        for key in (0..16).filter(|key| passing >> key & 1 == 1) {
            assert!(reads(&keys, key / 4, key % 4), "{text} passes {key}");
        }
    }
}

#[test]
fn window_bounds_are_read_from_numbers_and_text() {
    let pull = pull("WINDOWSTART >= '1970-01-02' AND 200000000 >= WINDOWEND");
    assert_eq!(
        (pull.window_start, pull.window_end),
        (86_400_000..=i64::MAX, i64::MIN..=200_000_000)
    );
}

#[test]
fn a_pull_query_on_a_stream_reads_what_exists() {
    let push = push("SELECT km FROM trips LIMIT 3");
    assert_eq!((push.extent, push.limit), (Extent::Existing, Some(3)));
}

#[test]
fn a_pull_query_neither_joins_nor_forms_windows() {
    for sql in [
        "SELECT COUNT(*) FROM trips WINDOW SESSION (1 HOUR)",
        "SELECT * FROM trips JOIN docks ON dock = id",
    ] {
        assert!(compile(sql).unwrap_err().to_string().contains("add EMIT CHANGES"), "{sql}");
    }
}

#[test]
fn a_deleted_row_still_shows_its_key_and_window() {
    let push = push(
        "SELECT COUNT(*), WINDOWEND, dock FROM trips WINDOW SESSION (1 HOUR) GROUP BY dock EMIT CHANGES",
    );
    let kinds: Vec<_> = push.tombstone.into_iter().map(|it| it.kind).collect();
    let null = ExprKind::Literal(OwnedValue::new(Value::Null));
    assert_eq!(kinds, [null, ExprKind::WindowEnd, ExprKind::Key(0)]);
}
