//! Editing, rebuilding, scaling and removing a query that is running.

use std::collections::BTreeMap;

use weir_runtime::*;
use weir_types::{Offset, Partition};

use super::{BY_GROUP, BY_KEY, PAIRS, Run};

const REBUILD: &[Transition] = &[Transition::Rebuilding, Transition::HandingOver];
const NEW_COLUMNS: &[Transition] = &[Transition::Draining, Transition::Correcting];

#[test]
fn a_streams_filter_changes_from_the_same_offsets() {
    let mut run = Run::new("STREAM out AS SELECT * FROM s WHERE n > 2");
    run.send("s", &[("a", 1), ("a", 3)]);
    assert_eq!(run.goes(&[]), ["a=3"]);
    run.edit("STREAM out AS SELECT * FROM s WHERE n > 0");
    run.send("s", &[("a", 2)]);
    assert_eq!(run.goes(&[]), ["a=2"]);
}

#[test]
fn rows_in_a_shuffle_are_finished_by_the_plan_that_wrote_them() {
    let join = "STREAM out AS SELECT s.g, s.n AS n FROM s JOIN t ON s.g = t.k";
    let mut run = Run::new(join);
    run.send("t", &[("odd", 0)]);
    run.go();
    run.send("s", &[("a", 1)]);
    let runner = run.runner.as_mut().unwrap();
    run.world.clock.advance(1_000);
    runner.step().unwrap();
    assert!(run.world.column("OUT").is_empty(), "the row is still in the shuffle");

    run.edit(&join.replace("s.n AS n FROM", "s.k AS who, s.n + 100 AS n FROM"));
    run.send("s", &[("a", 3)]);
    assert_eq!(run.goes(&[Transition::Draining]), ["odd=1", "odd=103"]);
}

#[test]
fn a_tightened_having_deletes_rows_and_loosening_it_brings_them_back() {
    let mut run = Run::new(BY_KEY);
    run.send("s", &[("a", 1), ("b", 5), ("a", 2)]);
    run.go();
    run.world.expire("s");
    run.edit(&format!("{BY_KEY} HAVING SUM(n) > 4"));
    assert_eq!(run.goes(&[Transition::Correcting]), ["a"]);
    run.edit(BY_KEY);
    assert_eq!(run.goes(&[Transition::Correcting]), ["a=3"]);
}

#[test]
fn an_aggregate_is_dropped_and_the_others_keep_their_totals() {
    let mut run = Run::new(&BY_GROUP.replace("SUM(n)", "COUNT(k) AS events, SUM(n)"));
    run.send("s", &[("a", 1), ("b", 5)]);
    run.go();
    run.world.expire("s");
    run.edit(BY_GROUP);
    assert_eq!(run.goes(NEW_COLUMNS), ["odd=6"]);
    run.send("s", &[("a", 7)]);
    assert_eq!(run.goes(&[]), ["odd=13"]);
}

#[test]
fn a_column_is_added_to_each_window_that_has_been_written_and_to_no_other() {
    for (emit, written) in [("CHANGES", 2), ("FINAL", 1)] {
        let windows = |more| {
            format!(
                "TABLE out AS SELECT k, SUM(n) AS n {more} FROM s
                 WINDOW TUMBLING (SIZE 10 SECONDS, RETENTION 1 DAY, GRACE PERIOD 0 SECONDS)
                 GROUP BY k EMIT {emit}"
            )
        };
        let mut run = Run::new(&windows(""));
        run.send("s", &[("a", 1), ("a", 12)]);
        let before = run.goes(&[]);
        run.edit(&windows(", WINDOWSTART AS since"));
        assert_eq!((run.goes(NEW_COLUMNS), before.len()), (before, written));
    }
}

#[test]
fn a_tables_where_changes_with_no_other_step_and_only_the_difference_is_written() {
    let mut run = Run::new("TABLE out AS SELECT k, n FROM t WHERE n < 4");
    run.send("t", &[("a", 1), ("b", 3), ("c", 5)]);
    assert_eq!(run.goes(&[]), ["a=1", "b=3"]);
    run.edit("TABLE out AS SELECT k, n FROM t WHERE n > 2");
    assert_eq!(run.goes(REBUILD), ["a", "c=5"]);
}

#[test]
fn another_grouping_waits_for_a_state_version_and_is_built_beside_the_running_query() {
    let mut run = Run::new(BY_KEY);
    run.send("s", &[("a", 1), ("even", 2), ("a", 3)]);
    run.go();
    run.edit(BY_GROUP);
    assert!(matches!(run.step(), Err(Refusal::NeedsRebuild(why)) if why.contains("GROUP BY")));

    run.request.state_version = 2;
    run.send("s", &[("a", 5)]);
    let meanwhile = run.writes(|run| assert_eq!(run.step(), Ok(Some(Transition::Rebuilding))));
    assert_eq!(meanwhile, ["a=9"]);
    assert_eq!(run.goes(&[Transition::HandingOver]), ["a", "odd=9"]);
    assert_eq!(run.state_topics(), ["2.shuffle-0", "2.changelog-1"]);
    run.send("s", &[("a", 4)]);
    assert_eq!(run.goes(&[]), ["even=6"]);
}

#[test]
fn in_a_sink_that_has_gained_partitions_only_a_key_that_is_gone_gets_tombstones() {
    let mut run = Run::new(BY_KEY);
    let keys = ["a", "b", "c", "d", "e", "f", "g", "h"];
    run.send("s", &keys.map(|key| (key, 1)));
    run.go();
    run.world.log.add_partitions("OUT", 7).unwrap();
    run.go();
    run.send("s", &keys.map(|key| (key, 2))[2..6]);
    run.go();
    let home = |key: &str, count| Partitioner::Murmur2.partition(key.as_bytes(), count);
    let copies = |key| 1 + usize::from(home(key, 3) != home(key, 7));
    assert!(keys.chunks(2).all(|pair| pair.iter().any(|key| copies(key) == 2)));

    run.edit(&BY_KEY.replace("GROUP", "WHERE k > 'd' GROUP"));
    run.request.state_version = 2;
    let gone = [vec!["a", "b"], vec!["c"; copies("c")], vec!["d"; copies("d")]].concat();
    let moved = ["g", "h"].into_iter().filter(|key| copies(key) == 2).map(|key| format!("{key}=1"));
    let expected = Vec::from_iter(gone.into_iter().map(str::to_owned).chain(moved));
    assert_eq!(run.goes(REBUILD), expected);
}

#[test]
fn a_table_can_be_read_at_every_step_of_a_rebuild() {
    let mut run = Run::new(BY_KEY);
    run.go();
    run.edit(BY_GROUP);
    run.request.state_version = 2;
    let runner = run.runner.as_mut().unwrap();
    let monitors = runner.monitors();
    while deploy(&run.world.log, &run.request).unwrap().transition().is_some() {
        for _ in 0..30 {
            run.world.clock.advance(100);
            runner.step().unwrap();
            let freshness = |p| monitors.current().read(Partition(p), |_, freshness| freshness);
            assert_eq!([0, 1, 2].map(freshness), [Some(Freshness::Owner); 3]);
        }
    }
    assert_eq!(monitors.current().deployment().requested_version, 2);
}

#[test]
fn reverting_before_the_hand_over_cancels_it_at_any_step() {
    for steps in 1..=3 {
        let mut run = Run::new(BY_KEY);
        run.send("s", &[("a", 1)]);
        run.go();
        let before = run.request.clone();
        run.edit(BY_GROUP);
        run.request.state_version = 2;
        (0..steps).for_each(|_| assert!(run.step().unwrap().is_some()));
        run.request = before;
        run.send("s", &[("a", 2)]);
        assert_eq!(run.goes(&[]), ["a=3"]);
        assert_eq!(run.state_topics(), ["1.changelog-0"]);
    }
}

#[test]
fn a_large_gap_is_closed_before_the_running_query_is_stopped() {
    let mut run = Run::new("STREAM out AS SELECT * FROM s WHERE n < 0");
    run.go();
    run.request.state_version = 2;
    run.step().unwrap();
    let record = weir_types::Record { value: Some(b"{}"), ..Default::default() };
    (0..10_001).for_each(|_| drop(run.world.log.append("s", Partition(0), record)));
    run.world.settle_runner(run.runner.as_mut().unwrap());
    assert_eq!(run.step(), Ok(Some(Transition::Rebuilding)));
    assert_eq!(run.step(), Ok(Some(Transition::HandingOver)));
}

#[test]
fn a_rebuild_never_shrinks_totals_unasked() {
    let mut run = Run::new(BY_KEY);
    run.send("s", &[("a", 1)]);
    run.go();
    run.world.expire("s");
    run.send("s", &[("a", 2)]);
    run.go();
    run.request.state_version = 2;
    let Err(Refusal::Incident(incident)) = run.step() else { panic!("it went on") };
    assert_eq!(incident.kind, IncidentKind::HistoryExpired);
    run.request.accepted.insert(incident.name);
    assert_eq!(run.goes(REBUILD), ["a=2"]);
    run.request.state_version = 3;
    assert_eq!(run.goes(REBUILD), [""; 0], "what was given up is not missed again");
}

#[test]
fn a_rebuilt_join_leaves_no_gap_and_no_repeat_and_needs_only_its_window() {
    let mut run = Run::new(PAIRS);
    run.send("s", &[("a", 1)]);
    run.go();
    run.world.expire("s");
    run.send("s", &[("a", 2), ("a", 50)]);
    run.send("r", &[("a", 51)]);
    assert_eq!(run.goes(&[]), ["a=5051"]);

    run.edit(&PAIRS.replace("WITHIN 10", "WITHIN 60"));
    run.request.state_version = 2;
    assert!(matches!(run.step(), Err(Refusal::Incident(_))), "a minute reaches what has expired");
    run.edit(&PAIRS.replace("WITHIN 10", "WITHIN 20"));
    assert_eq!(run.goes(REBUILD), [""; 0]);
    run.send("r", &[("a", 65)]);
    assert_eq!(run.goes(&[]), ["a=5065"]);
}

#[test]
fn scaling_moves_a_task_only_once_its_new_worker_has_the_state() {
    let mut run = Run::new(BY_KEY);
    let rows = ["a", "b", "c", "d", "e", "f"].map(|key| (key, 1));
    run.send("s", &rows);
    run.go();
    run.request.workers = 3;
    run.send("s", &rows);
    let alone = run.writes(|run| (0..3).for_each(|_| assert!(run.step().unwrap().is_some())));
    assert_eq!(alone.len(), 6, "with no new worker, the old one goes on");

    let moving = deploy(&run.world.log, &run.request).unwrap();
    let mut others = [1, 2].map(|ordinal| run.world.runner(moving.clone(), ordinal));
    others.iter_mut().for_each(|other| _ = run.world.settle_runner(other));
    assert_eq!(run.step(), Ok(None));
    run.send("s", &rows);
    let together = run.writes(|run| {
        others.iter_mut().for_each(|other| _ = run.world.settle_runner(other));
        assert!(others.iter().all(|it| it.monitors().current().status().totals.records_read > 0));
        run.go();
    });
    assert_eq!(together, rows.map(|(key, _)| format!("{key}=3")));

    run.request.workers = 1;
    assert_eq!(deploy(&run.world.log, &run.request).unwrap().workers, 3);
    assert_eq!(run.go(), [Transition::Moving]);
    assert_eq!(deploy(&run.world.log, &run.request).unwrap().workers, 1);
}

#[test]
fn a_rebuild_does_not_trust_a_compacted_or_a_recreated_stream() {
    for config in [vec![("delete.retention.ms", "1000".to_owned())], vec![]] {
        let (mut run, is_recreated) = (Run::new(BY_KEY), config.is_empty());
        is_recreated.then(|| run.go());
        run.world.log.delete_topic("s").unwrap();
        let spec = TopicSpec { name: "s".to_owned(), partitions: 3, config, ..Default::default() };
        run.world.log.create_topic(&spec).unwrap();
        deploy(&run.world.log, &run.request).unwrap();
        run.request.state_version = 2;
        let Err(Refusal::Incident(incident)) = run.step() else { panic!("it went on") };
        assert_eq!(incident.kind, IncidentKind::HistoryExpired);
    }
}

#[test]
fn a_rebuild_can_replace_a_source_that_has_been_deleted() {
    let mut run = Run::new(BY_KEY);
    run.send("s", &[("a", 1)]);
    run.send("r", &[("b", 2)]);
    run.go();
    run.edit(&BY_KEY.replace("FROM s", "FROM r"));
    run.request.state_version = 2;
    (0..2).for_each(|_| assert!(run.step().unwrap().is_some()));
    run.world.log.delete_topic("s").unwrap();
    assert_eq!(run.goes(&[Transition::HandingOver]), ["a", "b=2"]);
}

#[test]
fn a_stream_that_is_held_back_still_joins_the_table_as_of_its_time() {
    let mut run = Run::new("STREAM out AS SELECT s.k, t.n AS n FROM s JOIN t ON s.k = t.k");
    run.send("t", &[("a", 1)]);
    run.go();
    run.request.state_version = 2;
    run.step().unwrap();
    deploy(&run.world.log, &run.request).unwrap();
    run.world.settle_runner(run.runner.as_mut().unwrap());
    run.send("s", &[("a", 2)]);
    run.send("t", &[("a", 3)]);
    assert_eq!(run.goes(&[Transition::HandingOver]), ["a=1"]);
}

#[test]
fn what_the_clock_has_closed_is_not_written_again_after_a_hand_over() {
    let mut run = Run::new(&PAIRS.replace("JOIN", "LEFT JOIN"));
    run.request.settings.idle_timeout = Some(60_000);
    run.send("s", &[("a", 1)]);
    let time_out = |run: &mut Run| {
        run.go();
        run.world.clock.advance(70_000);
        run.go();
    };
    assert_eq!(run.writes(time_out), ["a=null"]);
    run.request.state_version = 2;
    assert_eq!(run.writes(time_out), [""; 0]);
}

#[test]
fn unedited_sql_keeps_its_recorded_plan_whatever_it_compiles_to() {
    let mut run = Run::new(BY_KEY);
    run.request.origin = "the same".to_owned();
    run.go();
    run.edit(BY_GROUP);
    run.send("s", &[("a", 1)]);
    assert_eq!(run.goes(&[]), ["a=1"]);
}

#[test]
fn removing_a_query_deletes_its_own_topics_and_no_others() {
    let mut run = Run::new(BY_KEY);
    run.go();
    run.request.state_version = 2;
    run.step().unwrap();
    let (log, query) = (&run.world.log, &run.request.query);
    let created = recorded(log, query).unwrap().unwrap().created;
    assert_eq!(
        created,
        BTreeMap::from([("OUT".to_owned(), log.topic("OUT").unwrap().unwrap().id)])
    );
    for _ in 0..2 {
        remove(log, query, &|name| name == query.dead_letter_topic()).unwrap();
        assert_eq!(log.topics(), ["s", "r", "t", "OUT", "weir.test.OUT.dead-letters"]);
    }
    assert_eq!(log.offsets("s", 1, Position::Group(query.as_str())), Ok(vec![Offset(-1)]));
}

#[test]
fn workers_of_a_replaced_workload_do_not_follow_the_next_epoch() {
    let mut run = Run::new(BY_KEY);
    run.go();
    run.request.workload = "renamed".to_owned();
    deploy(&run.world.log, &run.request).unwrap();
    run.send("s", &[("a", 1)]);
    let runner = run.runner.as_mut().unwrap();
    assert!(matches!(run.world.settle_runner(runner), Activity::Waiting { .. }));
    assert_eq!(runner.monitors().current().read(Partition(0), |_, _| ()), None);
    assert!(run.world.column("OUT").is_empty());
}
