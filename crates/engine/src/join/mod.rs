//! Joins, and the row that two sides make.

mod foreign_key;
mod lookup;
mod stream_table;
mod streams;
mod tables;

use weir_plan::JoinKind;
use weir_types::{Arena, Value};

pub(crate) use foreign_key::{Answers, Match, Refer, Settle};
pub use lookup::BROADCAST_ROWS;
pub(crate) use lookup::Lookup;
pub(crate) use stream_table::StreamTable;
pub(crate) use streams::{StreamRules, Streams};
pub(crate) use tables::Tables;

use crate::flow::{Row, Side};

/// The kind of a join, and how many columns its sides have.
#[derive(Clone, Copy)]
pub(crate) struct Sides {
    pub kind: JoinKind,
    pub widths: [usize; 2],
}

impl Sides {
    /// Whether a row of `side` is a result even without a match.
    fn keeps(&self, side: Side) -> bool {
        matches!(
            (self.kind, side),
            (JoinKind::Full, _) | (JoinKind::Left, Side::Left) | (JoinKind::Right, Side::Right)
        )
    }

    /// The result of a left and a right row, if they have one.
    #[inline]
    fn row<'a>(&self, rows: [Option<Row<'a>>; 2], arena: &'a Arena) -> Option<Row<'a>> {
        let exists = match rows {
            [Some(_), Some(_)] => true,
            [Some(_), None] => self.keeps(Side::Left),
            [None, Some(_)] => self.keeps(Side::Right),
            [None, None] => false,
        };
        exists.then(|| {
            let joined = arena.alloc_slice_fill_copy(self.widths[0] + self.widths[1], Value::Null);
            let halves: [_; 2] = joined.split_at_mut(self.widths[0]).into();
            for (half, row) in halves.into_iter().zip(rows) {
                half.iter_mut().zip(row.unwrap_or_default()).for_each(|(to, from)| *to = *from);
            }
            &*joined
        })
    }
}
