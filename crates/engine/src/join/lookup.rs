//! Looks each row of a stream up in a broadcast table, by an expression and not by its key.

use std::rc::Rc;

use weir_types::Timestamp;

use super::StreamTable;
use crate::expression::Expression;
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{Ledger, Numbers, Opener, Part};

/// The most rows that a broadcast table may have, since every task stores them all.
pub const BROADCAST_ROWS: i64 = 100_000;

pub(crate) struct Lookup {
    join: StreamTable,
    key: Rc<[Expression]>,
    rows: Numbers<1>,
    ledger: Rc<Ledger>,
}

impl Lookup {
    pub fn open(
        join: StreamTable,
        key: Rc<[Expression]>,
        opener: &mut Opener<'_>,
    ) -> Outcome<Self> {
        Ok(Self { join, key, rows: Numbers::open(opener)?, ledger: opener.ledger.clone() })
    }
}

impl Operator for Lookup {
    fn push(&mut self, side: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        if side == Side::Left {
            let key = change.row.map_or(&[][..], |_| next.scope(change).values(&self.key));
            return self.join.probe(&Change { key, window: None, ..*change }, change, next);
        }
        let had_row = self.join.has_row(change, next.cx.state)?;
        let rows = self.rows.get()[0].max(0) + i64::from(change.row.is_some()) - i64::from(had_row);
        self.rows.set([rows]);
        self.ledger.overfull.set(rows > BROADCAST_ROWS);
        self.join.push(side, change, next)
    }

    fn advance(&mut self, idle: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        self.join.advance(idle, next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        let mut parts = self.join.parts();
        parts.push(&mut self.rows);
        parts
    }
}
