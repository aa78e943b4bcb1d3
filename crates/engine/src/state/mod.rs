//! A task's state: cached stores and counters above the committed [`State`].
//!
//! A state key starts with one byte: the operator's number among the stateful operators of its
//! stage, counted from the last, and the number of the part within that operator.

mod ages;
mod bytes;
mod clock;
mod codec;
mod expiry;
mod range;
mod store;
mod sweep;

use std::cell::Cell;
use std::rc::Rc;

pub(crate) use ages::Ages;
pub(crate) use clock::{Clock, Numbers};
pub(crate) use codec::{
    Codec, Integers, Packed, Rows, Stamped, StampedRows, read_ordered, write_ordered,
};
pub(crate) use expiry::Expiry;
pub(crate) use store::{Id, Order, Store};
pub(crate) use sweep::Sweep;

use crate::{Output, State};

const PARTS_PER_OPERATOR: u8 = 8;
/// The most operators with state that one stage can have.
pub(crate) const STATEFUL_OPERATORS: u8 = u8::MAX / PARTS_PER_OPERATOR + 1;

/// A store or a counter.
pub(crate) trait Part {
    /// Writes what has changed since the last time.
    fn save(&mut self, output: &mut dyn Output);

    /// What was saved is now in [`State`].
    fn committed(&mut self) {}

    /// Evicts until it has at most this share of its memory.
    fn shrink(&mut self, _share: f64) {}
}

/// Running totals over all the parts of a task.
#[derive(Default)]
pub(crate) struct Ledger {
    pub bytes: Cell<usize>,
    pub dirty: Cell<bool>,
    /// Of the entries that the next flush writes.
    pub changed_bytes: Cell<usize>,
    /// How many more entries the present call may close or expire.
    pub allowance: Cell<usize>,
    /// Some were due when the allowance ran out.
    pub unfinished: Cell<bool>,
    /// A broadcast table has more rows than it may.
    pub overfull: Cell<bool>,
}

impl Ledger {
    /// Takes one entry from the allowance, if any is left.
    pub fn spend(&self) -> bool {
        match self.allowance.get().checked_sub(1) {
            Some(left) => self.allowance.set(left),
            None => {
                self.unfinished.set(true);
                return false;
            }
        }
        true
    }
}

/// Opens the parts of one operator. The order of opening them is a stored format.
pub(crate) struct Opener<'a> {
    pub state: &'a dyn State,
    pub ledger: &'a Rc<Ledger>,
    prefix: u8,
}

impl<'a> Opener<'a> {
    pub fn new(operator: u8, state: &'a dyn State, ledger: &'a Rc<Ledger>) -> Self {
        Self { state, ledger, prefix: operator * PARTS_PER_OPERATOR }
    }

    fn next_prefix(&mut self) -> u8 {
        let prefix = self.prefix;
        self.prefix = prefix.wrapping_add(1);
        prefix
    }
}
