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
fn state_and_memory_stop_growing_once_retention_is_reached() {
    for (sql, cache) in queries(400).iter().flat_map(|sql| [(sql, 20_000), (sql, usize::MAX)]) {
        let mut rig = Rig::new(sql);
        rig.cache = cache;
        run(&mut rig, 0..500, |n| format!("key-{n}"));
        let (early, memory) = (rig.state.entries.len(), rig.task.memory());
        run(&mut rig, 500..1_500, |n| format!("key-{n}"));
        assert!(early > 100 && rig.state.entries.len() <= early + early / 10, "{sql}");
        assert!(rig.task.memory() <= cache.min(memory + memory / 10), "{sql}");
    }
}

#[test]
fn what_expires_within_its_transaction_takes_no_memory() {
    for sql in queries(400) {
        let mut rig = Rig::new(&sql);
        let inputs = rig.plan.sources().count() as i64;
        let mut memory_after = |records: std::ops::Range<i64>| {
            records
                .for_each(|n| rig.feed((n % inputs) as usize, &format!("key-{n}"), "g,1", 2 * n));
            (rig.task.memory(), rig.task.changed_bytes())
        };
        let (early, late) = (memory_after(0..500), memory_after(500..5_000));
        assert!(late.0 <= early.0 * 11 / 10 && late.1 <= early.1 * 11 / 10, "{sql}");
    }
}

#[test]
fn the_memory_of_hopping_windows_is_counted_before_the_commit_takes_it() {
    let mut rig = Rig::new(&windowed("HOPPING (SIZE 1 HOUR, ADVANCE BY 1 MINUTE)", "CHANGES"));
    (0..300).for_each(|n| rig.feed(0, &format!("key-{}", n % 100), "g,1", 1 << 30));
    let counted = rig.task.changed_bytes();
    assert_eq!(rig.commit().sink.len(), 6_000);
    assert!(rig.task.memory() <= counted);
}

#[test]
fn so_is_the_memory_of_their_totals_that_grow_with_each_row() {
    let sql = windowed("HOPPING (SIZE 1 HOUR, ADVANCE BY 1 MINUTE)", "CHANGES");
    let mut rig = Rig::new(&sql.replace("COUNT(*)", "APPROX_PERCENTILE(v, 0.5)"));
    (1..300).for_each(|n| rig.feed(0, "key", &format!("g,{}", n * n * n), 1 << 30));
    let counted = rig.task.changed_bytes();
    assert_eq!(rig.commit().sink.len(), 60);
    assert!(rig.task.memory() <= counted);
}

#[test]
fn a_record_of_a_hot_key_costs_a_few_reads_and_writes_however_much_is_retained() {
    for sql in queries(5_000) {
        let mut rig = Rig::new(&sql);
        rig.cache = 0;
        run(&mut rig, 0..3_000, |_| "hot".into());
        assert!(rig.state.entries.len() > 2_000, "{sql}");
        rig.state.reads.set(0);
        run(&mut rig, 3_000..3_099, |_| "hot".into());
        let (writes, reads) = (rig.commit().state.len(), rig.state.reads.get());
        assert!(reads < 1_000 && writes < 1_000, "{reads} reads and {writes} writes: {sql}");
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
