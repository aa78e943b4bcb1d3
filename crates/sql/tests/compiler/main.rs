//! Tests of the compiler through its public interface. What queries give is tested by case files.

mod catalog;
mod changes;
mod effects;
mod limits;
mod messages;
mod plans;
mod pull;
mod robustness;
mod soundness;
mod steps;
mod text;

use std::collections::BTreeMap;

use weir_formats::{MemoryRegistry, Registry};
use weir_plan::Plan;
use weir_sql::{Effect, Environment, Error, Session};

const SOURCES: &str = "
    CREATE STREAM trips (bike STRING KEY, dock INT, km DOUBLE, note STRING, stops ARRAY<INT>)
      WITH (kafka_topic='trips', value_format='JSON');
    CREATE STREAM repairs (bike STRING KEY, part STRING, cost INT)
      WITH (kafka_topic='repairs', value_format='JSON');
    CREATE TABLE docks (id INT PRIMARY KEY, street STRING, ward INT)
      WITH (kafka_topic='docks', value_format='JSON');
    CREATE TABLE wards (id INT PRIMARY KEY, title STRING)
      WITH (kafka_topic='wards', value_format='JSON');
    CREATE TABLE bikes (bike STRING PRIMARY KEY, model STRING)
      WITH (kafka_topic='bikes', value_format='JSON');
";

#[derive(Default)]
struct World {
    registry: MemoryRegistry,
    partitions: BTreeMap<String, u32>,
}

impl Environment for World {
    fn registry(&self) -> &dyn Registry {
        &self.registry
    }

    fn partitions(&self, topic: &str) -> Option<u32> {
        self.partitions.get(topic).copied()
    }
}

/// The effect of a script's last statement.
fn execute(session: &mut Session, sql: &str, world: &World) -> Result<Effect, Error> {
    weir_sql::parse(sql)?.iter().try_fold(Effect::None, |_, it| session.execute(it, world))
}

fn session() -> Session {
    let mut session = Session::default();
    execute(&mut session, SOURCES, &World::default()).unwrap();
    session
}

fn compile(sql: &str) -> Result<Effect, Error> {
    execute(&mut session(), sql, &World::default())
}

fn plan(sql: &str) -> Plan {
    match compile(sql).unwrap_or_else(|error| panic!("{error}")) {
        Effect::Query(plan) => plan,
        Effect::Push(push) => push.plan,
        other => panic!("not a query: {other:?}"),
    }
}

/// The project's own cases, from every file whose name starts with `prefix`.
fn cases(prefix: &str) -> Vec<serde_json::Value> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases");
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.retain(|path| path.file_name().unwrap().to_str().unwrap().starts_with(prefix));
    paths.sort();
    assert!(!paths.is_empty(), "no case file starts with {prefix}");
    let tests = |path| {
        let file: serde_json::Value =
            serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        file["tests"].as_array().unwrap().clone()
    };
    paths.into_iter().flat_map(tests).collect()
}

fn statements(case: &serde_json::Value) -> Vec<&str> {
    case["statements"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect()
}
