//! The rows of a table that have no place, in order, for when one that has leaves.

use std::rc::Rc;

use weir_types::key;

use super::places::Ranked;
use crate::State;
use crate::flow::Outcome;
use crate::state::{Id, Opener, Order, Packed, Stamped, StampedRows, Store};

pub(super) struct Reserve {
    /// By group and then position. The mark counts the equal rows.
    pub store: Store<StampedRows>,
    key: Vec<u8>,
}

impl Reserve {
    pub fn open(opener: &mut Opener<'_>) -> Outcome<Self> {
        Ok(Self { store: Store::open(Rc::new(StampedRows), Order::Key, opener)?, key: Vec::new() })
    }

    fn address(&mut self, group: &[u8], position: &[u8]) {
        group.clone_into(&mut self.key);
        self.key.extend_from_slice(position);
    }

    pub fn add(&mut self, group: &[u8], ranked: Ranked, state: &dyn State) -> Outcome {
        self.address(group, ranked.position.bytes());
        let id = self.store.place(&self.key, state)?;
        let first = Stamped { row: ranked.row, ..Stamped::default() };
        self.store.edit(id, |equal| equal.get_or_insert(first).mark += 1);
        Ok(())
    }

    /// Returns whether it had such a row.
    pub fn remove(&mut self, group: &[u8], position: &[u8], state: &dyn State) -> Outcome<bool> {
        self.address(group, position);
        Ok(self.store.get(&self.key, state)?.and_then(|id| self.take_one(id)).is_some())
    }

    /// Takes out the first row of a group. It is vacant if there is none.
    pub fn take_first(&mut self, group: &[u8], state: &dyn State) -> Outcome<Ranked> {
        let Some(id) = self.store.first(group, key::successor(group).as_deref(), state)? else {
            return Ok(Ranked::default());
        };
        let position = Packed::from_bytes(&self.store.key(id)[group.len()..]);
        Ok(Ranked { position, row: self.take_one(id).unwrap_or_default() })
    }

    fn take_one(&mut self, id: Id) -> Option<Packed> {
        self.store.edit(id, |equal| match equal {
            Some(Stamped { row, mark: mark @ 2.., .. }) => {
                *mark -= 1;
                Some(row.clone())
            }
            _ => equal.take().map(|last| last.row),
        })
    }

    /// Deletes a group's rows while it `may`. Returns whether none is left.
    pub fn clear(
        &mut self,
        group: &[u8],
        may: impl Fn() -> bool,
        state: &dyn State,
    ) -> Outcome<bool> {
        let end = key::successor(group);
        group.clone_into(&mut self.key);
        while let Some(id) = self.store.first(&self.key, end.as_deref(), state)? {
            if !may() {
                return Ok(false);
            }
            self.store.take(id);
            self.store.key(id).clone_into(&mut self.key);
        }
        Ok(true)
    }
}
