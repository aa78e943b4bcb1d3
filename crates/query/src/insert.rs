//! Writes the rows of INSERT VALUES and of `/inserts-stream`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use serde_json::value::RawValue;
use weir_formats::{Encoder, Part, Registry, Spec};
use weir_plan::{Expr, Relation, RelationKind};
use weir_runtime::{Clock, Log, Partitioner, SystemClock};
use weir_sql::InsertValues;
use weir_types::{Arena, Column, ColumnKind, Partition, Record, Timestamp, Value, limits};

use crate::push::partitions;
use crate::selector::evaluator;
use crate::{Catalog, Error, ErrorKind, Kafka};

/// Writes rows to one stream or table, stamped with the clock, and waits until each is stored.
pub struct Inserter {
    writer: Writer,
    log: Arc<dyn Log>,
}

struct Writer {
    relation: Relation,
    partitions: u32,
    partitioner: Partitioner,
    key: Encoder,
    value: Encoder,
}

/// Runs INSERT VALUES, placing its key as Java's producer does.
pub fn insert_values(
    insert: &InsertValues,
    log: &dyn Log,
    registry: &dyn Registry,
    now: Timestamp,
) -> Result<(), Error> {
    Writer::new(&insert.relation, Partitioner::Murmur2, log, registry)?.values(insert, log, now)
}

impl Catalog {
    pub fn inserter(
        &self,
        target: &str,
        Kafka { log, registry }: Kafka,
    ) -> Result<Inserter, Error> {
        let relation = self.relation(target)?;
        let reason = if self.session.is_source(&relation.name) {
            "it was declared with CREATE SOURCE"
        } else if self.table(&relation.name).is_ok() {
            "its query alone writes its rows"
        } else if relation.window.is_some() {
            "its keys have windows"
        } else {
            let writer = Writer::new(relation, self.partitioner(relation), &*log, &*registry)?;
            return Ok(Inserter { writer, log });
        };
        Err(refusal(relation, reason))
    }

    /// What the queries that read a topic hold its keys to. A key placed otherwise would pause them.
    fn partitioner(&self, relation: &Relation) -> Partitioner {
        let sources = self.queries().flat_map(|query| &query.outline.sources);
        let expected =
            sources.filter(|it| it.topic == relation.topic.name).find_map(|it| it.partitioner);
        expected.unwrap_or(Partitioner::Murmur2)
    }
}

fn refusal(target: &Relation, reason: impl Display) -> Error {
    ErrorKind::BadStatement.because(format_args!("cannot insert into `{}`: {reason}", target.name))
}

impl Inserter {
    pub(crate) fn values(&mut self, insert: &InsertValues) -> Result<(), Error> {
        self.writer.values(insert, &*self.log, SystemClock.now())
    }

    /// Writes a JSON object of columns. One that it leaves out is NULL.
    pub fn object(&mut self, json: &[u8]) -> Result<(), Error> {
        self.writer.object(json, &*self.log, SystemClock.now())
    }
}

impl Writer {
    fn new(
        relation: &Relation,
        partitioner: Partitioner,
        log: &dyn Log,
        registry: &dyn Registry,
    ) -> Result<Self, Error> {
        let topic = &relation.topic.name;
        let partitions = partitions(relation, log)?;
        let encoder = |format, fields: &[_], part| {
            Encoder::new(Spec { format, fields, topic, part }, registry)
        };
        Ok(Self {
            key: encoder(&relation.key_format, &relation.key_fields(), Part::Key)?,
            value: encoder(&relation.value_format, &relation.value_fields(), Part::Value)?,
            relation: relation.clone(),
            partitions,
            partitioner,
        })
    }

    fn values(
        &mut self,
        insert: &InsertValues,
        log: &dyn Log,
        now: Timestamp,
    ) -> Result<(), Error> {
        let arena = Arena::new();
        let constant = |expr: &Expr| -> Result<_, Error> {
            let evaluator = evaluator(expr)?;
            let value = evaluator.constant(&arena).map_err(|it| refusal(&self.relation, it))?;
            Ok(value.copy_to(&arena))
        };
        let key = insert.key.iter().map(constant).collect::<Result<Vec<_>, _>>()?;
        let value = insert.value.iter().map(constant).collect::<Result<Vec<_>, _>>()?;
        let timestamp = match insert.timestamp.as_ref().map(constant).transpose()? {
            Some(Value::BigInt(millis)) => Timestamp(millis),
            _ => now,
        };
        self.write(&key, &value, timestamp, log)
    }

    fn object(&mut self, json: &[u8], log: &dyn Log, now: Timestamp) -> Result<(), Error> {
        let bad = |message: String| ErrorKind::BadRequest.because(message);
        let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(json)
            .map_err(|error| bad(format!("a row must be a JSON object: {error}")))?;
        let (arena, schema) = (Arena::new(), &self.relation.schema);
        let mut given = BTreeMap::new();
        for (name, text) in &fields {
            let quoted = || schema.column(name.strip_prefix('`')?.strip_suffix('`')?);
            let column = (schema.column(name).or_else(quoted))
                .or_else(|| schema.column(&name.to_uppercase()))
                .filter(|column| matches!(column.kind, ColumnKind::Key | ColumnKind::Value))
                .ok_or_else(|| {
                    bad(format!("`{}` has no column `{name}` to insert into", self.relation.name))
                })?;
            let value = crate::json::read(text.get(), &column.ty, &arena).ok_or_else(|| {
                bad(format!("column `{name}` needs a value of type {}", column.ty))
            })?;
            given.insert(&column.name, value);
        }
        let value_of = |column: &Column| given.get(&column.name).copied().unwrap_or_default();
        let key: Vec<_> = schema.keys().map(value_of).collect();
        let value: Vec<_> = schema.values().map(value_of).collect();
        self.write(&key, &value, now, log)
    }

    fn write(
        &mut self,
        key: &[Value<'_>],
        value: &[Value<'_>],
        timestamp: Timestamp,
        log: &dyn Log,
    ) -> Result<(), Error> {
        let refuse = |reason: &dyn Display| refusal(&self.relation, reason);
        if self.relation.kind == RelationKind::Table && key.iter().any(Value::is_null) {
            return Err(refuse(&"each column of a table's primary key needs a value"));
        }
        if timestamp.0 < 0 {
            return Err(refuse(&"Kafka takes no ROWTIME before 1970"));
        }
        let encode = |encoder: &mut Encoder, row| {
            let mut bytes = Vec::new();
            let present = encoder.encode(row, &mut bytes).map_err(|error| refuse(&error))?;
            if bytes.len() > limits::RECORD_BYTES {
                let limit = limits::RECORD_BYTES >> 20;
                return Err(refuse(&format_args!("the record passes the limit of {limit} MiB")));
            }
            Ok(present.then_some(bytes))
        };
        let key = if key.is_empty() { None } else { encode(&mut self.key, key)? };
        let value = encode(&mut self.value, value)?;
        let partition = match &key {
            Some(key) => self.partitioner.partition(key, self.partitions),
            None => Partition(fastrand::u32(..self.partitions)),
        };
        let (key, value) = (key.as_deref(), value.as_deref());
        let record = Record { key, value, timestamp, ..Record::default() };
        log.append(&self.relation.topic.name, partition, record)?;
        Ok(())
    }
}
