//! What a transaction writes.

use weir_engine::DeadLetter;

use crate::rig::{Rig, plan};

const COUNTS: &str = "CREATE TABLE r AS SELECT k, COUNT(*) AS n FROM a GROUP BY k";

#[test]
fn a_key_costs_one_update_and_one_write_in_order_of_first_change() {
    let mut rig = Rig::new(COUNTS);
    for key in ["z", "m", "z", "b", "m", "z"] {
        rig.feed(0, key, "g,1", 0);
    }
    let written = rig.commit();
    assert_eq!(written.sink, ["z=3", "m=2", "b=1"]);
    assert_eq!(written.state.len(), 3);

    assert!(!rig.task.is_dirty());
    let written = rig.commit();
    assert!(written.sink.is_empty() && written.state.is_empty());
}

#[test]
fn a_push_query_gets_every_update() {
    let mut rig = Rig::new("SELECT COUNT(*) FROM a GROUP BY k EMIT CHANGES");
    rig.feed(0, "k", "g,1", 0);
    rig.feed(0, "k", "g,1", 0);
    assert_eq!(rig.commit().sink, ["Some([BigInt(1)])", "Some([BigInt(2)])"]);
}

#[test]
fn a_row_that_comes_and_goes_within_a_commit_leaves_no_trace() {
    let mut rig = Rig::new("CREATE TABLE r AS SELECT k, v FROM t WHERE v > 0");
    rig.feed(0, "k", "g,1", 0);
    rig.feed(0, "k", "g,-1", 1);
    let written = rig.commit();
    assert!(written.sink.is_empty() && written.state.is_empty());
}

#[test]
fn state_is_not_read_until_something_has_been_evicted() {
    let mut rig = Rig::new(COUNTS);
    rig.state.reads.set(0);
    for round in 0..3 {
        (0..50).for_each(|key| rig.feed(0, &format!("{round}-{key}"), "g,1", 0));
        rig.commit();
    }
    assert_eq!(rig.state.reads.get(), 0);

    rig.cache = 0;
    rig.commit();
    assert_eq!(rig.task.memory(), 0);
    rig.feed(0, "1-7", "g,1", 0);
    assert_eq!(rig.commit().sink, ["1-7=2"]);
    assert_eq!(rig.state.reads.get(), 1);
}

#[test]
fn a_filter_that_is_added_finds_the_state_in_place() {
    let mut rig = Rig::new(COUNTS);
    rig.feed(0, "k", "g,1", 0);
    rig.commit();
    rig.plan = plan("CREATE TABLE r AS SELECT k, COUNT(*) AS n FROM a WHERE v > 0 GROUP BY k");
    rig.restart();
    rig.feed(0, "k", "g,0", 0);
    rig.feed(0, "k", "g,1", 0);
    assert_eq!(rig.commit().sink, ["k=2"]);
}

#[test]
fn rows_are_combined_before_a_shuffle_unless_their_order_counts() {
    for (call, records, results) in
        [("SUM(v)", 2, ["x=20", "y=25"]), ("LATEST_BY_OFFSET(v)", 10, ["x=8", "y=9"])]
    {
        let mut sender = Rig::new(&format!("CREATE TABLE r AS SELECT g, {call} FROM a GROUP BY g"));
        for v in 0..10 {
            sender.feed(0, "k", &format!("{},{v}", ["x", "y"][v % 2]), 0);
        }
        let written = sender.commit();
        assert_eq!(written.shuffled.len(), records);
        assert!(written.shuffled.iter().all(|row| row.combined == (records == 2)));
        assert!(written.state.is_empty() && sender.task.memory() == 0);

        let mut reader = Rig::stage(sender.plan, 1, 0);
        reader.receive(0, &written.shuffled);
        assert_eq!(reader.commit().sink, results);
    }
}

#[test]
fn combining_rests_while_keys_seldom_repeat() {
    let mut rig = Rig::new("CREATE TABLE r AS SELECT g, SUM(v) FROM a GROUP BY g");
    let mut sent = |keys: usize| {
        (0..2_000).for_each(|n| rig.feed(0, "k", &format!("{},1", n % keys), 0));
        rig.commit().shuffled.len()
    };
    assert_eq!([sent(10), sent(1_900), sent(10)], [10, 1_900, 2_000]);
    assert!((0..20).any(|_| sent(10) == 10));
}

#[test]
fn hopping_windows_give_the_same_in_the_same_order_with_and_without_panes() {
    // The order of its rows counts for the second, so it has no panes.
    let [mut panes, mut direct] = ["MAX(v)", "LATEST_BY_OFFSET(v)"].map(|latest| {
        Rig::new(&format!(
            "CREATE TABLE r AS SELECT k, COUNT(*), {latest} FROM a WINDOW HOPPING (SIZE 35 \
             MILLISECONDS, ADVANCE BY 10 MILLISECONDS, GRACE PERIOD 7 MILLISECONDS) GROUP BY k"
        ))
    });
    let (mut random, mut late) = (fastrand::Rng::with_seed(1), 0);
    for n in 0..5_000 {
        let (key, time) = (random.u8(..4).to_string(), 100 + n - random.i64(0..12));
        for rig in [&mut panes, &mut direct] {
            rig.feed(0, &key, &format!("g,{n}"), time);
        }
        if random.u8(..60) == 0 {
            let [a, b] = [panes.commit(), direct.commit()];
            late += a.dead_letters.len();
            assert_eq!((a.sink, a.dead_letters), (b.sink, b.dead_letters));
        }
    }
    assert!(late > 10);
}

#[test]
fn a_record_that_cannot_be_decoded_is_a_dead_letter_and_the_next_one_counts() {
    let mut rig = Rig::new(COUNTS);

    rig.feed(0, "k", "too,many,columns", 0);
    rig.feed(0, "k", "g,1", 0);
    let written = rig.commit();
    assert_eq!(written.dead_letters, [(DeadLetter::Decode, "k=too,many,columns".into())]);
    assert_eq!(written.sink, ["k=1"]);
}

#[test]
fn a_failing_expression_is_reported_once_and_a_null_operand_never() {
    let mut rig = Rig::new("CREATE STREAM r AS SELECT k, 10 / v AS q, g FROM a");
    rig.feed(0, "zero", "g,0", 0);
    rig.feed(0, "null", "g,", 0);
    let written = rig.commit();
    assert_eq!(written.sink, ["zero=,g", "null=,g"]);
    assert_eq!(written.errors, ["division by zero"]);
}
