//! Each kind of edit to a running query, and taking over a sink from another writer.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use weir_runtime::*;
use weir_types::{Offset, Partition};

use crate::world::World;

const SOURCES: &str = "
    CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (kafka_topic='s', value_format='JSON');
    CREATE STREAM r (k STRING KEY, g STRING, n INT) WITH (kafka_topic='r', value_format='JSON');
    CREATE TABLE t (k STRING PRIMARY KEY, g STRING, n INT) WITH (kafka_topic='t', value_format='JSON');";
const BY_KEY: &str = "TABLE out AS SELECT k, SUM(n) AS n FROM s GROUP BY k";
const BY_GROUP: &str = "TABLE out AS SELECT g AS k, SUM(n) AS n FROM s GROUP BY g";
const PAIRS: &str = "STREAM out AS SELECT s.k, s.n * 100 + r.n AS n FROM s
    JOIN r WITHIN 10 SECONDS GRACE PERIOD 0 SECONDS ON s.k = r.k";

struct Run {
    world: World,
    request: Request,
    runner: Option<Runner>,
}

impl Run {
    fn new(query: &str) -> Self {
        let world = World::with_topics(&[("s", 3), ("r", 3), ("t", 3)]);
        Self { world, request: request(query), runner: None }
    }

    /// Each row is a key and `n`, which is also its time in seconds. Its `g` is `odd` or `even`.
    fn send(&self, topic: &str, rows: &[(&str, i64)]) {
        for (key, n) in rows {
            let value = json!({"g": if n % 2 == 0 { "even" } else { "odd" }, "n": n});
            self.world.send(topic, key, value, n * 1_000);
        }
    }

    fn edit(&mut self, query: &str) {
        self.request.plan = request(query).plan;
    }

    /// Deploys once, and lets the one process do what that asks.
    fn step(&mut self) -> Result<Option<Transition>, Refusal> {
        let deployment = deploy(&self.world.log, &self.request)?;
        let transition = deployment.transition();
        let runner = self.runner.get_or_insert_with(|| self.world.runner(deployment, 0));
        assert_eq!(self.world.settle_runner(runner), Activity::Running);
        Ok(transition)
    }

    /// Gives the transitions that it went through.
    fn go(&mut self) -> Vec<Transition> {
        let mut seen: Vec<_> = std::iter::from_fn(|| self.step().unwrap()).take(20).collect();
        assert!(seen.len() < 20, "{seen:?}");
        seen.dedup();
        seen
    }

    /// The records that `act` adds to the sink, as sorted `key=n`, or `key` for a tombstone.
    fn writes(&mut self, act: impl FnOnce(&mut Self)) -> Vec<String> {
        let before = self.world.log.records("OUT");
        act(self);
        let new = self.world.log.records("OUT").into_iter().filter(|it| !before.contains(it));
        let text = |it: StoredRecord| {
            let row = it.value.map(|value| serde_json::from_slice::<Json>(&value).unwrap());
            let n = row.map(|row| format!("={}", row["N"])).unwrap_or_default();
            String::from_utf8_lossy(&it.key.unwrap()).into_owned() + &n
        };
        let mut all: Vec<_> = new.map(text).collect();
        all.sort();
        all
    }

    fn goes(&mut self, through: &[Transition]) -> Vec<String> {
        self.writes(|run| assert_eq!(run.go(), through))
    }

    fn state_topics(&self) -> Vec<String> {
        let names = self.world.log.topics().into_iter();
        names.filter_map(|it| Some(it.strip_prefix("weir.test.OUT.v")?.to_owned())).collect()
    }

    /// Runs the query under another name, as the writer that is to be taken over from, and stops.
    fn predecessor(&mut self) -> Option<Start> {
        let own = std::mem::replace(&mut self.request.query, QueryId::new("", "old", "OUT"));
        self.go();
        (self.request.query, self.runner) = (own, None);
        Some(Start::Group("weir.old.OUT".to_owned()))
    }
}

fn request(query: &str) -> Request {
    World::request(&format!("{SOURCES} CREATE {query};"))
}

const REBUILD: &[Transition] = &[Transition::Rebuilding, Transition::HandingOver];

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
    assert_eq!(run.goes(&[Transition::Correcting]), ["odd=6"]);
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
        assert_eq!((run.goes(&[Transition::Correcting]), before.len()), (before, written));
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
fn a_join_warms_up_on_old_input_and_writes_only_what_is_new() {
    let mut run = Run::new(PAIRS);
    run.send("s", &[("a", 1)]);
    run.send("r", &[("a", 2), ("a", 9)]);
    run.request.emit_from = run.predecessor();
    run.send("s", &[("a", 10)]);
    run.send("r", &[("a", 11)]);
    assert_eq!(run.goes(&[Transition::WarmingUp]), ["a=1002", "a=1009", "a=1011", "a=111"]);
}

#[test]
fn a_table_is_read_whole_and_only_its_later_changes_are_written() {
    let mut run = Run::new("TABLE out AS SELECT g, SUM(n) AS n FROM t GROUP BY g");
    run.send("t", &[("a", 1), ("b", 3), ("c", 2)]);
    run.request.emit_from = run.predecessor();
    run.send("t", &[("a", 5)]);
    assert_eq!(run.goes(&[Transition::WarmingUp]), ["odd=8"]);
}

#[test]
fn totals_whose_input_has_expired_go_on_from_the_sink() {
    for (query, expected) in [(BY_KEY, "a=9"), (BY_GROUP, "odd=9")] {
        let mut run = Run::new(query);
        run.send("s", &[("a", 1), ("b", 2), ("a", 3)]);
        let start = run.predecessor();
        run.world.expire("s");
        run.send("s", &[("a", 5)]);
        run.request.seed_from_sink = true;
        run.request.start = Some(Start::Earliest);
        assert!(run.step().unwrap_err().to_string().contains("counted twice"));
        run.request.start = start;
        assert_eq!(run.goes(&[Transition::Seeding]), [expected]);

        run.request.state_version = 2;
        assert!(matches!(run.step(), Err(Refusal::Incident(_))), "the seed's input is gone");
    }
}

#[test]
fn a_key_that_the_sink_lacks_keeps_nothing_of_the_warm_up() {
    let mut run = Run::new(BY_KEY);
    run.send("s", &[("a", 1), ("b", 2)]);
    run.request.start = Some(Start::Latest);
    run.predecessor();
    run.send("s", &[("a", 3)]);
    let stopped = run.predecessor();
    (run.request.start, run.request.emit_from, run.request.seed_from_sink) = (None, stopped, true);
    run.send("s", &[("a", 5), ("b", 6)]);
    assert_eq!(run.goes(&[Transition::WarmingUp, Transition::Seeding]), ["a=8", "b=6"]);
}

#[test]
fn windows_and_sessions_go_on_from_the_sink() {
    for window in ["HOPPING (SIZE 20 SECONDS, ADVANCE BY 10 SECONDS)", "SESSION (5 SECONDS)"] {
        let query = BY_KEY.replace("GROUP BY", &format!("WINDOW {window} GROUP BY"));
        let [uninterrupted, seeded] = [false, true].map(|seeds| {
            let mut run = Run::new(&query);
            run.send("s", &[("a", 11), ("b", 12)]);
            if seeds {
                run.predecessor();
                run.send("s", &[("a", 13), ("a", 21)]);
                (run.request.start, run.request.seed_from_sink) = (run.predecessor(), true);
                run.world.expire("s");
            } else {
                run.send("s", &[("a", 13), ("a", 21)]);
                run.go();
            }
            run.send("s", &[("a", 17), ("b", 25)]);
            run.writes(|run| drop(run.go()))
        });
        assert!(seeded == uninterrupted && seeded.len() > 3, "{seeded:?} {uninterrupted:?}");
    }
}

#[test]
fn a_seed_is_the_row_in_its_keys_own_partition_and_a_bad_one_must_be_accepted() {
    let mut run = Run::new(BY_KEY);
    run.world.create("OUT", 3);
    for partition in (0..3).map(Partition) {
        let is_own = Partitioner::Murmur2.partition(b"b", 3) == partition;
        let value = Some(if is_own { &br#"{"N":40}"#[..] } else { br#"{"N":7}"# });
        let record = weir_types::Record { key: Some(b"b"), value, ..Default::default() };
        run.world.log.append("OUT", partition, record).unwrap();
    }
    run.world.send("OUT", "c", json!({"N": "many"}), 0);
    (run.request.start, run.request.seed_from_sink) = (Some(Start::Latest), true);
    let mut runner = run.world.runner(deploy(&run.world.log, &run.request).unwrap(), 0);
    let Activity::Paused { incident } = run.world.settle_runner(&mut runner) else { panic!() };
    assert_eq!(runner.monitors().current().read(Partition(0), |_, _| ()), None);
    run.request.accepted.insert(incident.name);
    run.send("s", &[("b", 2)]);
    assert_eq!(run.goes(&[Transition::Seeding]), ["b=42"]);
}

#[test]
fn what_a_sink_cannot_seed_is_refused_by_name() {
    for (edit, culprit) in [
        ("AVG(n) AS n FROM s GROUP BY k", "AVG"),
        ("COUNT(DISTINCT n) AS n FROM s GROUP BY k", "DISTINCT"),
        ("SUM(n) + 1 AS n FROM s GROUP BY k", "SUM"),
        ("SUM(n) AS n FROM s GROUP BY k HAVING SUM(n) > 1", "HAVING"),
        ("SUM(n) AS n FROM t GROUP BY k", "of a table"),
    ] {
        let mut run = Run::new(&format!("TABLE out AS SELECT k, {edit}"));
        (run.request.start, run.request.seed_from_sink) = (Some(Start::Latest), true);
        let refusal = run.step().unwrap_err().to_string();
        assert!(refusal.contains(culprit), "{refusal}");
    }
}

#[test]
fn a_group_that_kafka_does_not_know_is_not_taken_for_the_start() {
    let mut run = Run::new(BY_KEY);
    run.request.start = Some(Start::Group("misspelt".to_owned()));
    assert!(run.step().unwrap_err().to_string().contains("`misspelt` has no offsets in `s`"));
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
