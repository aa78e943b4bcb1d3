//! Builds a map or a set in the arena, in the order in which keys first came.

use std::hash::{BuildHasher, Hash, Hasher};

use bumpalo::collections::Vec as ArenaVec;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use weir_types::{Arena, Value};

use crate::equal;

/// Up to this many entries are searched one by one, which needs no heap.
const FEW: usize = 16;

pub struct Entries<'a> {
    entries: ArenaVec<'a, (Value<'a>, Value<'a>)>,
    /// The position of each entry, once there are more than a few.
    index: Option<(RandomState, HashTable<usize>)>,
}

impl<'a> Entries<'a> {
    pub fn new(arena: &'a Arena) -> Self {
        Self { entries: ArenaVec::new_in(arena), index: None }
    }

    /// A later value replaces an earlier one with the same key.
    pub fn of(entries: impl IntoIterator<Item = (Value<'a>, Value<'a>)>, arena: &'a Arena) -> Self {
        let mut all = Self::new(arena);
        for (key, value) in entries {
            all.insert(key, value);
        }
        all
    }

    pub fn position(&self, key: &Value<'_>) -> Option<usize> {
        let has_key = |&position: &usize| equal(&self.entries[position].0, key);
        match &self.index {
            None => (0..self.entries.len()).find(has_key),
            Some((state, index)) => index.find(hash(state, key), has_key).copied(),
        }
    }

    /// Returns whether the key is new.
    pub fn insert(&mut self, key: Value<'a>, value: Value<'a>) -> bool {
        if let Some(position) = self.position(&key) {
            self.entries[position].1 = value;
            return false;
        }
        self.entries.push((key, value));
        if self.entries.len() > FEW {
            let (state, index) = self.index.get_or_insert_default();
            let hash_at = |&position: &usize| hash(state, &self.entries[position].0);
            for position in index.len()..self.entries.len() {
                index.insert_unique(hash_at(&position), position, hash_at);
            }
        }
        true
    }

    pub fn finish(self) -> &'a [(Value<'a>, Value<'a>)] {
        self.entries.into_bump_slice()
    }
}

/// Agrees with `equal` for values of one type.
fn hash(state: &RandomState, value: &Value<'_>) -> u64 {
    let mut hasher = state.build_hasher();
    match *value {
        Value::Null => {}
        Value::Boolean(v) => v.hash(&mut hasher),
        Value::Int(v) | Value::Date(v) | Value::Time(v) => v.hash(&mut hasher),
        Value::BigInt(v) | Value::Timestamp(v) => v.hash(&mut hasher),
        Value::Double(v) if v.is_nan() => {}
        Value::Double(v) => (v + 0.0).to_bits().hash(&mut hasher),
        // Equal decimals may differ in scale.
        Value::Decimal(v) => v.to_f64().to_bits().hash(&mut hasher),
        Value::String(v) => v.hash(&mut hasher),
        Value::Bytes(v) => v.hash(&mut hasher),
        Value::Array(values) | Value::Struct(values) => {
            values.iter().for_each(|value| hasher.write_u64(hash(state, value)));
        }
        Value::Map(entries) => {
            let hashes = entries.iter().map(|&(k, v)| hash(state, &Value::Struct(&[k, v])));
            hasher.write_u64(hashes.fold(0, u64::wrapping_add));
        }
    }
    hasher.finish()
}
