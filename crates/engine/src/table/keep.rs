//! Stores the rows of a table whose own state does not give them.

use std::rc::Rc;

use weir_types::Arena;
use weir_types::pack::Corrupt;

use super::{Content, Entry, KeyLayout, Results, Shape};
use crate::expression::Failures;
use crate::flow::{Change, Next, Operator, Outcome, Row, Side};
use crate::state::{Opener, Packed, Part, Rows};

impl Content for Rows {
    fn row<'a>(
        &self,
        value: &'a Packed,
        arena: &'a Arena,
        _: &Failures,
    ) -> Result<Option<Row<'a>>, Corrupt> {
        value.row(arena)
    }

    fn is_vacant(&self, value: &Packed) -> bool {
        value.is_absent()
    }
}

pub(crate) struct Keep {
    results: Results<Rows>,
    layout: KeyLayout,
    /// A filter comes before it, so a deletion counts only if there is a row to delete.
    filtered: bool,
    buffer: Vec<u8>,
}

impl Keep {
    pub fn open(
        shape: Rc<Shape<Rows>>,
        layout: KeyLayout,
        filtered: bool,
        opener: &mut Opener<'_>,
    ) -> Outcome<Self> {
        Ok(Self { results: Results::open(shape, opener)?, layout, filtered, buffer: Vec::new() })
    }
}

impl Operator for Keep {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let row = Packed::new(change.row, &mut self.buffer);
        let key = self.layout.write(change, &mut self.buffer);
        let headers = self.results.headers(change, next);
        let store = &mut self.results.store;
        let mut shown = true;
        if self.filtered {
            let old = store.get(key, next.cx.state)?.and_then(|id| store.value(id));
            if old.is_none() && row.is_absent() {
                return Ok(());
            }
            shown = old.is_some_and(|old| old.shown);
        }
        let entry = Entry { time: change.time, shown, pending: true, headers, ..Entry::new(row) };
        let id = store.set(key, Some(entry));
        self.results.changed(id, next)
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        self.results.flush(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.results.store]
    }
}
