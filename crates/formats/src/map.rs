//! The entries of a MAP, whose keys a record may repeat.

use std::collections::HashMap;

use bumpalo::collections::Vec as ArenaVec;
use weir_types::{Field, SqlType, Value};

/// Up to this many entries, comparing every pair is cheaper than hashing.
const FEW: usize = 16;

pub type Entries<'a> = ArenaVec<'a, (Value<'a>, Value<'a>)>;

/// A key keeps its first position and its last value. Keys are STRING or NULL.
pub fn distinct<'a>(entries: Entries<'a>) -> Value<'a> {
    let entries = entries.into_bump_slice_mut();
    let mut positions = HashMap::new();
    let mut kept = 0;
    for next in 0..entries.len() {
        let (key, value) = entries[next];
        let position = if entries.len() <= FEW {
            entries[..kept].iter().position(|(other, _)| *other == key).unwrap_or(kept)
        } else {
            let text = if let Value::String(text) = key { Some(text) } else { None };
            *positions.entry(text).or_insert(kept)
        };
        entries[position] = (key, value);
        kept = kept.max(position + 1);
    }
    Value::Map(&entries[..kept])
}

/// The fields of an entry, as columns.
pub fn entry_fields(key: &SqlType, value: &SqlType) -> [Field; 2] {
    [Field::new("key", key.clone()), Field::new("value", value.clone())]
}
