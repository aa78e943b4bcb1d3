//! Takes a timestamp from a column, for a source or a sink.

use weir_functions::TimestampPattern;
use weir_plan::{Relation, TimeSource};
use weir_types::{Timestamp, Value};

use crate::BuildError;
use crate::flow::Row;

pub(crate) const NEGATIVE: &str = "the timestamp is before 1970";

/// Where a column is.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Key(usize),
    Value(usize),
}

pub(crate) struct TimeColumn {
    pub place: Place,
    pattern: Option<TimestampPattern>,
}

impl TimeColumn {
    pub fn of(relation: &Relation) -> Result<Option<Self>, BuildError> {
        let TimeSource::Column { name, format } = &relation.time else { return Ok(None) };
        let key = relation.schema.keys().position(|column| column.name == *name).map(Place::Key);
        let value = relation.schema.values().position(|column| column.name == *name);
        let place = key.or(value.map(Place::Value));
        let place = place.ok_or_else(|| BuildError::plan("its TIMESTAMP column is missing"))?;
        let pattern = format.as_deref().map(TimestampPattern::new).transpose();
        Ok(Some(Self { place, pattern: pattern.map_err(|error| BuildError::plan(error.0))? }))
    }

    /// The timestamp, or why there is none.
    pub fn read(&self, key: Row<'_>, row: Row<'_>) -> Result<Timestamp, &'static str> {
        let value = match self.place {
            Place::Key(index) => key.get(index),
            Place::Value(index) => row.get(index),
        };
        let millis = match (value, &self.pattern) {
            (Some(&(Value::BigInt(millis) | Value::Timestamp(millis))), _) => millis,
            (Some(Value::String(text)), Some(pattern)) => {
                pattern.parse(text).map_err(|error| error.0)?
            }
            _ => return Err("the TIMESTAMP column is NULL"),
        };
        if millis < 0 { Err(NEGATIVE) } else { Ok(Timestamp(millis)) }
    }
}
