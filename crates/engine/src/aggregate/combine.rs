//! Adds up a transaction's rows before a shuffle, so that one record stands for many.
//!
//! That record has no row. Its note is a zero byte, then the accumulators.

use std::rc::Rc;

use weir_types::pack::Corrupt;
use weir_types::{Arena, Timestamp, key};

use super::{Calls, Hops, Totals};
use crate::flow::{Change, HeldHeaders, Next, Operator, Outcome, Side};
use crate::state::{Codec, Ledger, Part, Store, read_ordered, write_ordered};

/// Cuts time wherever a window starts or ends, so that all rows of a pane are in the same windows.
pub(crate) struct Panes {
    pub calls: Calls,
    pub key_columns: usize,
    pub hops: Option<Hops>,
}

/// The rows of one key in one pane.
#[derive(Default)]
pub(crate) struct Pane {
    totals: Totals,
    latest: Timestamp,
    headers: HeldHeaders,
}

impl Codec for Panes {
    type Value = Pane;

    fn write(&self, pane: &Pane, out: &mut Vec<u8>) {
        out.push(0);
        self.calls.write(&pane.totals, out);
    }

    fn read(&self, input: &mut &[u8]) -> Result<Self::Value, Corrupt> {
        input.split_off_first();
        Ok(Pane { totals: self.calls.read(input)?, ..Pane::default() })
    }

    #[inline]
    fn heap_size(&self, pane: &Pane) -> usize {
        self.calls.heap_size(&pane.totals) + pane.headers.heap_size()
    }
}

pub(crate) struct Combine {
    panes: Rc<Panes>,
    width: Option<i64>,
    held: Store<Panes>,
    latest: Timestamp,
    buffer: Vec<u8>,
}

impl Combine {
    pub fn new(panes: Rc<Panes>, ledger: &Rc<Ledger>) -> Self {
        let width = panes.hops.map(|hops| gcd(hops.size, hops.advance));
        let held = Store::transient(panes.clone(), ledger);
        Self { panes, width, held, latest: Timestamp(0), buffer: Vec::new() }
    }
}

impl Operator for Combine {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let Panes { calls, hops, .. } = &*self.panes;
        self.latest = self.latest.max(change.time);
        // A row that may be late goes alone, so that its dead letter can show it.
        if hops.is_some_and(|hops| hops.is_late(change.time, self.latest)) {
            return next.push(change);
        }
        self.buffer.clear();
        write_ordered(self.width.map_or(0, |width| change.time.0 / width), &mut self.buffer);
        key::write(change.key, &mut self.buffer);
        let share = calls.share(change, next.failures)?;
        let id = self.held.place(&self.buffer, next.cx.state)?;
        self.held.edit(id, |held| {
            let pane =
                held.get_or_insert_with(|| Pane { totals: calls.start(), ..Pane::default() });
            pane.latest = pane.latest.max(change.time);
            pane.headers = HeldHeaders::of(change, next);
            calls.add(&mut pane.totals, &share, next.failures);
        });
        Ok(())
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        let mut ids = self.held.changed().to_vec();
        // Earlier panes go first, so that none of these records can make another late.
        ids.sort_by_cached_key(|&id| read_ordered(&mut self.held.key(id)).unwrap_or_default());
        let mut arena = Arena::new();
        for id in ids {
            let Some(held) = self.held.take(id) else { continue };
            arena.reset();
            let mut stored = self.held.key(id);
            read_ordered(&mut stored)?;
            let key = key::read(&mut stored, self.panes.key_columns, &arena)?;
            self.buffer.clear();
            self.panes.write(&held, &mut self.buffer);
            let change = held.headers.on(Change::new(key, None, None, held.latest, &arena));
            next.push(&Change { note: &self.buffer, ..change })?;
        }
        Ok(())
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.held]
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
