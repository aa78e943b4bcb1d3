//! Aggregate functions.

use weir_types::pack::Corrupt;
use weir_types::{Arena, Value};

use crate::EvalError;
use crate::library::Library;

/// An aggregate function, compiled for one call site. `arguments` are all those of the call.
pub trait Aggregate: Send {
    /// The state of a group that has no rows.
    fn start(&self) -> Accumulator;
    /// After an error the state is as it was.
    fn add(&self, state: &mut Accumulator, arguments: &[Value<'_>]) -> Result<(), EvalError>;
    /// Undoes an `add` of the same arguments.
    fn retract(&self, state: &mut Accumulator, arguments: &[Value<'_>]) -> Result<(), EvalError>;
    /// Takes in the rows of `later`, as if they had been added after those of `state`.
    fn merge(&self, state: &mut Accumulator, later: &Accumulator) -> Result<(), EvalError>;
    fn result<'a>(&self, state: &Accumulator, arena: &'a Arena) -> Result<Value<'a>, EvalError>;
    fn retracts(&self) -> bool;
    /// Whether the result is the same in whatever order rows are added and states merged.
    fn is_order_free(&self) -> bool;
    fn write(&self, state: &Accumulator, out: &mut Vec<u8>);
    /// Takes a state from the front of `input`.
    fn read(&self, input: &mut &[u8]) -> Result<Accumulator, Corrupt>;
}

/// The state of one aggregate for one group.
#[derive(Clone, Debug)]
pub struct Accumulator(Vec<u8>);

impl Accumulator {
    /// The bytes that it holds on the heap. Takes constant time.
    pub fn heap_size(&self) -> usize {
        self.0.len()
    }
}

pub(crate) fn declare(_library: &mut Library) {}
