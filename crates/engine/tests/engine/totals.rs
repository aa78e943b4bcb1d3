//! Aggregates that keep a group's values cost the same for each row, and leave nothing behind.

use crate::rig::{Rig, plan};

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

#[test]
fn a_sink_that_writes_null_as_zero_seeds_only_what_is_never_null() {
    let seedable = |format: &str, call: &str| {
        let select = format!("SELECT k, {call} AS n FROM a GROUP BY k");
        weir_engine::seedable(&plan(&format!("CREATE TABLE r WITH ({format}) AS {select}")))
    };
    let plain = "value_format='PROTOBUF_NOSR'";
    let nullable = format!("{plain}, value_protobuf_nullable_representation='OPTIONAL'");
    for name in ["MIN", "MAX", "EARLIEST_BY_OFFSET", "LATEST_BY_OFFSET"] {
        let call = format!("{name}(v)");
        assert!(seedable(plain, &call).unwrap_err().starts_with(&format!("{name} can be NULL")));
        assert_eq!(seedable(&nullable, &call), Ok(()));
    }
    for call in ["COUNT(v)", "SUM(v)", "COLLECT_LIST(v)", "TOPK(v, 2)", "HISTOGRAM(k)"] {
        assert_eq!(seedable(plain, call), Ok(()), "{call}");
    }
}
