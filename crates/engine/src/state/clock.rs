//! State of a fixed size: counters, and an operator's stream time.

use std::rc::Rc;

use weir_types::{Timestamp, pack};

use super::{Ledger, Opener, Part};
use crate::flow::Outcome;
use crate::{Output, State};

/// A few numbers under one key. Each is -1 until it is set.
pub(crate) struct Numbers<const N: usize> {
    prefix: u8,
    values: [i64; N],
    saved: [i64; N],
    ledger: Rc<Ledger>,
}

impl<const N: usize> Numbers<N> {
    pub fn open(opener: &mut Opener<'_>) -> Outcome<Self> {
        let prefix = opener.next_prefix();
        let values = Self::read(prefix, opener.state)?;
        Ok(Self { prefix, values, saved: values, ledger: opener.ledger.clone() })
    }

    fn read(prefix: u8, state: &dyn State) -> Outcome<[i64; N]> {
        let mut values = [-1; N];
        let mut outcome = Ok(());
        state.get(&[prefix], &mut |mut bytes| {
            let read = |value: &mut i64| pack::read_signed(&mut bytes).map(|read| *value = read);
            outcome = values.iter_mut().try_for_each(read);
        })?;
        Ok(outcome.map(|()| values)?)
    }

    #[inline]
    pub fn get(&self) -> [i64; N] {
        self.values
    }

    #[inline]
    pub fn set(&mut self, values: [i64; N]) {
        if values != self.values {
            self.values = values;
            self.ledger.dirty.set(true);
        }
    }
}

impl Numbers<1> {
    /// Counts from 0.
    pub fn count(&mut self) -> i64 {
        self.set([self.values[0] + 1]);
        self.values[0]
    }
}

impl<const N: usize> Part for Numbers<N> {
    fn save(&mut self, output: &mut dyn Output) {
        if self.saved != self.values {
            self.saved = self.values;
            let mut bytes = Vec::new();
            self.values.iter().for_each(|&value| pack::write_signed(value, &mut bytes));
            output.state(&[self.prefix], Some(&bytes));
        }
    }
}

/// Stream time: the latest timestamp that has reached an operator, as far as the frontier allows.
/// It holds that timestamp, and then the time.
pub(crate) struct Clock(Numbers<2>);

impl Clock {
    pub fn open(opener: &mut Opener<'_>) -> Outcome<Self> {
        let clock = Self(Numbers::open(opener)?);
        if clock.time().0 >= 0 {
            // The last run may have stopped with entries due.
            opener.ledger.unfinished.set(true);
        }
        Ok(clock)
    }

    /// The committed time of the clock at `prefix`.
    pub fn read(prefix: u8, state: &dyn State) -> Outcome<Timestamp> {
        Numbers::read(prefix, state).map(|[_, time]| Timestamp(time))
    }

    #[inline]
    pub fn latest(&self) -> Timestamp {
        Timestamp(self.0.get()[0])
    }

    #[inline]
    pub fn time(&self) -> Timestamp {
        Timestamp(self.0.get()[1])
    }

    #[inline]
    pub fn observe(&mut self, timestamp: Timestamp, frontier: Timestamp) {
        let [latest, time] = self.0.get();
        let latest = latest.max(timestamp.0);
        self.0.set([latest, time.max(latest.min(frontier.0))]);
    }

    /// Follows the frontier. When input is `idle` it follows the wall clock too, up to the time
    /// that `closes` all that the latest timestamp is in.
    pub fn advance(
        &mut self,
        idle: Option<Timestamp>,
        frontier: Timestamp,
        closes: impl FnOnce(Timestamp) -> Timestamp,
    ) {
        let [latest, time] = self.0.get();
        let idle = idle.filter(|_| latest >= 0).map(|now| now.min(closes(Timestamp(latest))).0);
        let wanted = latest.max(idle.unwrap_or(latest));
        self.0.set([latest, time.max(wanted.min(frontier.0))]);
    }
}

impl Part for Clock {
    fn save(&mut self, output: &mut dyn Output) {
        self.0.save(output);
    }
}
