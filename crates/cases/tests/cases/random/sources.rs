//! Two streams and two tables: their records, and plans that read them.

use serde_json::json;
use weir_formats::{NoRegistry, Registry};
use weir_plan::Plan;
use weir_runtime::{Log, MemoryLog, TopicSpec};
use weir_sql::{Effect, Environment, Session};
use weir_types::{Partition, Record, Timestamp};

const SOURCES: &str = "
    CREATE STREAM a (k BIGINT KEY, g BIGINT, v BIGINT) WITH (kafka_topic='a', value_format='JSON');
    CREATE STREAM b (k BIGINT KEY, g BIGINT, v BIGINT) WITH (kafka_topic='b', value_format='JSON');
    CREATE TABLE t (k BIGINT PRIMARY KEY, g BIGINT, v BIGINT) WITH (kafka_topic='t', value_format='JSON');
    CREATE TABLE u (k BIGINT PRIMARY KEY, g BIGINT, v BIGINT) WITH (kafka_topic='u', value_format='JSON');";

#[derive(Clone, Copy)]
pub struct Event {
    pub topic: &'static str,
    pub time: i64,
    pub k: i64,
    pub g: Option<i64>,
    /// None deletes a table's row.
    pub v: Option<i64>,
}

struct Anywhere;

impl Environment for Anywhere {
    fn registry(&self) -> &dyn Registry {
        &NoRegistry
    }

    fn partitions(&self, _: &str) -> Option<u32> {
        None
    }
}

pub fn compile(sql: &str) -> Plan {
    let mut session = Session::default();
    let statements = weir_sql::parse(&format!("{SOURCES}{sql}")).unwrap();
    let effects = statements.iter().map(|statement| session.execute(statement, &Anywhere));
    match effects.collect::<Vec<_>>().pop() {
        Some(Ok(Effect::Query(plan))) => plan,
        other => panic!("{sql}: {other:?}"),
    }
}

pub fn append(log: &MemoryLog, event: &Event, partition: impl FnOnce(&[u8]) -> Partition) {
    let key = event.k.to_be_bytes();
    let value = event.v.map(|v| json!({"G": event.g, "V": v}).to_string());
    let (value, timestamp) = (value.as_ref().map(String::as_bytes), Timestamp(event.time));
    let record = Record { key: Some(&key), value, timestamp, ..Record::default() };
    log.append(event.topic, partition(&key), record).unwrap();
}

/// A log with an empty topic for each source.
pub fn log(partitions: u32) -> MemoryLog {
    let log = MemoryLog::default();
    for name in ["a", "b", "t", "u"].map(String::from) {
        log.create_topic(&TopicSpec { name, partitions, ..TopicSpec::default() }).unwrap();
    }
    log
}
