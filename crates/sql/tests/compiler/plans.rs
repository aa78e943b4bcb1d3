//! The shapes of plans: what is read, what is shuffled, and where stages are cut.

use weir_plan::{Plan, TimeSource};

use crate::plan;

/// For each stage: whether it is keyed, and its anchor or `-`.
fn stages(plan: &Plan) -> Vec<(bool, &str)> {
    let stages = plan.stages().into_iter();
    stages.map(|it| (it.is_keyed(), it.anchor().map_or("-", |it| it.name.as_str()))).collect()
}

fn repartitioned(sql: &str, source: &str) -> Plan {
    let mut plan = plan(sql);
    plan.repartition(&|relation| relation.name == source);
    plan
}

const ON_KEY: &str =
    "CREATE TABLE out AS SELECT bike, SUM(km) FROM trips WHERE dock > 1 GROUP BY bike";
const LOOKUP: &str = "CREATE STREAM out AS SELECT t.bike, model FROM trips t JOIN bikes b ON t.bike = b.bike WHERE km > 1";
const FOREIGN: &str =
    "CREATE TABLE out AS SELECT d.id, title FROM docks d JOIN wards w ON ward = w.id";

#[test]
fn filters_come_before_shuffles_and_only_needed_columns_pass_them() {
    let explained = [
        "CREATE TABLE out AS SELECT dock, SUM(km) AS km, SUM(km) / COUNT(*) AS mean FROM trips
           WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY 10 MINUTES) WHERE note <> 'test' GROUP BY dock",
        "CREATE STREAM out AS SELECT dock, km, street FROM trips JOIN docks ON dock = id
           WHERE note <> 'test' AND ward = 2",
        "CREATE STREAM out AS SELECT t.bike, cost FROM trips t
           RIGHT JOIN repairs r WITHIN (1 HOUR, 2 DAYS) GRACE PERIOD 1 MINUTE ON t.bike = r.bike",
        "CREATE STREAM out AS SELECT dock, EXPLODE(stops) FROM trips PARTITION BY dock",
        FOREIGN,
    ];
    insta::assert_snapshot!(explained.map(|sql| plan(sql).explain()).join("\n"));
}

#[test]
fn rows_stay_in_place_when_equal_keys_already_meet() {
    assert_eq!(stages(&plan(ON_KEY)), [(true, "TRIPS")]);
    assert_eq!(stages(&plan(LOOKUP)), [(true, "TRIPS")]);
    let rekeyed = plan("CREATE STREAM out AS SELECT * FROM trips PARTITION BY dock");
    assert_eq!(stages(&rekeyed), [(false, "TRIPS")]);
    let joined = "CREATE TABLE out AS SELECT dock, COUNT(*) FROM trips JOIN docks ON dock = id GROUP BY dock";
    assert_eq!(stages(&plan(joined)), [(false, "TRIPS"), (true, "DOCKS")]);
}

#[test]
fn the_missing_side_of_an_outer_join_is_not_its_key() {
    let sql = "CREATE TABLE out AS SELECT b.bike, COUNT(*) FROM trips t
        LEFT JOIN bikes b ON t.bike = b.bike GROUP BY b.bike";
    assert_eq!(stages(&plan(sql)), [(true, "TRIPS"), (true, "-")]);
}

#[test]
fn a_stream_moves_to_a_table_whose_keys_have_another_format() {
    let sql = "CREATE STREAM s (id INT KEY, a INT) WITH (kafka_topic='s', format='JSON');
        CREATE STREAM out AS SELECT s.id, title FROM s JOIN wards w ON s.id = w.id";
    assert_eq!(stages(&plan(sql)), [(false, "S"), (true, "WARDS")]);
}

#[test]
fn keys_whose_bytes_can_differ_are_shuffled() {
    let grouped = |key: &str, format: &str, from: &str| {
        let plan = plan(&format!(
            "CREATE STREAM s (k {key} KEY, a INT) WITH (kafka_topic='s', format='{format}');
             CREATE STREAM copy AS SELECT * FROM s;
             CREATE TABLE out AS SELECT k, COUNT(*) FROM {from} GROUP BY k"
        ));
        plan.stages().len() > 1
    };
    assert!(!grouped("INT", "JSON", "s"));
    assert!(grouped("STRUCT<x INT>", "JSON", "s"));
    assert!(!grouped("STRUCT<x INT>", "JSON", "copy"));
    assert!(grouped("INT", "AVRO", "copy"));
    let table =
        "CREATE SOURCE TABLE t (k INT PRIMARY KEY, a INT) WITH (kafka_topic='t', format='AVRO')";
    assert_eq!(stages(&plan(table)), [(false, "T"), (false, "-")]);
}

#[test]
fn repartitioning_moves_a_stream_after_its_filter_and_a_table_at_once() {
    let explained = [(ON_KEY, "TRIPS"), (LOOKUP, "TRIPS"), (LOOKUP, "BIKES")];
    insta::assert_snapshot!(explained.map(|(sql, it)| repartitioned(sql, it).explain()).join("\n"));
    assert_eq!(stages(&repartitioned(LOOKUP, "TRIPS")), [(false, "TRIPS"), (true, "BIKES")]);
}

#[test]
fn repartitioning_leaves_alone_a_source_whose_placement_nothing_needs() {
    let rekeyed = "CREATE TABLE out AS SELECT dock, COUNT(*) FROM trips GROUP BY dock";
    assert_eq!(repartitioned(rekeyed, "TRIPS"), plan(rekeyed));
    assert_eq!(repartitioned(FOREIGN, "DOCKS"), plan(FOREIGN));
    assert_eq!(stages(&plan(FOREIGN)), [(false, "DOCKS"), (true, "WARDS"), (false, "-")]);
    assert_eq!(repartitioned(FOREIGN, "WARDS").stages().len(), 4);
}

#[test]
fn spacing_comments_case_and_aliases_of_sources_change_nothing() {
    let untidy = "\u{feff}create table OUT as -- totals\r\n select T.bike,sum( `KM` )\r\n\
        from Trips t /* all */ where (dock>1) group by BIKE emit changes;;";
    assert_eq!(plan(untidy), plan(ON_KEY));
}

#[test]
fn processing_time_is_stated_on_the_source() {
    let plan = plan(
        "CREATE STREAM s (a INT) WITH (kafka_topic='s', value_format='JSON', time_source='processing');
         SELECT COUNT(*) FROM s WINDOW TUMBLING (SIZE 1 MINUTE) EMIT CHANGES",
    );
    assert_eq!(plan.sources().next().unwrap().time, TimeSource::Processing);
}
