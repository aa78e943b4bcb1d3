//! Turns a source's record into a change: the key, the columns that the plan reads, and a time.

use weir_formats::{DecodeError, Decoder, Part, Registry, RegistryError, Spec, split_window};
use weir_plan::{KeyWindow, RelationKind, Scan, ScanColumn, TimeSource};
use weir_types::{Arena, ColumnKind, Header, Partition, Record, Timestamp, Value, Window};

use crate::flow::{Change, Row};
use crate::time_column::{NEGATIVE, Place, TimeColumn};
use crate::{BuildError, DeadLetter};

/// Why a record gives no change.
pub(crate) enum Refusal {
    Dead(DeadLetter, String),
    NeedsSchema(Part, u32),
}

impl Refusal {
    #[cold]
    fn undecoded(part: Part, error: DecodeError) -> Self {
        match (error, part) {
            (DecodeError::NeedsSchema(id), _) => Self::NeedsSchema(part, id),
            (error, Part::Key) => Self::Dead(DeadLetter::Decode, format!("key: {error}")),
            (error, Part::Value) => Self::Dead(DeadLetter::Decode, format!("value: {error}")),
        }
    }
}

/// A column of the row that the value's decoder does not fill.
enum Fill {
    Key(usize),
    /// The same as an earlier column of the row.
    Copy(usize),
    Headers,
    Header(String),
    RowTime,
    Partition,
    Offset,
    WindowStart,
    WindowEnd,
}

enum Time {
    Record,
    Processing,
    /// With a decoder of that column alone, for merging inputs.
    Column(TimeColumn, Box<Decoder>),
}

pub(crate) struct Source {
    is_table: bool,
    key: Decoder,
    key_width: usize,
    bare_key: bool,
    window: Option<KeyWindow>,
    value: Decoder,
    width: usize,
    /// The row, and after it the TIMESTAMP column if the plan does not read that.
    decoded_width: usize,
    fills: Vec<(usize, Fill)>,
    time: Time,
    /// How far ahead of the clock a record may be.
    max_skew: Option<i64>,
}

impl Source {
    pub fn new(Scan { source, columns }: &Scan, max_skew: Option<i64>) -> Result<Self, BuildError> {
        let (keys, values) = (source.key_fields(), source.value_fields());
        let mut slots = vec![None; values.len()];
        let mut fills = Vec::new();
        for (slot, column) in columns.iter().enumerate() {
            let fill = match *column {
                ScanColumn::Column(index) => {
                    let (before, rest) = source.schema.columns.split_at(index);
                    let nth = before.iter().filter(|each| each.kind == rest[0].kind).count();
                    match &rest[0].kind {
                        ColumnKind::Key => Fill::Key(nth),
                        ColumnKind::Headers => Fill::Headers,
                        ColumnKind::Header(name) => Fill::Header(name.clone()),
                        ColumnKind::Value => match *slots[nth].get_or_insert(slot) {
                            first if first == slot => continue,
                            first => Fill::Copy(first),
                        },
                    }
                }
                ScanColumn::RowTime => Fill::RowTime,
                ScanColumn::RowPartition => Fill::Partition,
                ScanColumn::RowOffset => Fill::Offset,
                ScanColumn::WindowStart => Fill::WindowStart,
                ScanColumn::WindowEnd => Fill::WindowEnd,
            };
            fills.push((slot, fill));
        }

        let topic = &source.topic.name;
        let key = Spec { format: &source.key_format, fields: &keys, topic, part: Part::Key };
        let value =
            Spec { format: &source.value_format, fields: &values, topic, part: Part::Value };
        let time = match TimeColumn::of(source)? {
            Some(mut column) => {
                let mut alone = vec![None; values.len()];
                if let Place::Value(index) = column.place {
                    let slot = *slots[index].get_or_insert(columns.len());
                    alone[index] = Some(slot);
                    column.place = Place::Value(slot);
                }
                Time::Column(column, Box::new(Decoder::new(value, &alone)))
            }
            None if source.time == TimeSource::Processing => Time::Processing,
            None => Time::Record,
        };
        Ok(Self {
            is_table: source.kind == RelationKind::Table,
            key: Decoder::new(key, &(0..keys.len()).map(Some).collect::<Vec<_>>()),
            key_width: keys.len(),
            bare_key: source.key_format.unwrapped,
            window: source.window,
            value: Decoder::new(value, &slots),
            width: columns.len(),
            decoded_width: columns.len() + usize::from(slots.contains(&Some(columns.len()))),
            fills,
            time,
            max_skew,
        })
    }

    #[inline]
    pub fn read<'a>(
        &self,
        record: &'a Record<'a>,
        partition: Partition,
        now: Timestamp,
        arena: &'a Arena,
    ) -> Result<Change<'a>, Refusal> {
        let (key, window) = self.read_key(record, arena)?;
        let mut row = self.read_value(&self.value, record, arena)?;
        let time = self.read_time(record, key, row.as_deref(), now)?;
        let millis = |time: Option<Timestamp>| time.map_or(Value::Null, |at| Value::BigInt(at.0));
        if let Some(row) = &mut row {
            for (slot, fill) in &self.fills {
                row[*slot] = match fill {
                    Fill::Key(index) => key.get(*index).copied().unwrap_or_default(),
                    Fill::Copy(first) => row[*first],
                    Fill::Headers => all_headers(record.headers, arena),
                    Fill::Header(name) => {
                        let last = record.headers.iter().rfind(|header| header.key == *name);
                        last.map_or(Value::Null, header_value)
                    }
                    Fill::RowTime => Value::BigInt(time.0),
                    Fill::Partition => Value::Int(partition.0 as i32),
                    Fill::Offset => Value::BigInt(record.offset.0),
                    Fill::WindowStart => millis(window.map(|window| window.start)),
                    Fill::WindowEnd => millis(window.map(|window| window.end)),
                };
            }
        }
        let row = row.map(|row| &row[..self.width]);
        Ok(Change { origin: Some(record), ..Change::new(key, window, row, time, arena) })
    }

    /// The time that [`Self::read`] would give, decoding no more than that takes.
    #[inline]
    pub fn timestamp(
        &self,
        record: &Record<'_>,
        now: Timestamp,
        arena: &Arena,
    ) -> Result<Timestamp, Refusal> {
        let (key, row) = match &self.time {
            Time::Record | Time::Processing => (&[][..], None),
            Time::Column(column, alone) => match column.place {
                Place::Key(_) => (self.read_key(record, arena)?.0, None),
                Place::Value(_) => (&[][..], self.read_value(alone, record, arena)?),
            },
        };
        self.read_time(record, key, row.as_deref(), now)
    }

    pub fn learn(
        &mut self,
        part: Part,
        id: u32,
        registry: &dyn Registry,
    ) -> Result<(), RegistryError> {
        if part == Part::Key {
            return self.key.learn(id, registry);
        }
        if let Time::Column(_, alone) = &mut self.time {
            alone.learn(id, registry)?;
        }
        self.value.learn(id, registry)
    }

    #[inline]
    fn read_key<'a>(
        &self,
        record: &Record<'a>,
        arena: &'a Arena,
    ) -> Result<(Row<'a>, Option<Window>), Refusal> {
        let refuse = |error| Refusal::undecoded(Part::Key, error);
        let (mut key, mut window) = (&[][..], None);
        if let Some(mut bytes) = record.key {
            if let Some(kind) = self.window {
                let (own, bounds) = split_window(bytes, kind).map_err(refuse)?;
                (bytes, window) = (own, Some(bounds));
            }
            if self.key_width > 0 {
                let values = arena.alloc_slice_fill_copy(self.key_width, Value::Null);
                if self.key.decode(bytes, values, arena).map_err(refuse)? {
                    key = values;
                }
            }
        }
        if self.is_table && key.first().is_none_or(|first| self.bare_key && first.is_null()) {
            return Err(refuse(DecodeError::Invalid("a table's record needs one".into())));
        }
        Ok((key, window))
    }

    #[inline]
    fn read_value<'a>(
        &self,
        decoder: &Decoder,
        record: &Record<'a>,
        arena: &'a Arena,
    ) -> Result<Option<&'a mut [Value<'a>]>, Refusal> {
        let Some(bytes) = record.value else { return Ok(None) };
        let row = arena.alloc_slice_fill_copy(self.decoded_width, Value::Null);
        let present = decoder.decode(bytes, row, arena);
        Ok(present.map_err(|error| Refusal::undecoded(Part::Value, error))?.then_some(row))
    }

    #[inline]
    fn read_time(
        &self,
        record: &Record<'_>,
        key: Row<'_>,
        row: Option<Row<'_>>,
        now: Timestamp,
    ) -> Result<Timestamp, Refusal> {
        let stamped = || if record.timestamp.0 < 0 { Err(NEGATIVE) } else { Ok(record.timestamp) };
        let time = match &self.time {
            Time::Record => stamped(),
            Time::Processing => Ok(now),
            Time::Column(column, _) => match (column.place, row) {
                // A deletion has no columns, and must not be lost for that.
                (Place::Value(_), None) if self.is_table => stamped(),
                _ => column.read(key, row.unwrap_or_default()),
            },
        };
        let time = time.map_err(|why| Refusal::Dead(DeadLetter::Timestamp, why.into()))?;
        match self.max_skew {
            Some(skew) if time > now.plus(skew) => Err(Refusal::Dead(
                DeadLetter::Future,
                format!("the timestamp is more than maxClockSkew ({skew} ms) ahead of the clock"),
            )),
            _ => Ok(time),
        }
    }
}

fn header_value(header: &Header) -> Value<'_> {
    header.value.as_deref().map_or(Value::Null, Value::Bytes)
}

fn all_headers<'a>(headers: &'a [Header], arena: &'a Arena) -> Value<'a> {
    let pair = |header: &'a Header| {
        Value::Struct(arena.alloc([Value::String(&header.key), header_value(header)]))
    };
    Value::Array(arena.alloc_slice_fill_iter(headers.iter().map(pair)))
}
