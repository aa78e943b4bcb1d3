//! Times a worker on the in-memory log at two sizes, ten times apart, for each form of query.
//! Keys and groups grow with the input, so a cost that grows with state shows in the ratio.

#[path = "../tests/cases/random/sources.rs"]
mod sources;

use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use sources::Event;
use weir_formats::NoRegistry;
use weir_runtime::{
    Activity, Budget, ManualClock, MemoryStore, Ordinal, QueryId, Request, Services, Step, Worker,
    deploy,
};
use weir_types::{Partition, Timestamp};

const ROUNDS: usize = 3;

/// A name, the topics that take turns to get a record, and a query.
const QUERIES: [(&str, &[&str], &str); 21] = [
    ("a copy, to compare", &["a"], "STREAM r AS SELECT k, v FROM a"),
    ("a sum, to compare", &["a"], "TABLE r AS SELECT k, SUM(v) FROM a GROUP BY k"),
    (
        "subquery",
        &["a"],
        "TABLE r AS WITH c AS (SELECT k, COUNT(*) AS n FROM a GROUP BY k)
         SELECT n, COUNT(*) FROM c GROUP BY n",
    ),
    ("UNION ALL", &["a", "b"], "STREAM r AS SELECT k, v FROM a UNION ALL SELECT k, v FROM b"),
    ("no GROUP BY", &["a"], "TABLE r AS SELECT SUM(v) FROM a"),
    ("COUNT(DISTINCT)", &["a"], "TABLE r AS SELECT COUNT(DISTINCT v) FROM a"),
    ("FILTER", &["a"], "TABLE r AS SELECT k, SUM(v) FILTER (WHERE v % 2 = 0) FROM a GROUP BY k"),
    ("APPROX_PERCENTILE", &["a"], "TABLE r AS SELECT APPROX_PERCENTILE(v, 0.95) FROM a"),
    ("MIN and MAX of a table", &["t"], "TABLE r AS SELECT MIN(v), MAX(v) FROM t"),
    (
        "top 10 of a stream's groups",
        &["a"],
        "TABLE r WITH (key_format='JSON') AS SELECT g, v FROM a
         QUALIFY ROW_NUMBER() OVER (PARTITION BY g ORDER BY v) <= 10",
    ),
    (
        "top 100 of a table",
        &["t"],
        "TABLE r AS SELECT k, v FROM t QUALIFY ROW_NUMBER() OVER (ORDER BY v) <= 100",
    ),
    (
        "latest row of each key",
        &["a"],
        "TABLE r AS SELECT k, v FROM a
         QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ROWTIME DESC) = 1",
    ),
    (
        "dropping duplicates",
        &["a"],
        "STREAM r AS SELECT k, v FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k) = 1 TTL 5 SECONDS",
    ),
    (
        "broadcast join",
        &["t", "a", "a", "a", "a", "a", "a", "a"],
        "STREAM r AS SELECT /*+ BROADCAST(t) */ a.k, t.v FROM a LEFT JOIN t ON a.g = t.k",
    ),
    (
        "foreign-key join",
        &["t", "t", "t", "u"],
        "TABLE r AS SELECT t.k, t.v, u.v FROM t JOIN u ON t.g = u.k",
    ),
    (
        "three-way join",
        &["t", "u", "a", "a"],
        "STREAM r AS SELECT a.g, t.v, u.v FROM a JOIN t ON a.k = t.k JOIN u ON a.g = u.k",
    ),
    ("TOPK of 1,000", &["a"], "TABLE r AS SELECT TOPK(v, 1000) FROM a"),
    ("COLLECT_LIST", &["a"], "TABLE r AS SELECT g, COLLECT_LIST(v) FROM a GROUP BY g"),
    ("COLLECT_SET, one group", &["a"], "TABLE r AS SELECT COLLECT_SET(g % 1000) FROM a"),
    ("TTL of groups", &["a"], "TABLE r AS SELECT k, SUM(v) FROM a GROUP BY k TTL 5 SECONDS"),
    ("TTL of a table", &["t"], "TABLE r AS SELECT k, v FROM t TTL 5 SECONDS"),
];

fn main() {
    let small = std::env::var("RECORDS").map_or(50_000, |text| text.parse().expect("a number"));
    println!("{:28} {small:>9} {:>9}  ratio", "ns a record, with records", small * 10);
    for (name, topics, query) in QUERIES {
        let best =
            |records| (0..ROUNDS).map(|_| time(topics, query, records)).fold(f64::MAX, f64::min);
        let (small, large) = (best(small), best(small * 10));
        println!("{name:28} {small:9.0} {large:9.0} {:6.2}", large / small);
    }
}

/// Nanoseconds a record, from starting on a backlog to having committed all of it.
fn time(topics: &[&'static str], query: &str, records: i64) -> f64 {
    let (log, mut rng) = (sources::log(1), Rng::with_seed(1));
    for (time, &topic) in (0..records).zip(topics.iter().cycle()) {
        let [k, g, v] = [records / 10, records / 100, records].map(|count| rng.i64(0..=count));
        sources::append(&log, &Event { topic, time, k, g: Some(g), v: Some(v) }, |_| Partition(0));
    }
    let plan = sources::compile(&format!("CREATE {query};"));
    let deployment = deploy(&log, &Request::new(QueryId::new("", "bench", "r"), plan)).unwrap();
    let clock = Arc::new(ManualClock::new(Timestamp(records)));
    let services = Services {
        log: Arc::new(log.clone()),
        store: Arc::new(MemoryStore::default()),
        clock: clock.clone(),
        registry: Arc::new(NoRegistry),
        budget: Budget::default(),
    };
    let mut worker = Worker::new(Arc::new(deployment), Ordinal(0), services);
    let start = Instant::now();
    while worker.step().unwrap() != Step::Idle {
        clock.advance(10);
    }
    let elapsed = start.elapsed();
    assert_eq!(worker.monitor().status().activity, Activity::Running, "{query}");
    assert!(!log.records("R").is_empty(), "{query}");
    elapsed.as_secs_f64() * 1e9 / records as f64
}
