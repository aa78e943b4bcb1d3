//! Queries of several steps: rows go through a topic only where they must move.

use weir_sql::parse;

use crate::plan;

fn shuffles(select: &str) -> usize {
    plan(&format!("{select} EMIT CHANGES")).stages().len() - 1
}

#[test]
fn steps_that_keep_the_key_need_no_shuffle() {
    for select in [
        "SELECT * FROM (SELECT bike, km * 2 AS km FROM (SELECT * FROM trips) WHERE km > 1)",
        "SELECT id, COUNT(*) FROM (SELECT bike AS id, EXPLODE(stops) FROM trips) GROUP BY id",
        "SELECT * FROM (SELECT bike, SUM(km) FROM trips GROUP BY bike) t JOIN bikes b ON t.bike = b.bike",
        "SELECT km FROM trips UNION ALL SELECT cost FROM repairs",
        "SELECT * FROM trips QUALIFY ROW_NUMBER() OVER (PARTITION BY bike) = 1",
        "SELECT * FROM trips QUALIFY ROW_NUMBER() OVER (PARTITION BY bike ORDER BY km) <= 3",
    ] {
        assert_eq!(shuffles(select), 0, "{select}");
    }
}

#[test]
fn keys_that_change_in_several_steps_move_once() {
    let select = "SELECT note, COUNT(*) FROM (SELECT * FROM trips PARTITION BY dock) GROUP BY note";
    assert_eq!(shuffles(select), 1);
}

#[test]
fn a_broadcast_moves_the_table_and_leaves_the_stream() {
    let plan = plan(
        "CREATE TABLE out AS SELECT /*+ BROADCAST(docks) */ bike, SUM(ward) FROM trips
           JOIN docks ON dock = id GROUP BY bike",
    );
    let stages = plan.stages();
    let stages = stages.iter().map(|it| (it.broadcasts(), it.anchor().unwrap().name.as_str()));
    assert_eq!(Vec::from_iter(stages), [(true, "DOCKS"), (false, "TRIPS")]);
}

#[test]
fn each_step_keeps_only_the_columns_that_a_later_one_reads() {
    let explained = [
        "CREATE TABLE out WITH (key_format='JSON') AS SELECT dock, bike
           FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY dock ORDER BY km DESC) AS n FROM trips)
           WHERE n <= 3",
        "CREATE TABLE out AS SELECT COUNT(DISTINCT bike) FILTER (WHERE km > 1) FROM
           (SELECT bike, km, note FROM trips UNION ALL SELECT bike, cost, part FROM repairs) TTL 1 DAY",
        "CREATE STREAM out AS SELECT /*+ BROADCAST(d) */ bike, street FROM trips
           JOIN (SELECT * FROM docks TTL 7 DAYS) d ON dock = id
           QUALIFY ROW_NUMBER() OVER (PARTITION BY note) = 1 TTL 1 HOUR",
    ];
    insta::assert_snapshot!(explained.map(|sql| plan(sql).explain()).join("\n"));
}

#[test]
fn a_statement_reads_what_its_subqueries_do_and_no_query_of_with() {
    let sql = "WITH a AS (SELECT * FROM b), b AS (SELECT * FROM a JOIN (SELECT * FROM c) ON 1 = 1)
        SELECT * FROM b UNION ALL SELECT * FROM d";
    let statement = &parse(sql).unwrap()[0];
    assert_eq!(statement.reads(), ["B", "C", "D"]);
    assert!(statement.is_select());
}
