//! The simulation's queries, the edits of each, and their answers as worked out from the input.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use weir_runtime::{MemoryLog, Request};

use crate::world::World;

pub const EVENTS: i64 = 40;
const USERS: i64 = 7;
const SOURCES: &str = "
    CREATE STREAM events (user STRING KEY, id INT, region STRING, friend STRING)
      WITH (kafka_topic='events', value_format='JSON');
    CREATE TABLE users (user STRING PRIMARY KEY, level INT) WITH (kafka_topic='users', value_format='JSON');";

#[derive(Clone, Copy, Debug)]
pub enum Workload {
    /// An aggregate behind a shuffle, on input that goes on arriving. Its edits are a HAVING,
    /// which corrects rows, and another GROUP BY, which needs a rebuild.
    Totals,
    /// A backfill through a shuffle with no grace, where a sender that got ahead would lose rows.
    Windows,
    /// A stream's backlog against a table that is newer. Its edits add a column of the stream,
    /// which drains the shuffle, and one of the table, which reads the table again.
    Join,
    /// A stream joined to itself, whose two sides can stop at different offsets.
    Pairs,
}

/// By key, a table's final `N`, or a stream's every `N`, sorted.
type Answer = BTreeMap<Vec<u8>, Vec<i64>>;

impl Workload {
    pub const ALL: [Self; 4] = [Self::Totals, Self::Windows, Self::Join, Self::Pairs];

    /// One for each edit.
    pub fn requests(self) -> Vec<Request> {
        let totals = |by, rest| {
            format!("CREATE TABLE out AS SELECT {by} AS k, SUM(id) AS n FROM events {rest};")
        };
        let join = |more| {
            format!(
                "CREATE STREAM out AS SELECT friend, id + 1000 * u.level AS n {more}
                 FROM events e JOIN users u ON friend = u.user;"
            )
        };
        let edits = match self {
            Self::Totals => vec![
                totals("region", "GROUP BY region"),
                totals("region", "GROUP BY region HAVING SUM(id) % 3 > 0"),
                totals("friend", "GROUP BY friend"),
            ],
            Self::Windows => vec![totals(
                "region",
                "WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY region",
            )],
            Self::Join => vec![join(""), join(", region"), join(", u.rowtime AS since")],
            Self::Pairs => vec![
                "CREATE STREAM out AS SELECT a.region, a.id + 1000 * b.id AS n FROM events a
                 JOIN (SELECT * FROM events) b WITHIN 6 SECONDS GRACE PERIOD 1 DAY ON a.region = b.region;"
                    .to_owned(),
            ],
        };
        edits.iter().map(|sql| World::request(&format!("{SOURCES} {sql}"))).collect()
    }

    pub fn expected(self, edit: usize) -> Answer {
        let mut all = Answer::new();
        for id in 0..EVENTS {
            let (friend, region) = (user(id + 1).into_bytes(), region(id).into_bytes());
            let window = (time(id) / 10_000 * 10_000).to_be_bytes();
            let mut add = |key| all.entry(key).or_insert(vec![0])[0] += id;
            match self {
                Self::Totals => add(if edit == 2 { friend } else { region }),
                Self::Windows => add([&region[..], &window].concat()),
                Self::Join => all.entry(friend).or_default().push(id + 1_000 * ((id + 1) % USERS)),
                Self::Pairs => {
                    let near =
                        [id - 5, id, id + 5].into_iter().filter(|it| (0..EVENTS).contains(it));
                    all.entry(region).or_default().extend(near.map(|other| id + 1_000 * other));
                }
            }
        }
        all.retain(|_, n| !matches!((self, edit), (Self::Totals, 1)) || n[0] % 3 > 0);
        all.values_mut().for_each(|values| values.sort());
        all
    }

    pub fn actual(self, log: &MemoryLog) -> Result<Answer, String> {
        let mut all = Answer::new();
        for record in log.records("OUT") {
            let key = record.key.unwrap();
            let Some(value) = record.value else {
                all.remove(&key);
                continue;
            };
            let n = serde_json::from_slice::<Json>(&value).unwrap()["N"].as_i64().unwrap();
            let values = all.entry(key).or_default();
            if matches!(self, Self::Totals | Self::Windows) && values.pop().is_some_and(|it| it > n)
            {
                return Err(format!("a total went down to {n}, which is not what was written"));
            }
            values.push(n);
        }
        all.values_mut().for_each(|values| values.sort());
        Ok(all)
    }
}

pub fn send_users(world: &World) {
    (0..USERS).for_each(|n| world.send("users", &user(n), json!({"level": n}), time(EVENTS) + n));
}

pub fn send_event(world: &World, id: i64) {
    let value = json!({"id": id, "region": region(id), "friend": user(id + 1)});
    world.send("events", &user(id), value, time(id));
}

fn user(id: i64) -> String {
    format!("user-{}", id % USERS)
}

fn region(id: i64) -> String {
    format!("region-{}", id % 5)
}

fn time(id: i64) -> i64 {
    1_000 * (id + 1)
}
