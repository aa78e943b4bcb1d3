//! Aggregates that keep a group's values cost the same for each row, and leave nothing behind.

use crate::rig::Rig;

#[test]
fn a_row_costs_a_few_reads_and_writes_however_many_values_its_group_has() {
    for select in [
        "k, COUNT(DISTINCT v) FROM a GROUP BY k",
        "k, COUNT(DISTINCT v) FROM a WINDOW TUMBLING (SIZE 1 DAY) GROUP BY k",
    ] {
        let mut rig = Rig::new(&format!("CREATE TABLE r AS SELECT {select}"));
        rig.cache = 0;
        (0..3_000).for_each(|n| rig.feed(0, "hot", &format!("g,{n}"), n));
        rig.commit();
        rig.state.reads.set(0);
        (2_995..3_005).for_each(|n| rig.feed(0, "hot", &format!("g,{n}"), n));
        let written = rig.commit();
        let bytes = written.state.iter().map(|(_, value)| value.as_ref().map_or(0, Vec::len));
        assert!(rig.state.reads.get() < 50 && bytes.sum::<usize>() < 100, "{select}");
        assert!(written.sink.last().is_some_and(|row| row.contains("3005")), "{select}");
    }
}

#[test]
fn the_values_of_a_window_or_a_group_expire_with_it() {
    for rest in [
        "WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY k",
        "GROUP BY k TTL 1 SECOND",
    ] {
        let mut rig =
            Rig::new(&format!("CREATE TABLE r AS SELECT k, COUNT(DISTINCT v) FROM a {rest}"));
        rig.cache = 0;
        for n in 0..2_000 {
            rig.feed(0, &format!("key-{}", n / 10), &format!("g,{n}"), n * 100);
            if n % 7 == 0 {
                rig.commit();
            }
        }
        assert!((5..60).contains(&rig.state.entries.len()), "{}: {rest}", rig.state.entries.len());
    }
}
