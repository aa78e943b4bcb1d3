//! The top rows of each group: a table of results with an entry for each place that is taken.

use std::rc::Rc;

use weir_types::pack::Corrupt;
use weir_types::{Arena, Timestamp, Value, key};

use super::Ranking;
use crate::State;
use crate::expression::Failures;
use crate::flow::{Change, Next, Outcome, Row};
use crate::state::{Codec, Opener, Packed, Rows};
use crate::table::{Content, Entry, Results, Shape};

/// A row and its position. Both are empty in a place that is vacant.
#[derive(Default)]
pub(crate) struct Ranked {
    pub position: Packed,
    pub row: Packed,
}

pub(crate) struct RankedRows;

impl Codec for RankedRows {
    type Value = Ranked;

    fn write(&self, value: &Ranked, out: &mut Vec<u8>) {
        Rows.write(&value.position, out);
        Rows.write(&value.row, out);
    }

    fn read(&self, input: &mut &[u8]) -> Result<Ranked, Corrupt> {
        Ok(Ranked { position: Rows.read(input)?, row: Rows.read(input)? })
    }

    fn heap_size(&self, value: &Ranked) -> usize {
        Rows.heap_size(&value.position) + Rows.heap_size(&value.row)
    }
}

impl Content for RankedRows {
    fn row<'a>(
        &self,
        value: &'a Ranked,
        arena: &'a Arena,
        _: &Failures,
    ) -> Result<Option<Row<'a>>, Corrupt> {
        value.row.row(arena)
    }

    fn is_vacant(&self, value: &Ranked) -> bool {
        value.row.is_absent()
    }
}

/// Places count from 0, and a group's are taken in order.
pub(super) struct Places {
    pub results: Results<RankedRows>,
    limit: u32,
    is_numbered: bool,
    key: Vec<u8>,
}

impl Places {
    pub fn open(
        shape: Rc<Shape<RankedRows>>,
        &Ranking { limit, is_numbered, .. }: &Ranking,
        opener: &mut Opener<'_>,
    ) -> Outcome<Self> {
        let results = Results::open(shape, opener)?;
        Ok(Self { results, limit, is_numbered, key: Vec::new() })
    }

    #[inline]
    fn address(&mut self, group: &[u8], place: u32) {
        group.clone_into(&mut self.key);
        if self.is_numbered {
            key::write(&[Value::BigInt(i64::from(place) + 1)], &mut self.key);
        }
    }

    /// The position of the row in a place, if it is taken.
    #[inline]
    pub fn position(
        &mut self,
        group: &[u8],
        place: u32,
        state: &dyn State,
    ) -> Outcome<Option<&[u8]>> {
        self.address(group, place);
        let id = self.results.store.get(&self.key, state)?;
        let ranked = id.and_then(|id| self.results.store.value(id)).map(|entry| &entry.content);
        Ok(ranked.filter(|it| !it.row.is_absent()).map(|it| it.position.bytes()))
    }

    /// How many places, from the first, have a position that `is_ahead`.
    #[inline]
    pub fn count(
        &mut self,
        group: &[u8],
        is_ahead: impl Fn(&[u8]) -> bool,
        state: &dyn State,
    ) -> Outcome<u32> {
        // Most rows get no place, so the last one is tried first.
        let (mut low, mut high, mut probe) = (0, self.limit, self.limit - 1);
        while low < high {
            if self.position(group, probe, state)?.is_some_and(&is_ahead) {
                low = probe + 1;
            } else {
                high = probe;
            }
            probe = low.midpoint(high);
        }
        Ok(low)
    }

    /// Puts `carried` in the first of `places`, the row from there in the next, and so on until
    /// one was vacant. Gives what the last one had.
    pub fn shift(
        &mut self,
        group: &[u8],
        places: impl Iterator<Item = u32>,
        mut carried: Ranked,
        cause: &Change<'_>,
        next: &mut Next<'_, '_>,
    ) -> Outcome<Ranked> {
        for place in places {
            self.address(group, place);
            let id = self.results.store.place(&self.key, next.cx.state)?;
            let headers = self.results.headers(cause, next);
            self.results.store.edit(id, |entry| {
                let entry = entry.get_or_insert_with(|| Entry::new(Ranked::default()));
                std::mem::swap(&mut entry.content, &mut carried);
                if entry.content.row.bytes() != carried.row.bytes() {
                    let time = entry.time.max(cause.time);
                    (entry.time, entry.pending, entry.headers) = (time, true, headers);
                }
            });
            self.results.changed(id, next)?;
            if carried.row.is_absent() {
                break;
            }
        }
        Ok(carried)
    }

    /// Makes all of a group's places vacant at `time`. Gives how many were taken.
    pub fn clear(
        &mut self,
        group: &[u8],
        time: Timestamp,
        next: &mut Next<'_, '_>,
    ) -> Outcome<u32> {
        let arena = Arena::new();
        let cause = Change { headers: Some(&[]), ..Change::new(&[], None, None, time, &arena) };
        let taken = self.count(group, |_| true, next.cx.state)?;
        for place in 0..taken {
            self.shift(group, place..=place, Ranked::default(), &cause, next)?;
        }
        Ok(taken)
    }
}
