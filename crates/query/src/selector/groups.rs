//! GROUP BY and aggregates: a state for each group, and never the rows.

use std::collections::{BTreeMap, BTreeSet};

use weir_engine::Evaluator;
use weir_functions::{Accumulator, Aggregate, EvalError};
use weir_plan::Call;
use weir_sql::Grouping;
use weir_types::{Arena, Timestamp, Value, key};

use super::{ENTRY_BYTES, evaluator, evaluators};
use crate::wire::Row;
use crate::{Error, ErrorKind};

pub(super) struct Groups {
    key: Vec<Evaluator>,
    calls: Vec<Compiled>,
    having: Option<Evaluator>,
    /// By canonical key.
    totals: BTreeMap<Box<[u8]>, Box<[Total]>>,
    size: usize,
    encoded: Vec<u8>,
}

struct Compiled {
    name: String,
    function: Box<dyn Aggregate>,
    arguments: Vec<Evaluator>,
    filter: Option<Evaluator>,
    distinct: bool,
}

/// What one call has made of one group's rows.
struct Total {
    accumulator: Accumulator,
    /// The arguments that DISTINCT has let through, encoded as keys.
    seen: BTreeSet<Box<[u8]>>,
    seen_size: usize,
}

impl Groups {
    pub fn new(Grouping { key, calls, having }: &Grouping) -> Result<Self, Error> {
        let mut groups = Self {
            key: evaluators(key)?,
            calls: calls.iter().map(Compiled::new).collect::<Result<_, _>>()?,
            having: having.as_ref().map(evaluator).transpose()?,
            totals: BTreeMap::new(),
            size: 0,
            encoded: Vec::new(),
        };
        if key.is_empty() {
            let totals = start(&groups.calls);
            groups.size = size(&[], &totals);
            groups.totals.insert(Box::default(), totals);
        }
        Ok(groups)
    }

    /// It is zero only when there is no group.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn add(&mut self, row: &Row<'_>, arena: &Arena) -> Result<(), Error> {
        self.encoded.clear();
        key::write(row.eval_all(&self.key, arena), &mut self.encoded);
        let totals = match self.totals.get_mut(self.encoded.as_slice()) {
            Some(totals) => totals,
            None => {
                let totals = start(&self.calls);
                self.size += size(&self.encoded, &totals);
                self.totals.entry(self.encoded.as_slice().into()).or_insert(totals)
            }
        };
        for (call, total) in self.calls.iter().zip(totals) {
            self.size -= total.size();
            call.add(total, row, arena, &mut self.encoded).map_err(|error| call.failure(error))?;
            self.size += total.size();
        }
        Ok(())
    }

    /// Takes out the first group, and gives its row if that passes HAVING.
    pub fn take<'a>(&mut self, arena: &'a Arena) -> Result<Option<Row<'a>>, Error> {
        let Some((key, totals)) = self.totals.pop_first() else { return Ok(None) };
        self.size -= size(&key, &totals);
        let values = arena.alloc_slice_fill_copy(totals.len(), Value::Null);
        for ((value, call), total) in values.iter_mut().zip(&self.calls).zip(&totals) {
            let result = call.function.result(&total.accumulator, arena);
            *value = result.map_err(|error| call.failure(error))?;
        }
        let key = key::read(&mut &*arena.alloc_slice_copy(&key), self.key.len(), arena)?;
        let row = Row { key, window: None, values, timestamp: Timestamp::MIN };
        Ok(Some(row).filter(|row| row.passes(self.having.as_ref(), arena)))
    }
}

impl Compiled {
    fn new(call: &Call) -> Result<Self, Error> {
        let arguments = weir_engine::describe(&call.arguments);
        let function = weir_functions::aggregate(&call.function, &arguments);
        Ok(Self {
            name: call.function.clone(),
            function: function.map_err(|error| ErrorKind::BadStatement.because(error))?,
            arguments: evaluators(&call.arguments)?,
            filter: call.filter.as_ref().map(evaluator).transpose()?,
            distinct: call.distinct,
        })
    }

    fn add(
        &self,
        total: &mut Total,
        row: &Row<'_>,
        arena: &Arena,
        encoded: &mut Vec<u8>,
    ) -> Result<(), EvalError> {
        if !row.passes(self.filter.as_ref(), arena) {
            return Ok(());
        }
        let arguments = row.eval_all(&self.arguments, arena);
        if self.distinct {
            encoded.clear();
            key::write(arguments, encoded);
            if total.seen.contains(encoded.as_slice()) {
                return Ok(());
            }
            // A set's first node has room for a dozen.
            total.seen_size +=
                encoded.len() + ENTRY_BYTES * if total.seen.is_empty() { 3 } else { 1 };
            total.seen.insert(encoded.as_slice().into());
        }
        self.function.add(&mut total.accumulator, arguments)
    }

    /// No dead letter or counter would tell of a total that is wrong, so the query fails.
    fn failure(&self, error: EvalError) -> Error {
        ErrorKind::BadStatement.because(format_args!("{} has failed: {error}", self.name))
    }
}

impl Total {
    fn size(&self) -> usize {
        size_of::<Self>() + self.accumulator.heap_size() + self.seen_size
    }
}

/// The totals of a group that has no rows.
fn start(calls: &[Compiled]) -> Box<[Total]> {
    let total = |call: &Compiled| Total {
        accumulator: call.function.start(),
        seen: BTreeSet::new(),
        seen_size: 0,
    };
    calls.iter().map(total).collect()
}

fn size(key: &[u8], totals: &[Total]) -> usize {
    ENTRY_BYTES + key.len() + totals.iter().map(Total::size).sum::<usize>()
}
