//! State, memory and reads stay in proportion to the job.

use std::collections::BTreeSet;

use crate::rig::Rig;

fn windowed(window: &str, emit: &str) -> String {
    format!(
        "CREATE TABLE r AS SELECT k, COUNT(*) AS n FROM a WINDOW {window} GROUP BY k EMIT {emit}"
    )
}

fn joined(grace: i64) -> String {
    format!(
        "CREATE STREAM r AS SELECT ROWKEY, a.v, b.v FROM a FULL OUTER JOIN b \
         WITHIN 3 MILLISECONDS GRACE PERIOD {grace} MILLISECONDS ON a.k = b.k"
    )
}

/// Windows and joins that keep their state for about `kept` milliseconds.
fn queries(kept: i64) -> [String; 5] {
    let keep = format!("RETENTION {kept} MILLISECONDS, GRACE PERIOD 0 MILLISECONDS");
    let hopping = format!("HOPPING (SIZE 6 MILLISECONDS, ADVANCE BY 2 MILLISECONDS, {keep})");
    let session = format!("SESSION (1 MILLISECOND, {keep})");
    [
        windowed(&hopping, "CHANGES"),
        windowed(&hopping, "FINAL"),
        windowed(&session, "CHANGES"),
        windowed(&session, "FINAL"),
        joined(kept),
    ]
}

/// Feeds a record every other millisecond, and commits after each hundred.
fn run(rig: &mut Rig, records: std::ops::Range<i64>, key: impl Fn(i64) -> String) {
    let inputs = rig.plan.sources().count() as i64;
    for n in records {
        rig.feed((n % inputs) as usize, &key(n), "g,1", 2 * n);
        if n % 100 == 99 {
            rig.commit();
        }
    }
}

#[test]
fn state_stops_growing_once_retention_is_reached() {
    for sql in queries(400) {
        let mut rig = Rig::new(&sql);
        rig.cache = 20_000;
        run(&mut rig, 0..1_000, |n| format!("key-{n}"));
        let early = rig.state.entries.len();
        run(&mut rig, 1_000..5_000, |n| format!("key-{n}"));
        assert!(early > 100 && rig.state.entries.len() <= early + early / 10, "{sql}");
        assert!(rig.task.memory() <= rig.cache, "{sql}");
    }
}

#[test]
fn a_hot_key_costs_no_more_with_a_hundred_times_the_retention() {
    let cost = |sql: &str| {
        let mut rig = Rig::new(sql);
        rig.cache = 0;
        run(&mut rig, 0..6_000, |_| "hot".into());
        rig.state.reads.set(0);
        run(&mut rig, 6_000..6_999, |_| "hot".into());
        (rig.state.reads.get(), rig.commit().state.len())
    };
    for (short, long) in queries(100).iter().zip(queries(10_000)) {
        let (reads, writes) = cost(&long);
        assert!(reads < 10 * 1_000 && writes < 10 * 100, "{reads} reads, {writes} writes: {long}");
        assert!(cost(short).0 < 10 * 1_000, "{short}");
    }
}

#[test]
fn windows_that_close_at_once_go_out_in_pieces_and_each_once() {
    const KEYS: usize = 60_000;
    let mut rig = Rig::new(&windowed("TUMBLING (SIZE 1 SECOND)", "FINAL"));
    rig.cache = 0;
    (0..KEYS).for_each(|key| rig.feed(0, &key.to_string(), "g,1", 5));
    let all_in_memory = rig.task.memory();
    rig.commit();

    rig.feed(0, "later", "g,1", 60_000);
    let mut rows = Vec::new();
    while rig.task.is_dirty() {
        let written = rig.flush();
        assert!(rig.task.memory() < all_in_memory / 3);
        rig.apply(&written);
        if rows.is_empty() {
            rig.restart();
        }
        rows.extend(written.sink);
    }
    assert_eq!((rows.len(), BTreeSet::from_iter(&rows).len()), (KEYS, KEYS));
    assert!(rig.state.entries.len() < 5);
}
