//! Aggregates in session windows.
//!
//! The stored sessions of a key are always more than the gap apart.

use std::rc::Rc;

use smallvec::SmallVec;
use weir_types::pack::Corrupt;
use weir_types::{Timestamp, Window, key};

use super::{Calls, Totals};
use crate::DeadLetter;
use crate::columns::Columns;
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{
    Clock, Id, Integers, Numbers, Opener, Order, Packed, Part, Rows, Store, Sweep, read_ordered,
    write_ordered,
};
use crate::table::{Entry, Release, Results, Shape};

/// What all tasks share.
pub(crate) struct SessionRules {
    pub shape: Rc<Shape<Calls>>,
    pub gap: i64,
    /// How long after its end a session takes rows: the gap and the grace period.
    pub open_for: i64,
    pub retention: i64,
    pub input: Columns,
}

#[derive(Clone, Copy)]
struct Session {
    id: Id,
    window: Window,
}

pub(crate) struct Sessions {
    rules: Rc<SessionRules>,
    results: Results<Calls>,
    clock: Clock,
    /// A time, then the key of a session to look at when stream time has passed it. A session that
    /// has grown meanwhile gets a new timer then, so extending one writes no timer.
    timers: Store<Rows>,
    sweep: Sweep,
    serials: Numbers<1>,
    /// The start of each key's newest session, which spares a row in order a range scan.
    newest: Store<Integers>,
    key: Vec<u8>,
    buffer: Vec<u8>,
}

impl Sessions {
    pub fn open(rules: Rc<SessionRules>, opener: &mut Opener<'_>) -> Outcome<Self> {
        Ok(Self {
            results: Results::open(rules.shape.clone(), opener)?,
            clock: Clock::open(opener)?,
            timers: Store::open(Rc::new(Rows), Order::Time, opener)?,
            sweep: Sweep::new(0, opener.ledger),
            serials: Numbers::open(opener)?,
            newest: Store::transient(Rc::new(Integers), opener.ledger),
            rules,
            key: Vec::new(),
            buffer: Vec::new(),
        })
    }

    /// Puts the stored key of the present key's session at `start` in the buffer.
    fn address(&mut self, start: Timestamp) {
        self.buffer.clone_from(&self.key);
        key::write_i64(start.0, &mut self.buffer);
    }

    fn session(&self, id: Option<Id>) -> Outcome<Option<Session>> {
        let store = &self.results.store;
        let Some((id, entry)) = id.and_then(|id| Some((id, store.value(id)?))) else {
            return Ok(None);
        };
        let mut start = store.key(id).get(self.key.len()..).ok_or(Corrupt)?;
        let start = Timestamp(key::read_i64(&mut start)?);
        Ok(Some(Session { id, window: Window { start, end: entry.time } }))
    }

    /// The present key's last session that starts before `limit`.
    fn before(&mut self, limit: Timestamp, next: &Next<'_, '_>) -> Outcome<Option<Session>> {
        self.address(limit);
        let id = self.results.store.last(&self.key, &self.buffer, next.cx.state)?;
        self.session(id)
    }

    fn find_newest(&mut self, next: &Next<'_, '_>) -> Outcome<Option<Session>> {
        let hint = self.newest.get(&self.key, next.cx.state)?;
        if let Some(&start) = hint.and_then(|id| self.newest.value(id)) {
            self.address(Timestamp(start));
            if let Some(id) = self.results.store.get(&self.buffer, next.cx.state)? {
                return self.session(Some(id));
            }
        }
        let newest = self.before(Timestamp::MAX, next)?;
        if let Some(newest) = newest {
            self.set_newest(newest.window.start);
        }
        Ok(newest)
    }

    fn set_newest(&mut self, start: Timestamp) {
        self.newest.set(&self.key, Some(start.0));
    }

    /// The sessions within the gap of `time`, earliest first.
    fn near(
        &mut self,
        time: Timestamp,
        newest: Option<Session>,
        next: &Next<'_, '_>,
    ) -> Outcome<SmallVec<[Session; 2]>> {
        let (earliest, latest) = (time.minus(self.rules.gap), time.plus(self.rules.gap));
        let mut near = SmallVec::new();
        let mut candidate = match newest {
            Some(newest) if newest.window.start > latest => self.before(latest.plus(1), next)?,
            _ => newest,
        };
        while let Some(session) = candidate.filter(|session| session.window.end >= earliest) {
            near.insert(0, session);
            if session.window.start <= time {
                break;
            }
            candidate = self.before(session.window.start, next)?;
        }
        Ok(near)
    }

    /// Takes the sessions that a row joins into one, and deletes the rows that they had shown.
    /// The one that starts at `merged.start` keeps its place.
    fn absorb(
        &mut self,
        sessions: &[Session],
        merged: Window,
        change: &Change<'_>,
        next: &mut Next<'_, '_>,
    ) -> Outcome<Option<Totals>> {
        let (calls, store) = (&self.rules.shape.content, &mut self.results.store);
        let mut totals: Option<Totals> = None;
        for &Session { id, window } in sessions {
            let taken = store.edit(id, |slot| {
                let entry = slot.as_mut()?;
                let taken = (std::mem::take(&mut entry.content), entry.shown);
                // A row at the instant of a session with no length replaces it in place.
                entry.shown &= merged.start == merged.end;
                slot.take_if(|_| window.start != merged.start);
                Some(taken)
            });
            let Some((content, shown)) = taken else { continue };
            if shown && merged.start != merged.end {
                next.push(&Change::new(change.key, Some(window), None, window.end, change.arena))?;
            }
            match &mut totals {
                Some(totals) => calls.merge(totals, &content, next.failures),
                None => totals = Some(content),
            }
        }
        Ok(totals)
    }

    /// How long after its end a session is next due: to be released, or else to expire.
    fn lifetime(&self, entry: &Entry<Totals>) -> i64 {
        let awaits_close = self.rules.shape.release == Release::Final && entry.pending;
        if awaits_close { self.rules.open_for } else { self.rules.retention }
    }

    fn set_timer(&mut self, id: Id) {
        let Some(entry) = self.results.store.value(id) else { return };
        let due = entry.time.plus(self.lifetime(entry)).0;
        self.buffer.clear();
        write_ordered(due, &mut self.buffer);
        self.buffer.extend_from_slice(self.results.store.key(id));
        self.timers.set(&self.buffer, Some(Packed::default()));
        self.sweep.expect(due);
    }

    fn fire_timers(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        let (time, state) = (self.clock.time(), next.cx.state);
        while let Some(timer) = self.sweep.next(&mut self.timers, time.0 - 1, state)? {
            self.timers.key(timer).clone_into(&mut self.buffer);
            self.timers.remove(timer);
            let mut key = &self.buffer[..];
            let due = Timestamp(read_ordered(&mut key)?);
            let Some(id) = self.results.store.get(key, state)? else { continue };
            let Some(entry) = self.results.store.value(id) else { continue };
            if entry.time.plus(self.lifetime(entry)) > due {
                self.set_timer(id);
            } else if entry.time < time.minus(self.rules.retention) {
                let (key, mut start) =
                    key.split_at(key.len().saturating_sub(size_of::<Timestamp>()));
                let start = Timestamp(key::read_i64(&mut start)?);
                if let Some(hint) = self.newest.get(key, state)?
                    && self.newest.value(hint) == Some(&start.0)
                {
                    self.newest.remove(hint);
                }
                self.results.retire(id, next)?;
            } else {
                self.results.release(id, next)?;
                self.set_timer(id);
            }
        }
        Ok(())
    }
}

impl Operator for Sessions {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        self.clock.observe(change.time, next.cx.frontier);
        self.fire_timers(next)?;
        self.key.clear();
        key::write(change.key, &mut self.key);
        let newest = self.find_newest(next)?;
        let near = self.near(change.time, newest, next)?;

        // A session that has expired, or whose final row is due, is over though it is still stored.
        let SessionRules { open_for, retention, ref shape, ref input, .. } = *self.rules;
        let kept_for = if shape.release == Release::Final { open_for } else { retention };
        let time = self.clock.time();
        let over = near.partition_point(|session| session.window.end < time.minus(kept_for));
        let (over, joined) = near.split_at(over);
        let merged = Window {
            start: joined.first().map_or(change.time, |first| first.window.start.min(change.time)),
            end: joined.last().map_or(change.time, |last| last.window.end.max(change.time)),
        };
        if merged.end < time.minus(open_for) {
            let detail = "the record came after the grace period of its session";
            input.reject(change, DeadLetter::Late, detail, next.cx.output);
            return Ok(());
        }
        for session in over {
            self.results.retire(session.id, next)?;
        }

        let totals = self.absorb(joined, merged, change, next)?;
        let id = match joined.first() {
            Some(first) if first.window.start == merged.start => first.id,
            _ => {
                self.address(merged.start);
                self.results.store.set(&self.buffer, None)
            }
        };
        let is_new = self.results.store.value(id).is_none();
        let (calls, failures) = (&self.rules.shape.content, next.failures);
        let mut totals = totals.unwrap_or_else(|| calls.start());
        calls.add_at(&mut totals, change, self.serials.count(), failures);
        let edit = |_: &Calls, entry: &mut Entry<Totals>| {
            (entry.content, entry.time) = (totals, merged.end);
        };
        self.results.update(id, change, next, |_| Totals::default(), edit)?;
        if is_new {
            self.set_timer(id);
        }
        if newest.is_none_or(|old| old.window.end <= merged.end && old.window.start != merged.start)
        {
            self.set_newest(merged.start);
        }
        Ok(())
    }

    fn seed(&mut self, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let Window { start, end } = change.window.ok_or(Corrupt)?;
        self.key.clear();
        key::write(change.key, &mut self.key);
        self.address(start);
        let id = self.results.store.place(&self.buffer, next.cx.state)?;
        // The tombstone of a session that has grown may come after the row that replaces it.
        if change.row.is_some() || self.results.store.value(id).is_some_and(|it| it.time == end) {
            self.results.seed(id, change, end, next);
            self.set_timer(id);
        }
        Ok(())
    }

    fn advance(&mut self, idle: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        let open_for = self.rules.open_for;
        self.clock.advance(idle, next.cx.frontier, |latest| latest.plus(open_for).plus(1));
        self.fire_timers(next)
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        self.results.flush(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        let Self { results, clock, timers, serials, newest, .. } = self;
        vec![&mut results.store, clock, timers, serials, newest]
    }
}
