//! Stream time, and the records that it refuses.

use weir_engine::DeadLetter;
use weir_types::Timestamp;

use crate::rig::{HOUR, NOW, Rig};

fn tumbling(by: &str, emit: &str) -> Rig {
    Rig::new(&format!(
        "CREATE TABLE r AS SELECT {by}, SUM(v) AS s FROM a \
         WINDOW TUMBLING (SIZE 10 MILLISECONDS, GRACE PERIOD 5 MILLISECONDS) GROUP BY {by} EMIT {emit}"
    ))
}

#[test]
fn late_future_and_negative_records_are_dead_letters_and_the_next_ones_count() {
    let mut rig = tumbling("k", "CHANGES");
    rig.feed(0, "k", "g,1", 15);
    rig.feed(0, "late", "g,2", 9);
    rig.feed(0, "future", "g,3", NOW + HOUR + 1);
    rig.feed(0, "negative", "g,4", -1);
    rig.feed(0, "k", "g,5", 12);
    let written = rig.commit();
    assert_eq!(written.sink, ["k@10=6"]);
    let expected = [
        (DeadLetter::Late, "late=g,2".into()),
        (DeadLetter::Future, "future=g,3".into()),
        (DeadLetter::Timestamp, "negative=g,4".into()),
    ];
    assert_eq!(written.dead_letters, expected);
}

#[test]
fn a_query_without_windows_takes_any_future() {
    let mut rig = Rig::new("CREATE STREAM r AS SELECT k, v FROM a");
    rig.feed(0, "k", "g,1", i64::MAX);
    assert_eq!(rig.commit().sink, ["k=1"]);
}

#[test]
fn a_row_that_is_late_past_a_shuffle_is_a_dead_letter_in_json() {
    let mut sender = tumbling("g", "CHANGES");
    sender.feed(0, "k", "x,1", 100);
    let mut shuffled = sender.commit().shuffled;
    sender.feed(0, "k", "x,7", 3);
    shuffled.extend(sender.commit().shuffled);

    let mut reader = Rig::stage(sender.plan, 1, 0);
    reader.receive(0, &shuffled);
    let written = reader.commit();
    assert_eq!(written.sink, ["x@100=1"]);
    let [(DeadLetter::Late, letter)] = &written.dead_letters[..] else { panic!("one is late") };
    assert!(letter.starts_with(r#"{"G":"x"}={"#) && letter.contains(r#""V":7"#), "{letter}");
}

#[test]
fn combined_rows_do_not_make_each_other_late() {
    let mut sender = Rig::new(
        "CREATE TABLE r AS SELECT g, COUNT(*) AS n FROM a WINDOW HOPPING \
         (SIZE 25 MILLISECONDS, ADVANCE BY 10 MILLISECONDS, GRACE PERIOD 0 MILLISECONDS) GROUP BY g",
    );
    (0..100).for_each(|time| sender.feed(0, "k", ["x,1", "y,1"][time as usize % 2], time));
    let mut reader = Rig::stage(sender.plan.clone(), 1, 0);
    reader.receive(0, &sender.commit().shuffled);
    let written = reader.commit();
    assert_eq!(written.dead_letters, []);
    assert_eq!(written.sink[..4], ["x@0=13", "y@0=12", "x@10=13", "y@10=12"]);
}

#[test]
fn the_frontier_holds_windows_open_until_it_moves() {
    let mut rig = tumbling("k", "FINAL");
    rig.frontier = Timestamp(14);
    rig.feed(0, "k", "g,1", 1_000);
    rig.feed(0, "k", "g,2", 3);
    assert_eq!(rig.commit().sink, [""; 0]);

    rig.restart();
    rig.frontier = Timestamp::MAX;
    rig.advance(None);
    assert_eq!(rig.commit().sink, ["k@0=2"]);
}

#[test]
fn the_idle_clock_closes_the_last_window_once_and_goes_no_further() {
    let mut rig = tumbling("k", "FINAL");
    rig.feed(0, "k", "g,1", 3);
    rig.advance(Some(14));
    assert_eq!(rig.commit().sink, [""; 0]);
    rig.advance(Some(NOW));
    assert_eq!(rig.commit().sink, ["k@0=1"]);

    rig.restart();
    rig.advance(Some(NOW + HOUR));
    let written = rig.commit();
    assert!(written.sink.is_empty() && written.state.is_empty());
    rig.feed(0, "k", "g,2", 10);
    rig.advance(Some(NOW + HOUR));
    assert_eq!(rig.commit().sink, ["k@10=2"]);
}
