//! Adds up a transaction's rows by key and pane, so that what comes next is done once for them all.
//!
//! Time is cut wherever a window starts or ends, so all rows of a pane are in the same windows.

use std::rc::Rc;

use weir_types::Timestamp;
use weir_types::pack::Corrupt;

use super::{Calls, Hops, Share, Totals};
use crate::flow::{Change, HeldHeaders, Next, Outcome};
use crate::state::{Codec, Id, Ledger, Store, read_ordered, write_ordered};

/// What all tasks share.
pub(crate) struct PaneRules {
    pub calls: Calls,
    pub hops: Option<Hops>,
}

/// The rows of one key in one pane.
#[derive(Default)]
pub(crate) struct Pane {
    pub totals: Totals,
    pub latest: Timestamp,
    pub headers: HeldHeaders,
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
        self.calls.heap_size(&pane.totals) + pane.headers.heap_size()
    }
}

pub(crate) struct Panes {
    pub rules: Rc<PaneRules>,
    pub store: Store<PaneRules>,
    width: Option<i64>,
    /// Those that hold rows, in the order of their first.
    filled: Vec<Id>,
    buffer: Vec<u8>,
}

impl Panes {
    pub fn new(rules: Rc<PaneRules>, ledger: &Rc<Ledger>) -> Self {
        let width = rules.hops.map(|hops| gcd(hops.size, hops.advance));
        let store = Store::transient(rules.clone(), ledger);
        Self { rules, store, width, filled: Vec::new(), buffer: Vec::new() }
    }

    /// `key` is that of the change, in its canonical encoding.
    #[inline]
    pub fn add(
        &mut self,
        key: &[u8],
        change: &Change<'_>,
        share: &Share<'_>,
        next: &Next<'_, '_>,
    ) -> Outcome {
        self.buffer.clear();
        write_ordered(self.width.map_or(0, |width| change.time.0 / width), &mut self.buffer);
        self.buffer.extend_from_slice(key);
        let (id, calls) = (self.store.place(&self.buffer, next.cx.state)?, &self.rules.calls);
        self.store.edit(id, |pane| {
            let pane = pane.get_or_insert_with(|| {
                self.filled.push(id);
                Pane { totals: calls.start(), ..Pane::default() }
            });
            pane.latest = pane.latest.max(change.time);
            pane.headers = HeldHeaders::of(change, next);
            calls.add(&mut pane.totals, share, next.failures);
        });
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.filled.len()
    }

    pub fn put_earlier_first(&mut self) {
        self.filled.sort_by_cached_key(|&id| read_ordered(&mut self.store.key(id)).ok());
    }

    /// Gives up each pane, with its canonical key.
    pub fn drain(&mut self, mut visit: impl FnMut(&[u8], Pane) -> Outcome) -> Outcome {
        for id in self.filled.drain(..) {
            let pane = self.store.take(id).ok_or(Corrupt)?;
            let mut key = self.store.key(id);
            read_ordered(&mut key)?;
            visit(key, pane)?;
            self.store.remove(id);
        }
        Ok(())
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
