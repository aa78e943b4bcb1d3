//! Reads a topic's committed records up to the end that it had when it was opened.

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir_cases::Json;
use weir_formats::{Part, Registry};
use weir_plan::{FormatKind, KeyWindow};
use weir_runtime::{Log, Position, Reader, Tail};
use weir_types::{Offset, Partition, Record};
use xxhash_rust::xxh3::Xxh3;

use super::canonical::{Codec, Meaning};
use super::ledger::{Digest, Entry, Side};

/// The bytes that are fetched ahead.
const BUFFER: usize = 8 << 20;
/// Longer than a transaction of ksqlDB's or of Weir's stays open.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
#[group(id = "records")]
pub struct Options {
    /// The default is the format of the topic's subject in the registry, or else KAFKA
    #[arg(long, value_name = "FORMAT", value_parser = format)]
    key_format: Option<FormatKind>,
    /// The default is the format of the topic's subject in the registry, or else JSON
    #[arg(long, value_name = "FORMAT", value_parser = format)]
    value_format: Option<FormatKind>,
    /// Keys end in the bounds of such a window
    #[arg(long, ignore_case = true)]
    window: Option<Window>,
    /// Compare timestamps too
    #[arg(long)]
    timestamps: bool,
    /// Leave out records stamped before this time, such as 2026-01-31T00:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<jiff::Timestamp>,
    /// Leave out records stamped at or after this time
    #[arg(long, value_name = "TIME")]
    until: Option<jiff::Timestamp>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Window {
    #[value(alias = "tumbling", alias = "hopping")]
    Time,
    Session,
}

pub struct Topic<'a> {
    name: &'a str,
    log: &'a dyn Log,
    options: &'a Options,
    reader: Box<dyn Reader>,
    /// Of each partition.
    offsets: Vec<Range<Offset>>,
    keys: Codec<'a>,
    values: Codec<'a>,
}

/// A record that one topic has and the other has not.
pub struct Shown {
    entry: Entry,
    /// Its key, its window's bounds and its value, unless it has been deleted since it was read.
    content: Option<(Json, Vec<i64>, Json)>,
}

fn format(text: &str) -> Result<FormatKind, String> {
    let found = FormatKind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(text));
    found.ok_or_else(|| format!("choose from {}", FormatKind::ALL.map(FormatKind::name).join(", ")))
}

impl<'a> Topic<'a> {
    pub fn open(
        name: &'a str,
        log: &'a dyn Log,
        registry: &'a dyn Registry,
        options: &'a Options,
    ) -> Result<Self> {
        let partitions =
            log.topic(name)?.with_context(|| format!("there is no topic `{name}`"))?.partitions;
        let [starts, ends] =
            [Position::Start, Position::End].map(|it| log.offsets(name, partitions, it));
        Ok(Self {
            name,
            log,
            options,
            reader: log.reader(BUFFER)?,
            offsets: starts?.into_iter().zip(ends?).map(|(start, end)| start..end).collect(),
            keys: Codec::new(options.key_format, name, Part::Key, registry)?,
            values: Codec::new(options.value_format, name, Part::Value, registry)?,
        })
    }

    pub fn is_compacted(&self) -> Result<bool> {
        Ok(self.log.tombstone_retention(self.name)?.is_some())
    }

    pub fn digest(&mut self, side: Side, mut add: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let Self { name, options, reader, offsets, keys, values, .. } = self;
        let millis = |time: Option<jiff::Timestamp>| time.map(jiff::Timestamp::as_millisecond);
        let times =
            millis(options.since).unwrap_or(i64::MIN)..millis(options.until).unwrap_or(i64::MAX);
        for (partition, offsets) in (0..).map(Partition).zip(offsets) {
            read(&mut **reader, name, partition, offsets.clone(), |record| {
                let Record { offset, timestamp, .. } = record;
                if !times.contains(&timestamp.0) {
                    return Ok(());
                }
                let (key, bounds) = options.split_key(record.key);
                let stamp = if options.timestamps { &timestamp.0.to_be_bytes()[..] } else { &[] };
                let (key, value) =
                    (digest(keys.read(key)?, bounds), digest(values.read(record.value)?, stamp));
                add(Entry { side, key, value, partition, offset, timestamp })
            })?;
        }
        Ok(())
    }

    pub fn show(&mut self, entry: &Entry) -> Result<Shown> {
        let Self { name, options, reader, keys, values, .. } = self;
        let mut content = None;
        read(&mut **reader, name, entry.partition, entry.offset..entry.offset.next(), |record| {
            let (key, bounds) = options.split_key(record.key);
            let bounds =
                bounds.as_chunks().0.iter().rev().map(|it| i64::from_be_bytes(*it)).collect();
            content =
                Some((keys.read(key)?.to_json(), bounds, values.read(record.value)?.to_json()));
            Ok(())
        })?;
        Ok(Shown { entry: *entry, content })
    }
}

impl Options {
    /// The key's own bytes, and those of its window.
    fn split_key<'b>(&self, key: Option<&'b [u8]>) -> (Option<&'b [u8]>, &'b [u8]) {
        let length = self.window.map_or(0, |window| match window {
            Window::Time => KeyWindow::Tumbling { size: 0 }.suffix_len(),
            Window::Session => KeyWindow::Session.suffix_len(),
        });
        let parts = key.and_then(|key| key.split_at_checked(key.len().checked_sub(length)?));
        parts.map_or((key, &[]), |(own, bounds)| (Some(own), bounds))
    }
}

fn digest(meaning: Meaning<'_>, more: &[u8]) -> Digest {
    let mut hasher = Xxh3::new();
    match meaning {
        Meaning::Absent => return 0,
        Meaning::Bytes(bytes) => [b"b", bytes].iter().for_each(|part| hasher.update(part)),
        Meaning::Value(value) => hasher.update(format!("v{value}").as_bytes()),
    }
    hasher.update(more);
    hasher.digest128()
}

fn read(
    reader: &mut dyn Reader,
    topic: &str,
    partition: Partition,
    offsets: Range<Offset>,
    mut visit: impl FnMut(Record<'_>) -> Result<()>,
) -> Result<()> {
    let failed = || format!("cannot read partition {} of `{topic}`", partition.0);
    let mut tail = Tail::open(reader, topic, partition, offsets.start).with_context(failed)?;
    let mut heard = Instant::now();
    while tail.position() < offsets.end {
        let read = tail.read(|record| match record.offset < offsets.end {
            true => visit(record).map(ControlFlow::Continue),
            false => Ok(ControlFlow::Break(())),
        });
        if read.with_context(failed)? {
            heard = Instant::now();
        } else if tail.position() < offsets.end {
            let advice = "Kafka does not answer, or a transaction there stays open";
            ensure!(heard.elapsed() < PATIENCE, "{}: {advice}", failed());
            reader.wait(Duration::from_millis(100));
        }
    }
    Ok(())
}

impl Shown {
    pub fn to_json(&self) -> Json {
        let Entry { partition, offset, timestamp, .. } = self.entry;
        let place =
            [("partition", partition.0.into()), ("offset", offset.0), ("timestamp", timestamp.0)];
        let content = self.content.iter().cloned().flat_map(|(key, bounds, value)| {
            let window = Json::Array(bounds.into_iter().map(Json::Integer).collect());
            [("key", key), ("window", window), ("value", value)]
        });
        Json::object(content.chain(place.map(|(name, number)| (name, Json::Integer(number)))))
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.content {
            Some((key, bounds, value)) => {
                let window: String = bounds.iter().map(|bound| format!("@{bound}")).collect();
                f.write_str(&format!("{key}{window} {value}").replace(char::is_control, " "))?;
            }
            None => f.write_str("a record that is gone")?,
        }
        let Entry { partition, offset, timestamp, .. } = self.entry;
        write!(f, "  (partition {}, offset {}, time {})", partition.0, offset.0, timestamp.0)
    }
}
