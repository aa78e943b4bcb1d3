//! Writes the rows of `--input` files to the in-memory log, in the formats that the SQL declares.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use weir_formats::{Encoder, Part, Spec, write_window};
use weir_plan::{Relation, RelationKind};
use weir_types::{ColumnKind, Field, Partition, Record, SqlType, Timestamp, Value, Window, limits};

use super::backend::Backend;
use super::rows::{self, Columns};
use crate::commands::DELETED;
use crate::compile::Catalog;
use crate::logging::tell;
use crate::schema::hint;
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Syntax {
    Jsonl,
    Csv,
}

#[derive(clap::Args)]
#[group(id = "inputs")]
pub struct Options {
    /// Fill a topic from a file of JSON Lines or CSV; - is standard input, read as it arrives
    #[arg(short, long, value_name = "TOPIC=FILE", value_parser = topic_and_file, conflicts_with = "kafka")]
    input: Vec<(String, PathBuf)>,
    /// The format of inputs whose names do not end in .csv, .tsv, .jsonl, .ndjson or .json
    #[arg(long, value_name = "FORMAT", default_value = "jsonl", ignore_case = true)]
    input_format: Syntax,
}

fn topic_and_file(text: &str) -> Result<(String, PathBuf)> {
    let (topic, file) = text.split_once('=').context("write TOPIC=FILE")?;
    Ok((topic.to_owned(), file.into()))
}

pub struct Feed {
    path: PathBuf,
    syntax: Syntax,
    relation: Relation,
    backend: Backend,
}

impl Options {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.input.iter().map(|(_, path)| path)
    }

    pub fn feeds(&self, catalog: &Catalog, backend: &Backend) -> Result<Vec<Feed>> {
        let feed = |(topic, path): &(String, PathBuf)| {
            let syntax = match () {
                () if text::has_extension(path, &["csv", "tsv"]) => Syntax::Csv,
                () if text::has_extension(path, &["jsonl", "ndjson", "json"]) => Syntax::Jsonl,
                () => self.input_format,
            };
            let relation = on_topic(catalog, topic)?;
            Ok(Feed { path: path.clone(), syntax, relation, backend: backend.clone() })
        };
        self.input.iter().map(feed).collect()
    }
}

/// A relation with every column that any declaration finds in the topic.
fn on_topic(catalog: &Catalog, topic: &str) -> Result<Relation> {
    let mut declared = catalog.relations().filter(|relation| relation.topic.name == topic);
    let Some(mut merged) = declared.next().cloned() else {
        let topics: std::collections::BTreeSet<_> =
            catalog.relations().map(|it| &*it.topic.name).collect();
        ensure!(
            !topics.is_empty(),
            "--input {topic}: no stream or table is declared; give them with -f"
        );
        bail!(
            "--input: no stream or table is on topic `{topic}`; {}",
            hint(topic, &Vec::from_iter(topics))
        );
    };
    for other in declared {
        if merged.schema.keys().next().is_none() {
            merged.key_format = other.key_format.clone();
            merged.schema.columns.extend(other.schema.keys().cloned());
        }
        for column in other.schema.columns.iter().filter(|it| it.kind == ColumnKind::Value) {
            if merged.schema.values().all(|it| it.name != column.name) {
                merged.schema.columns.push(column.clone());
            }
        }
    }
    Ok(merged)
}

impl Feed {
    /// Whether its rows arrive over time, as from a pipe.
    pub fn is_live(&self) -> bool {
        self.path == *text::STDIN
            || self.path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
    }

    /// `now` stamps each row that has no ROWTIME.
    pub fn load(self, now: impl Fn() -> Timestamp) -> Result<()> {
        let name = text::name_of(&self.path);
        let bar = match self.path.metadata() {
            Ok(file) if !self.is_live() => ProgressBar::new(file.len()),
            _ => ProgressBar::hidden(),
        };
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
        let bar =
            bar.with_style(style).with_message(name.clone()).with_finish(ProgressFinish::AndClear);
        let text = text::decode(bar.wrap_read(text::open(&self.path)?));

        let mut writer = Writer::new(&self.relation, &self.backend)?;
        let (fields, required) = (writer.fields.clone(), writer.required);
        let columns = Columns { fields: &fields, required };
        let visit = &mut |row: &[Value<'_>]| writer.write(row, &now);
        match self.syntax {
            Syntax::Jsonl => rows::json_lines(text, columns, visit),
            Syntax::Csv => rows::csv(text, columns, visit),
        }
        .context(name.clone())?;

        let unseen = fields.iter().zip(&writer.seen).take(required).filter(|(_, seen)| !**seen);
        let unseen: Vec<_> = unseen.map(|(field, _)| &*field.name).collect();
        if !unseen.is_empty() {
            tell(format_args!("note: no row of {name} has a value for {}", unseen.join(", ")));
        }
        Ok(())
    }
}

struct Writer<'a> {
    relation: &'a Relation,
    backend: &'a Backend,
    /// Keys, values and any window's bounds, which are `required`; then ROWTIME and `DELETED`.
    fields: Vec<Field>,
    required: usize,
    /// Whether each field has had a value.
    seen: Vec<bool>,
    /// For the key and the value: how many fields it has, its encoder and its bytes.
    parts: [(usize, Encoder, Vec<u8>); 2],
}

impl<'a> Writer<'a> {
    fn new(relation: &'a Relation, backend: &'a Backend) -> Result<Self> {
        let (keys, values) = (relation.key_fields(), relation.value_fields());
        let part = |part, format, fields: &[Field]| -> Result<_> {
            let spec = Spec { format, fields, topic: &relation.topic.name, part };
            Ok((fields.len(), Encoder::new(spec, &*backend.registry)?, Vec::new()))
        };
        let parts = [
            part(Part::Key, &relation.key_format, &keys)?,
            part(Part::Value, &relation.value_format, &values)?,
        ];
        let time = |name| Field::new(name, SqlType::Timestamp);
        let bounds = relation.window.iter().flat_map(|_| ["WINDOWSTART", "WINDOWEND"].map(time));
        let mut fields: Vec<_> = keys.into_iter().chain(values).chain(bounds).collect();
        let required = fields.len();
        fields.extend([time("ROWTIME"), Field::new(DELETED, SqlType::Boolean)]);
        Ok(Self { relation, backend, seen: vec![false; fields.len()], fields, required, parts })
    }

    fn write(&mut self, row: &[Value<'_>], now: impl Fn() -> Timestamp) -> Result<()> {
        self.seen.iter_mut().zip(row).for_each(|(seen, value)| *seen |= !value.is_null());
        let [(keys, key_encoder, key), (values, value_encoder, value)] = &mut self.parts;
        let (key_row, rest) = row.split_at(*keys);
        let (value_row, rest) = rest.split_at(*values);
        let (bounds, pseudo) = rest.split_at(rest.len() - 2);

        key.clear();
        value.clear();
        let has_key = key_row.iter().any(|it| !it.is_null()) && key_encoder.encode(key_row, key)?;
        let has_value =
            pseudo[1] != Value::Boolean(true) && value_encoder.encode(value_row, value)?;
        if !has_key && self.relation.kind == RelationKind::Table {
            bail!("a row of table {} needs its key, {}", self.relation.name, self.fields[0].name);
        }
        if let Some(kind) = self.relation.window {
            let &[Value::Timestamp(start), Value::Timestamp(end)] = bounds else {
                bail!("a row of {} needs WINDOWSTART and WINDOWEND", self.relation.name);
            };
            write_window(Window { start: Timestamp(start), end: Timestamp(end) }, kind, key);
        }
        let limit = limits::RECORD_BYTES;
        ensure!(key.len() + value.len() <= limit, "past the limit of {limit} bytes a record");
        let record = Record {
            key: has_key.then_some(key),
            value: has_value.then_some(value),
            timestamp: if let Value::Timestamp(at) = pseudo[0] { Timestamp(at) } else { now() },
            ..Record::default()
        };
        self.backend.log.append(&self.relation.topic.name, Partition(0), record)?;
        Ok(())
    }
}
