//! Runs random queries over random input, and compares the results with a naive batch evaluation.
//!
//! Each seed also chooses partitions, workers, cache sizes, commits and crashes.
//! `WEIR_SEEDS=from..to` runs other seeds.

mod cluster;
mod expiring;
mod input;
mod late;
mod nested;
mod queries;
mod sources;

use std::ops::Range;

use fastrand::Rng;

use self::cluster::Cluster;
use self::input::Input;
use self::queries::Query;

/// A result: the key, the window's bounds if it has any, then the other columns.
type Row = Vec<Option<i64>>;

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("WEIR_SEEDS") else { return 0..24 };
    let (from, to) = range.split_once("..").expect("WEIR_SEEDS is from..to");
    from.parse().unwrap()..to.parse().unwrap()
}

fn check(choose: fn(&mut Rng, &Input) -> Query) {
    let mut results = 0;
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let input = Input::random(rng);
        let mut query = choose(rng, &input);
        let about = format!("seed {seed}: {}", query.sql);
        let mut cluster = Cluster::run(rng, &query, &input, &about);
        if let Some(mut rows) = query.before_timeout.take() {
            rows.sort();
            assert_same(&cluster.written(&query), &rows, &format!("the sink at first, {about}"));
            assert_same(&cluster.readable(), &rows, &format!("pull queries at first, {about}"));
            results += rows.len();
        }
        cluster.time_out();
        query.expected.sort();
        assert_eq!(cluster.dead_letters(), query.late.unwrap_or(0), "{about}");
        assert_same(&cluster.written(&query), &query.expected, &format!("the sink, {about}"));
        if query.is_readable {
            assert_same(&cluster.readable(), &query.expected, &format!("pull queries, {about}"));
        }
        assert!(cluster.stays_quiet(), "it writes again after a restart, {about}");
        results += query.expected.len();
    }
    assert!(results > seeds().count(), "the queries have too few results to show anything");
}

fn assert_same(actual: &[Row], expected: &[Row], about: &str) {
    let beyond = |rows: &[Row], others: &[Row]| -> Vec<Row> {
        rows.iter().filter(|row| !others.contains(row)).take(5).cloned().collect()
    };
    let (missing, extra) = (beyond(expected, actual), beyond(actual, expected));
    let counts = (actual.len(), expected.len());
    assert!(actual == expected, "{about}\nrows {counts:?}, missing {missing:?}, extra {extra:?}");
}

#[test]
fn aggregates_of_streams_match_a_batch_evaluation() {
    check(queries::stream_aggregate);
}

#[test]
fn time_windows_match_a_batch_evaluation() {
    check(queries::time_windows);
}

#[test]
fn sessions_match_a_batch_evaluation() {
    check(queries::sessions);
}

#[test]
fn late_records_count_only_in_time_windows_that_are_open() {
    check(late::time_windows);
}

#[test]
fn late_records_join_only_sessions_that_are_kept() {
    check(late::sessions);
}

#[test]
fn filters_and_aggregates_of_tables_match_a_batch_evaluation() {
    check(queries::over_a_table);
}

#[test]
fn stream_joins_match_a_batch_evaluation() {
    check(queries::stream_join);
}

#[test]
fn a_backlog_joins_its_table_as_of_each_row() {
    check(queries::stream_table_join);
}

#[test]
fn table_joins_match_a_batch_evaluation() {
    check(queries::table_join);
}

#[test]
fn joins_of_three_match_a_batch_evaluation() {
    check(queries::three_way_join);
}

#[test]
fn foreign_key_joins_match_a_batch_evaluation() {
    check(queries::foreign_key_join);
}

#[test]
fn groups_expire_and_start_afresh() {
    check(expiring::groups);
}

#[test]
fn expired_rows_leave_what_comes_from_their_table() {
    check(expiring::rows);
}

#[test]
fn rankings_of_windows_match_a_batch_evaluation() {
    check(expiring::ranked_windows);
}

#[test]
fn duplicates_are_dropped_for_their_time_to_live() {
    check(expiring::duplicates);
}

#[test]
fn queries_of_several_steps_match_a_batch_evaluation() {
    check(nested::query);
}
