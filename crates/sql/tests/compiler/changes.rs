//! Which edits a running query can take.

use weir_plan::{Change, compare};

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
        (DECLARED, "a INT", "added STRING, a INT"),
    ] {
        assert_eq!(edit(sql, from, to), Change::Compatible, "{from} to {to}");
    }
}

#[test]
fn any_other_edit_is_refused_with_its_cause() {
    for (sql, from, to, cause) in [
        (FILTER, "km", "dock AS km", "`KM` changes from DOUBLE to INTEGER"),
        (FILTER, "dock > 1", "dock > 1 PARTITION BY km", "key changes"),
        (FILTER, "out AS", "out WITH (value_format='DELIMITED') AS", "formats change"),
        (TOTAL, "dock", "dock + 1", "GROUP BY changes"),
        (TOTAL, "1 HOUR", "2 HOURS", "window changes"),
        (TOTAL, "SUM(km)", "SUM(km * 2)", "aggregates"),
        (TOTAL, "'a'", "'b'", "WHERE changes"),
        (TOTAL, "> 5", "> 6", "already written"),
        (TOTAL, "AS n", "* 2 AS n", "already written"),
        (LOOKUP, "JOIN", "LEFT JOIN", "join's kind"),
        (LOOKUP, "km, model", "km", "stored"),
        (PAIRS, "1 DAY", "2 DAYS", "WITHIN"),
        (PAIRS, "cost > 1", "part <> ''", "stored"),
        (TABLE, "ward = 1", "ward = 2", "already written"),
        (TABLE, "street", "street, ward", "already written"),
        (DECLARED, "a INT", "a STRING", "aggregates"),
        (DECLARED, "topic='s'", "topic='t'", "other topics"),
        (DECLARED, "'JSON'", "'JSON', time_source='PROCESSING'", "read the old way"),
    ] {
        let change = edit(sql, from, to);
        let names_cause = matches!(&change, Change::Incompatible(reason) if reason.contains(cause));
        assert!(names_cause, "{from} to {to}: {change:?}");
    }
}
