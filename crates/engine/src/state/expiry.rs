//! A time to live: tells an operator which of its keys stream time has passed by that much.

use std::rc::Rc;

use weir_types::Timestamp;

use super::{
    Clock, Codec, Id, Opener, Order, Packed, Part, Rows, Store, Sweep, read_ordered, write_ordered,
};
use crate::State;
use crate::flow::Outcome;

/// A key has one timer, under the time that it had when the timer was set, so a changed `ttl`
/// applies to what is stored. A key that has been used since is watched anew when its timer is due.
pub(crate) struct Expiry {
    pub ttl: i64,
    pub clock: Clock,
    timers: Store<Rows>,
    sweep: Sweep,
    buffer: Vec<u8>,
}

impl Expiry {
    pub fn open(ttl: i64, opener: &mut Opener<'_>) -> Outcome<Self> {
        Ok(Self {
            ttl,
            clock: Clock::open(opener)?,
            timers: Store::open(Rc::new(Rows), Order::Time, opener)?,
            sweep: Sweep::new(0, opener.ledger),
            buffer: Vec::new(),
        })
    }

    /// Follows the frontier and, while input is `idle`, the wall clock.
    pub fn advance(&mut self, idle: Option<Timestamp>, frontier: Timestamp) {
        self.clock.advance(idle, frontier, |latest| latest.plus(self.ttl));
    }

    /// Whether what was last changed at `time` has expired, by stream time or by `now`.
    #[inline]
    pub fn is_over(&self, time: Timestamp, now: Timestamp) -> bool {
        time.plus(self.ttl) <= self.clock.time().max(now)
    }

    /// Sets the timer of a key that is new, or whose timer has just been due.
    pub fn watch(&mut self, key: &[u8], time: Timestamp) {
        self.buffer.clear();
        write_ordered(time.0, &mut self.buffer);
        self.buffer.extend_from_slice(key);
        self.timers.set(&self.buffer, Some(Packed::default()));
        self.sweep.expect(time.0);
    }

    /// Finds an entry of `store` that has expired, while the allowance lasts, and says when it did.
    /// Its key is put in `key`.
    #[inline]
    pub fn next<C: Codec>(
        &mut self,
        store: &mut Store<C>,
        time_of: impl Fn(&C::Value) -> Timestamp,
        key: &mut Vec<u8>,
        state: &dyn State,
    ) -> Outcome<Option<(Id, Timestamp)>> {
        let through = self.clock.time().minus(self.ttl).0;
        while let Some(timer) = self.sweep.next(&mut self.timers, through, state)? {
            let mut stored = self.timers.key(timer);
            read_ordered(&mut stored)?;
            stored.clone_into(key);
            self.timers.remove(timer);
            let Some(id) = store.get(key, state)? else { continue };
            let Some(time) = store.value(id).map(&time_of) else { continue };
            if self.is_over(time, Timestamp::MIN) {
                return Ok(Some((id, time.plus(self.ttl))));
            }
            self.watch(key, time);
        }
        Ok(None)
    }

    pub fn parts(&mut self) -> [&mut dyn Part; 2] {
        [&mut self.clock, &mut self.timers]
    }
}
