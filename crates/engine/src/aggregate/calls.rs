//! The aggregate calls of a query, and the accumulators that they keep for a group.

use std::cmp::Ordering;
use std::ops::Range;

use weir_functions::{Accumulator, Aggregate, EvalError};
use weir_plan::{RelationKind, WindowShape};
use weir_types::pack::Corrupt;
use weir_types::{Arena, Value};

use crate::BuildError;
use crate::expression::{Expression, Failures, Scope, describe};
use crate::flow::{Change, Outcome, Row};
use crate::state::Codec;
use crate::table::Content;

/// An accumulator for each call.
pub(crate) type Totals = Box<[Accumulator]>;

pub(crate) struct Calls {
    pub(super) calls: Vec<Call>,
    /// Those of all the calls, one after another, each call's after its FILTER if it has one.
    arguments: Box<[Expression]>,
    has_filters: bool,
    /// Whether a group's rows can be taken in any order, and in parts.
    pub combines: bool,
}

pub(super) struct Call {
    pub function: Box<dyn Aggregate>,
    /// The positions of its arguments, and of its FILTER.
    pub arguments: Range<usize>,
    filter: Option<usize>,
    pub tally: Option<Tally>,
}

/// Why a call needs the number of times that each value is in a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tally {
    Distinct,
    /// To find the next least, or greatest, when a table's row takes the present one away.
    Extreme(Ordering),
}

/// What a change of a stream adds to a group.
pub(crate) enum Share<'a> {
    Arguments(Row<'a>),
    /// Rows that were combined before the shuffle.
    Totals(Totals),
}

impl Call {
    /// Its own of all the calls' arguments, if the row passes its FILTER.
    #[inline]
    pub fn own<'r, 'a>(&self, all: &'r [Value<'a>]) -> Option<&'r [Value<'a>]> {
        let passes = self.filter.is_none_or(|at| all[at] == Value::Boolean(true));
        passes.then(|| &all[self.arguments.clone()])
    }
}

impl Calls {
    pub fn new(aggregate: &weir_plan::Aggregate) -> Result<Self, BuildError> {
        let of_table = aggregate.input.kind() == RelationKind::Table;
        // Sessions merge and change their keys, so each holds its values itself.
        let merges =
            aggregate.window.is_some_and(|it| matches!(it.shape, WindowShape::Session { .. }));
        let (mut calls, mut arguments) = (Vec::new(), Vec::new());
        for call in &aggregate.calls {
            let described = describe(&call.arguments);
            let function = match call.distinct && merges {
                true => weir_functions::count_distinct(&described)?,
                false => weir_functions::aggregate(&call.function, &described)?,
            };
            let extreme = function.extreme().filter(|_| of_table).map(Tally::Extreme);
            let tally = extreme.or((call.distinct && !merges).then_some(Tally::Distinct));
            let filter = call.filter.as_ref().map(|_| arguments.len());
            arguments.extend(call.filter.as_ref().map(Expression::compile).transpose()?);
            let compile = if tally.is_some() { Expression::key } else { Expression::compile };
            let first = arguments.len();
            for argument in &call.arguments {
                arguments.push(compile(argument)?);
            }
            calls.push(Call { function, arguments: first..arguments.len(), filter, tally });
        }
        let is_order_free = |it: &Call| it.tally.is_none() && it.function.is_order_free();
        Ok(Self {
            has_filters: calls.iter().any(|call| call.filter.is_some()),
            combines: aggregate.ttl.is_none() && calls.iter().all(is_order_free),
            calls,
            arguments: arguments.into(),
        })
    }

    pub(super) fn start(&self) -> Totals {
        self.calls.iter().map(|call| call.function.start()).collect()
    }

    /// The totals whose results are `row`.
    pub(super) fn seeded(&self, row: Row<'_>, failures: &Failures) -> Totals {
        let mut totals = self.start();
        for ((call, total), result) in self.calls.iter().zip(&mut totals).zip(row) {
            failures.absorb(call.function.seed(total, result));
        }
        totals
    }

    /// Those of a call whose FILTER fails are not evaluated, since it may guard them.
    #[inline]
    pub(super) fn arguments<'a>(&'a self, scope: &Scope<'a, '_>, arena: &'a Arena) -> Row<'a> {
        if !self.has_filters {
            return scope.values(&self.arguments);
        }
        let all = arena.alloc_slice_fill_copy(self.arguments.len(), Value::Null);
        for call in &self.calls {
            call.filter.inspect(|&at| all[at] = self.arguments[at].value(scope));
            if call.own(all).is_some() {
                call.arguments.clone().for_each(|at| all[at] = self.arguments[at].value(scope));
            }
        }
        all
    }

    #[inline]
    pub(super) fn share<'a>(
        &'a self,
        change: &Change<'a>,
        failures: &Failures,
    ) -> Outcome<Share<'a>> {
        Ok(match change.row {
            Some(_) => {
                Share::Arguments(self.arguments(&Scope::new(change, failures), change.arena))
            }
            None => Share::Totals(self.read(&mut change.note.get(1..).ok_or(Corrupt)?)?),
        })
    }

    #[inline]
    pub(super) fn add(&self, totals: &mut Totals, share: &Share<'_>, failures: &Failures) {
        match share {
            Share::Arguments(all) => {
                self.each(totals, all, failures, |call, total, own| call.function.add(total, own));
            }
            Share::Totals(later) => self.merge(totals, later, failures),
        }
    }

    /// Adds a row whose `serial` number says when it came, for totals that will be merged.
    pub(super) fn add_at(
        &self,
        totals: &mut Totals,
        change: &Change<'_>,
        serial: i64,
        failures: &Failures,
    ) {
        let all = self.arguments(&Scope::new(change, failures), change.arena);
        self.each(totals, all, failures, |call, total, own| {
            call.function.add_at(total, own, serial)
        });
    }

    pub(super) fn merge(&self, totals: &mut Totals, later: &Totals, failures: &Failures) {
        for ((call, total), later) in self.calls.iter().zip(totals).zip(later) {
            failures.absorb(call.function.merge(total, later));
        }
    }

    /// Gives each call that takes the row its own arguments.
    #[inline]
    pub(super) fn each(
        &self,
        totals: &mut Totals,
        all: Row<'_>,
        failures: &Failures,
        apply: impl Fn(&Call, &mut Accumulator, Row<'_>) -> Result<(), EvalError>,
    ) {
        for (call, total) in self.calls.iter().zip(totals) {
            if let Some(own) = call.own(all) {
                failures.absorb(apply(call, total, own));
            }
        }
    }

    pub(super) fn results<'a>(
        &self,
        totals: &Totals,
        arena: &'a Arena,
        failures: &Failures,
    ) -> Row<'a> {
        let result = |index: usize| -> Value<'a> {
            failures.absorb(self.calls[index].function.result(&totals[index], arena))
        };
        arena.alloc_slice_fill_with(totals.len(), result)
    }
}

impl Codec for Calls {
    type Value = Totals;

    fn write(&self, totals: &Totals, out: &mut Vec<u8>) {
        for (call, total) in self.calls.iter().zip(totals) {
            call.function.write(total, out);
        }
    }

    fn read(&self, input: &mut &[u8]) -> Result<Totals, Corrupt> {
        let mut totals = Vec::with_capacity(self.calls.len());
        for call in &self.calls {
            totals.push(call.function.read(input)?);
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
