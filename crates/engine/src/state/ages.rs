//! A time for each key, and which keys have outlived a time to live, if there is one.

use std::rc::Rc;

use weir_types::Timestamp;

use super::{Expiry, Integers, Opener, Order, Part, Store};
use crate::State;
use crate::flow::Outcome;

pub(crate) struct Ages {
    times: Store<Integers>,
    expiry: Option<Expiry>,
}

impl Ages {
    pub fn open(ttl: Option<i64>, opener: &mut Opener<'_>) -> Outcome<Self> {
        Ok(Self {
            times: Store::open(Rc::new(Integers), Order::None, opener)?,
            expiry: ttl.map(|ttl| Expiry::open(ttl, opener)).transpose()?,
        })
    }

    /// Takes note of a change's timestamp, and gives the later of that and stream time.
    #[inline]
    pub fn observe(&mut self, time: Timestamp, frontier: Timestamp) -> Timestamp {
        let Some(Expiry { clock, .. }) = &mut self.expiry else { return time };
        clock.observe(time, frontier);
        time.max(clock.time())
    }

    pub fn advance(&mut self, idle: Option<Timestamp>, frontier: Timestamp) {
        self.expiry.iter_mut().for_each(|expiry| expiry.advance(idle, frontier));
    }

    #[inline]
    pub fn get(&mut self, key: &[u8], state: &dyn State) -> Outcome<Option<Timestamp>> {
        let id = self.times.get(key, state)?;
        Ok(id.and_then(|id| self.times.value(id)).copied().map(Timestamp))
    }

    /// When a key of that `time` expired, if it has by stream time or by `now`.
    #[inline]
    pub fn end(&self, time: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let expiry = self.expiry.as_ref().filter(|expiry| expiry.is_over(time, now))?;
        Some(time.plus(expiry.ttl))
    }

    /// Gives a key a time, or forgets it.
    #[inline]
    pub fn set(&mut self, key: &[u8], time: Option<Timestamp>, state: &dyn State) -> Outcome {
        let old = self.get(key, state)?;
        if old != time {
            self.times.set(key, time.map(|time| time.0));
        }
        // A timer that is early is set anew when it is due.
        if let (Some(expiry), Some(time)) = (&mut self.expiry, time)
            && old.is_none_or(|old| time < old)
        {
            expiry.watch(key, time);
        }
        Ok(())
    }

    /// Forgets a key that has expired, while the allowance lasts. Puts it in `key`, and says when.
    #[inline]
    pub fn take_expired(
        &mut self,
        key: &mut Vec<u8>,
        state: &dyn State,
    ) -> Outcome<Option<Timestamp>> {
        let Some(expiry) = &mut self.expiry else { return Ok(None) };
        let found = expiry.next(&mut self.times, |time| Timestamp(*time), key, state)?;
        Ok(found.map(|(id, end)| {
            self.times.remove(id);
            end
        }))
    }

    pub fn parts(&mut self) -> Vec<&mut dyn Part> {
        let mut parts: Vec<&mut dyn Part> = vec![&mut self.times];
        parts.extend(self.expiry.iter_mut().flat_map(Expiry::parts));
        parts
    }
}
