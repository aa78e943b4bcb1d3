//! A bounded write-back cache of decoded values, above one prefix of the committed state.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use weir_types::key::Sortable;

use super::bytes::Bytes;
use super::range::Span;
use super::{Codec, Ledger, Opener, Part};
use crate::flow::Outcome;
use crate::{Direction, Output, State};

/// Too few free slots to be worth giving back.
const SPARE_SLOTS: usize = 256;

/// A key's place in the cache. It holds until the next commit, or its eviction or removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Id(u32);

/// How a store is read, which settles what it indexes and what it evicts first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// By key only.
    None,
    /// By range too.
    Key,
    /// By range too, and keys start with a time, so the lowest are the coldest.
    Time,
}

struct Slot<V> {
    key: Bytes,
    /// None for a key that is known to have no value.
    value: Option<V>,
    /// Its place among the changes of this transaction, counted from 1.
    change: Option<NonZeroU32>,
    is_free: bool,
    /// Whether the committed state may have the key, so that deleting it takes a tombstone.
    stored: bool,
    /// Used since the eviction hand last passed.
    recent: bool,
}

pub(crate) struct Store<C: Codec> {
    pub(super) codec: Rc<C>,
    /// None for a store that lives in memory only.
    pub(super) prefix: Option<u8>,
    order: Order,
    slots: Vec<Slot<C::Value>>,
    free: Vec<Id>,
    /// How many have been removed since the last commit.
    removed: usize,
    index: HashTable<Id>,
    hasher: RandomState,
    /// The cached keys that have a value, unless the order is [`Order::None`].
    pub(super) sorted: BTreeMap<Sortable, Id>,
    /// In order of first change. One that has been removed leaves a gap.
    changes: Vec<Option<Id>>,
    /// Deleted and saved. They hide the committed value until the commit removes it.
    buried: Vec<Id>,
    /// Every committed key from here on is cached. So a store that started empty and has evicted
    /// nothing never reads the state, nor does one whose keys grow with time.
    pub(super) cached_from: Vec<u8>,
    /// A range below that, which is all cached too.
    pub(super) loaded: Option<Span>,
    hand: usize,
    bytes: usize,
    ledger: Rc<Ledger>,
    buffer: Vec<u8>,
}

impl<C: Codec> Store<C> {
    pub fn open(codec: Rc<C>, order: Order, opener: &mut Opener<'_>) -> Outcome<Self> {
        let prefix = opener.next_prefix();
        let mut store =
            Self { prefix: Some(prefix), order, ..Self::transient(codec, opener.ledger) };
        let end = prefix.checked_add(1).map(|next| [next]);
        let end = end.as_ref().map(<[u8; 1]>::as_slice);
        opener.state.scan(&[prefix], end, Direction::Backward, &mut |last, _| {
            store.cached_from = [&last[1..], &[0]].concat();
            ControlFlow::Break(())
        })?;
        Ok(store)
    }

    /// A store that is never saved, and forgets what it evicts.
    pub fn transient(codec: Rc<C>, ledger: &Rc<Ledger>) -> Self {
        Self {
            codec,
            prefix: None,
            order: Order::None,
            slots: Vec::new(),
            free: Vec::new(),
            removed: 0,
            index: HashTable::new(),
            hasher: RandomState::default(),
            sorted: BTreeMap::new(),
            changes: Vec::new(),
            buried: Vec::new(),
            cached_from: Vec::new(),
            loaded: None,
            hand: 0,
            bytes: 0,
            ledger: ledger.clone(),
            buffer: Vec::new(),
        }
    }

    /// The key's place, if it has a value.
    #[inline]
    pub fn get(&mut self, key: &[u8], state: &dyn State) -> Outcome<Option<Id>> {
        let id = match self.cached(key) {
            Some(id) => id,
            None if self.may_be_stored(key) => self.load(key, state)?,
            None => return Ok(None),
        };
        Ok(self.value(id).map(|_| id))
    }

    /// The key's place, whether or not it has a value.
    #[inline]
    pub fn place(&mut self, key: &[u8], state: &dyn State) -> Outcome<Id> {
        match self.cached(key) {
            Some(id) => Ok(id),
            None if self.may_be_stored(key) => self.load(key, state),
            None => Ok(self.admit(key, None, false)),
        }
    }

    /// Gives the key a value, or none, without reading the one that it had.
    pub fn set(&mut self, key: &[u8], value: Option<C::Value>) -> Id {
        let id = self.cached(key).unwrap_or_else(|| self.admit(key, None, self.may_be_stored(key)));
        self.edit(id, |old| *old = value);
        id
    }

    #[inline]
    pub fn key(&self, id: Id) -> &[u8] {
        &self.slots[id.0 as usize].key
    }

    #[inline]
    pub fn value(&self, id: Id) -> Option<&C::Value> {
        self.slots[id.0 as usize].value.as_ref()
    }

    #[inline]
    pub fn edit<T>(&mut self, id: Id, edit: impl FnOnce(&mut Option<C::Value>) -> T) -> T {
        let before = self.size(id);
        let slot = &mut self.slots[id.0 as usize];
        if slot.change.is_none() {
            self.changes.push(Some(id));
            slot.change = NonZeroU32::new(self.changes.len() as u32);
            self.ledger.dirty.set(true);
            self.ledger.changed_bytes.update(|bytes| bytes + before);
        }
        let had_value = slot.value.is_some();
        let result = edit(&mut slot.value);
        if slot.value.is_some() != had_value {
            self.sort(id);
        }
        self.account(before, self.size(id), true);
        result
    }

    pub fn take(&mut self, id: Id) -> Option<C::Value> {
        self.edit(id, Option::take)
    }

    /// Deletes a key whose place is needed no more. One that was never saved is freed at once, so
    /// what comes and goes within a transaction takes no room.
    pub fn remove(&mut self, id: Id) {
        self.take(id);
        let size = self.size(id);
        let slot = &mut self.slots[id.0 as usize];
        if let Some(change) = slot.change.take_if(|_| !slot.stored) {
            self.changes[change.get() as usize - 1] = None;
            self.ledger.changed_bytes.update(|bytes| bytes - size);
            self.removed += usize::from(self.evict(id));
        }
    }

    /// The keys that changed in this transaction, in order of first change.
    pub fn changed(&self) -> &[Option<Id>] {
        &self.changes
    }

    #[inline]
    pub(super) fn cached(&mut self, key: &[u8]) -> Option<Id> {
        let is_key = |id: &Id| *self.slots[id.0 as usize].key == *key;
        let id = *self.index.find(self.hasher.hash_one(key), is_key)?;
        self.slots[id.0 as usize].recent = true;
        Some(id)
    }

    #[inline]
    fn may_be_stored(&self, key: &[u8]) -> bool {
        !self.cached_from.is_empty() && *key < *self.cached_from
    }

    fn load(&mut self, key: &[u8], state: &dyn State) -> Outcome<Id> {
        self.buffer.clear();
        self.buffer.extend(self.prefix);
        self.buffer.extend_from_slice(key);
        let mut found = None;
        state.get(&self.buffer, &mut |mut bytes| found = Some(self.codec.read(&mut bytes)))?;
        let stored = found.is_some();
        Ok(self.admit(key, found.transpose()?, stored))
    }

    pub(super) fn admit(&mut self, key: &[u8], value: Option<C::Value>, stored: bool) -> Id {
        let (hash, key, has_value) = (self.hasher.hash_one(key), Bytes::new(key), value.is_some());
        let slot = Slot { key, value, change: None, is_free: false, stored, recent: false };
        let id = if let Some(id) = self.free.pop() {
            self.slots[id.0 as usize] = slot;
            id
        } else {
            self.slots.push(slot);
            Id(self.slots.len() as u32 - 1)
        };
        let rehash = |id: &Id| self.hasher.hash_one(&*self.slots[id.0 as usize].key);
        self.index.insert_unique(hash, id, rehash);
        if has_value {
            self.sort(id);
        }
        self.account(0, self.size(id), false);
        id
    }

    /// Follows a slot's gaining or losing its value.
    fn sort(&mut self, id: Id) {
        if self.order != Order::None {
            let key = Sortable::new(self.key(id));
            match self.value(id) {
                Some(_) => self.sorted.insert(key, id),
                None => self.sorted.remove(&key),
            };
        }
    }

    /// The memory of a slot. A hash table's and a B-tree's places are about half full.
    #[inline]
    fn size(&self, id: Id) -> usize {
        let Slot { key, value, .. } = &self.slots[id.0 as usize];
        let mut size = size_of::<Slot<C::Value>>() + 2 * (size_of::<Id>() + 1) + key.heap_size();
        if self.order != Order::None {
            size += 2 * (size_of::<Sortable>() + size_of::<Id>()) + key.heap_size();
        }
        size + value.as_ref().map_or(0, |value| self.codec.heap_size(value))
    }

    #[inline]
    fn account(&mut self, before: usize, after: usize, is_changed: bool) {
        if before != after {
            self.bytes = self.bytes + after - before;
            self.ledger.bytes.update(|bytes| bytes + after - before);
            if is_changed {
                self.ledger.changed_bytes.update(|bytes| bytes + after - before);
            }
        }
    }

    /// Frees a slot, unless it is free or holds a change.
    pub fn evict(&mut self, id: Id) -> bool {
        let slot = &self.slots[id.0 as usize];
        if slot.is_free || slot.change.is_some() {
            return false;
        }
        self.account(self.size(id), 0, false);
        if self.slots[id.0 as usize].value.take().is_some() && self.prefix.is_some() {
            self.sort(id);
            self.loaded = None;
            if *self.key(id) >= *self.cached_from {
                self.cached_from = [self.key(id), &[0]].concat();
            }
        }
        let slot = &mut self.slots[id.0 as usize];
        let key = std::mem::take(&mut slot.key);
        slot.is_free = true;
        if let Ok(entry) = self.index.find_entry(self.hasher.hash_one(&*key), |each| *each == id) {
            entry.remove();
        }
        self.free.push(id);
        true
    }

    /// Gives back the memory of free slots. It renumbers the others.
    fn compact(&mut self) {
        self.slots.retain(|slot| !slot.is_free);
        self.slots.shrink_to_fit();
        (self.free, self.changes, self.buried) = Default::default();
        self.index = HashTable::with_capacity(self.slots.len());
        let hash = |id: &Id| self.hasher.hash_one(&*self.slots[id.0 as usize].key);
        for (id, slot) in (0..).map(Id).zip(&self.slots) {
            self.index.insert_unique(hash(&id), id, hash);
            if let Some(place) = self.sorted.get_mut(&Sortable::new(&slot.key)) {
                *place = id;
            }
        }
    }

    fn shrink_to(&mut self, bytes: usize) {
        while self.order == Order::Time && self.bytes > bytes {
            let coldest = self.sorted.first_key_value().map(|(_, &id)| id);
            if !coldest.is_some_and(|id| self.evict(id)) {
                break;
            }
        }
        // The hand goes on from where it stopped, and spares a slot once if it was used meanwhile.
        for _ in 0..2 * self.slots.len() {
            if self.bytes <= bytes {
                break;
            }
            self.hand = (self.hand + 1) % self.slots.len();
            if !std::mem::take(&mut self.slots[self.hand].recent) {
                self.evict(Id(self.hand as u32));
            }
        }
    }
}

impl<C: Codec> Part for Store<C> {
    fn save(&mut self, output: &mut dyn Output) {
        for id in self.changes.drain(..).flatten() {
            let slot = &mut self.slots[id.0 as usize];
            slot.change = None;
            if slot.value.is_none() {
                self.buried.push(id);
            }
            let Some(prefix) = self.prefix.filter(|_| slot.stored || slot.value.is_some()) else {
                continue;
            };
            self.buffer.clear();
            self.buffer.push(prefix);
            self.buffer.extend_from_slice(&slot.key);
            if let Some(value) = &slot.value {
                self.codec.write(value, &mut self.buffer);
            }
            slot.stored = slot.value.is_some();
            let (key, value) = self.buffer.split_at(1 + slot.key.len());
            output.state(key, slot.stored.then_some(value));
        }
    }

    fn committed(&mut self) {
        // Slots that this transaction used and freed are kept, since the next will need them.
        let unused = self.free.len().saturating_sub(std::mem::take(&mut self.removed));
        while let Some(id) = self.buried.pop() {
            if self.value(id).is_none() {
                self.evict(id);
            }
        }
        if unused > self.slots.len() / 4 * 3 + SPARE_SLOTS && self.changes.is_empty() {
            self.compact();
        }
    }

    fn shrink(&mut self, share: f64) {
        self.shrink_to((self.bytes as f64 * share) as usize);
    }
}
