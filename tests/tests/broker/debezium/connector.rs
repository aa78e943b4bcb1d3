//! Writes changes as Debezium's PostgreSQL connector does through Connect's Avro converter, with
//! none of Weir's encoders.

use anyhow::Result;
use serde_json::{Value, json};
use weir_formats::{Registry as _, SchemaKind, SchemaText};
use weir_tests::{Namespace, Record, Topic};

/// A table of the database, with its columns as they are now.
pub struct Table {
    topic: Topic,
    /// What its keys and its values start with.
    frames: [Vec<u8>; 2],
}

/// The bytes of a row's columns.
pub type Row = Vec<u8>;

pub fn long(number: i64) -> Vec<u8> {
    let (mut rest, mut bytes) = (((number << 1) ^ (number >> 63)).cast_unsigned(), Vec::new());
    while rest > 0x7f {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
    bytes
}

pub fn bytes(content: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(content.as_ref().len() as i64), content.as_ref()].concat()
}

/// In a union whose first branch is null.
pub fn optional(value: Option<Vec<u8>>) -> Vec<u8> {
    value.map_or(long(0), |value| [long(1), value].concat())
}

pub fn nullable(name: &str, ty: Value) -> Value {
    json!({"name": name, "type": ["null", ty], "default": null})
}

/// A SERIAL primary key.
pub fn serial() -> Value {
    json!({"name": "id", "type": {"type": "int", "connect.default": 0}, "default": 0})
}

impl Table {
    /// Making it again with other columns alters it.
    pub fn new(namespace: &Namespace, name: &str, columns: &[Value]) -> Result<Self> {
        let topic = namespace.topic(&format!("public.{name}"));
        let space = format!("shop.public.{name}");
        let key = json!({
            "type": "record", "name": "Key", "namespace": space, "fields": [serial()],
            "connect.name": format!("{space}.Key"),
        });
        let snapshot = json!({
            "type": "string", "connect.version": 1, "connect.default": "false",
            "connect.parameters": {"allowed": "true,last,false,incremental"},
            "connect.name": "io.debezium.data.Enum",
        });
        let source = json!({
            "type": "record", "name": "Source", "namespace": "io.debezium.connector.postgresql",
            "fields": [
                {"name": "connector", "type": "string"},
                {"name": "ts_ms", "type": "long"},
                {"name": "snapshot", "type": [snapshot, "null"], "default": "false"},
                nullable("lsn", json!("long")),
            ],
            "connect.name": "io.debezium.connector.postgresql.Source",
        });
        let block = json!({
            "type": "record", "name": "block", "namespace": "event", "connect.name": "event.block",
            "fields": [{"name": "id", "type": "string"}, {"name": "total_order", "type": "long"}],
        });
        let row = json!({"type": "record", "name": "Value", "fields": columns, "connect.name": format!("{space}.Value")});
        let envelope = json!({
            "type": "record", "name": "Envelope", "namespace": space,
            "fields": [
                nullable("before", row),
                nullable("after", json!("Value")),
                {"name": "source", "type": source},
                nullable("transaction", block),
                {"name": "op", "type": "string"},
                nullable("ts_ms", json!("long")),
            ],
            "connect.version": 2, "connect.name": format!("{space}.Envelope"),
        });
        let frame = |part: &str, schema: Value| -> Result<Vec<u8>> {
            let schema = SchemaText::new(SchemaKind::Avro, schema.to_string());
            let id =
                namespace.registry.schemas.register(&format!("{}-{part}", topic.name), &schema)?;
            Ok([&[0][..], &id.to_be_bytes()].concat())
        };
        Ok(Self { frames: [frame("key", key)?, frame("value", envelope)?], topic })
    }

    /// A deletion is followed by its tombstone.
    pub fn write(
        &self,
        at: i64,
        op: &str,
        id: i64,
        before: Option<Row>,
        after: Option<Row>,
    ) -> Result<()> {
        let snapshot = [long(0), bytes(if op == "r" { "true" } else { "false" })].concat();
        let source = [bytes("postgresql"), long(at), snapshot, optional(Some(long(at % 99_991)))];
        let value = [
            self.frames[1].clone(),
            optional(before),
            optional(after),
            source.concat(),
            optional(None),
            bytes(op),
            optional(Some(long(at))),
        ];
        let change =
            Record::new([self.frames[0].clone(), long(id)].concat(), value.concat()).at(at);
        let tombstone = (op == "d").then(|| Record { value: None, ..change.clone() });
        self.topic.write([change].into_iter().chain(tombstone))
    }
}
