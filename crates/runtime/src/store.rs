//! A worker's local store: an ordered cache of its tasks' changelogs.
//!
//! A key is a task's state version, stage and partition, then the key that the engine chose.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_engine::{Direction, State, StateError, Visitor};
use weir_types::key;

use crate::TaskId;

/// The first bytes of the keys that are no task's state. No state version is that high.
pub(crate) const SCRATCH: u8 = 254;
pub(crate) const CHECKPOINTS: u8 = 255;
/// Few enough entries for their keys to be sorted in the processor's cache.
const SORTED_RUN: usize = 16_384;

pub trait Store: State + Send + Sync {
    /// As [`State::get`], for a pull query.
    fn look_up(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError> {
        self.get(key, found)
    }

    /// Applies all of the batch or none. A crash may lose the latest batches, but only whole.
    fn write(&self, batch: &mut Batch) -> Result<(), StateError>;

    /// Deletes every key from `from` up to `to`.
    fn clear(&self, from: &[u8], to: &[u8]) -> Result<(), StateError>;

    /// Whether it has taken half of the memory for decoded state, for caches of its own.
    fn has_taken_half(&self) -> bool {
        false
    }
}

/// Puts and deletes, in one buffer.
#[derive(Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

/// Where a key is in the buffer. Its value follows it.
#[derive(Clone, Copy, Debug)]
struct Entry {
    start: usize,
    key_length: u32,
    /// That of the value and one more, or 0 for a delete.
    value_mark: u32,
}

impl Entry {
    fn read(self, bytes: &[u8]) -> (&[u8], Option<&[u8]>) {
        let (key, rest) = bytes[self.start..].split_at(self.key_length as usize);
        (key, self.value_mark.checked_sub(1).map(|length| &rest[..length as usize]))
    }
}

impl Batch {
    pub fn push(&mut self, prefix: &[u8], key: &[u8], value: Option<&[u8]>) {
        let (start, key_length) = (self.bytes.len(), (prefix.len() + key.len()) as u32);
        let value_mark = value.map_or(0, |value| value.len() as u32 + 1);
        self.entries.push(Entry { start, key_length, value_mark });
        for part in [prefix, key, value.unwrap_or_default()] {
            self.bytes.extend_from_slice(part);
        }
    }

    /// Orders long runs of entries by key, keeping the order of those with the same key.
    pub fn sort(&mut self) {
        for run in self.entries.chunks_mut(SORTED_RUN) {
            run.sort_by_cached_key(|entry| key::Sortable::new(entry.read(&self.bytes).0));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.entries.iter().map(|entry| entry.read(&self.bytes))
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.entries.clear();
    }
}

/// Names one task's part of a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Slot {
    pub state_version: u32,
    pub task: TaskId,
}

impl Slot {
    #[inline]
    pub fn prefix(self) -> [u8; 9] {
        let [a, b, c, d] = self.state_version.to_be_bytes();
        let [e, f, g, h] = self.task.partition.0.to_be_bytes();
        [a, b, c, d, self.task.stage.0, e, f, g, h]
    }
}

/// One task's part of a store.
pub(crate) struct TaskState<'a> {
    store: &'a dyn Store,
    prefix: [u8; 9],
}

impl<'a> TaskState<'a> {
    pub fn new(store: &'a dyn Store, slot: Slot) -> Self {
        Self { store, prefix: slot.prefix() }
    }

    pub fn clear(&self) -> Result<(), StateError> {
        self.store.clear(&self.prefix, &self.end())
    }

    fn key(&self, key: &[u8]) -> SmallVec<[u8; 96]> {
        let mut whole = SmallVec::from_slice(&self.prefix);
        whole.extend_from_slice(key);
        whole
    }

    fn end(&self) -> Vec<u8> {
        key::successor(&self.prefix).expect("no state version is that high")
    }
}

/// The same, as pull queries read it.
pub(crate) struct Served<'a>(pub TaskState<'a>);

impl State for Served<'_> {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError> {
        self.0.store.look_up(&self.0.key(key), found)
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<(), StateError> {
        self.0.scan(from, to, direction, visit)
    }
}

impl State for TaskState<'_> {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError> {
        self.store.get(&self.key(key), found)
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<(), StateError> {
        let to = to.map_or_else(|| self.end().into(), |to| self.key(to));
        self.store.scan(&self.key(from), Some(&to), direction, &mut |key, value| {
            visit(&key[self.prefix.len()..], value)
        })
    }
}
