//! What joins do when their inputs come in an awkward order.

use weir_engine::{DeadLetter, Phase};

use crate::rig::{Rig, Shuffled, plan};

#[test]
fn a_backlog_joins_as_of_its_time_and_the_history_is_deleted_afterwards() {
    let mut rig = Rig::new("CREATE STREAM r AS SELECT a.k, t.v FROM a LEFT JOIN t ON a.k = t.k");
    (rig.phase, rig.cache) = (Phase::Tables, 0);
    for (key, value, time) in [
        ("k", "g,1", 10),
        ("k", "g,2", 20),
        ("k", "g,3", 30),
        ("gone", "g,4", 10),
        ("gone", "", 20),
    ] {
        rig.feed(1, key, value, time);
    }
    rig.commit();

    rig.phase = Phase::Backlog;
    for (key, time) in [("k", 5), ("k", 19), ("k", 20), ("k", 35), ("gone", 15), ("gone", 25)] {
        rig.feed(0, key, "g,0", time);
    }
    assert_eq!(rig.commit().sink, ["k=1", "k=1", "k=2", "k=3", "gone=4", "gone="]);

    rig.phase = Phase::Live;
    rig.feed(0, "k", "g,0", 5);
    assert_eq!(rig.commit().sink, ["k=3"]);
    assert_eq!(rig.state.entries.len(), 1);
}

#[test]
fn a_row_that_may_have_missed_a_match_is_a_dead_letter() {
    let mut rig = Rig::new(
        "CREATE STREAM r AS SELECT a.k, a.v, b.v FROM a JOIN b \
         WITHIN 10 MILLISECONDS GRACE PERIOD 5 MILLISECONDS ON a.k = b.k",
    );
    rig.feed(0, "other", "g,0", 125);
    rig.feed(0, "k", "g,1", 99);
    rig.feed(0, "k", "g,2", 100);
    rig.feed(1, "k", "g,3", 109);
    rig.feed(1, "k", "g,4", 110);
    let written = rig.commit();
    assert_eq!(written.sink, ["k=2,3", "k=2,4"]);
    assert_eq!(written.dead_letters, ["k=g,1", "k=g,3"].map(|row| (DeadLetter::Late, row.into())));
}

#[test]
fn a_shuffled_table_is_settled_by_timestamp_between_partitions_only() {
    let mut plan = plan("CREATE STREAM r AS SELECT a.k, t.v FROM a JOIN t ON a.k = t.k");
    plan.repartition(&|relation| relation.name == "T");
    let mut reader = Rig::stage(plan.clone(), 1, 0);
    let mut joined = Vec::new();
    for (partition, value, time) in [(0, "g,1", 50), (1, "g,2", 40), (0, "g,3", 30), (1, "g,4", 30)]
    {
        let mut sender = Rig::stage(plan.clone(), 0, partition);
        sender.feed(0, "k", value, time);
        reader.receive(1, &sender.commit().shuffled);
        reader.feed(0, "k", "g,0", 60);
        joined.extend(reader.commit().sink);
    }
    assert_eq!(joined, ["k=1", "k=1", "k=3", "k=4"]);
}

#[test]
fn a_row_that_many_refer_to_changes_without_filling_the_cache() {
    const ROWS: usize = 15_000;
    let (mut refer, mut owner) = (Rig::new(FOREIGN_KEY), Rig::stage(plan(FOREIGN_KEY), 1, 0));
    (0..ROWS).for_each(|key| refer.feed(0, &key.to_string(), "x,0", 0));
    owner.cache = 0;
    owner.receive(0, &refer.commit().shuffled);
    let all_in_memory = owner.task.memory();
    owner.commit();

    owner.feed(1, "x", "g,1", 0);
    assert!(owner.task.memory() < all_in_memory / 3);
    assert_eq!(owner.commit().shuffled.len(), ROWS);
}

/// A left row refers to `x`, then `y`, then `z`, which three tasks own. Gives each one's answers.
fn answers_to_a_moving_row(then_deleted: bool) -> [Vec<Shuffled>; 3] {
    let mut refer = Rig::new(FOREIGN_KEY);
    ["x,0", "y,0", "z,0"].iter().for_each(|value| refer.feed(0, "k", value, 0));
    if then_deleted {
        refer.feed(0, "k", "", 0);
    }
    let sent = refer.commit().shuffled;
    let mut sent = sent.chunks(2);
    [("x", "g,1"), ("y", "g,2"), ("z", "g,3")].map(|(key, value)| {
        let mut owner = Rig::stage(plan(FOREIGN_KEY), 1, 0);
        owner.feed(1, key, value, 0);
        owner.receive(0, sent.next().unwrap());
        owner.commit().shuffled
    })
}

const FOREIGN_KEY: &str = "CREATE TABLE r AS SELECT t.k, u.v FROM t JOIN u ON t.g = u.k";

#[test]
fn a_foreign_key_join_drops_overtaken_results_in_any_order_and_keeps_nothing_of_a_deleted_row() {
    for (then_deleted, last, kept) in [(false, "k=3", 1), (true, "k=null", 0)] {
        let answers = answers_to_a_moving_row(then_deleted);
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let mut settle = Rig::stage(plan(FOREIGN_KEY), 2, 0);
            let mut sink = Vec::new();
            for owner in order {
                settle.receive(0, &answers[owner]);
                sink.extend(settle.commit().sink);
            }
            assert_eq!(sink.last().unwrap(), last, "{order:?}");
            assert_eq!(settle.state.entries.len(), kept, "{order:?}");
        }
    }
}
