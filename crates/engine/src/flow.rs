//! What passes between operators, and how one hands it to the next.

use std::borrow::Cow;

use weir_types::{Arena, Header, Record, Timestamp, Value, Window};

use crate::expression::{Failures, Scope};
use crate::state::Part;
use crate::{Context, StateError};

pub(crate) type Row<'a> = &'a [Value<'a>];
pub(crate) type Outcome<T = ()> = Result<T, StateError>;

/// An event of a stream, or a change to a table.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    /// Empty when the record had no key.
    pub key: Row<'a>,
    pub window: Option<Window>,
    /// Absent for a NULL value, or a deletion.
    pub row: Option<Row<'a>>,
    pub time: Timestamp,
    /// What an operator tells its counterpart on the other side of a shuffle. Mostly empty.
    pub note: &'a [u8],
    /// The source record that it came from, unless it came through a shuffle or out of state.
    pub origin: Option<&'a Record<'a>>,
    /// Set if it was held back, and so does not take those of the record being processed.
    pub headers: Option<&'a [Header]>,
    /// Holds the values that are derived from it.
    pub arena: &'a Arena,
}

impl<'a> Change<'a> {
    #[inline]
    pub fn new(
        key: Row<'a>,
        window: Option<Window>,
        row: Option<Row<'a>>,
        time: Timestamp,
        arena: &'a Arena,
    ) -> Self {
        Self { key, window, row, time, note: &[], origin: None, headers: None, arena }
    }

    /// Whether it can equal another row's key, which NULL cannot.
    #[inline]
    pub fn has_key(&self) -> bool {
        !matches!(self.key, [] | [Value::Null])
    }
}

/// The headers of the last record that changed something which is held back until the commit.
#[derive(Default)]
pub(crate) struct HeldHeaders(Box<[Header]>);

impl HeldHeaders {
    #[inline]
    pub fn of(change: &Change<'_>, next: &Next<'_, '_>) -> Self {
        Self(next.headers(change).into())
    }

    pub fn on<'a>(&'a self, change: Change<'a>) -> Change<'a> {
        Change { headers: Some(&self.0), ..change }
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        let size = |header: &Header| header.key.len() + header.value.as_ref().map_or(0, Vec::len);
        size_of_val(&*self.0) + self.0.iter().map(size).sum::<usize>()
    }
}

/// An operator's input. One that has a single input has only the left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }
}

/// One task's instance of a node of the plan.
pub(crate) trait Operator {
    fn push(&mut self, side: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome;

    /// Takes a row of its own results, which the sink has already, as the state of its key.
    fn seed(&mut self, _change: &Change<'_>, _next: &mut Next<'_, '_>) -> Outcome {
        Ok(())
    }

    /// Does what time, or the phase, has made due. `idle` is the clock, if input has stopped.
    fn advance(&mut self, _idle: Option<Timestamp>, _next: &mut Next<'_, '_>) -> Outcome {
        Ok(())
    }

    /// Passes on what it has held back during the transaction.
    fn flush(&mut self, _next: &mut Next<'_, '_>) -> Outcome {
        Ok(())
    }

    /// Its state.
    fn parts(&mut self) -> Vec<&mut dyn Part> {
        Vec::new()
    }
}

/// An input of the operator at a position in its task.
#[derive(Clone, Copy)]
pub(crate) struct Port {
    pub position: usize,
    pub side: Side,
}

/// An operator, and where its output goes: to an earlier position, as the last operator is first.
pub(crate) struct Wired {
    pub operator: Box<dyn Operator>,
    pub port: Port,
}

/// All that lies downstream of an operator.
pub(crate) struct Next<'n, 'c> {
    pub operators: &'n mut [Wired],
    pub port: Port,
    pub cx: &'n mut Context<'c>,
    pub failures: &'n Failures,
}

impl<'n, 'c> Next<'n, 'c> {
    #[inline]
    pub fn push(&mut self, change: &Change<'_>) -> Outcome {
        let Port { position, side } = self.port;
        self.enter(position, |operator, next| operator.push(side, change, next))
    }

    #[inline]
    pub fn headers<'a>(&self, change: &Change<'a>) -> Cow<'a, [Header]> {
        change.headers.map_or_else(|| self.cx.output.headers().into(), Cow::Borrowed)
    }

    /// Runs `call` on the operator at `position`, with what lies downstream of that one.
    #[inline]
    pub fn enter(
        &mut self,
        position: usize,
        call: impl FnOnce(&mut dyn Operator, &mut Next<'_, 'c>) -> Outcome,
    ) -> Outcome {
        let (operators, rest) = self.operators.split_at_mut(position);
        let Wired { operator, port } = &mut rest[0];
        let mut next = Next { operators, port: *port, cx: self.cx, failures: self.failures };
        call(&mut **operator, &mut next)
    }

    #[inline]
    pub fn scope<'a, 's>(&self, change: &'s Change<'a>) -> Scope<'a, 's>
    where
        'n: 's,
    {
        Scope::new(change, self.failures)
    }
}
