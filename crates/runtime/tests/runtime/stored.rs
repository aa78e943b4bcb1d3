//! What each format version wrote goes on opening. A sample is a log and a store, caught with rows
//! still in a shuffle. `WEIR_UPDATE=1` writes the current version's samples; never rewrite those of
//! a version that has been released.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use weir_engine::{Direction, State};
use weir_plan::FORMAT_VERSION;
use weir_runtime::*;
use weir_types::{Partition, Record, Timestamp};

use crate::world::World;

const SOURCES: &str = "
    CREATE STREAM a (k STRING KEY, g STRING, n INT, d DECIMAL(6, 2)) WITH (kafka_topic='a', value_format='JSON');
    CREATE STREAM b (k STRING KEY, g STRING, n INT) WITH (kafka_topic='b', value_format='JSON');
    CREATE TABLE s (k STRING PRIMARY KEY, g STRING, n INT) WITH (kafka_topic='a', value_format='JSON');
    CREATE TABLE t (k STRING PRIMARY KEY, g STRING, n INT) WITH (kafka_topic='b', value_format='JSON');";

/// Between them, they use every kind of state.
const QUERIES: [(&str, &str); 14] = [
    (
        "aggregates",
        "TABLE out AS SELECT g, COUNT(*), SUM(n), SUM(d), AVG(n), MIN(k), COUNT_DISTINCT(n), TOPK(n, 2),
           COLLECT_SET(k), HISTOGRAM(k), LATEST_BY_OFFSET(n), STDDEV_SAMP(n), CORRELATION(n, n * n)
         FROM a GROUP BY g",
    ),
    (
        "hopping",
        "TABLE out AS SELECT g, SUM(n) FROM a WINDOW HOPPING (SIZE 8 SECONDS, ADVANCE BY 4 SECONDS)
         GROUP BY g EMIT FINAL",
    ),
    ("session", "TABLE out AS SELECT k, SUM(n) FROM a WINDOW SESSION (5 SECONDS) GROUP BY k"),
    ("retraction", "TABLE out AS SELECT g, SUM(n) FROM s GROUP BY g"),
    ("stream-table", "STREAM out AS SELECT a.g, a.n + t.n FROM a JOIN t ON a.g = t.k"),
    (
        "stream-stream",
        "STREAM out AS SELECT a.k, a.n, b.n FROM a
         LEFT JOIN b WITHIN 2 SECONDS GRACE PERIOD 1 SECOND ON a.k = b.k",
    ),
    ("table-table", "TABLE out AS SELECT s.k, s.n + t.n FROM s JOIN t ON s.k = t.k"),
    ("foreign-key", "TABLE out AS SELECT s.k, s.n + t.n FROM s JOIN t ON s.g = t.k"),
    (
        "tallies",
        "TABLE out AS SELECT g, COUNT(DISTINCT k), MIN(n), MAX(n) FROM s GROUP BY g TTL 6 SECONDS",
    ),
    (
        "expiring-groups",
        "TABLE out AS SELECT k, APPROX_PERCENTILE(n, 0.5) FROM a GROUP BY k TTL 5 SECONDS",
    ),
    (
        "ranked-stream",
        "TABLE out AS SELECT g, n FROM a
         QUALIFY ROW_NUMBER() OVER (PARTITION BY g ORDER BY n) = 1 TTL 3 SECONDS",
    ),
    ("ranked-table", "TABLE out AS SELECT k, n FROM s QUALIFY ROW_NUMBER() OVER (ORDER BY n) <= 2"),
    (
        "duplicates",
        "STREAM out AS SELECT k, n FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY g) = 1 TTL 5 SECONDS",
    ),
    (
        "broadcast",
        "STREAM out AS SELECT /*+ BROADCAST(t) */ a.k, a.n + t.n FROM a JOIN t ON a.g = t.k",
    ),
];

#[derive(Serialize, Deserialize)]
struct Sample {
    /// In order of creation. Each record is `timestamp key value`, and each marker is empty.
    topics: Vec<(String, Vec<String>)>,
    store: Vec<String>,
    /// The sink's records after the rest of the input.
    results: Vec<String>,
}

fn hex(bytes: Option<&[u8]>) -> String {
    bytes.map_or("-".to_owned(), |bytes| bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    (text != "-").then(|| (0..text.len()).step_by(2).map(byte).collect())
}

fn feed(world: &World, range: std::ops::Range<i64>) {
    for n in range {
        let value = json!({"g": format!("k{}", n % 2), "n": n, "d": n as f64 / 4.0});
        world.send(["a", "b", "a"][n as usize % 3], &format!("k{}", n % 4), value, n * 1_000);
    }
}

/// Feeds the rest of the input, and gives each key's results.
fn finish(world: &World, store: &Arc<MemoryStore>) -> Result<Vec<String>, Refusal> {
    let deployment = recorded(&world.log, &QueryId::new("", "test", "OUT"))?.unwrap();
    let mut worker = world.worker(deployment, 0, store);
    world.settle(&mut worker);
    feed(world, 9..20);
    assert_eq!(world.settle(&mut worker), Activity::Running);
    let text = |it: StoredRecord| {
        let value = it.value.map(|value| serde_json::from_slice::<Json>(&value).unwrap());
        format!("{} {}", hex(it.key.as_deref()), value.unwrap_or_default())
    };
    let mut results: Vec<_> = world.log.records("OUT").into_iter().map(text).collect();
    results.sort();
    Ok(results)
}

impl Sample {
    fn take(query: &str) -> Self {
        let (world, store) = (World::with_topics(&[("a", 1), ("b", 1)]), Arc::default());
        let mut worker =
            world.start(&World::request(&format!("{SOURCES} CREATE {query};")), &store);
        feed(&world, 1..6);
        world.settle(&mut worker);
        feed(&world, 6..9);
        worker.step().unwrap();
        worker.close();

        let topic = |name: String| {
            let end = world.log.offsets(&name, 1, Position::End).unwrap()[0];
            let mut lines = vec![String::new(); end.0 as usize];
            for it in world.log.records(&name) {
                let (key, value) = (hex(it.key.as_deref()), hex(it.value.as_deref()));
                lines[it.offset.0 as usize] = format!("{} {key} {value}", it.timestamp);
            }
            (name, lines)
        };
        let topics = world.log.topics().into_iter().map(topic).collect();
        let mut entries = Vec::new();
        let mut keep = |key: &[u8], value: &[u8]| {
            entries.push(format!("{} {}", hex(Some(key)), hex(Some(value))));
            ControlFlow::Continue(())
        };
        store.scan(&[], None, Direction::Forward, &mut keep).unwrap();
        Self { topics, store: entries, results: finish(&world, &store).unwrap() }
    }

    fn world(&self) -> World {
        let world = World::with_topics(&[]);
        for (name, lines) in &self.topics {
            world.create(name, 1);
            let mut writer = world.log.writer(name, 0).unwrap();
            let to = writer.destination(name).unwrap();
            for line in lines {
                let [time, key, value] = line.split(' ').collect::<Vec<_>>()[..] else {
                    writer.commit().unwrap();
                    continue;
                };
                let (key, value, timestamp) =
                    (unhex(key), unhex(value), Timestamp(time.parse().unwrap()));
                let record =
                    Record { key: key.as_deref(), value: value.as_deref(), timestamp, ..UNSTAMPED };
                match name.as_str() {
                    "a" | "b" => _ = world.log.append(name, Partition(0), record).unwrap(),
                    _ => writer.send(to, Partition(0), record),
                }
            }
        }
        world
    }

    fn store(&self) -> Arc<MemoryStore> {
        let (store, mut batch) = (MemoryStore::default(), Batch::default());
        for (key, value) in self.store.iter().filter_map(|line| line.split_once(' ')) {
            batch.push(&[], &unhex(key).unwrap(), unhex(value).as_deref());
        }
        store.write(&mut batch).unwrap();
        Arc::new(store)
    }
}

fn samples(version: u8) -> BTreeMap<String, Sample> {
    let path = PathBuf::from(format!(
        "{}/tests/runtime/stored/v{version}.json",
        env!("CARGO_MANIFEST_DIR")
    ));
    if version == FORMAT_VERSION && std::env::var_os("WEIR_UPDATE").is_some() {
        let samples =
            BTreeMap::from(QUERIES.map(|(name, query)| (name.to_owned(), Sample::take(query))));
        std::fs::write(path, serde_json::to_string_pretty(&samples).unwrap() + "\n").unwrap();
        return samples;
    }
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn every_version_goes_on_from_its_store_and_from_its_changelog() {
    for (name, sample) in (1..=FORMAT_VERSION).flat_map(samples) {
        for store in [sample.store(), Arc::default()] {
            assert_eq!(finish(&sample.world(), &store).unwrap(), sample.results, "{name}");
        }
    }
}

#[test]
fn a_newer_version_is_refused_and_never_misread() {
    let newer = FORMAT_VERSION + 1;
    let json = json!({ "version": newer }).to_string().into_bytes();
    let sample = &samples(FORMAT_VERSION)["aggregates"];
    let topics = [
        ("epoch", "epoch", &json[..]),
        ("progress", "v1-0-0", &json),
        ("v1.changelog-1", "k", &[newer]),
        ("v1.shuffle-0", "k", &[newer]),
    ];
    for (ending, key, value) in topics {
        let world = sample.world();
        let deployment = recorded(&world.log, &QueryId::new("", "test", "OUT")).unwrap().unwrap();
        let record = Record { key: Some(key.as_bytes()), value: Some(value), ..UNSTAMPED };
        world.log.append(&format!("weir.test.OUT.{ending}"), Partition(0), record).unwrap();
        let mut worker = world.worker(deployment, 0, &sample.store());
        let stop = (0..100).find_map(|_| worker.step().err()).expect(ending);
        assert!(stop.to_string().contains("upgrade Weir"), "{ending}: {stop}");
    }
}
