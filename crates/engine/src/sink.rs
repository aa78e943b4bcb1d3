//! The last operator of a plan: it encodes rows for the sink's topic, or hands them to the caller.

use std::cell::RefCell;
use std::rc::Rc;

use weir_formats::{EncodeError, Encoder, Part, Registry, RegistryError, Spec, write_window};
use weir_plan::{Relation, TimeSource};
use weir_types::{Record, Timestamp};

use crate::columns::Columns;
use crate::flow::{Change, Next, Operator, Outcome, Row, Side};
use crate::time_column::{Place, TimeColumn};
use crate::{BuildError, DeadLetter};

/// Encodes the keys, or the values, of a relation.
pub(crate) struct PartEncoder(RefCell<Encoder>);

impl PartEncoder {
    pub fn new(
        relation: &Relation,
        part: Part,
        registry: &dyn Registry,
    ) -> Result<Self, RegistryError> {
        let (format, fields) = match part {
            Part::Key => (&relation.key_format, relation.key_fields()),
            Part::Value => (&relation.value_format, relation.value_fields()),
        };
        let spec = Spec { format, fields: &fields, topic: &relation.topic.name, part };
        Ok(Self(RefCell::new(Encoder::new(spec, registry)?)))
    }

    /// Replaces what `out` holds. False if the result is null.
    #[inline]
    pub fn encode(&self, row: Option<Row<'_>>, out: &mut Vec<u8>) -> Result<bool, EncodeError> {
        out.clear();
        row.map_or(Ok(false), |row| self.0.borrow_mut().encode(row, out))
    }
}

pub(crate) struct Topic {
    columns: Columns,
    key: PartEncoder,
    value: PartEncoder,
    time: Option<TimeColumn>,
    stamps_with_clock: bool,
}

impl Topic {
    pub fn new(relation: &Relation, registry: &dyn Registry) -> Result<Self, BuildError> {
        let (key, row) = (relation.key_fields(), relation.value_fields());
        Ok(Self {
            columns: Columns { key, window: relation.window, row },
            key: PartEncoder::new(relation, Part::Key, registry)?,
            value: PartEncoder::new(relation, Part::Value, registry)?,
            time: TimeColumn::of(relation)?,
            stamps_with_clock: relation.time == TimeSource::Processing,
        })
    }
}

pub(crate) struct Write {
    topic: Rc<Topic>,
    /// Stamps a deletion, which has no TIMESTAMP column.
    latest: Timestamp,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Write {
    pub fn new(topic: Rc<Topic>) -> Self {
        Self { topic, latest: Timestamp::MIN, key: Vec::new(), value: Vec::new() }
    }

    #[inline]
    fn record(
        &mut self,
        change: &Change<'_>,
        now: Timestamp,
    ) -> Result<Record<'_>, (DeadLetter, String)> {
        let Topic { columns, key, value, time, stamps_with_clock } = &*self.topic;
        self.latest = self.latest.max(change.time);
        let timestamp = match (time, change.row) {
            (None, _) if *stamps_with_clock => now,
            (None, _) => change.time,
            (Some(TimeColumn { place: Place::Value(_), .. }), None) => self.latest,
            (Some(column), row) => column
                .read(change.key, row.unwrap_or_default())
                .map_err(|why| (DeadLetter::Timestamp, format!("in the result, {why}")))?,
        };
        let keyed = Some(change.key).filter(|key| !key.is_empty() && !columns.key.is_empty());
        let has_key = key.encode(keyed, &mut self.key);
        let has_key = has_key.map_err(|error| (DeadLetter::Encode, format!("key: {error}")))?;
        if let (Some(window), Some(kind)) = (change.window, columns.window) {
            write_window(window, kind, &mut self.key);
        }
        let has_value = value.encode(change.row, &mut self.value);
        let has_value =
            has_value.map_err(|error| (DeadLetter::Encode, format!("value: {error}")))?;
        Ok(Record {
            key: has_key.then_some(&self.key),
            value: has_value.then_some(&self.value),
            timestamp,
            ..Record::default()
        })
    }
}

impl Operator for Write {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        match self.record(change, next.cx.now) {
            Ok(record) => {
                let headers = &next.headers(change);
                next.cx.output.sink(Record { headers, ..record });
            }
            Err((reason, why)) => self.topic.columns.reject(change, reason, &why, next.cx.output),
        }
        Ok(())
    }
}

/// The end of a push query.
pub(crate) struct Deliver;

impl Operator for Deliver {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        next.cx.output.row(change.key, change.window, change.row, change.time);
        Ok(())
    }
}

/// The end of a source table, whose rows are only read from state.
pub(crate) struct Discard;

impl Operator for Discard {
    fn push(&mut self, _: Side, _: &Change<'_>, _: &mut Next<'_, '_>) -> Outcome {
        Ok(())
    }
}
