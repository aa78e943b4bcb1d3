//! Aggregates: the accumulators of a group, and the operator for groups without windows.

mod combine;
mod regroup;
mod sessions;
mod windows;

use std::rc::Rc;

use weir_functions::{Accumulator, Aggregate, EvalError};
use weir_plan::Call;
use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Value, key};

pub(crate) use combine::{Combine, Panes};
pub(crate) use regroup::Regroup;
pub(crate) use sessions::{SessionRules, Sessions};
pub(crate) use windows::{Hops, TimeWindows, WindowRules};

use crate::BuildError;
use crate::expression::{Expression, Failures, Scope, compile_all, describe};
use crate::flow::{Change, Next, Operator, Outcome, Row, Side};
use crate::state::{Codec, Id, Opener, Part};
use crate::table::{Content, Results, Shape};

/// An accumulator for each call.
pub(crate) type Totals = Box<[Accumulator]>;

/// The aggregate calls of a query.
pub(crate) struct Calls {
    /// Each with the number of its arguments.
    functions: Vec<(Box<dyn Aggregate>, usize)>,
    /// Those of all the calls, one after another.
    arguments: Box<[Expression]>,
}

/// What a change of a stream adds to a group.
pub(crate) enum Share<'a> {
    Arguments(Row<'a>),
    /// Rows that were combined before the shuffle.
    Totals(Totals),
}

impl Calls {
    pub fn new(calls: &[Call]) -> Result<Self, BuildError> {
        let function = |Call { function, arguments }: &Call| {
            Ok((weir_functions::aggregate(function, &describe(arguments))?, arguments.len()))
        };
        let arguments: Vec<_> = calls.iter().flat_map(|call| call.arguments.clone()).collect();
        Ok(Self {
            functions: calls.iter().map(function).collect::<Result<_, BuildError>>()?,
            arguments: compile_all(&arguments)?,
        })
    }

    pub fn is_order_free(&self) -> bool {
        self.functions.iter().all(|(function, _)| function.is_order_free())
    }

    fn start(&self) -> Totals {
        self.functions.iter().map(|(function, _)| function.start()).collect()
    }

    #[inline]
    fn share<'a>(&'a self, change: &Change<'a>, failures: &Failures) -> Outcome<Share<'a>> {
        Ok(match change.row {
            Some(_) => Share::Arguments(Scope::new(change, failures).values(&self.arguments)),
            None => Share::Totals(self.read(&mut change.note.get(1..).ok_or(Corrupt)?)?),
        })
    }

    #[inline]
    fn add(&self, totals: &mut Totals, share: &Share<'_>, failures: &Failures) {
        match share {
            Share::Arguments(all) => self.each(totals, all, failures, <dyn Aggregate>::add),
            Share::Totals(later) => self.merge(totals, later, failures),
        }
    }

    /// Adds a row whose `serial` number says when it came, for totals that will be merged.
    fn add_at(&self, totals: &mut Totals, change: &Change<'_>, serial: i64, failures: &Failures) {
        let arguments = Scope::new(change, failures).values(&self.arguments);
        self.each(totals, arguments, failures, |function, total, own| {
            function.add_at(total, own, serial)
        });
    }

    fn merge(&self, totals: &mut Totals, later: &Totals, failures: &Failures) {
        for (((function, _), total), later) in self.functions.iter().zip(totals).zip(later) {
            failures.absorb(function.merge(total, later));
        }
    }

    /// Gives each call its own arguments.
    #[inline]
    fn each(
        &self,
        totals: &mut Totals,
        mut arguments: Row<'_>,
        failures: &Failures,
        apply: impl Fn(&(dyn Aggregate + 'static), &mut Accumulator, Row<'_>) -> Result<(), EvalError>,
    ) {
        for ((function, count), total) in self.functions.iter().zip(totals) {
            let (own, rest) = arguments.split_at(*count);
            failures.absorb(apply(&**function, total, own));
            arguments = rest;
        }
    }

    fn results<'a>(&self, totals: &Totals, arena: &'a Arena, failures: &Failures) -> Row<'a> {
        let result = |index: usize| -> Value<'a> {
            failures.absorb(self.functions[index].0.result(&totals[index], arena))
        };
        arena.alloc_slice_fill_with(totals.len(), result)
    }
}

impl Codec for Calls {
    type Value = Totals;

    fn write(&self, totals: &Totals, out: &mut Vec<u8>) {
        for ((function, _), total) in self.functions.iter().zip(totals) {
            function.write(total, out);
        }
    }

    fn read(&self, input: &mut &[u8]) -> Result<Totals, Corrupt> {
        let mut totals = Vec::with_capacity(self.functions.len());
        for (function, _) in &self.functions {
            totals.push(function.read(input)?);
        }
        Ok(totals.into())
    }

    #[inline]
    fn heap_size(&self, totals: &Totals) -> usize {
        size_of_val(&**totals) + totals.iter().map(Accumulator::heap_size).sum::<usize>()
    }
}

impl Content for Calls {
    fn row<'a>(
        &self,
        totals: &'a Totals,
        arena: &'a Arena,
        failures: &Failures,
    ) -> Result<Option<Row<'a>>, Corrupt> {
        Ok(Some(self.results(totals, arena, failures)))
    }

    /// A group that has been emptied remains.
    fn is_vacant(&self, _: &Totals) -> bool {
        false
    }
}

impl Results<Calls> {
    #[inline]
    fn add(
        &mut self,
        id: Id,
        change: &Change<'_>,
        share: &Share<'_>,
        next: &mut Next<'_, '_>,
    ) -> Outcome {
        let failures = next.failures;
        self.update(id, change, next, Calls::start, |calls, entry| {
            entry.time = entry.time.max(change.time);
            calls.add(&mut entry.content, share, failures);
        })
    }
}

/// Aggregates without windows.
pub(crate) struct Groups {
    shape: Rc<Shape<Calls>>,
    results: Results<Calls>,
    /// The input is a table, and a change's note is the row that leaves its group.
    retracts: bool,
    key: Vec<u8>,
}

impl Groups {
    pub fn open(shape: Rc<Shape<Calls>>, retracts: bool, opener: &mut Opener<'_>) -> Outcome<Self> {
        let results = Results::open(shape.clone(), opener)?;
        Ok(Self { shape, results, retracts, key: Vec::new() })
    }
}

impl Operator for Groups {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let (calls, failures) = (&self.shape.content, next.failures);
        self.key.clear();
        key::write(change.key, &mut self.key);
        let id = self.results.store.place(&self.key, next.cx.state)?;
        if !self.retracts {
            return self.results.add(id, change, &calls.share(change, failures)?, next);
        }
        let old =
            (!change.note.is_empty()).then(|| pack::read_row(&mut { change.note }, change.arena));
        let arguments = |row| Scope::new(change, failures).with_row(row).values(&calls.arguments);
        let (old, new) = (old.transpose()?.map(arguments), change.row.map(arguments));
        self.results.update(id, change, next, Calls::start, |calls, entry| {
            entry.time = entry.time.max(change.time);
            if let Some(old) = old {
                calls.each(&mut entry.content, old, failures, <dyn Aggregate>::retract);
            }
            if let Some(new) = new {
                calls.each(&mut entry.content, new, failures, <dyn Aggregate>::add);
            }
        })
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        self.results.flush(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.results.store]
    }
}
