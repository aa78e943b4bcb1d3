//! The messages by which a sidecar reads a worker's rows, a bounded page at a time.
//!
//! A worker only finds rows by key: users' expressions never run beside ingestion.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use weir_runtime::Epoch;
use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Field, Partition, Timestamp, Value, Window, key, limits};

use crate::{Entry, Error, Stamp};

/// The longest message. On a connection, each follows its length as a big-endian `u32`, and
/// answers come in the order of their questions. Even an empty question gets one.
pub const MESSAGE_BYTES: usize = 2 * limits::RECORD_BYTES;

/// Appends the message that `write` appends, after its length.
pub fn frame(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    write(out);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

/// The most spans in one question. The asker keeps the rest for later.
const SPANS: usize = 512;

/// The rows that a question asks for. With the question goes the asker's [`Stamp`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    pub partition: Partition,
    /// How many changelog offsets a standby may be behind, if one may answer at all.
    pub(crate) max_lag: Option<u64>,
    pub(crate) max_rows: u64,
    pub(crate) spans: VecDeque<Span>,
}

/// The rows of some keys, in the windows that have these starts. Keys are encoded canonically.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub from: Vec<u8>,
    pub reach: Reach,
    pub starts: RangeInclusive<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Only the key `from`.
    OneKey,
    /// Up to but not including this key, or else to the end.
    Before(Option<Vec<u8>>),
}

/// Rows, and what remains to be read after them.
pub struct Page {
    /// How many changelog offsets behind it is, if a standby gave it.
    pub lag: Option<u64>,
    bytes: Vec<u8>,
    rows_at: usize,
}

/// Why a worker gave no rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The asker's facts are old. These are the worker's.
    Outdated(Box<Entry>),
    /// It expects to have them in a moment.
    NotYet(String),
    Unable(String),
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub key: &'a [Value<'a>],
    pub window: Option<Window>,
    pub values: &'a [Value<'a>],
    pub timestamp: Timestamp,
}

/// Where a page stops: after so many whole spans, and perhaps at a row of the next.
#[derive(Debug, Default)]
pub(crate) struct Stop {
    pub spans: usize,
    /// The key and window start of the first row that did not fit.
    pub before: Option<(Vec<u8>, Option<i64>)>,
}

const NO: u8 = 0;
const YES: u8 = 1;

/// How an answer begins.
const PAGE: u8 = 0;
const OUTDATED: u8 = 1;
const NOT_YET: u8 = 2;
const UNABLE: u8 = 3;

fn write_option<T>(value: Option<T>, out: &mut Vec<u8>, write: impl FnOnce(T, &mut Vec<u8>)) {
    out.push(if value.is_some() { YES } else { NO });
    if let Some(value) = value {
        write(value, out);
    }
}

fn read_option<'a, T>(
    input: &mut &'a [u8],
    read: impl FnOnce(&mut &'a [u8]) -> Result<T, Corrupt>,
) -> Result<Option<T>, Corrupt> {
    if pack::read_byte(input)? == NO { Ok(None) } else { read(input).map(Some) }
}

fn read_u32(input: &mut &[u8]) -> Result<u32, Corrupt> {
    pack::read_unsigned(input)?.try_into().map_err(|_| Corrupt)
}

fn read_vec(input: &mut &[u8]) -> Result<Vec<u8>, Corrupt> {
    pack::read_bytes(input).map(Vec::from)
}

impl Stamp {
    /// Without rows to read, it only asks whether the stamp is outdated.
    pub fn question(self, read: Option<&Read>, out: &mut Vec<u8>) {
        for number in [self.incarnation.into(), self.epoch.0, self.fingerprint.into()] {
            pack::write_unsigned(number, out);
        }
        write_option(read, out, Read::encode);
    }
}

pub(crate) fn read_question(mut input: &[u8]) -> Result<(Stamp, Option<Read>), Corrupt> {
    let input = &mut input;
    let stamp = Stamp {
        incarnation: read_u32(input)?,
        epoch: Epoch(pack::read_unsigned(input)?),
        fingerprint: read_u32(input)?,
    };
    Ok((stamp, read_option(input, Read::decode)?))
}

impl Read {
    /// Whether it is about one key, and so is quick.
    pub fn is_lookup(&self) -> bool {
        self.spans.len() <= 1 && self.spans.iter().all(|span| span.reach == Reach::OneKey)
    }

    fn encode(&self, out: &mut Vec<u8>) {
        pack::write_unsigned(self.partition.0.into(), out);
        pack::write_unsigned(self.max_rows, out);
        write_option(self.max_lag, out, pack::write_unsigned);
        pack::write_unsigned(self.spans.len().min(SPANS) as u64, out);
        for span in self.spans.iter().take(SPANS) {
            pack::write_bytes(&span.from, out);
            pack::write_signed(*span.starts.start(), out);
            pack::write_signed(*span.starts.end(), out);
            let to = match &span.reach {
                Reach::OneKey => None,
                Reach::Before(to) => Some(to.as_deref()),
            };
            write_option(to, out, |to, out| write_option(to, out, pack::write_bytes));
        }
    }

    fn decode(input: &mut &[u8]) -> Result<Self, Corrupt> {
        let partition = Partition(read_u32(input)?);
        let max_rows = pack::read_unsigned(input)?;
        let max_lag = read_option(input, pack::read_unsigned)?;
        let spans = (0..pack::read_length(input)?.min(SPANS)).map(|_| {
            let from = read_vec(input)?;
            let starts = pack::read_signed(input)?..=pack::read_signed(input)?;
            let to = read_option(input, |input| read_option(input, read_vec))?;
            Ok(Span { from, reach: to.map_or(Reach::OneKey, Reach::Before), starts })
        });
        Ok(Self { partition, max_lag, max_rows, spans: spans.collect::<Result<_, _>>()? })
    }
}

impl Stop {
    /// Leaves in `read` what is still to be read.
    pub fn advance(self, read: &mut Read) {
        read.spans.drain(..self.spans.min(read.spans.len()));
        let (Some((key, start)), Some(span)) = (self.before, read.spans.front_mut()) else {
            return;
        };
        span.from = key;
        match (start, &span.reach) {
            (Some(start), Reach::OneKey) => span.starts = start..=*span.starts.end(),
            (Some(start), Reach::Before(_)) => key::write_i64(start, &mut span.from),
            (None, _) => {}
        }
    }
}

impl Refusal {
    pub fn unable(reason: impl ToString) -> Self {
        Self::Unable(reason.to_string())
    }

    pub fn reason(&self) -> &str {
        match self {
            Self::Outdated(_) => "it runs another version of the table",
            Self::NotYet(reason) | Self::Unable(reason) => reason,
        }
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.push(match self {
            Self::Outdated(_) => OUTDATED,
            Self::NotYet(_) => NOT_YET,
            Self::Unable(_) => UNABLE,
        });
        match self {
            Self::Outdated(news) => {
                serde_json::to_writer(out, news).expect("no map has keys but strings");
            }
            _ => out.extend(self.reason().bytes()),
        }
    }

    fn read(kind: u8, rest: &[u8]) -> Result<Self, Corrupt> {
        let reason = || String::from_utf8_lossy(rest).into_owned();
        Ok(match kind {
            OUTDATED => Self::Outdated(serde_json::from_slice(rest).map_err(|_| Corrupt)?),
            NOT_YET => Self::NotYet(reason()),
            _ => Self::Unable(reason()),
        })
    }
}

impl From<Corrupt> for Refusal {
    fn from(_: Corrupt) -> Self {
        Self::unable("a message could not be decoded")
    }
}

impl Page {
    pub(crate) fn write_start(lag: Option<u64>, out: &mut Vec<u8>) {
        out.push(PAGE);
        write_option(lag, out, pack::write_unsigned);
    }

    pub(crate) fn write_row(row: &Row<'_>, out: &mut Vec<u8>) {
        out.push(YES);
        pack::write_row(row.key, out);
        write_option(row.window, out, |window, out| {
            pack::write_signed(window.start.0, out);
            pack::write_signed(window.end.0, out);
        });
        pack::write_row(row.values, out);
        pack::write_signed(row.timestamp.0, out);
    }

    pub(crate) fn write_stop(stop: &Stop, out: &mut Vec<u8>) {
        out.push(NO);
        pack::write_unsigned(stop.spans as u64, out);
        write_option(stop.before.as_ref(), out, |(key, start), out| {
            pack::write_bytes(key, out);
            write_option(*start, out, pack::write_signed);
        });
    }

    /// Takes a worker's answer.
    pub fn decode(bytes: Vec<u8>) -> Result<Self, Refusal> {
        let mut input = bytes.as_slice();
        match pack::read_byte(&mut input)? {
            PAGE => {}
            kind => return Err(Refusal::read(kind, input)?),
        }
        let lag = read_option(&mut input, pack::read_unsigned)?;
        Ok(Self { lag, rows_at: bytes.len() - input.len(), bytes })
    }

    /// Visits each row, with an arena that lasts for that row.
    pub(crate) fn rows(
        &self,
        defaulted: Option<&[Field]>,
        mut visit: impl for<'a> FnMut(&Row<'a>, &'a Arena) -> Result<(), Error>,
    ) -> Result<Stop, Error> {
        let mut arena = Arena::new();
        let mut at = self.rows_at;
        loop {
            arena.reset();
            let input = &mut &self.bytes[at..];
            if pack::read_byte(input)? == NO {
                let spans = read_u32(input)? as usize;
                let before = read_option(input, |input| {
                    Ok((read_vec(input)?, read_option(input, pack::read_signed)?))
                })?;
                return Ok(Stop { spans, before });
            }
            let time = |input: &mut &[u8]| pack::read_signed(input).map(Timestamp);
            let mut row = Row {
                key: pack::read_row(input, &arena)?,
                window: read_option(input, |it| Ok(Window { start: time(it)?, end: time(it)? }))?,
                values: pack::read_row(input, &arena)?,
                timestamp: time(input)?,
            };
            at = self.bytes.len() - input.len();
            if let Some(fields) = defaulted {
                row.values = crate::defaults::fill(row.values, fields, &arena);
            }
            visit(&row, &arena)?;
        }
    }
}
