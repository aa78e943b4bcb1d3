//! Joins two tables on their key. One entry holds both sides, and so gives the result.

use std::rc::Rc;

use weir_types::Arena;
use weir_types::pack::Corrupt;

use super::Sides;
use crate::expression::Failures;
use crate::flow::{Change, Next, Operator, Outcome, Row, Side};
use crate::state::{Codec, Opener, Packed, Part, Stamped, StampedRows};
use crate::table::{Content, Entry, KeyLayout, Results, Shape};

impl Codec for Sides {
    type Value = [Stamped; 2];

    fn write(&self, sides: &Self::Value, out: &mut Vec<u8>) {
        sides.iter().for_each(|side| StampedRows.write(side, out));
    }

    fn read(&self, input: &mut &[u8]) -> Result<Self::Value, Corrupt> {
        Ok([StampedRows.read(input)?, StampedRows.read(input)?])
    }

    fn heap_size(&self, sides: &Self::Value) -> usize {
        sides.iter().map(|side| StampedRows.heap_size(side)).sum()
    }
}

impl Content for Sides {
    fn row<'a>(
        &self,
        [left, right]: &'a Self::Value,
        arena: &'a Arena,
        _: &Failures,
    ) -> Result<Option<Row<'a>>, Corrupt> {
        Ok(Sides::row(self, [left.row.row(arena)?, right.row.row(arena)?], arena))
    }

    fn is_vacant(&self, sides: &Self::Value) -> bool {
        sides.iter().all(|side| side.row.is_absent())
    }
}

pub(crate) struct Tables {
    results: Results<Sides>,
    layout: KeyLayout,
    buffer: Vec<u8>,
}

impl Tables {
    pub fn open(
        shape: Rc<Shape<Sides>>,
        layout: KeyLayout,
        opener: &mut Opener<'_>,
    ) -> Outcome<Self> {
        Ok(Self { results: Results::open(shape, opener)?, layout, buffer: Vec::new() })
    }
}

impl Operator for Tables {
    fn push(&mut self, side: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let row = Packed::new(change.row, &mut self.buffer);
        let key = self.layout.write(change, &mut self.buffer);
        let id = self.results.store.place(key, next.cx.state)?;
        let edit = |_: &Sides, entry: &mut Entry<[Stamped; 2]>| {
            entry.content[side as usize] = Stamped { row, time: change.time, mark: 0 };
            let other = &entry.content[side.other() as usize];
            entry.time = change.time;
            if !other.row.is_absent() {
                entry.time = change.time.max(other.time);
                entry.insists = true;
            }
        };
        self.results.update(id, change, next, |_| Default::default(), edit)
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        self.results.flush(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.results.store]
    }
}
