//! ORDER BY: keeps the first rows so far, and no more of them than the limit.

use std::collections::BTreeMap;

use weir_engine::{Evaluator, write_sorted};
use weir_plan::SortKey;
use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Value};

use super::{ENTRY_BYTES, evaluator};
use crate::Error;
use crate::wire::Row;

pub(super) struct Sorter {
    parts: Vec<Part>,
    limit: u64,
    /// Packed rows, by bytes that sort as they do. Those end in a count, so that no two are equal.
    rows: BTreeMap<Box<[u8]>, Box<[u8]>>,
    added: u64,
    size: usize,
    position: Vec<u8>,
}

struct Part {
    value: Evaluator,
    descending: bool,
    nulls_first: bool,
}

impl Sorter {
    pub fn new(order: &[SortKey], limit: u64) -> Result<Self, Error> {
        let part = |&SortKey { ref value, descending, nulls_first }: &SortKey| {
            Ok(Part { value: evaluator(value)?, descending, nulls_first })
        };
        let parts = order.iter().map(part).collect::<Result<_, Error>>()?;
        Ok(Self { parts, limit, rows: BTreeMap::new(), added: 0, size: 0, position: Vec::new() })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// `shown` is called only for a row that is among the first.
    pub fn add<'a>(
        &mut self,
        row: &Row<'_>,
        arena: &Arena,
        shown: impl FnOnce() -> &'a [Value<'a>],
    ) {
        self.position.clear();
        for Part { value, descending, nulls_first } in &self.parts {
            write_sorted(row.eval(value, arena), *descending, *nulls_first, &mut self.position);
        }
        self.position.extend(self.added.to_be_bytes());
        self.added += 1;
        if self.rows.len() as u64 >= self.limit {
            let last = self.rows.last_entry().filter(|last| **last.key() > *self.position);
            let Some((position, packed)) = last.map(|last| last.remove_entry()) else { return };
            self.size -= size(&position, &packed);
        }
        let mut packed = Vec::new();
        pack::write_row(shown(), &mut packed);
        self.size += size(&self.position, &packed);
        self.rows.insert(self.position.as_slice().into(), packed.into());
    }

    /// Takes out the first row, of which there must be one.
    pub fn take<'a>(&mut self, arena: &'a Arena) -> Result<&'a [Value<'a>], Corrupt> {
        let (position, packed) = self.rows.pop_first().ok_or(Corrupt)?;
        self.size -= size(&position, &packed);
        pack::read_row(&mut &*arena.alloc_slice_copy(&packed), arena)
    }
}

fn size(position: &[u8], packed: &[u8]) -> usize {
    ENTRY_BYTES + position.len() + packed.len()
}
