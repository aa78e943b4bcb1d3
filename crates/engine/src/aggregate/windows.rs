//! Aggregates in tumbling and hopping windows.

use std::rc::Rc;

use weir_plan::{Emit, Windowing};
use weir_types::pack::Corrupt;
use weir_types::{Timestamp, key, limits};

use super::tallies::Tallies;
use super::{Calls, Share};
use crate::columns::Columns;
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{Clock, Numbers, Opener, Order, Part, Sweep};
use crate::table::{Release, Results, Segments, Shape};
use crate::{BuildError, DeadLetter};

/// About how many segments the retained windows are spread over.
const SEGMENTS: i64 = 64;

/// Windows numbered from 0, which starts in 1970.
#[derive(Clone, Copy)]
pub(crate) struct Hops {
    pub size: i64,
    pub advance: i64,
    grace: i64,
}

impl Hops {
    pub fn new(size: i64, advance: i64, grace: i64) -> Result<Self, BuildError> {
        if !(1..=size).contains(&advance) || size / advance > limits::WINDOWS_PER_RECORD {
            return Err(BuildError::plan("a record must fall in 1 to 10,000 hopping windows"));
        }
        Ok(Self { size, advance, grace })
    }

    /// The last window that starts at or before `time`.
    #[inline]
    fn last_started(&self, time: Timestamp) -> i64 {
        time.0.div_euclid(self.advance)
    }

    /// The first window that ends after `time`.
    #[inline]
    fn first_unended(&self, time: Timestamp) -> i64 {
        (self.last_started(time.minus(self.size)) + 1).max(0)
    }

    /// The first window that still takes rows at a stream time.
    #[inline]
    fn first_open(&self, stream_time: Timestamp) -> i64 {
        self.first_unended(stream_time.minus(self.grace))
    }

    /// Whether one of the windows of `time` has closed.
    #[inline]
    pub fn is_late(&self, time: Timestamp, stream_time: Timestamp) -> bool {
        time < stream_time.minus(self.grace)
            && self.first_unended(time) < self.first_open(stream_time)
    }

    pub fn segments(&self, window: &Windowing, columns: usize) -> Segments {
        let Self { size, advance, grace } = *self;
        let retention = window.retention.max(size.saturating_add(grace));
        let width = match window.emit {
            // Closed windows go out in order of start, then key.
            Emit::Final => 1,
            Emit::Changes => (retention / advance / SEGMENTS).max(1),
        };
        Segments { columns, size, advance, width, retention }
    }
}

/// What all tasks share.
pub(crate) struct WindowRules {
    pub shape: Rc<Shape<Calls>>,
    pub hops: Hops,
    pub segments: Segments,
    pub input: Columns,
    pub output: Columns,
}

pub(crate) struct TimeWindows {
    rules: Rc<WindowRules>,
    results: Results<Calls>,
    clock: Clock,
    /// Under EMIT FINAL, releases windows. Its position is saved, as they may be retained for long.
    closing: Sweep,
    closed: Numbers<1>,
    expiry: Sweep,
    /// They expire with their windows.
    tallies: Option<(Tallies, Sweep)>,
    key: Vec<u8>,
    stored_key: Vec<u8>,
}

impl TimeWindows {
    pub fn open(rules: Rc<WindowRules>, opener: &mut Opener<'_>) -> Outcome<Self> {
        let results = Results::open(rules.shape.clone(), opener)?;
        let clock = Clock::open(opener)?;
        let closed = Numbers::open(opener)?;
        let closing = Sweep::new(closed.get()[0], opener.ledger);
        let expiry = Sweep::new(0, opener.ledger);
        let tallies = Tallies::open(&rules.shape.content, Order::Time, opener)?;
        let tallies = tallies.map(|tallies| (tallies, Sweep::new(0, opener.ledger)));
        let (key, stored_key) = Default::default();
        Ok(Self { rules, results, clock, closing, closed, expiry, tallies, key, stored_key })
    }

    fn sweep(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        let WindowRules { shape, hops, segments, .. } = &*self.rules;
        let (time, state) = (self.clock.time(), next.cx.state);
        if shape.release == Release::Final {
            let closed = hops.first_open(time) - 1;
            while let Some(id) = self.closing.next(&mut self.results.store, closed, state)? {
                self.results.release(id, next)?;
                self.closed.set([self.closing.position()]);
            }
        }
        let first_retained = hops.last_started(time.minus(segments.retention)).saturating_add(1);
        let expired = first_retained.max(0) / segments.width - 1;
        while let Some(id) = self.expiry.next(&mut self.results.store, expired, state)? {
            self.results.retire(id, next)?;
        }
        while let Some((Tallies { store, .. }, sweep)) = &mut self.tallies
            && let Some(id) = sweep.next(store, expired, state)?
        {
            store.take(id);
        }
        Ok(())
    }
}

impl WindowRules {
    #[cold]
    fn reject(
        &self,
        change: &Change<'_>,
        share: &Share<'_>,
        [missed, all]: [i64; 2],
        next: &mut Next<'_, '_>,
    ) {
        let (columns, row, what) = match share {
            Share::Arguments(_) => (&self.input, change.row, "the record"),
            Share::Totals(totals) => {
                let row = self.shape.content.results(totals, change.arena, next.failures);
                (&self.output, Some(row), "this total of several records")
            }
        };
        let detail = format!("{what} came after the grace period of {missed} of its {all} windows");
        columns.reject(&Change { row, ..*change }, DeadLetter::Late, &detail, next.cx.output);
    }
}

impl Operator for TimeWindows {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let WindowRules { shape, hops, segments, .. } = &*self.rules;
        self.clock.observe(change.time, next.cx.frontier);
        let share = shape.content.share(change, next.failures)?;
        let (mut first, last) = (hops.first_unended(change.time), hops.last_started(change.time));
        if hops.is_late(change.time, self.clock.time()) {
            let open = hops.first_open(self.clock.time()).min(last + 1);
            self.rules.reject(change, &share, [open - first, last + 1 - first], next);
            first = open;
        }
        // They are fetched once for all the windows.
        let headers = next.headers(change);
        let change = &Change { headers: Some(&headers), ..*change };
        self.key.clear();
        key::write(change.key, &mut self.key);
        for number in first..=last {
            segments.write(&self.key, number, &mut self.stored_key);
            let id = self.results.store.place(&self.stored_key, next.cx.state)?;
            if self.results.store.value(id).is_none() {
                self.closing.expect(number);
                self.expiry.expect(number / segments.width);
            }
            if let (Some((tallies, sweep)), Share::Arguments(all)) = (&mut self.tallies, &share) {
                let group = (&shape.content, &self.stored_key[..]);
                let news = tallies.count(group, all, 1, change.arena, next.cx.state)?;
                shape.content.calls.iter().for_each(|_| sweep.expect(number / segments.width));
                self.results.add(id, change, &Share::Arguments(news), next)?;
            } else {
                self.results.add(id, change, &share, next)?;
            }
        }
        self.sweep(next)
    }

    fn seed(&mut self, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let WindowRules { hops, segments, .. } = &*self.rules;
        let number = hops.last_started(change.window.ok_or(Corrupt)?.start);
        self.key.clear();
        key::write(change.key, &mut self.key);
        segments.write(&self.key, number, &mut self.stored_key);
        let id = self.results.store.set(&self.stored_key, None);
        self.expiry.expect(number / segments.width);
        self.results.seed(id, change, change.time, next);
        Ok(())
    }

    fn advance(&mut self, idle: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        let hops = self.rules.hops;
        self.clock.advance(idle, next.cx.frontier, |latest| {
            Timestamp(hops.last_started(latest) * hops.advance).plus(hops.size).plus(hops.grace)
        });
        self.sweep(next)
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        self.results.flush(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        let mut parts: Vec<&mut dyn Part> =
            vec![&mut self.results.store, &mut self.clock, &mut self.closed];
        parts.extend(self.tallies.as_mut().map(|(it, _)| &mut it.store as &mut dyn Part));
        parts
    }
}
