//! Looks each row of a stream up in a table.
//!
//! Until the stream's first backlog is done the table keeps its history, so that each row of the
//! backlog meets the version of its own time.

use std::rc::Rc;

use weir_types::{Timestamp, key};

use super::Sides;
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{Ledger, Opener, Order, Packed, Part, Rows, Stamped, StampedRows, Store};
use crate::table::KeyLayout;
use crate::{Phase, State};

/// Marks a current row whose key has earlier versions.
const HAS_HISTORY: u64 = 1;

pub(crate) struct StreamTable {
    sides: Sides,
    layout: KeyLayout,
    /// A key that has history keeps an entry when it is deleted.
    current: Store<StampedRows>,
    /// Superseded versions, by key and then timestamp.
    history: Store<Rows>,
    /// Where deleting the history goes on, until none is left.
    forget_from: Option<Vec<u8>>,
    ledger: Rc<Ledger>,
    key: Vec<u8>,
}

impl StreamTable {
    pub fn open(sides: Sides, layout: KeyLayout, opener: &mut Opener<'_>) -> Outcome<Self> {
        Ok(Self {
            sides,
            layout,
            current: Store::open(Rc::new(StampedRows), Order::None, opener)?,
            history: Store::open(Rc::new(Rows), Order::Key, opener)?,
            forget_from: Some(Vec::new()),
            ledger: opener.ledger.clone(),
            key: Vec::new(),
        })
    }

    /// Joins a change of the stream to the row that has the key of `wanted`.
    #[inline]
    pub(super) fn probe(
        &mut self,
        wanted: &Change<'_>,
        change: &Change<'_>,
        next: &mut Next<'_, '_>,
    ) -> Outcome {
        let (sides, mut found) = (self.sides, None);
        if change.row.is_some() && wanted.has_key() {
            self.layout.write(wanted, &mut self.key);
            if let Some(version) = self.version(change.time, next.cx.phase, next.cx.state)? {
                found = version.row(change.arena)?;
            }
        }
        match sides.row([change.row, found], change.arena) {
            None => Ok(()),
            row => next.push(&Change { row, ..*change }),
        }
    }

    /// Whether the table has a row with the key of `change`.
    pub(super) fn has_row(&mut self, change: &Change<'_>, state: &dyn State) -> Outcome<bool> {
        let id = self.current.get(self.layout.write(change, &mut self.key), state)?;
        Ok(id.and_then(|id| self.current.value(id)).is_some_and(|it| !it.row.is_absent()))
    }

    fn update(&mut self, change: &Change<'_>, next: &Next<'_, '_>) -> Outcome {
        let row = Packed::new(change.row, &mut self.key);
        let mut new = Stamped { row, time: change.time, mark: 0 };
        self.layout.write(change, &mut self.key);
        if next.cx.phase != Phase::Live
            && let Some(id) = self.current.get(&self.key, next.cx.state)?
            && let Some(old) = self.current.take(id)
        {
            key::write_i64(old.time.0, &mut self.key);
            self.history.set(&self.key, Some(old.row));
            new.mark = HAS_HISTORY;
            self.current.edit(id, |current| *current = Some(new));
        } else {
            self.current.set(&self.key, change.row.map(|_| new));
        }
        Ok(())
    }

    /// The version of the present key that a row of the stream at `time` meets.
    fn version(
        &mut self,
        time: Timestamp,
        phase: Phase,
        state: &dyn State,
    ) -> Outcome<Option<&Packed>> {
        let id = self.current.get(&self.key, state)?;
        let Some(current) = id.and_then(|id| self.current.value(id)) else { return Ok(None) };
        if phase == Phase::Live || current.time <= time || current.mark != HAS_HISTORY {
            return Ok(Some(&current.row));
        }
        let length = self.key.len();
        key::write_i64(time.plus(1).0, &mut self.key);
        let key = &self.key[..length];
        let id = match self.history.last(key, &self.key, state)? {
            None => self.history.first(key, key::successor(key).as_deref(), state)?,
            as_of => as_of,
        };
        Ok(id.and_then(|id| self.history.value(id)))
    }

    fn forget_history(&mut self, state: &dyn State) -> Outcome {
        while let Some(from) = &mut self.forget_from
            && self.ledger.spend()
        {
            let Some(version) = self.history.first(from, None, state)? else {
                self.forget_from = None;
                break;
            };
            self.history.take(version);
            self.history.key(version).clone_into(from);
            let key = &from[..from.len().saturating_sub(size_of::<Timestamp>())];
            if let Some(id) = self.current.get(key, state)?
                && self.current.value(id).is_some_and(|current| current.row.is_absent())
            {
                self.current.take(id);
            }
        }
        Ok(())
    }
}

impl Operator for StreamTable {
    fn push(&mut self, side: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        if side == Side::Right {
            return self.update(change, next);
        }
        self.probe(change, change, next)
    }

    fn advance(&mut self, _: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        if next.cx.phase == Phase::Live {
            return self.forget_history(next.cx.state);
        }
        self.forget_from = Some(Vec::new());
        Ok(())
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.current, &mut self.history]
    }
}
