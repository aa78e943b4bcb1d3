//! What pull queries read.

use std::ops::{ControlFlow, RangeInclusive};

use weir_engine::{Table, TableRow};
use weir_types::{Timestamp, Value, key};

use crate::rig::Rig;

const ANY: RangeInclusive<Timestamp> = Timestamp::MIN..=Timestamp::MAX;

fn canonical(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    key::write(&[Value::String(text)], &mut bytes);
    bytes
}

fn collect(read: impl FnOnce(&mut dyn FnMut(TableRow<'_>) -> ControlFlow<()>)) -> Vec<String> {
    let mut rows = Vec::new();
    read(&mut |TableRow { key, window, row, .. }| {
        let ([Value::String(key)], [Value::BigInt(n)]) = (key, row) else { panic!("{row:?}") };
        rows.push(format!("{key}@{}={n}", window.map_or(0, |window| window.start.0)));
        ControlFlow::Continue(())
    });
    rows
}

fn get(rig: &Rig, key: &str, starts: RangeInclusive<Timestamp>) -> Vec<String> {
    let table = Table::new(&rig.plan).unwrap();
    collect(|visit| table.get(&rig.state, &canonical(key), starts, visit).unwrap())
}

fn scan(rig: &Rig, from: &[u8], to: Option<&[u8]>) -> Vec<String> {
    let table = Table::new(&rig.plan).unwrap();
    collect(|visit| table.scan(&rig.state, from, to, ANY, visit).unwrap())
}

#[test]
fn only_committed_rows_that_pass_having_are_read() {
    let mut rig = Rig::new(
        "CREATE TABLE r AS SELECT k, COUNT(*) * 10 AS n FROM a GROUP BY k HAVING COUNT(*) > 1",
    );
    ["p", "q", "p"].iter().for_each(|key| rig.feed(0, key, "g,1", 0));
    assert_eq!(get(&rig, "p", ANY), [""; 0]);
    rig.commit();
    assert_eq!(get(&rig, "p", ANY), ["p@0=20"]);
    assert_eq!(get(&rig, "q", ANY), [""; 0]);
    assert_eq!(scan(&rig, &[], None), ["p@0=20"]);
}

fn windows(emit: &str) -> Rig {
    let mut rig = Rig::new(&format!(
        "CREATE TABLE r AS SELECT k, COUNT(*) AS n FROM a WINDOW TUMBLING (SIZE 10 MILLISECONDS, \
         RETENTION 2 SECONDS, GRACE PERIOD 0 MILLISECONDS) GROUP BY k EMIT {emit}"
    ));
    for (key, time) in [("q", 0), ("p", 10), ("q", 20), ("pp", 500), ("p", 900), ("q", 900)] {
        rig.feed(0, key, "g,1", time);
    }
    rig.commit();
    rig
}

#[test]
fn windows_are_read_in_order_of_key_then_start_and_a_scan_can_resume_within_a_key() {
    let rig = windows("CHANGES");
    let all = ["p@10=1", "p@900=1", "pp@500=1", "q@0=1", "q@20=1", "q@900=1"];
    assert_eq!(scan(&rig, &[], None), all);
    assert_eq!(scan(&rig, &canonical("pp"), Some(&canonical("q"))), all[2..3]);
    assert_eq!(get(&rig, "p", ANY), all[..2]);
    assert_eq!(get(&rig, "q", Timestamp(1)..=Timestamp(899)), all[4..5]);

    for (start, skipped) in [(10, 0), (11, 1), (900, 1), (901, 2)] {
        let mut from = canonical("p");
        key::write_i64(start, &mut from);
        assert_eq!(scan(&rig, &from, None), all[skipped..], "from {start}");
    }
}

#[test]
fn a_window_is_not_read_after_its_retention() {
    let mut rig = windows("CHANGES");
    rig.feed(0, "z", "g,1", 2_019);
    rig.commit();
    assert_eq!(get(&rig, "q", ANY), ["q@20=1", "q@900=1"]);
    assert_eq!(get(&rig, "p", ANY), ["p@900=1"]);
}

#[test]
fn under_emit_final_only_closed_windows_are_read() {
    assert_eq!(scan(&windows("FINAL"), &[], None), ["p@10=1", "pp@500=1", "q@0=1", "q@20=1"]);
}
