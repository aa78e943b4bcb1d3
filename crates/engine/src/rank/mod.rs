//! Keeps the top rows of each group.
//!
//! A row that gets no place costs one lookup, and one that does costs a write for each row that it
//! moves. Only a table's row that drops out of the places makes it read a range.

mod order;
mod places;
mod reserve;

use std::rc::Rc;

use weir_plan::Ties;
use weir_types::{Timestamp, key, pack};

pub(crate) use self::order::Ranking;
pub use self::order::write_sorted;
pub(crate) use self::places::RankedRows;
use self::places::{Places, Ranked};
use self::reserve::Reserve;
use crate::flow::{Change, Next, Operator, Outcome, Row, Side};
use crate::state::{Ages, Ledger, Opener, Packed, Part};
use crate::table::Shape;

/// The time of a group that has expired, while its reserve is being deleted.
const EXPIRED: Timestamp = Timestamp::MIN;

pub(crate) struct Rank {
    ranking: Rc<Ranking>,
    places: Places,
    /// Only a table has one.
    reserve: Option<Reserve>,
    /// The time of each group's last change, if groups expire.
    ages: Option<Ages>,
    ledger: Rc<Ledger>,
    /// The key of the present group.
    group: Vec<u8>,
    position: Vec<u8>,
    buffer: Vec<u8>,
}

impl Rank {
    pub fn open(
        shape: Rc<Shape<RankedRows>>,
        ranking: Rc<Ranking>,
        opener: &mut Opener<'_>,
    ) -> Outcome<Self> {
        let places = Places::open(shape, &ranking, opener)?;
        let reserve = ranking.retracts.then(|| Reserve::open(opener)).transpose()?;
        let ages = ranking.ttl.map(|ttl| Ages::open(Some(ttl), opener)).transpose()?;
        let (group, position, buffer) = Default::default();
        let ledger = opener.ledger.clone();
        Ok(Self { ranking, places, reserve, ages, ledger, group, position, buffer })
    }

    /// Takes the row of the change's note out of the present group, and puts its own row in.
    /// Returns whether the group has had a row put in or taken out.
    fn apply(&mut self, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome<bool> {
        let mut was_in_reserve = false;
        if let Some(reserve) = self.reserve.as_mut().filter(|_| !change.note.is_empty()) {
            let (group, state) = (&*self.group, next.cx.state);
            let old = pack::read_row(&mut { change.note }, change.arena)?;
            self.ranking.position(old, change, next.failures, &mut self.position);
            let position = &*self.position;
            let place = self.places.count(group, |other| other < position, state)?;
            if place < self.ranking.limit
                && self.places.position(group, place, state)? == Some(position)
            {
                return self.replace(place, change, next).map(|()| true);
            }
            was_in_reserve = reserve.remove(group, position, state)?;
        }
        let Some(row) = change.row else { return Ok(was_in_reserve) };
        self.insert(row, change, next).map(|()| true)
    }

    fn insert(&mut self, row: Row<'_>, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let Ranking { limit, ties, .. } = *self.ranking;
        self.ranking.position(row, change, next.failures, &mut self.position);
        let is_ahead = |other: &[u8]| match ties {
            Ties::Earlier => *other <= *self.position,
            Ties::Later => *other < *self.position,
        };
        let place = self.places.count(&self.group, is_ahead, next.cx.state)?;
        if place == limit && self.reserve.is_none() {
            return Ok(());
        }
        let new = self.ranked(row);
        let last = self.places.shift(&self.group, place..limit, new, change, next)?;
        match &mut self.reserve {
            Some(reserve) if !last.row.is_absent() => reserve.add(&self.group, last, next.cx.state),
            _ => Ok(()),
        }
    }

    /// Drops the row in place `hole`, for the better of the change's row and the reserve's first.
    fn replace(&mut self, hole: u32, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let mut new = change.row.map_or_else(Ranked::default, |row| {
            self.ranking.position(row, change, next.failures, &mut self.position);
            self.ranked(row)
        });
        let (group, state) = (&*self.group, next.cx.state);
        let last = self.places.position(group, self.ranking.limit - 1, state)?;
        if let (Some(reserve), Some(last)) = (&mut self.reserve, last)
            && (new.row.is_absent() || last < new.position.bytes())
        {
            if !new.row.is_absent() {
                reserve.add(group, new, state)?;
            }
            new = reserve.take_first(group, state)?;
        }
        let is_ahead = |other: &[u8]| new.row.is_absent() || other < new.position.bytes();
        match self.places.count(group, is_ahead, state)? {
            ahead if ahead <= hole => self.places.shift(group, ahead..=hole, new, change, next)?,
            ahead => self.places.shift(group, (hole..ahead).rev(), new, change, next)?,
        };
        Ok(())
    }

    /// A row, with the position that was last worked out.
    fn ranked(&mut self, row: Row<'_>) -> Ranked {
        let position = Packed::from_bytes(&self.position);
        Ranked { position, row: Packed::new(Some(row), &mut self.buffer) }
    }

    /// Deletes the present group, which expired at `end`. Unless it must go `at_once`, its reserve
    /// may take several sweeps. Returns whether all of it is gone.
    fn forget(&mut self, end: Timestamp, at_once: bool, next: &mut Next<'_, '_>) -> Outcome<bool> {
        let places = self.places.clear(&self.group, end, next)?;
        self.ledger.allowance.update(|allowance| allowance.saturating_sub(places as usize));
        let (group, state) = (&*self.group, next.cx.state);
        let is_gone = match &mut self.reserve {
            Some(reserve) => reserve.clear(group, || at_once || self.ledger.spend(), state)?,
            None => true,
        };
        if let Some(ages) = &mut self.ages {
            ages.set(group, (!is_gone).then_some(EXPIRED), state)?;
        }
        Ok(is_gone)
    }

    fn sweep(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        while let Some(ages) = &mut self.ages
            && let Some(end) = ages.take_expired(&mut self.group, next.cx.state)?
            && self.forget(end, false, next)?
        {}
        Ok(())
    }
}

impl Operator for Rank {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        self.group.clear();
        key::write(change.key, &mut self.group);
        let Some(ages) = &mut self.ages else { return self.apply(change, next).map(drop) };
        let now = ages.observe(change.time, next.cx.frontier);
        let mut latest = ages.get(&self.group, next.cx.state)?;
        let mut is_live = true;
        if let Some(end) = latest.and_then(|latest| ages.end(latest, now)) {
            (latest, is_live) = (None, self.forget(end, change.row.is_some(), next)?);
        }
        if is_live
            && self.apply(change, next)?
            && let Some(ages) = &mut self.ages
        {
            ages.set(&self.group, latest.max(Some(change.time)), next.cx.state)?;
        }
        self.sweep(next)
    }

    fn advance(&mut self, idle: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        self.ages.iter_mut().for_each(|ages| ages.advance(idle, next.cx.frontier));
        self.sweep(next)
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        self.places.results.flush(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        let mut parts: Vec<&mut dyn Part> = vec![&mut self.places.results.store];
        parts.extend(self.reserve.as_mut().map(|it| &mut it.store as &mut dyn Part));
        parts.extend(self.ages.iter_mut().flat_map(Ages::parts));
        parts
    }
}
