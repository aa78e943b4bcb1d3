//! Input at a limit compiles, and input past it is refused by name. Both run on a test's own stack,
//! which is as small as that of any thread in Weir.

use weir_plan::{Change, Plan, compare};
use weir_types::limits::{NESTING, SQL_BYTES};

use crate::{compile, plan};

fn refusal(sql: &str) -> String {
    compile(sql).map(|_| ()).unwrap_err().to_string()
}

fn nested((open, inner, close): (&str, &str, &str), levels: usize) -> String {
    let value = [&open.repeat(levels), inner, &close.repeat(levels)].concat();
    format!("CREATE STREAM out AS SELECT bike, {value} AS x FROM trips")
}

const SHAPES: [(&str, &str, &str); 11] = [
    ("CASE km WHEN ", "dock", " THEN 1 END"),
    ("(", "km", ")"),
    ("ABS(", "km", ")"),
    ("", "dock", " + 1"),
    ("- ", "dock", ""),
    ("NOT ", "TRUE", ""),
    ("ARRAY[", "dock", "]"),
    ("STRUCT(a := ", "dock", ")"),
    ("MAP('k' := ", "dock", ")"),
    ("CAST(", "dock", " AS BIGINT)"),
    ("CASE WHEN TRUE THEN ", "dock", " END"),
];

fn assert_usable(plan: &Plan) {
    let stored: Plan = serde_json::from_str(&serde_json::to_string(plan).unwrap()).unwrap();
    assert_eq!(compare(plan, &stored), Change::Same);
    assert!(plan.explain().contains("Read stream"));
}

#[test]
fn a_plan_at_the_nesting_limit_survives_being_stored() {
    for shape in SHAPES {
        assert_usable(&plan(&nested(shape, NESTING)));
    }
    let lambdas: String = (0..NESTING / 2).map(|n| format!("TRANSFORM(stops, s{n} => ")).collect();
    assert_usable(&plan(&nested((&lambdas, "s0", &")".repeat(NESTING / 2)), 1)));
}

#[test]
fn nesting_past_the_limit_is_refused() {
    for (shape, levels) in SHAPES.into_iter().flat_map(|it| [(it, NESTING + 1), (it, 10_000)]) {
        assert!(refusal(&nested(shape, levels)).contains("limit of 128 levels"), "{shape:?}");
    }
    let ty = ["ARRAY<".repeat(10_000), "INT".into(), ">".repeat(10_000)].concat();
    assert!(refusal(&format!("CREATE TYPE t AS {ty}")).contains("limit of 128 levels"));
    let steps: String =
        (0..200).map(|n| format!("CREATE TYPE t{} AS ARRAY<t{n}>;", n + 1)).collect();
    assert!(refusal(&format!("CREATE TYPE t0 AS INT; {steps}")).contains("limit of 128 levels"));
}

#[test]
fn a_long_run_of_ors_is_not_nesting() {
    let tests: Vec<_> = (0..5000).map(|n| format!("dock = {n}")).collect();
    assert_usable(&plan(&format!("SELECT * FROM trips WHERE {} EMIT CHANGES", tests.join(" OR "))));
}

#[test]
fn text_past_the_limit_is_refused() {
    assert!(compile(&" ".repeat(SQL_BYTES)).is_ok());
    assert!(refusal(&" ".repeat(SQL_BYTES + 1)).contains("limit of 256 KiB"));
    let named = |bytes| format!("SELECT km AS {} FROM trips", "x".repeat(bytes));
    assert!(compile(&named(255)).is_ok() && refusal(&named(256)).contains("limit of 255 bytes"));
    let doubling = "DEFINE v = '${v}${v}';".repeat(100);
    assert!(refusal(&format!("DEFINE v = 'x'; {doubling}")).contains("limit of 256 KiB"));
}

#[test]
fn a_statement_that_doubles_at_each_level_is_refused() {
    let between = nested(("CASE WHEN ", "dock", " BETWEEN 1 AND 2 THEN 1 END"), 60);
    let steps: String =
        (0..60).map(|n| format!("CREATE TYPE t{} AS MAP<t{n}, t{n}>;", n + 1)).collect();
    for sql in [between, format!("CREATE TYPE t0 AS INT; {steps}")] {
        assert!(refusal(&sql).contains("limit of 500000 parts"));
    }
}

#[test]
fn many_statements_cannot_each_repeat_something_large() {
    let repeated =
        |each: &str| (0..1000).map(|n| each.replace('#', &n.to_string())).collect::<String>();
    let text = format!("DEFINE v = '{}'; {}", "x".repeat(1000), repeated("DEFINE v# = '${v}';"));
    assert!(refusal(&text).contains("limit of 256 KiB"));
    let ty = format!(
        "CREATE TYPE t AS STRUCT<{} z INT>; {}",
        repeated("f# INT,"),
        repeated("CREATE TYPE t# AS t;")
    );
    assert!(refusal(&ty).contains("limit of 500000 parts"));
}

#[test]
fn a_query_joins_a_bounded_number_of_sources() {
    let joining = |tables: usize| {
        let declare = |n| {
            format!(
                "CREATE TABLE t{n} (k INT PRIMARY KEY, v INT) WITH (kafka_topic='t{n}', format='AVRO');"
            )
        };
        let declared: String = (0..tables).map(declare).collect();
        let joins: String =
            (0..tables).map(|n| format!(" JOIN t{n} ON dock + {n} = t{n}.k")).collect();
        format!("{declared} CREATE STREAM out AS SELECT * FROM trips {joins}")
    };
    assert_usable(&plan(&joining(31)));
    assert!(refusal(&joining(32)).contains("at most 32 sources"));
}

/// `count` SELECTs, each around the one before it.
fn around(step: &str, innermost: &str, count: usize) -> String {
    let query = (1..count).fold(innermost.to_owned(), |inner, _| step.replace('#', &inner));
    format!("{query} EMIT CHANGES")
}

#[test]
fn subqueries_nest_up_to_a_limit_and_their_plan_grows_with_their_text() {
    let deepest = format!("SELECT bike, dock{} AS n FROM trips", " + 1".repeat(NESTING));
    let doubling = "SELECT bike, n + n AS n FROM (#)";
    let moving =
        "SELECT COUNT(*) AS n FROM (#) GROUP BY n QUALIFY ROW_NUMBER() OVER (ORDER BY n) < 3";
    for step in [doubling, moving] {
        let plan = plan(&around(step, &deepest, 32));
        assert_usable(&plan);
        assert!(plan.explain().len() < 200_000);
        assert!(refusal(&around(step, &deepest, 33)).contains("at most 32 SELECTs"));
    }
    assert!(refusal(&around(doubling, &deepest, 5000)).contains("limit of 128 levels"));
    assert!(refusal(&format!("{}SELECT", "(".repeat(10_000))).contains("limit of 128 levels"));
}

#[test]
fn queries_of_with_cannot_double_each_other_without_end() {
    let step = |n| format!(", q{} AS (SELECT * FROM q{n} UNION ALL SELECT * FROM q{n})", n + 1);
    let steps: String = (0..100).map(step).collect();
    let sql = format!("WITH q0 AS (SELECT * FROM trips){steps} SELECT * FROM q100 EMIT CHANGES");
    assert!(refusal(&sql).contains("at most 32 SELECTs"));
}
