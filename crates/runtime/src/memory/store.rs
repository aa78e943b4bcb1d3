//! A store in memory.

use std::collections::BTreeMap;
use std::ops::Bound;

use parking_lot::RwLock;
use weir_engine::{Direction, State, StateError, Visitor};

use crate::{Batch, Store};

/// Roughly what the map spends on an entry, beside its bytes.
const ENTRY_OVERHEAD: usize = 64;

#[derive(Debug, Default)]
pub struct MemoryStore(RwLock<Contents>);

#[derive(Clone, Debug, Default)]
struct Contents {
    entries: BTreeMap<Box<[u8]>, Box<[u8]>>,
    size: usize,
}

impl MemoryStore {
    /// The bytes that it takes.
    pub fn size(&self) -> usize {
        self.0.read().size
    }
}

impl Clone for MemoryStore {
    fn clone(&self) -> Self {
        Self(RwLock::new(self.0.read().clone()))
    }
}

impl Contents {
    fn set(&mut self, key: &[u8], value: Option<&[u8]>) {
        let size = |value: &[u8]| key.len() + value.len() + ENTRY_OVERHEAD;
        let old = match value {
            Some(value) => self.entries.insert(key.into(), value.into()),
            None => self.entries.remove(key),
        };
        self.size = self.size + value.map_or(0, size) - old.as_deref().map_or(0, size);
    }
}

impl State for MemoryStore {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError> {
        self.0.read().entries.get(key).inspect(|value| found(value));
        Ok(())
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<(), StateError> {
        let to = to.map_or(Bound::Unbounded, |to| Bound::Excluded(to.max(from)));
        let contents = self.0.read();
        let mut range = contents.entries.range::<[u8], _>((Bound::Included(from), to));
        let _ = match direction {
            Direction::Forward => range.try_for_each(|(key, value)| visit(key, value)),
            Direction::Backward => range.rev().try_for_each(|(key, value)| visit(key, value)),
        };
        Ok(())
    }
}

impl Store for MemoryStore {
    fn write(&self, batch: &mut Batch) -> Result<(), StateError> {
        let mut contents = self.0.write();
        batch.iter().for_each(|(key, value)| contents.set(key, value));
        Ok(())
    }

    fn clear(&self, from: &[u8], to: &[u8]) -> Result<(), StateError> {
        let mut contents = self.0.write();
        let range = (Bound::Included(from), Bound::Excluded(to));
        let keys: Vec<_> =
            contents.entries.range::<[u8], _>(range).map(|(k, _)| k.clone()).collect();
        keys.iter().for_each(|key| contents.set(key, None));
        Ok(())
    }
}
