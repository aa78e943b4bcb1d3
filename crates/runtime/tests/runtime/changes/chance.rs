//! A table whose columns are left to chance is read as its sink has it, through any edit.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use weir_engine::Table;
use weir_types::{Partition, Timestamp, Value};

use super::*;

/// The last column of each row, which is `n`.
fn served(run: &Run) -> BTreeMap<String, i64> {
    let monitor = run.runner.as_ref().unwrap().monitors().current();
    let (table, mut rows) = (Table::new(&monitor.deployment().plan).unwrap(), BTreeMap::new());
    for partition in (0..3).map(Partition) {
        let scanned = monitor.read(partition, |state, _| {
            table.scan(state, &[], None, Timestamp::MIN..=Timestamp::MAX, &mut |found| {
                let ([Value::String(key)], [.., Value::Int(n)]) = (found.key, found.row) else {
                    panic!("{found:?}")
                };
                rows.insert(key.to_string(), i64::from(*n));
                ControlFlow::Continue(())
            })
        });
        scanned.unwrap().unwrap();
    }
    rows
}

fn written(run: &Run) -> BTreeMap<String, i64> {
    let row = |record: StoredRecord| {
        let row: Json = serde_json::from_slice(&record.value.unwrap()).unwrap();
        (String::from_utf8(record.key.unwrap()).unwrap(), row["N"].as_i64().unwrap())
    };
    run.world.log.records("OUT").into_iter().map(row).collect()
}

#[test]
fn the_rows_that_an_edit_writes_are_those_that_are_served() {
    let by_chance = BY_KEY.replace("SUM(n)", "SUM(n) + CAST(RANDOM() * 1e9 AS INT)");
    let mut run = Run::new(&by_chance);
    run.send("s", &[("a", 1), ("b", 2), ("c", 3)]);
    let wider = by_chance.replace("SELECT k,", "SELECT k, 'x' AS x,");
    for query in [&by_chance, &by_chance.replace("1e9", "1e8"), &wider, BY_KEY, &by_chance] {
        run.edit(query);
        run.go();
        assert_eq!(served(&run).len(), 3);
        assert_eq!(served(&run), written(&run), "{query}");
    }
}
