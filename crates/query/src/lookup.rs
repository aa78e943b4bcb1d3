//! A table's rows for one key that is given as text, without SQL.

use std::ops::RangeInclusive;

use weir_types::{Arena, Column, SqlType, Value};

use crate::pull::Showing;
use crate::{Catalog, Error, ErrorKind, Pull, Shape};

pub struct Lookup<'a, S> {
    pub table: &'a str,
    /// One for each key column: a string as it is, anything else as in results.
    pub key: &'a [S],
    pub window_starts: RangeInclusive<i64>,
    /// How many changelog offsets a standby may be behind.
    pub max_lag: u64,
}

impl Catalog {
    /// The result is one [`Shape::Object`] or, for a table with windows, [`Shape::Objects`].
    pub fn look_up(&self, lookup: &Lookup<'_, impl AsRef<str>>) -> Result<Pull, Error> {
        let table = self.table(&self.relation(lookup.table)?.name)?;
        let relation = &table.relation;
        let keys = || relation.schema.keys();
        if keys().count() != lookup.key.len() {
            let names: String = keys().map(|column| format!("/{{{}}}", column.name)).collect();
            return Err(ErrorKind::BadRequest.because(format_args!(
                "give one path segment for each key column of `{}`: …/rows{names}",
                relation.name
            )));
        }
        let arena = Arena::new();
        let key = keys().zip(lookup.key).map(|(column, text)| parse(text.as_ref(), column, &arena));
        let key: Vec<_> = key.collect::<Result<_, _>>()?;

        let (shape, limit) =
            if relation.window.is_some() { (Shape::Objects, u64::MAX) } else { (Shape::Object, 1) };
        let (showing, response) =
            (Showing::Picked(table.whole.clone()), table.whole.heading.query(shape));
        let pull = Pull::new(table.clone(), showing, limit, lookup.max_lag, response);
        Ok(pull.of_key(&key, lookup.window_starts.clone()))
    }
}

fn parse<'a>(text: &'a str, column: &Column, arena: &'a Arena) -> Result<Value<'a>, Error> {
    let json = match column.ty {
        SqlType::String => return Ok(Value::String(text)),
        SqlType::Bytes | SqlType::Date | SqlType::Time | SqlType::Timestamp => {
            arena.alloc_str(&serde_json::Value::from(text).to_string())
        }
        _ => text,
    };
    crate::json::read(json, &column.ty, arena).ok_or_else(|| {
        ErrorKind::BadRequest.because(format_args!(
            "the key column `{}` needs a value of type {}",
            column.name, column.ty
        ))
    })
}
