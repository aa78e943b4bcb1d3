//! Visits the entries of a store as time reaches them, each once and in bounded pieces.

use std::rc::Rc;

use super::{Codec, Id, Ledger, Store, read_ordered, write_ordered};
use crate::State;
use crate::flow::Outcome;

/// A cursor over a store whose keys start with a number that grows with time.
pub(crate) struct Sweep {
    /// Every key before it has been visited, so what was deleted is not scanned again.
    cursor: Vec<u8>,
    /// The number that the cursor starts with.
    position: i64,
    /// No entry that is yet to be visited has a lower number.
    due: i64,
    ledger: Rc<Ledger>,
}

impl Sweep {
    pub fn new(position: i64, ledger: &Rc<Ledger>) -> Self {
        let mut cursor = Vec::new();
        write_ordered(position, &mut cursor);
        Self { cursor, position, due: position.max(0), ledger: ledger.clone() }
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    /// Takes note of a new entry. It earns the work of visiting it, so that sweeps keep up.
    #[inline]
    pub fn expect(&mut self, number: i64) {
        self.ledger.allowance.update(|allowance| allowance + 1);
        self.due = self.due.min(number);
        if number <= self.position {
            self.position = number;
            self.cursor.clear();
            write_ordered(number, &mut self.cursor);
        }
    }

    /// Whether every entry with a number up to `through` is known to have been visited.
    #[inline]
    pub fn is_past(&self, through: i64) -> bool {
        self.due > through
    }

    /// The next entry with a number up to `through`, while the allowance lasts.
    #[inline]
    pub fn next<C: Codec>(
        &mut self,
        store: &mut Store<C>,
        through: i64,
        state: &dyn State,
    ) -> Outcome<Option<Id>> {
        if self.is_past(through) || !self.ledger.spend() {
            return Ok(None);
        }
        let Some(id) = store.first(&self.cursor, None, state)? else {
            self.due = i64::MAX;
            return Ok(None);
        };
        self.due = read_ordered(&mut store.key(id))?;
        if self.is_past(through) {
            return Ok(None);
        }
        self.position = self.due;
        self.cursor.clear();
        self.cursor.extend_from_slice(store.key(id));
        self.cursor.push(0);
        Ok(Some(id))
    }
}
