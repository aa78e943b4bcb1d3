//! A bounded write-back cache of decoded values, above one prefix of the committed state.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::ControlFlow;
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::range::Span;
use super::{Codec, Ledger, Opener, Part};
use crate::flow::Outcome;
use crate::{Direction, Output, State};

/// Too few free slots to be worth giving back.
const SPARE_SLOTS: usize = 256;

pub(super) type Key = SmallVec<[u8; 32]>;

/// A key's place in the cache. It holds until the next commit, or its eviction.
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
    key: Key,
    /// None for a key that is known to have no value.
    value: Option<V>,
    /// What the ledger holds for it. Zero marks a free slot.
    size: usize,
    dirty: bool,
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
    index: HashTable<Id>,
    hasher: RandomState,
    /// The cached keys that have a value, unless the order is [`Order::None`].
    pub(super) sorted: BTreeMap<Key, Id>,
    /// In order of first change.
    dirty: Vec<Id>,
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
            index: HashTable::new(),
            hasher: RandomState::default(),
            sorted: BTreeMap::new(),
            dirty: Vec::new(),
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
        let slot = &mut self.slots[id.0 as usize];
        if !slot.dirty {
            slot.dirty = true;
            self.dirty.push(id);
            self.ledger.dirty.set(true);
            self.ledger.changed_bytes.update(|bytes| bytes + slot.size);
        }
        let had_value = slot.value.is_some();
        let result = edit(&mut slot.value);
        self.account(id, had_value);
        result
    }

    pub fn take(&mut self, id: Id) -> Option<C::Value> {
        self.edit(id, Option::take)
    }

    /// The keys that changed in this transaction, in order of first change.
    pub fn changed(&self) -> &[Id] {
        &self.dirty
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
        let slot =
            Slot { key: Key::from_slice(key), value, size: 0, dirty: false, stored, recent: false };
        let id = if let Some(id) = self.free.pop() {
            self.slots[id.0 as usize] = slot;
            id
        } else {
            self.slots.push(slot);
            Id(self.slots.len() as u32 - 1)
        };
        let hash = |id: &Id| self.hasher.hash_one(&*self.slots[id.0 as usize].key);
        self.index.insert_unique(self.hasher.hash_one(key), id, hash);
        self.account(id, false);
        id
    }

    /// Brings the sorted keys and the ledger up to date with a slot's value.
    #[inline]
    fn account(&mut self, id: Id, had_value: bool) {
        let slot = &mut self.slots[id.0 as usize];
        let key_heap = if slot.key.spilled() { slot.key.len() } else { 0 };
        // A hash table's and a B-tree's places are about half full.
        let mut size = size_of::<Slot<C::Value>>() + 2 * (size_of::<Id>() + 1) + key_heap;
        if let Some(value) = &slot.value {
            size += self.codec.heap_size(value);
        }
        if self.order != Order::None {
            size += 2 * size_of::<(Key, Id)>() + key_heap;
            match (had_value, slot.value.is_some()) {
                (false, true) => drop(self.sorted.insert(Key::from_slice(&slot.key), id)),
                (true, false) => drop(self.sorted.remove(&*slot.key)),
                _ => {}
            }
        }
        if size != slot.size {
            self.bytes = self.bytes + size - slot.size;
            self.ledger.bytes.set(self.ledger.bytes.get() + size - slot.size);
            if slot.dirty {
                self.ledger.changed_bytes.update(|bytes| (bytes + size).saturating_sub(slot.size));
            }
            slot.size = size;
        }
    }

    /// Frees a slot, unless it is free or holds a change.
    pub fn evict(&mut self, id: Id) -> bool {
        let slot = &mut self.slots[id.0 as usize];
        if slot.size == 0 || slot.dirty {
            return false;
        }
        let key = std::mem::take(&mut slot.key);
        self.bytes -= slot.size;
        self.ledger.bytes.set(self.ledger.bytes.get() - slot.size);
        slot.size = 0;
        if slot.value.take().is_some() && self.prefix.is_some() {
            self.sorted.remove(&*key);
            self.loaded = None;
            if *key >= *self.cached_from {
                self.cached_from.clear();
                self.cached_from.extend(key.iter().chain(&[0]));
            }
        }
        if let Ok(entry) = self.index.find_entry(self.hasher.hash_one(&*key), |each| *each == id) {
            entry.remove();
        }
        self.free.push(id);
        true
    }

    /// Gives back the memory of free slots. It renumbers the others.
    fn compact(&mut self) {
        self.slots.retain(|slot| slot.size > 0);
        self.slots.shrink_to_fit();
        (self.free, self.dirty, self.buried) = Default::default();
        self.index = HashTable::with_capacity(self.slots.len());
        let hash = |id: &Id| self.hasher.hash_one(&*self.slots[id.0 as usize].key);
        for (id, slot) in (0..).map(Id).zip(&self.slots) {
            self.index.insert_unique(hash(&id), id, hash);
            if let Some(place) = self.sorted.get_mut(&*slot.key) {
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
        for id in self.dirty.drain(..) {
            let slot = &mut self.slots[id.0 as usize];
            slot.dirty = false;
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
        let unused = self.free.len();
        while let Some(id) = self.buried.pop() {
            if self.value(id).is_none() {
                self.evict(id);
            }
        }
        if unused > self.slots.len() / 4 * 3 + SPARE_SLOTS && self.dirty.is_empty() {
            self.compact();
        }
    }

    fn shrink(&mut self, share: f64) {
        self.shrink_to((self.bytes as f64 * share) as usize);
    }
}
