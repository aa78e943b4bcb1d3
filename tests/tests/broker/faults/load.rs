//! The queries, and the input that never stops while they are struck.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::json;
use weir_tests::{Namespace, Record, Topic};

pub const SOURCES: &str = "
    CREATE STREAM events (user STRING KEY, id BIGINT, region STRING, heat BIGINT, score BIGINT)
      WITH (kafka_topic='{ns}.events', value_format='JSON');
    CREATE TABLE users (user STRING PRIMARY KEY, name STRING)
      WITH (kafka_topic='{ns}.users', value_format='JSON');
    CREATE TABLE regions (region STRING PRIMARY KEY, name STRING)
      WITH (kafka_topic='{ns}.regions', value_format='JSON');";

pub const QUERIES: [&str; 5] = [
    "CREATE TABLE totals WITH (kafka_topic='{ns}.totals') AS
       SELECT region, COUNT(*) AS n, SUM(id) AS id FROM events GROUP BY region;",
    "CREATE TABLE minutes WITH (kafka_topic='{ns}.minutes') AS
       SELECT user, COUNT(*) AS n, SUM(id) AS id FROM events
       WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY user;",
    "CREATE STREAM joined WITH (kafka_topic='{ns}.joined') AS
       SELECT e.user, id, name FROM events e JOIN users u ON e.user = u.user;",
    "CREATE STREAM located WITH (kafka_topic='{ns}.located') AS
       SELECT /*+ BROADCAST(r) */ e.user, id, name
       FROM events e JOIN regions r ON e.region = r.region;",
    "CREATE TABLE podiums WITH (kafka_topic='{ns}.podiums', key_format='JSON') AS
       SELECT heat, ROW_NUMBER() OVER (PARTITION BY heat ORDER BY score DESC) AS place, id
       FROM events QUALIFY place <= 3;",
];

const USERS: i64 = 50;
const REGIONS: i64 = 7;
const TICK: Duration = Duration::from_millis(200);
/// The records of each tick, and of a burst.
const TRICKLE: i64 = 20;
const BURST: i64 = 500;

pub struct Load {
    events: Topic,
    bursts: Sender<()>,
    writer: JoinHandle<Result<()>>,
}

impl Load {
    /// Creates the sources. A row of either table has its own key for a name.
    pub fn start(namespace: &Namespace) -> Result<Self> {
        for (topic, partitions, row, rows) in
            [("users", 4, "user", USERS), ("regions", 3, "region", REGIONS)]
        {
            let keys = (0..rows).map(|n| format!("{row}-{n}"));
            let rows = keys.map(|key| Record::json(key.clone(), json!({ "name": key })).at(1));
            namespace.topic(topic).create(partitions)?.write(rows)?;
        }
        let events = namespace.topic("events").create(4)?;
        let (producer, (bursts, asked)) = (events.producer()?, channel());
        let writer = std::thread::spawn(move || {
            let mut next = 0;
            loop {
                let count = match asked.recv_timeout(TICK) {
                    Ok(()) => BURST,
                    Err(RecvTimeoutError::Timeout) => TRICKLE,
                    Err(RecvTimeoutError::Disconnected) => return producer.flush(),
                };
                (next..next + count).try_for_each(|id| producer.send(&event(id)))?;
                next += count;
            }
        });
        Ok(Self { events, bursts, writer })
    }

    /// Gives the workers something to be in the middle of.
    pub fn burst(&self) {
        // A writer that has failed says why when it is stopped.
        _ = self.bursts.send(());
    }

    /// Gives the topic, once it has all the events that it ever will.
    pub fn stop(self) -> Result<Topic> {
        drop(self.bursts);
        self.writer.join().map_err(|_| anyhow!("the load panicked"))??;
        Ok(self.events)
    }
}

/// A heat is ten events, from several partitions, whose scores all differ.
fn event(id: i64) -> Record {
    let region = format!("region-{}", id % REGIONS);
    let value = json!({ "id": id, "region": region, "heat": id / 10, "score": id * 37 % 101 });
    Record::json(format!("user-{}", id % USERS), value).at(1_000_000 + 100 * id)
}
