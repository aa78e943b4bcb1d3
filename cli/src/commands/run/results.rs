//! Prints what the queries commit: results on standard output, dead letters on standard error.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::ControlFlow;

use anyhow::{Result, bail};
use weir_formats::{DecodeError, Decoder, Part, Spec, split_window, write_json};
use weir_plan::Relation;
use weir_query::DeadLetter;
use weir_runtime::{Deployment, Place, Position, Reader, Tail};
use weir_types::{Arena, Field, Partition, Record, SqlType, Timestamp, Value};

use super::backend::Backend;
use crate::commands::{DELETED, Output};
use crate::compile::Catalog;
use crate::schema::hint;
use crate::table::visible;

/// The bytes fetched ahead for each partition.
const BUFFER: usize = 256 << 10;

pub struct Results {
    // Cursors are dropped before their reader.
    topics: BTreeMap<String, Followed>,
    reader: Box<dyn Reader>,
    backend: Backend,
    /// The names that are printed, if not all.
    shown: Option<BTreeSet<String>>,
    output: Output,
}

struct Followed {
    tails: Vec<Tail>,
    /// None for dead letters.
    rows: Option<Rows>,
}

/// Decodes one sink.
struct Rows {
    relation: Relation,
    /// Keys, then values.
    fields: Vec<Field>,
    key: Decoder,
    value: Decoder,
}

impl Results {
    pub fn new(options: &super::Options, catalog: &Catalog, backend: &Backend) -> Result<Self> {
        let sinks =
            catalog.units.iter().filter_map(|unit| unit.subject.plan.as_ref()?.sink.written());
        let sinks: Vec<_> = sinks.map(|sink| sink.name.as_str()).collect();
        let resolve = |name: &String| match [name.clone(), name.to_uppercase()]
            .into_iter()
            .find(|it| sinks.contains(&&**it))
        {
            Some(name) => Ok(name),
            None => bail!("--show: no query writes `{name}`; {}", hint(name, &sinks)),
        };
        let shown: BTreeSet<_> = options.show.iter().map(resolve).collect::<Result<_>>()?;
        Ok(Self {
            topics: BTreeMap::new(),
            reader: backend.log.reader(BUFFER)?,
            backend: backend.clone(),
            shown: (options.quiet || !shown.is_empty()).then_some(shown),
            output: options.output,
        })
    }

    /// Prints what the query writes from now on.
    pub fn follow(&mut self, deployment: &Deployment) -> Result<()> {
        self.open(deployment.query.dead_letter_topic(), 1, None)?;
        let is_shown =
            |sink: &&Relation| self.shown.as_ref().is_none_or(|it| it.contains(&sink.name));
        match deployment.plan.sink.written().filter(is_shown) {
            Some(sink) => self.open(
                sink.topic.name.clone(),
                deployment.sink_partitions,
                Some(Rows::new(sink)),
            ),
            None => Ok(()),
        }
    }

    pub fn keep_only<'a>(&mut self, running: impl Iterator<Item = &'a Deployment>) {
        let topics = |it: &Deployment| {
            let sink = it.plan.sink.written().map(|sink| sink.topic.name.clone());
            sink.into_iter().chain([it.query.dead_letter_topic()])
        };
        let kept: BTreeSet<_> = running.flat_map(topics).collect();
        self.topics.retain(|topic, _| kept.contains(topic));
    }

    /// Prints what has arrived, and returns whether there was anything.
    pub fn print(&mut self) -> Result<bool> {
        let (mut any, mut text, mut arena) = (false, Vec::new(), Arena::new());
        let mut line = Line { text: &mut text, is_json: self.output.is_json() };
        for (topic, Followed { tails, rows }) in &mut self.topics {
            for tail in tails {
                any |= tail.fill()?;
                let Some(rows) = rows else {
                    while let Some(letter) = DeadLetter::take(tail) {
                        writeln!(io::stderr(), "{topic}: {}", describe(&letter))?;
                    }
                    continue;
                };
                if tail.has_record() {
                    tail.read(|record| -> Result<_> {
                        arena.reset();
                        // Others may write to a stream too, and a plan may just have changed.
                        if let Err(error) = rows.write(record, &self.backend, &mut line, &arena) {
                            tracing::warn!(
                                "offset {} of {topic} is not shown: {error}",
                                record.offset
                            );
                        }
                        Ok(ControlFlow::Continue(()))
                    })?;
                }
            }
        }
        io::stdout().write_all(&text)?;
        Ok(any)
    }

    pub fn has_printed_all(&self) -> Result<bool> {
        let places = self.topics.iter().flat_map(|(topic, followed)| {
            let place = |(tail, p): (&Tail, u32)| Place {
                topic: topic.clone(),
                partition: Partition(p),
                offset: tail.position(),
            };
            followed.tails.iter().zip(0..).map(place)
        });
        self.backend.are_at_end(&places.collect::<Vec<_>>())
    }

    fn open(&mut self, topic: String, partitions: u32, rows: Option<Rows>) -> Result<()> {
        let tails = match self.topics.remove(&topic) {
            Some(followed) => followed.tails,
            None => {
                (self.backend.log.offsets(&topic, partitions, Position::End)?.into_iter().zip(0..))
                    .map(|(end, p)| Tail::open(&mut *self.reader, &topic, Partition(p), end))
                    .collect::<Result<_, _>>()?
            }
        };
        self.topics.insert(topic, Followed { tails, rows });
        Ok(())
    }
}

impl Rows {
    fn new(relation: &Relation) -> Self {
        let (keys, values) = (relation.key_fields(), relation.value_fields());
        let decoder = |part, format, fields: &[Field], first: usize| {
            let slots: Vec<_> = (first..first + fields.len()).map(Some).collect();
            Decoder::new(Spec { format, fields, topic: &relation.topic.name, part }, &slots)
        };
        Self {
            key: decoder(Part::Key, &relation.key_format, &keys, 0),
            value: decoder(Part::Value, &relation.value_format, &values, keys.len()),
            fields: [keys, values].concat(),
            relation: relation.clone(),
        }
    }

    /// Writes a record's row, with the columns that `--input` would take for it.
    fn write(
        &mut self,
        record: Record<'_>,
        backend: &Backend,
        line: &mut Line<'_>,
        arena: &Arena,
    ) -> Result<()> {
        let (key, window) = match record.key.zip(self.relation.window) {
            Some((key, kind)) => split_window(key, kind).map(|(key, it)| (Some(key), Some(it)))?,
            None => (record.key, None),
        };
        let row = arena.alloc_slice_fill_copy(self.fields.len(), Value::Null);
        for (decoder, bytes) in [(&mut self.key, key), (&mut self.value, record.value)] {
            let Some(bytes) = bytes else { continue };
            match decoder.decode(bytes, row, arena) {
                Err(DecodeError::NeedsSchema(id)) => {
                    decoder.learn(id, &*backend.registry)?;
                    decoder.decode(bytes, row, arena)?
                }
                other => other?,
            };
        }

        let mut cells = self.fields.iter().zip(&*row);
        line.start(&self.relation.name);
        for (field, value) in cells.by_ref().take(self.relation.schema.keys().count()) {
            line.cell(&field.name, &field.ty, value);
        }
        if let Some(window) = window {
            line.time("WINDOWSTART", window.start);
            line.time("WINDOWEND", window.end);
        }
        match record.value {
            Some(_) => cells.for_each(|(field, value)| line.cell(&field.name, &field.ty, value)),
            None => line.cell(DELETED, &SqlType::Boolean, &Value::Boolean(true)),
        }
        line.end(record.timestamp);
        Ok(())
    }
}

/// Spells rows as `NAME  A=1 B="x"`, or as `{"name":"NAME","row":{"A":1,"B":"x","ROWTIME":0}}`.
struct Line<'a> {
    text: &'a mut Vec<u8>,
    is_json: bool,
}

impl Line<'_> {
    fn start(&mut self, name: &str) {
        if self.is_json {
            self.text.extend(b"{\"name\":");
            self.string(name);
            self.text.extend(b",\"row\":{");
        } else {
            self.text.extend(name.bytes().chain(*b" "));
        }
    }

    fn cell(&mut self, name: &str, ty: &SqlType, value: &Value<'_>) {
        if self.is_json {
            self.string(name);
            self.text.push(b':');
            write_json(value, ty, self.text);
            self.text.push(b',');
        } else {
            self.text.extend(b" ".iter().chain(name.as_bytes()).chain(b"="));
            match super::cell::spell_time(value) {
                Some(time) => self.text.extend(time.bytes()),
                None => write_json(value, ty, self.text),
            }
        }
    }

    fn time(&mut self, name: &str, time: Timestamp) {
        match self.is_json {
            true => self.cell(name, &SqlType::BigInt, &Value::BigInt(time.0)),
            false => self.cell(name, &SqlType::Timestamp, &Value::Timestamp(time.0)),
        }
    }

    fn end(&mut self, timestamp: Timestamp) {
        if self.is_json {
            self.time("ROWTIME", timestamp);
            self.text.pop();
            self.text.extend(b"}}");
        }
        self.text.push(b'\n');
    }

    fn string(&mut self, text: &str) {
        write_json(&Value::String(text), &SqlType::String, self.text);
    }
}

fn describe(DeadLetter { reason, detail, origin, .. }: &DeadLetter) -> String {
    let origin = origin.as_ref().map(|origin| format!(", {origin}")).unwrap_or_default();
    visible(&format!("{reason}{origin}: {detail}"))
}
