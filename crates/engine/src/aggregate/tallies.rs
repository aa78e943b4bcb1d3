//! How often each value is in each group, for COUNT(DISTINCT), and for MIN and MAX of a table.
//!
//! A key is the group's stored key, the call's number and the value. So a row costs one entry for
//! each such call, however many values its group has.

use std::cmp::Ordering;
use std::rc::Rc;

use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Value, key};

use super::calls::{Calls, Tally};
use crate::State;
use crate::flow::{Outcome, Row};
use crate::state::{Integers, Opener, Order, Store};

pub(super) struct Tallies {
    pub store: Store<Integers>,
    key: Vec<u8>,
}

impl Tallies {
    /// `None` if no call needs them.
    pub fn open(calls: &Calls, order: Order, opener: &mut Opener<'_>) -> Outcome<Option<Self>> {
        let is_needed = calls.calls.iter().any(|call| call.tally.is_some());
        let store = is_needed.then(|| Store::open(Rc::new(Integers), order, opener)).transpose()?;
        Ok(store.map(|store| Self { store, key: Vec::new() }))
    }

    /// Counts a row into a group, or out of it. Gives the arguments with NULL for each value that
    /// the group has both before and after, which therefore changes no total.
    pub fn count<'a>(
        &mut self,
        (calls, group): (&Calls, &[u8]),
        all: Row<'a>,
        by: i64,
        arena: &'a Arena,
        state: &dyn State,
    ) -> Outcome<Row<'a>> {
        let news = arena.alloc_slice_copy(all);
        for (number, call) in calls.calls.iter().enumerate().filter(|(_, it)| it.tally.is_some()) {
            let Some([value]) = call.own(all).filter(|own| !own[0].is_null()) else { continue };
            self.address(group, number);
            key::write(&[*value], &mut self.key);
            let id = self.store.place(&self.key, state)?;
            let before = self.store.value(id).copied().unwrap_or(0);
            self.store.edit(id, |count| *count = Some(before + by).filter(|&after| after > 0));
            if (before > 0) == (before + by > 0) {
                news[call.arguments.start] = Value::Null;
            }
        }
        Ok(news)
    }

    /// The least or the greatest value that a group has for a call, or NULL.
    pub fn extreme<'a>(
        &mut self,
        (calls, group): (&Calls, &[u8]),
        number: usize,
        arena: &'a Arena,
        state: &dyn State,
    ) -> Outcome<Value<'a>> {
        self.address(group, number);
        let end = key::successor(&self.key).ok_or(Corrupt)?;
        let found = match calls.calls[number].tally {
            Some(Tally::Extreme(Ordering::Greater)) => self.store.last(&self.key, &end, state)?,
            _ => self.store.first(&self.key, Some(&end), state)?,
        };
        let Some(id) = found else { return Ok(Value::Null) };
        let bytes = arena.alloc_slice_copy(&self.store.key(id)[self.key.len()..]);
        Ok(key::read(&mut &*bytes, 1, arena)?[0])
    }

    pub fn forget(&mut self, group: &[u8], state: &dyn State) -> Outcome {
        let end = key::successor(group);
        while let Some(id) = self.store.first(group, end.as_deref(), state)? {
            self.store.take(id);
        }
        Ok(())
    }

    fn address(&mut self, group: &[u8], call: usize) {
        group.clone_into(&mut self.key);
        pack::write_unsigned(call as u64, &mut self.key);
    }
}
