//! Keeps the values that pull queries have asked for, which a hash table finds ten times sooner than RocksDB.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use weir_engine::{Direction, State, StateError, Visitor};

use crate::{Batch, Store};

/// A shard that is full is emptied. With many, that is quick and loses little.
const SHARDS: usize = 64;
/// Roughly what a map spends on an entry, beside its bytes.
const ENTRY_OVERHEAD: usize = 80;

/// A store, and copies of some of its values. It has none until a key is looked up.
///
/// A write holds the lock until both have changed, so a copy always equals the store's value.
/// A lookup that finds the lock held does not wait, but reads the store.
pub struct Recent {
    store: Arc<dyn Store>,
    /// Empty while there are no copies, so that a write has nothing to search.
    shards: Mutex<Vec<Shard>>,
    shard_bytes: usize,
}

#[derive(Default)]
struct Shard {
    values: HashMap<Box<[u8]>, Box<[u8]>>,
    size: usize,
}

impl Recent {
    /// The copies take at most about `bytes`. Nothing else may write to `store`.
    pub fn new(store: Arc<dyn Store>, bytes: usize) -> Self {
        Self { store, shards: Mutex::default(), shard_bytes: bytes / SHARDS }
    }
}

fn shard_of(key: &[u8]) -> usize {
    crc32fast::hash(key) as usize % SHARDS
}

fn size(key: &[u8], value: &[u8]) -> usize {
    key.len() + value.len() + ENTRY_OVERHEAD
}

impl Shard {
    fn insert(&mut self, key: &[u8], value: &[u8], limit: usize) {
        let size = size(key, value);
        if size > limit {
            return;
        }
        if self.size + size > limit {
            *self = Self::default();
        }
        self.size += size;
        self.values.insert(key.into(), value.into());
    }

    /// Changes the copy of a key's value, if there is one.
    fn update(&mut self, key: &[u8], value: Option<&[u8]>, limit: usize) {
        let Some(copy) = self.values.get_mut(key) else { return };
        if let Some(value) = value.filter(|value| value.len() == copy.len()) {
            return copy.copy_from_slice(value);
        }
        self.size -= size(key, copy);
        self.values.remove(key);
        value.inspect(|value| self.insert(key, value, limit));
    }
}

impl State for Recent {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError> {
        self.store.get(key, found)
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<(), StateError> {
        self.store.scan(from, to, direction, visit)
    }
}

impl Store for Recent {
    fn look_up(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError> {
        let Some(mut shards) = self.shards.try_lock() else { return self.store.get(key, found) };
        shards.resize_with(SHARDS, Shard::default);
        let shard = &mut shards[shard_of(key)];
        if let Some(value) = shard.values.get(key) {
            found(value);
            return Ok(());
        }
        self.store.get(key, &mut |value| {
            shard.insert(key, value, self.shard_bytes);
            found(value);
        })
    }

    fn write(&self, batch: &mut Batch) -> Result<(), StateError> {
        let mut shards = self.shards.lock();
        self.store.write(batch).inspect_err(|_| shards.clear())?;
        if !shards.is_empty() {
            for (key, value) in batch.iter() {
                shards[shard_of(key)].update(key, value, self.shard_bytes);
            }
        }
        Ok(())
    }

    fn clear(&self, from: &[u8], to: &[u8]) -> Result<(), StateError> {
        let mut shards = self.shards.lock();
        shards.clear();
        self.store.clear(from, to)
    }

    fn has_taken_half(&self) -> bool {
        self.store.has_taken_half()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryStore;

    #[test]
    fn a_lookup_gives_what_the_store_has_and_the_copies_stay_within_their_limit() {
        const LIMIT: usize = SHARDS * 400;
        let recent = Recent::new(Arc::new(MemoryStore::default()), LIMIT);
        let mut random = fastrand::Rng::with_seed(1);
        let mut most = 0;
        for round in 1..2000 {
            let mut batch = Batch::default();
            for _ in 0..10 {
                let value = vec![random.u8(..); [0, 1, 1, 1, 20, 500][random.usize(..6)]];
                let value = Some(&value[..]).filter(|_| random.u8(..8) > 0);
                batch.push(b"", &random.u16(..400).to_be_bytes(), value);
            }
            recent.write(&mut batch).unwrap();
            if round % 500 == 0 {
                recent.clear(&[0], &[1]).unwrap();
            }
            for key in (0..20).map(|_| random.u16(..400).to_be_bytes()) {
                let (mut looked_up, mut stored) = (None, None);
                recent.look_up(&key, &mut |value| looked_up = Some(value.to_vec())).unwrap();
                recent.get(&key, &mut |value| stored = Some(value.to_vec())).unwrap();
                assert_eq!(looked_up, stored);
            }
            let shards = recent.shards.lock();
            let copies = shards.iter().flat_map(|shard| &shard.values);
            most = most.max(copies.map(|(key, value)| size(key, value)).sum());
        }
        assert!((LIMIT / 4..=LIMIT).contains(&most), "{most}");
    }
}
