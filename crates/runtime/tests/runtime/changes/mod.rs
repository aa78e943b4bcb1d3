//! Each kind of edit to a running query, and taking over a sink from another writer.

mod chance;
mod columns;
mod edits;
mod takeovers;

use serde_json::{Value as Json, json};
use weir_runtime::*;

use crate::world::World;

const SOURCES: &str = "
    CREATE STREAM s (k STRING KEY, g STRING, n INT) WITH (kafka_topic='s', value_format='JSON');
    CREATE STREAM r (k STRING KEY, g STRING, n INT) WITH (kafka_topic='r', value_format='JSON');
    CREATE TABLE t (k STRING PRIMARY KEY, g STRING, n INT) WITH (kafka_topic='t', value_format='JSON');";
const BY_KEY: &str = "TABLE out AS SELECT k, SUM(n) AS n FROM s GROUP BY k";
const BY_GROUP: &str = "TABLE out AS SELECT g AS k, SUM(n) AS n FROM s GROUP BY g";
const PAIRS: &str = "STREAM out AS SELECT s.k, s.n * 100 + r.n AS n FROM s
    JOIN r WITHIN 10 SECONDS GRACE PERIOD 0 SECONDS ON s.k = r.k";

struct Run {
    world: World,
    request: Request,
    runner: Option<Runner>,
}

impl Run {
    fn new(query: &str) -> Self {
        let world = World::with_topics(&[("s", 3), ("r", 3), ("t", 3)]);
        Self { world, request: request(query), runner: None }
    }

    /// Each row is a key and `n`, which is also its time in seconds. Its `g` is `odd` or `even`.
    fn send(&self, topic: &str, rows: &[(&str, i64)]) {
        for (key, n) in rows {
            let value = json!({"g": if n % 2 == 0 { "even" } else { "odd" }, "n": n});
            self.world.send(topic, key, value, n * 1_000);
        }
    }

    fn edit(&mut self, query: &str) {
        self.request.plan = request(query).plan;
    }

    /// Deploys once, and lets the one process do what that asks.
    fn step(&mut self) -> Result<Option<Transition>, Refusal> {
        let deployment = deploy(&self.world.log, &self.request)?;
        let transition = deployment.transition();
        let runner = self.runner.get_or_insert_with(|| self.world.runner(deployment, 0));
        assert_eq!(self.world.settle_runner(runner), Activity::Running);
        Ok(transition)
    }

    /// Gives the transitions that it went through.
    fn go(&mut self) -> Vec<Transition> {
        let mut seen: Vec<_> = std::iter::from_fn(|| self.step().unwrap()).take(20).collect();
        assert!(seen.len() < 20, "{seen:?}");
        seen.dedup();
        seen
    }

    /// The records that `act` adds to the sink, as sorted `key=n`, or `key` for a tombstone.
    fn writes(&mut self, act: impl FnOnce(&mut Self)) -> Vec<String> {
        let before = self.world.log.records("OUT");
        act(self);
        let new = self.world.log.records("OUT").into_iter().filter(|it| !before.contains(it));
        let text = |it: StoredRecord| {
            let row = it.value.map(|value| serde_json::from_slice::<Json>(&value).unwrap());
            let n = row.map(|row| format!("={}", row["N"])).unwrap_or_default();
            String::from_utf8_lossy(&it.key.unwrap()).into_owned() + &n
        };
        let mut all: Vec<_> = new.map(text).collect();
        all.sort();
        all
    }

    fn goes(&mut self, through: &[Transition]) -> Vec<String> {
        self.writes(|run| assert_eq!(run.go(), through))
    }

    fn state_topics(&self) -> Vec<String> {
        let names = self.world.log.topics().into_iter();
        names.filter_map(|it| Some(it.strip_prefix("weir.test.OUT.v")?.to_owned())).collect()
    }

    /// Runs the query under another name, as the writer that is to be taken over from, and stops.
    fn predecessor(&mut self) -> Option<Start> {
        let own = std::mem::replace(&mut self.request.query, QueryId::new("", "old", "OUT"));
        self.go();
        (self.request.query, self.runner) = (own, None);
        Some(Start::Group("weir.old.OUT".to_owned()))
    }
}

fn request(query: &str) -> Request {
    World::request(&format!("{SOURCES} CREATE {query};"))
}
