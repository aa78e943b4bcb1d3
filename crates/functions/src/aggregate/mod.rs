//! Aggregate functions: what the engine sees of them, and what each implements.

mod arrival;
mod canonical;
mod collect;
mod distinct;
mod held;
mod percentile;
mod rank;
mod state;
mod statistics;
mod sum;

use std::cmp::Ordering;

use weir_types::pack::Corrupt;
use weir_types::{Arena, Value, limits};

pub use self::collect::count_distinct;
pub use self::state::Accumulator;
use self::state::{State, Stored};
use crate::library::{Function, Library};
use crate::{Argument, EvalError, Kind, Signature};

pub(crate) fn declare(library: &mut Library) {
    library.section(
        "Aggregates",
        &[
            sum::declare,
            statistics::declare,
            distinct::declare,
            percentile::declare,
            rank::declare,
            arrival::declare,
            collect::declare,
        ],
    );
}

type Done = Result<(), EvalError>;

const UNSEEDABLE: EvalError = EvalError("the aggregate keeps more than its result");

/// An aggregate function, compiled for one call site. `arguments` are all those of the call.
pub trait Aggregate: Send {
    /// The state of a group that has no rows.
    fn start(&self) -> Accumulator;

    /// After an error the state is as it was.
    fn add(&self, state: &mut Accumulator, arguments: &[Value<'_>]) -> Done {
        self.add_at(state, arguments, 0)
    }

    /// Adds a row with a number that grows from row to row, so that states which took their rows in
    /// turns, as sessions do, can be merged in the order of arrival.
    fn add_at(&self, state: &mut Accumulator, arguments: &[Value<'_>], sequence: i64) -> Done;

    /// Undoes an `add` of the same arguments.
    fn retract(&self, state: &mut Accumulator, arguments: &[Value<'_>]) -> Done;

    /// Takes in the rows of `later`, as if they had been added after those of `state`.
    fn merge(&self, state: &mut Accumulator, later: &Accumulator) -> Done;

    fn result<'a>(&self, state: &Accumulator, arena: &'a Arena) -> Result<Value<'a>, EvalError>;

    fn retracts(&self) -> bool;

    /// Set if its result is the least value, or the greatest. It cannot undo that one, but a caller
    /// that has the others can start it again from the next.
    fn extreme(&self) -> Option<Ordering>;

    /// Turns the state of a group with no rows into one whose result is `result`, and which goes
    /// on as the state that gave that result would. It fails if the result says too little.
    fn seed(&self, state: &mut Accumulator, result: &Value<'_>) -> Done;

    fn is_seedable(&self) -> bool {
        self.seed(&mut self.start(), &Value::Null).is_ok()
    }

    /// Whether the result is the same, but for the rounding of doubles, in whatever order rows are
    /// added and states merged.
    fn is_order_free(&self) -> bool;

    fn write(&self, state: &Accumulator, out: &mut Vec<u8>);

    /// Takes a state from the front of `input`.
    fn read(&self, input: &mut &[u8]) -> Result<Accumulator, Corrupt>;
}

/// An aggregate over its own type of state.
trait Fold: Send + 'static {
    type State: State;
    const RETRACTS: bool = false;

    fn is_order_free(&self) -> bool {
        false
    }

    fn add(&self, state: &mut Self::State, row: Row<'_, '_>) -> Done;

    fn retract(&self, _: &mut Self::State, _: Row<'_, '_>) -> Done {
        Err(EvalError("the aggregate cannot undo a row, so it cannot read a table"))
    }

    fn extreme(&self) -> Option<Ordering> {
        None
    }

    fn seed(&self, _: &mut Self::State, _: &Value<'_>) -> Done {
        Err(UNSEEDABLE)
    }

    /// Adds a row for each of `values`, which is all its arguments.
    fn add_each(&self, state: &mut Self::State, values: &[Value<'_>]) -> Done {
        values.chunks(1).try_for_each(|arguments| self.add(state, Row { arguments, sequence: 0 }))
    }

    fn merge(&self, state: &mut Self::State, later: &Self::State) -> Done;

    fn result<'a>(&self, state: &Self::State, arena: &'a Arena) -> Result<Value<'a>, EvalError>;
}

#[derive(Clone, Copy)]
struct Row<'r, 'a> {
    arguments: &'r [Value<'a>],
    sequence: i64,
}

impl<'a> Row<'_, 'a> {
    /// The first argument.
    #[inline]
    fn value(&self) -> &Value<'a> {
        self.arguments.first().unwrap_or(&Value::Null)
    }
}

impl<F: Fold> Aggregate for F {
    fn start(&self) -> Accumulator {
        F::State::default().wrap()
    }

    fn add(&self, state: &mut Accumulator, arguments: &[Value<'_>]) -> Done {
        self.add_at(state, arguments, 0)
    }

    #[inline]
    fn add_at(&self, state: &mut Accumulator, arguments: &[Value<'_>], sequence: i64) -> Done {
        Fold::add(self, State::of_mut(state), Row { arguments, sequence })
    }

    fn retract(&self, state: &mut Accumulator, arguments: &[Value<'_>]) -> Done {
        Fold::retract(self, State::of_mut(state), Row { arguments, sequence: 0 })
    }

    fn merge(&self, state: &mut Accumulator, later: &Accumulator) -> Done {
        Fold::merge(self, State::of_mut(state), State::of(later))
    }

    fn result<'a>(&self, state: &Accumulator, arena: &'a Arena) -> Result<Value<'a>, EvalError> {
        Fold::result(self, State::of(state), arena)
    }

    fn retracts(&self) -> bool {
        F::RETRACTS
    }

    fn extreme(&self) -> Option<Ordering> {
        Fold::extreme(self)
    }

    fn seed(&self, state: &mut Accumulator, result: &Value<'_>) -> Done {
        Fold::seed(self, State::of_mut(state), result)
    }

    fn is_order_free(&self) -> bool {
        Fold::is_order_free(self)
    }

    fn write(&self, state: &Accumulator, out: &mut Vec<u8>) {
        F::State::of(state).write(out);
    }

    fn read(&self, input: &mut &[u8]) -> Result<Accumulator, Corrupt> {
        F::State::read(input).map(State::wrap)
    }
}

impl Library {
    fn aggregate(&mut self, name: &'static str, description: &'static str) -> &mut Function {
        self.add(Kind::Aggregate, name, description)
    }
}

/// Those of an array. NULL has none.
fn elements<'a>(array: &Value<'a>) -> &'a [Value<'a>] {
    if let Value::Array(elements) = array { elements } else { &[] }
}

/// The literal INT among a call's later arguments, which says how many values to keep.
fn constant_count(arguments: &[Argument]) -> Option<i32> {
    arguments.iter().skip(1).rev().find_map(|argument| {
        match argument.literal()?.get(&Arena::new()) {
            Value::Int(count) => Some(count),
            _ => None,
        }
    })
}

/// The count of a call that has passed `check_count`.
fn count(arguments: &[Argument]) -> usize {
    constant_count(arguments).unwrap_or(1) as usize
}

fn check_count(_: &mut Signature, arguments: &[Argument]) -> Result<(), String> {
    let most = limits::GENERATED_ELEMENTS;
    match constant_count(arguments) {
        Some(count) if (1..=most as i32).contains(&count) => Ok(()),
        _ => Err(format!("the number of values to keep must be from 1 to {most}")),
    }
}
