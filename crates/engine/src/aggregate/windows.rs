//! Aggregates in tumbling and hopping windows.

use std::rc::Rc;

use weir_types::pack::Corrupt;
use weir_types::{Arena, Timestamp, key};

use super::tallies::Tallies;
use super::{Calls, Hops, PaneRules, Panes, Share};
use crate::DeadLetter;
use crate::columns::Columns;
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{Clock, Numbers, Opener, Order, Part, Sweep};
use crate::table::{Release, Results, Segments, Shape};

/// What all tasks share.
pub(crate) struct WindowRules {
    pub shape: Rc<Shape<Calls>>,
    pub hops: Hops,
    pub segments: Segments,
    /// Present if rows are added up by pane first.
    pub panes: Option<Rc<PaneRules>>,
    pub input: Columns,
    pub output: Columns,
}

pub(crate) struct TimeWindows {
    windows: Windows,
    clock: Clock,
    /// They are passed on to their windows at the commit, and before any window closes.
    panes: Option<Panes>,
    /// The first open window, when they last were.
    first_open: i64,
    key: Vec<u8>,
}

struct Windows {
    rules: Rc<WindowRules>,
    results: Results<Calls>,
    /// Under EMIT FINAL, releases windows. Its position is saved, as they may be retained for long.
    closing: Sweep,
    closed: Numbers<1>,
    expiry: Sweep,
    /// They expire with their windows.
    tallies: Option<(Tallies, Sweep)>,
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
        let panes = rules.panes.clone().map(|rules| Panes::new(rules, opener.ledger));
        let (key, stored_key) = Default::default();
        let windows = Windows { rules, results, closing, closed, expiry, tallies, stored_key };
        Ok(Self { windows, clock, panes, first_open: 0, key })
    }

    fn sweep(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        let first_open = self.windows.rules.hops.first_open(self.clock.time());
        if std::mem::replace(&mut self.first_open, first_open) != first_open {
            self.pass_panes_on(next)?;
        }
        self.windows.sweep(self.clock.time(), next)
    }

    fn pass_panes_on(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        let Some(panes) = &mut self.panes else { return Ok(()) };
        let (hops, arena) = (self.windows.rules.hops, Arena::new());
        panes.drain(|key, pane| {
            let change = pane.headers.on(Change::new(&[], None, None, pane.latest, &arena));
            let first = hops.first_unended(change.time);
            self.windows.add(key, first, &change, &Share::Totals(pane.totals), next)
        })
    }
}

impl Windows {
    /// Adds to each window of the change's time, from the one numbered `first`.
    #[inline]
    fn add(
        &mut self,
        key: &[u8],
        first: i64,
        change: &Change<'_>,
        share: &Share<'_>,
        next: &mut Next<'_, '_>,
    ) -> Outcome {
        let WindowRules { shape, hops, segments, .. } = &*self.rules;
        for number in first..=hops.last_started(change.time) {
            segments.write(key, number, &mut self.stored_key);
            let id = self.results.store.place(&self.stored_key, next.cx.state)?;
            if self.results.store.value(id).is_none() {
                self.closing.expect(number);
                self.expiry.expect(number / segments.width);
            }
            if let (Some((tallies, sweep)), Share::Arguments(all)) = (&mut self.tallies, share) {
                let group = (&shape.content, &self.stored_key[..]);
                let news = tallies.count(group, all, 1, change.arena, next.cx.state)?;
                shape.content.calls.iter().for_each(|_| sweep.expect(number / segments.width));
                self.results.add(id, change, &Share::Arguments(news), next)?;
            } else {
                self.results.add(id, change, share, next)?;
            }
        }
        Ok(())
    }

    /// Releases and deletes what is due at a stream time.
    fn sweep(&mut self, time: Timestamp, next: &mut Next<'_, '_>) -> Outcome {
        let (WindowRules { shape, hops, segments, .. }, state) = (&*self.rules, next.cx.state);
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
            store.remove(id);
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
        let rules = self.windows.rules.clone();
        self.clock.observe(change.time, next.cx.frontier);
        let (hops, share) = (rules.hops, rules.shape.content.share(change, next.failures)?);
        let mut first = hops.first_unended(change.time);
        let is_late = hops.is_late(change.time, self.clock.time());
        if is_late {
            let end = hops.last_started(change.time) + 1;
            let open = hops.first_open(self.clock.time()).min(end);
            rules.reject(change, &share, [open - first, end - first], next);
            first = open;
        }
        // They are fetched once for all the windows.
        let headers = next.headers(change);
        let change = &Change { headers: Some(&headers), ..*change };
        self.key.clear();
        key::write(change.key, &mut self.key);
        match &mut self.panes {
            // A window takes the headers of its last row, which its panes could not tell it.
            Some(panes) if !is_late && headers.is_empty() => {
                match panes.open(&self.key, change.time, next.cx.state)? {
                    (id, false) => panes.add(id, change, &share, next),
                    // The first row makes the windows, so their memory is counted from now.
                    (_, true) => self.windows.add(&self.key, first, change, &share, next)?,
                }
            }
            _ => {
                self.pass_panes_on(next)?;
                self.windows.add(&self.key, first, change, &share, next)?;
            }
        }
        self.sweep(next)
    }

    fn seed(&mut self, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let Windows { rules, results, expiry, stored_key, .. } = &mut self.windows;
        let number = rules.hops.last_started(change.window.ok_or(Corrupt)?.start);
        self.key.clear();
        key::write(change.key, &mut self.key);
        rules.segments.write(&self.key, number, stored_key);
        let id = results.store.set(stored_key, None);
        expiry.expect(number / rules.segments.width);
        results.seed(id, change, change.time, next);
        Ok(())
    }

    fn advance(&mut self, idle: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        let hops = self.windows.rules.hops;
        self.clock.advance(idle, next.cx.frontier, |latest| {
            Timestamp(hops.last_started(latest) * hops.advance).plus(hops.size).plus(hops.grace)
        });
        self.sweep(next)
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        self.pass_panes_on(next)?;
        self.windows.results.flush(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        let Windows { results, closed, tallies, .. } = &mut self.windows;
        let mut parts: Vec<&mut dyn Part> = vec![&mut results.store, &mut self.clock, closed];
        parts.extend(tallies.as_mut().map(|(it, _)| &mut it.store as &mut dyn Part));
        parts.extend(self.panes.as_mut().map(|it| &mut it.store as &mut dyn Part));
        parts
    }
}
