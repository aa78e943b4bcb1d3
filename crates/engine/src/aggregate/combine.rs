//! Adds up a transaction's rows before a shuffle, so that one record stands for many.
//!
//! That record has no row. Its note is the accumulators, after a zero byte.

use std::rc::Rc;

use weir_types::{Arena, Timestamp, key};

use super::{PaneRules, Panes};
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{Codec, Ledger, Part};

/// Holding a total costs about as much as sending two rows, so it pays only if keys repeat.
const ROWS_WORTH_A_TOTAL: usize = 2;
/// Fewer rows than this say little about their keys.
const LEAST_SAMPLE: usize = 1_000;
/// The transactions whose rows go alone, after one in which combining did not pay.
const REST: u32 = 16;

pub(crate) struct Combine {
    panes: Panes,
    key_columns: usize,
    latest: Timestamp,
    /// How many the panes have taken.
    rows: usize,
    resting: u32,
    buffer: Vec<u8>,
}

impl Combine {
    pub fn new(rules: Rc<PaneRules>, key_columns: usize, ledger: &Rc<Ledger>) -> Self {
        let panes = Panes::new(rules, ledger);
        Self { panes, key_columns, latest: Timestamp(0), rows: 0, resting: 0, buffer: Vec::new() }
    }
}

impl Operator for Combine {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let rules = self.panes.rules.clone();
        self.latest = self.latest.max(change.time);
        // A row that may be late goes alone, so that its dead letter can show it.
        if self.resting > 0 || rules.hops.is_some_and(|it| it.is_late(change.time, self.latest)) {
            return next.push(change);
        }
        self.rows += 1;
        self.buffer.clear();
        key::write(change.key, &mut self.buffer);
        let (id, _) = self.panes.open(&self.buffer, change.time, next.cx.state)?;
        self.panes.add(id, change, &rules.calls.share(change, next.failures)?, next);
        Ok(())
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        let rows = std::mem::take(&mut self.rows);
        let was_wasted = (LEAST_SAMPLE..self.panes.len() * ROWS_WORTH_A_TOTAL).contains(&rows);
        self.resting = if was_wasted { REST } else { self.resting.saturating_sub(1) };
        // So that none of these records can make another late.
        self.panes.put_earlier_first();
        let (rules, mut arena) = (self.panes.rules.clone(), Arena::new());
        self.panes.drain(|key, pane| {
            arena.reset();
            let key = key::read(&mut { key }, self.key_columns, &arena)?;
            self.buffer.clear();
            self.buffer.push(0);
            rules.write(&pane, &mut self.buffer);
            let change = pane.headers.on(Change::new(key, None, None, pane.latest, &arena));
            next.push(&Change { note: &self.buffer, ..change })
        })
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.panes.store]
    }
}
