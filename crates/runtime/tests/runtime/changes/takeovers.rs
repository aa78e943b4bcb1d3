//! Going on from where another writer of the sink stopped.

use serde_json::json;
use weir_runtime::*;
use weir_types::Partition;

use super::{BY_GROUP, BY_KEY, PAIRS, Run};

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
