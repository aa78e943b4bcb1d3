//! Which edits a running query can take.

use weir_plan::{Change, carried, compare};

use crate::plan;

/// Compares a query with itself after `from` is replaced by `to`.
fn edit(sql: &str, from: &str, to: &str) -> Change {
    assert!(sql.contains(from));
    compare(&plan(sql), &plan(&sql.replace(from, to)))
}

const FILTER: &str = "CREATE STREAM out AS SELECT bike, km FROM trips WHERE dock > 1";
const TOTAL: &str = "CREATE TABLE out AS SELECT dock AS k, SUM(km) AS n FROM trips
    WINDOW TUMBLING (SIZE 1 HOUR) WHERE note <> 'a' GROUP BY dock HAVING SUM(km) > 5";
const LOOKUP: &str = "CREATE STREAM out AS SELECT t.bike, km, model FROM trips t
    JOIN bikes b ON t.bike = b.bike WHERE dock > 1";
const PAIRS: &str = "CREATE STREAM out AS SELECT t.bike, km, cost FROM trips t
    JOIN repairs r WITHIN 1 DAY ON t.bike = r.bike WHERE cost > 1";
const TABLE: &str = "CREATE TABLE out AS SELECT id, street FROM docks WHERE ward = 1";
const WARDS: &str = "CREATE TABLE out AS SELECT ward, COUNT(*) AS n FROM docks
    WHERE street <> '' GROUP BY ward HAVING COUNT(*) > 1";
const MATCHED: &str = "CREATE TABLE out AS SELECT d.id, street, title FROM docks d
    JOIN wards w ON d.id = w.id WHERE title <> 'a'";
const MOVED: &str = "CREATE STREAM out AS SELECT dock, km, street FROM trips t
    JOIN docks d ON t.dock = d.id";
const TOP: &str = "CREATE TABLE out WITH (key_format='JSON') AS SELECT dock, bike FROM trips
    QUALIFY ROW_NUMBER() OVER (PARTITION BY dock ORDER BY km) <= 3 TTL 1 DAY";
const FIRSTS: &str = "CREATE STREAM out AS SELECT bike, km FROM trips WHERE dock > 1
    QUALIFY ROW_NUMBER() OVER (PARTITION BY note) = 1 TTL 1 DAY";
const NESTED: &str = "CREATE TABLE out AS SELECT n, COUNT(*) AS docks FROM
    (SELECT COUNT(*) AS n FROM trips GROUP BY dock HAVING COUNT(*) > 1) GROUP BY n";
const DECLARED: &str =
    "CREATE STREAM s (k INT KEY, a INT) WITH (kafka_topic='s', value_format='JSON');
    CREATE TABLE out AS SELECT k, COUNT(a) AS n FROM s GROUP BY k";

#[test]
fn a_comment_changes_nothing() {
    assert_eq!(edit(TOTAL, "WHERE", "/* only real ones */ WHERE"), Change::Same);
}

#[test]
fn an_edit_that_leaves_stored_rows_their_meaning_is_compatible() {
    for (sql, from, to) in [
        (FILTER, "dock > 1", "note <> ''"),
        (FILTER, " WHERE dock > 1", ""),
        (FILTER, "km", "note, km, dock"),
        (LOOKUP, "dock > 1", "note <> ''"),
        (LOOKUP, "km,", "dock, km, UCASE(model) AS loud,"),
        (PAIRS, "cost > 1", "cost > km"),
        (FILTER, "trips", "(SELECT * FROM trips WHERE km > 1)"),
        (TOP, "1 DAY", "2 DAYS"),
        (FIRSTS, "km", "km, stops"),
        (MOVED, "km,", "km, note,"),
        (DECLARED, "a INT", "added STRING, a INT"),
    ] {
        assert_eq!(edit(sql, from, to), Change::Compatible, "{from} to {to}");
    }
}

#[test]
fn a_table_whose_rows_follow_from_its_state_is_corrected() {
    for (sql, from, to) in [
        (TOTAL, "> 5", "> 6"),
        (TOTAL, " HAVING SUM(km) > 5", ""),
        (TOTAL, "AS n", "* 2 AS n"),
        (TOTAL, "AS n", "AS n, WINDOWEND AS closes"),
        (&TOP.replace("<= 3", "= 1"), "bike", "UCASE(bike) AS bike"),
        (WARDS, "> 1", "> 2"),
        (NESTED, "GROUP BY n", "GROUP BY n HAVING n > 5"),
        (MATCHED, "'a'", "street"),
        (MATCHED, "street,", "street, LEN(street) AS letters,"),
    ] {
        assert_eq!(edit(sql, from, to), Change::Corrects, "{from} to {to}");
    }
}

#[test]
fn fewer_or_reordered_aggregates_go_on_from_the_old_ones() {
    let query =
        |items, rest| plan(&format!("CREATE TABLE out AS SELECT ward, {items} FROM docks {rest}"));
    let old = query("COUNT(street) AS n, SUM(id) AS ids, MIN(id) AS least", "GROUP BY ward");
    let new = query("MIN(id) AS least", "GROUP BY ward HAVING SUM(id) > 1");
    assert_eq!(compare(&old, &new), Change::Corrects);
    let running = carried(&old, &new);
    let explained = running.explain();
    let lines: Vec<_> = explained.lines().skip(2).take(3).map(str::trim).collect();
    assert_eq!(
        lines,
        [
            "Project MIN(DOCKS.ID)",
            "Filter (SUM(DOCKS.ID) > 1)",
            "Aggregate COUNT(DOCKS.STREET), SUM(DOCKS.ID), MIN(DOCKS.ID)"
        ]
    );
    assert_eq!(compare(&running, &new), Change::Same);
    assert_eq!(compare(&running, &old), Change::Corrects);

    let filtered = query("MIN(id) AS least", "WHERE id > 1 GROUP BY ward");
    assert_eq!((compare(&old, &filtered), carried(&old, &filtered)), (Change::Refills, filtered));
    assert!(matches!(compare(&new, &old), Change::Incompatible(_)));
}

#[test]
fn columns_that_are_worked_out_alike_in_two_steps_are_told_apart() {
    let tested = format!("{NESTED} HAVING n > 5");
    assert_eq!(edit(&tested, "n > 5", "COUNT(*) > 5"), Change::Corrects);
    let gaps = "CREATE TABLE out AS WITH t AS (SELECT * FROM trips) SELECT a.bike, SUM(a.km - b.km)
        FROM t a JOIN t b WITHIN 1 DAY ON a.bike = b.bike GROUP BY a.bike";
    assert!(matches!(edit(gaps, "a.km - b.km", "b.km - a.km"), Change::Incompatible(_)));
}

#[test]
fn a_filter_cannot_move_across_a_step_that_stores_rows() {
    let query = |before, after| {
        plan(&format!(
            "CREATE TABLE out AS SELECT bike, COUNT(*) AS n FROM (SELECT * FROM trips {before}
            QUALIFY ROW_NUMBER() OVER (PARTITION BY bike) = 1) {after} GROUP BY bike"
        ))
    };
    let change = compare(&query("WHERE km > 1", ""), &query("", "WHERE km > 1"));
    assert!(matches!(&change, Change::Incompatible(it) if it.contains("WHERE")), "{change:?}");
}

#[test]
fn state_that_comes_from_tables_alone_is_refilled() {
    for (sql, from, to) in [
        (TABLE, "ward = 1", "ward = 2"),
        (TABLE, " WHERE ward = 1", ""),
        (TABLE, "street", "street, ward"),
        (WARDS, "''", "'a'"),
        (MATCHED, "street,", "street, ward,"),
        (LOOKUP, "km, model", "km"),
    ] {
        assert_eq!(edit(sql, from, to), Change::Refills, "{from} to {to}");
    }
}

#[test]
fn no_rebuild_can_take_over_another_sink() {
    for (sql, from, to) in [
        (FILTER, "out AS", "other AS"),
        (FILTER, "out AS", "out WITH (kafka_topic='other') AS"),
        (FILTER, "out AS", "out WITH (value_format='DELIMITED') AS"),
        (TOTAL, "out AS", "out WITH (key_format='JSON') AS"),
    ] {
        assert!(matches!(edit(sql, from, to), Change::Impossible(_)), "{from} to {to}");
    }
    assert!(matches!(compare(&plan(FILTER), &plan(TABLE)), Change::Impossible(_)));
}

#[test]
fn any_other_edit_is_refused_with_its_cause() {
    for (sql, from, to, cause) in [
        (FILTER, "km", "dock AS km", "`KM` changes from DOUBLE to INTEGER"),
        (FILTER, "dock > 1", "dock > 1 PARTITION BY km", "key changes"),
        (TOTAL, "dock", "dock + 1", "GROUP BY"),
        (TOTAL, "1 HOUR", "2 HOURS", "window changes"),
        (TOTAL, "SUM(km)", "SUM(km * 2)", "aggregates"),
        (TOTAL, "'a'", "'b'", "WHERE changes"),
        (WARDS, "COUNT(*) AS", "COUNT(street) AS", "aggregates"),
        (TOTAL, "(km) AS", "(km) FILTER (WHERE km > 0) AS", "aggregates"),
        (WARDS, "COUNT(*) AS", "COUNT(DISTINCT street) AS", "aggregates"),
        (TOP, "<= 3", "<= 4", "ROW_NUMBER()"),
        (TOP, "BY km", "BY km DESC", "ROW_NUMBER()"),
        (TOP, " TTL 1 DAY", "", "TTL"),
        (TOP, "bike", "bike, note", "other columns"),
        (FIRSTS, "BY note", "BY dock", "PARTITION BY"),
        (FIRSTS, "> 1", "> 2", "WHERE changes"),
        (NESTED, "> 1", "> 2", "WHERE changes"),
        (LOOKUP, "SELECT", "SELECT /*+ BROADCAST(b) */", "join"),
        (LOOKUP, "JOIN", "LEFT JOIN", "join's kind"),
        (PAIRS, "1 DAY", "2 DAYS", "WITHIN"),
        (PAIRS, "cost > 1", "part <> ''", "stored"),
        (DECLARED, "a INT", "a STRING", "aggregates"),
        (DECLARED, "topic='s'", "topic='t'", "other topics"),
        (DECLARED, "'JSON'", "'JSON', time_source='PROCESSING'", "read the old way"),
    ] {
        let change = edit(sql, from, to);
        let names_cause = matches!(&change, Change::Incompatible(reason) if reason.contains(cause));
        assert!(names_cause, "{from} to {to}: {change:?}");
    }
}
