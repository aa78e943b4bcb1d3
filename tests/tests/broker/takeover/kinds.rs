//! The start that `weir import` chooses is right for each kind of query. Weir itself writes the
//! sinks that are taken over.

use std::ops::Range;
use std::thread;

use anyhow::{Result, ensure};
use serde_json::json;
use weir_runtime::{Clock, Log, Position, SystemClock};
use weir_tests::{Record, wait_until};

use super::{PARTITIONS, World, group, places};

const SOURCES: &str = "
    SET 'ksql.persistence.default.format.value' = 'JSON';
    CREATE STREAM taps (gate STRING KEY, fare INT) WITH (kafka_topic='${inputs}taps');
    CREATE STREAM exits (gate STRING KEY, n INT) WITH (kafka_topic='${inputs}exits');
    CREATE TABLE gates (id STRING PRIMARY KEY, zone STRING, n INT) WITH (kafka_topic='${inputs}gates');
    CREATE TABLE zones (id STRING PRIMARY KEY, n INT) WITH (kafka_topic='${inputs}zones');
    SET 'ksql.output.topic.name.prefix' = '${sinks}';";
const PAIRS: &str = "taps t JOIN exits e WITHIN 30 SECONDS ON t.gate = e.gate";
const MINUTES: &str = "taps WINDOW HOPPING (SIZE 2 MINUTES, ADVANCE BY 1 MINUTE) GROUP BY gate";

/// What each is called, whether it is a stream or a table, and what it selects.
fn queries() -> [(&'static str, &'static str, String); 10] {
    [
        ("ENRICHED", "STREAM", "gate, fare, n FROM taps JOIN gates ON gate = id".into()),
        ("FILTERED", "TABLE", "id, n FROM gates WHERE n % 2 = 0".into()),
        ("JOINED", "TABLE", "g.id, z.n FROM gates g JOIN zones z ON zone = z.id".into()),
        ("REGROUPED", "TABLE", "zone, SUM(n) AS n FROM gates GROUP BY zone".into()),
        (
            "ZONED",
            "TABLE",
            "zone, SUM(fare) AS n FROM taps JOIN gates ON gate = id GROUP BY zone".into(),
        ),
        ("PAIRED", "TABLE", format!("t.gate, COUNT(*) AS n FROM {PAIRS} GROUP BY t.gate")),
        ("PEAKS", "TABLE", format!("gate, COUNT(*) AS n, MIN(fare) AS least FROM {MINUTES}")),
        ("MEANS", "TABLE", format!("gate, AVG(fare) AS n FROM {MINUTES}")),
        (
            "VISITS",
            "TABLE",
            "gate, COUNT(*) AS n FROM taps WINDOW SESSION (1 MINUTE) GROUP BY gate".into(),
        ),
        ("FINAL", "TABLE", format!("gate, COUNT(*) AS n FROM {MINUTES} EMIT FINAL")),
    ]
}

/// Writes the steps for the keys of each family. Rows change at every step, and some are deleted.
fn write(world: &World, start: i64, steps: Range<i64>, families: &[&str]) -> Result<()> {
    let mut topics = ["zones", "gates", "taps", "exits"].map(|name| (name, Vec::new()));
    for step in steps {
        for (family, n) in families.iter().flat_map(|family| (0..4).map(move |n| (family, n))) {
            let (gate, zone) =
                (format!("{family}{n}"), format!("{family}-zone{}", (n + step / 3) % 2));
            let row = Record::json(&*gate, json!({"zone": zone, "n": step + n}));
            let records = [
                Record::json(&*zone, json!({"n": step})),
                if (step + n) % 5 == 4 { Record { value: None, ..row } } else { row },
                Record::json(&*gate, json!({"fare": step * 10 + n})),
                Record::json(&*gate, json!({"n": step})),
            ];
            for (((_, topic), record), lateness) in topics.iter_mut().zip(records).zip(0..) {
                topic.push(record.at(start + step * 25_000 + lateness));
            }
        }
    }
    topics.into_iter().try_for_each(|(name, records)| world.ns.topic(name).write(records))
}

#[test]
fn every_kind_of_query_ends_as_an_unbroken_run_does_and_rewrites_no_quiet_key() -> Result<()> {
    let statements =
        queries().map(|(name, kind, select)| format!("CREATE {kind} {name} AS SELECT {select};"));
    let world = World::new(&(SOURCES.to_owned() + &statements.join("\n")))?;
    let World { ns, old, reference, .. } = &world;
    let inputs =
        ["zones", "gates", "taps", "exits"].map(|name| ns.topic(name).create(PARTITIONS as i32));
    let inputs = inputs.into_iter().collect::<Result<Vec<_>>>()?;
    let ids = queries().map(|(name, kind, _)| format!("C{}AS_{name}_1", &kind[..1]));
    world.import("reference", reference, "--fresh")?;
    world.import("old", old, "--fresh")?;
    world.import("new", old, &format!("--service-id {old} --query-id {}", ids.join(",")))?;

    let start = SystemClock.now().0 - 3_600_000;
    write(&world, start, 0..8, &["quiet", "busy"])?;
    world.weir(&world.run("old"))?;
    let ends =
        inputs.iter().map(|it| Ok(places(&it.name, &world.offsets(&it.name, Position::End)?)));
    let ends = ends.collect::<Result<Vec<_>>>()?.concat();
    for group in ids.iter().map(|id| group(old, id)) {
        wait_until("the group has the offsets", || {
            world.log.mirror(&group, &ends);
            world.has_read(&group, &inputs[0].name)
        })?;
    }
    let quiet = |sink| -> Result<usize> {
        Ok(world
            .sink(old, sink)
            .read()?
            .iter()
            .filter(|it| it.key_text().starts_with("quiet"))
            .count())
    };
    let before = queries().map(|(name, ..)| quiet(name));

    write(&world, start, 8..16, &["busy"])?;
    thread::scope(|scope| {
        let unbroken = scope.spawn(|| world.weir(&world.run("reference")));
        world.weir(&world.run("new")).and(unbroken.join().expect("the run does not panic"))
    })?;
    for ((name, kind, _), before) in queries().into_iter().zip(before) {
        // Busy keys close the windows of quiet ones, which are then written once.
        let shape = if name == "FINAL" { "STREAM" } else { kind };
        world.compare(name, &format!("--as {shape}"))?;
        let before = before?;
        ensure!(before > 0 && (shape == "STREAM" || quiet(name)? == before), "{name} repeats rows");
    }
    Ok(())
}
