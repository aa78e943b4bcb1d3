//! Adds up a transaction's rows by key and pane, so that what comes next is done once for them all.
//!
//! Time is cut wherever a window starts or ends, so all rows of a pane are in the same windows.

use std::rc::Rc;

use weir_functions::Accumulator;
use weir_types::Timestamp;
use weir_types::pack::Corrupt;

use super::{Calls, Hops, Share, Totals};
use crate::State;
use crate::flow::{Change, HeldHeaders, Next, Outcome};
use crate::state::{Codec, Id, Ledger, Store, read_ordered, write_ordered};

/// What all tasks share.
pub(crate) struct PaneRules {
    pub calls: Calls,
    pub hops: Option<Hops>,
    /// How many of this task's entries take a pane's totals. What those will grow by is counted
    /// while the pane grows, since they all do so at once.
    pub copies: usize,
}

/// The rows of one key in one pane.
#[derive(Default)]
pub(crate) struct Pane {
    pub totals: Totals,
    pub latest: Timestamp,
    pub headers: HeldHeaders,
    has_rows: bool,
}

impl Codec for PaneRules {
    type Value = Pane;

    fn write(&self, pane: &Pane, out: &mut Vec<u8>) {
        self.calls.write(&pane.totals, out);
    }

    fn read(&self, input: &mut &[u8]) -> Result<Pane, Corrupt> {
        Ok(Pane { totals: self.calls.read(input)?, ..Pane::default() })
    }

    #[inline]
    fn heap_size(&self, pane: &Pane) -> usize {
        let grown: usize = pane.totals.iter().map(Accumulator::heap_size).sum();
        size_of_val(&*pane.totals) + self.copies * grown + pane.headers.heap_size()
    }
}

pub(crate) struct Panes {
    pub rules: Rc<PaneRules>,
    pub store: Store<PaneRules>,
    width: Option<i64>,
    /// In the order of their opening.
    opened: Vec<Id>,
    buffer: Vec<u8>,
}

impl Panes {
    pub fn new(rules: Rc<PaneRules>, ledger: &Rc<Ledger>) -> Self {
        let width = rules.hops.map(|hops| gcd(hops.size, hops.advance));
        let store = Store::transient(rules.clone(), ledger);
        Self { rules, store, width, opened: Vec::new(), buffer: Vec::new() }
    }

    /// Finds the pane of a canonical key at a time, and says whether it is new.
    #[inline]
    pub fn open(&mut self, key: &[u8], time: Timestamp, state: &dyn State) -> Outcome<(Id, bool)> {
        self.buffer.clear();
        write_ordered(self.width.map_or(0, |width| time.0 / width), &mut self.buffer);
        self.buffer.extend_from_slice(key);
        let id = self.store.place(&self.buffer, state)?;
        let is_new = self.store.value(id).is_none();
        if is_new {
            self.store.edit(id, |pane| *pane = Some(Pane::default()));
            self.opened.push(id);
        }
        Ok((id, is_new))
    }

    #[inline]
    pub fn add(&mut self, id: Id, change: &Change<'_>, share: &Share<'_>, next: &Next<'_, '_>) {
        let calls = &self.rules.calls;
        self.store.edit(id, |pane| {
            let pane = pane.get_or_insert_default();
            if !std::mem::replace(&mut pane.has_rows, true) {
                pane.totals = calls.start();
            }
            pane.latest = pane.latest.max(change.time);
            pane.headers = HeldHeaders::of(change, next);
            calls.add(&mut pane.totals, share, next.failures);
        });
    }

    pub fn len(&self) -> usize {
        self.opened.len()
    }

    pub fn put_earlier_first(&mut self) {
        self.opened.sort_by_cached_key(|&id| read_ordered(&mut self.store.key(id)).ok());
    }

    /// Gives up each pane that has rows, with its canonical key.
    pub fn drain(&mut self, mut visit: impl FnMut(&[u8], Pane) -> Outcome) -> Outcome {
        for id in self.opened.drain(..) {
            let pane = self.store.take(id).ok_or(Corrupt)?;
            let mut key = self.store.key(id);
            read_ordered(&mut key)?;
            if pane.has_rows {
                visit(key, pane)?;
            }
            self.store.remove(id);
        }
        Ok(())
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
