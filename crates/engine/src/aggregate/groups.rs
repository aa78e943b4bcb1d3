//! Aggregates without windows.

use std::rc::Rc;

use smallvec::SmallVec;
use weir_functions::equal;
use weir_types::{Arena, Timestamp, Value, key, pack};

use super::calls::{Calls, Share, Tally};
use super::tallies::Tallies;
use crate::expression::Scope;
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{Expiry, Id, Opener, Order, Part};
use crate::table::{Results, Shape};

pub(crate) struct Groups {
    shape: Rc<Shape<Calls>>,
    results: Results<Calls>,
    tallies: Option<Tallies>,
    expiry: Option<Expiry>,
    /// The input is a table, and a change's note is the row that leaves its group.
    retracts: bool,
    key: Vec<u8>,
}

impl Groups {
    pub fn open(
        shape: Rc<Shape<Calls>>,
        retracts: bool,
        ttl: Option<i64>,
        opener: &mut Opener<'_>,
    ) -> Outcome<Self> {
        let order = if retracts || ttl.is_some() { Order::Key } else { Order::None };
        Ok(Self {
            results: Results::open(shape.clone(), opener)?,
            tallies: Tallies::open(&shape.content, order, opener)?,
            expiry: ttl.map(|ttl| Expiry::open(ttl, opener)).transpose()?,
            shape,
            retracts,
            key: Vec::new(),
        })
    }

    fn place(&mut self, change: &Change<'_>, next: &Next<'_, '_>) -> Outcome<Id> {
        self.key.clear();
        key::write(change.key, &mut self.key);
        self.results.store.place(&self.key, next.cx.state)
    }

    /// Takes the row of the change's note out of the present group, and puts its own row in.
    fn replace(&mut self, id: Id, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let (calls, failures, state) = (&self.shape.content, next.failures, next.cx.state);
        let (arena, group) = (change.arena, (calls, &self.key[..]));
        let old = (!change.note.is_empty()).then(|| pack::read_row(&mut { change.note }, arena));
        let arguments = |row| calls.arguments(&Scope::new(change, failures).with_row(row), arena);
        let (mut old, mut new) = (old.transpose()?.map(arguments), change.row.map(arguments));
        // By the call's number, the successor of each extreme that is leaving.
        let mut successors = SmallVec::<[(usize, Value<'_>); 2]>::new();
        if let Some(tallies) = &mut self.tallies {
            new = new.map(|all| tallies.count(group, all, 1, arena, state)).transpose()?;
            old = old.map(|all| tallies.count(group, all, -1, arena, state)).transpose()?;
            let totals = self.results.store.value(id).map_or(&[][..], |entry| &entry.content);
            for (number, (call, total)) in calls.calls.iter().zip(totals).enumerate() {
                if let (Some(Tally::Extreme(_)), Some([gone])) =
                    (call.tally, old.and_then(|all| call.own(all)))
                    && !gone.is_null()
                    && equal(gone, &failures.absorb(call.function.result(total, arena)))
                {
                    successors.push((number, tallies.extreme(group, number, arena, state)?));
                }
            }
        }
        self.results.update(id, change, next, Calls::start, |calls, entry| {
            entry.time = entry.time.max(change.time);
            if let Some(old) = old {
                calls.each(&mut entry.content, old, failures, |call, total, own| {
                    match call.tally {
                        Some(Tally::Extreme(_)) => Ok(()),
                        _ => call.function.retract(total, own),
                    }
                });
            }
            for (number, value) in successors {
                let (function, total) = (&calls.calls[number].function, &mut entry.content[number]);
                *total = function.start();
                failures.absorb(function.add(total, &[value]));
            }
            new.inspect(|new| calls.add(&mut entry.content, &Share::Arguments(new), failures));
        })
    }

    /// Deletes the groups whose time to live is over.
    fn sweep(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        while let Some(expiry) = &mut self.expiry
            && let Some((id, end)) =
                expiry.next(&mut self.results.store, |it| it.time, &mut self.key, next.cx.state)?
        {
            self.delete(id, end, next)?;
        }
        Ok(())
    }

    /// Deletes the present group, with a tombstone if it has shown a row.
    fn delete(&mut self, id: Id, time: Timestamp, next: &mut Next<'_, '_>) -> Outcome {
        if let Some(tallies) = &mut self.tallies {
            tallies.forget(&self.key, next.cx.state)?;
        }
        if self.results.store.take(id).is_some_and(|entry| entry.shown) {
            let arena = &Arena::new();
            let (key, _) = self.shape.layout.read(&self.key, time, arena)?;
            next.push(&Change { headers: Some(&[]), ..Change::new(key, None, None, time, arena) })?;
        }
        Ok(())
    }
}

impl Operator for Groups {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        if let Some(expiry) = &mut self.expiry {
            expiry.clock.observe(change.time, next.cx.frontier);
            self.sweep(next)?;
        }
        let id = self.place(change, next)?;
        if self.retracts {
            return self.replace(id, change, next);
        }
        if let Some(expiry) = &mut self.expiry {
            match self.results.store.value(id).map(|entry| entry.time) {
                None => expiry.watch(&self.key, change.time),
                // Its timer has yet to be seen to, and will serve the new group.
                Some(time) if expiry.is_over(time, change.time) => {
                    let time = time.plus(expiry.ttl);
                    self.delete(id, time, next)?;
                }
                Some(_) => {}
            }
        }
        let calls = &self.shape.content;
        let mut share = calls.share(change, next.failures)?;
        if let (Some(tallies), Share::Arguments(all)) = (&mut self.tallies, &mut share) {
            *all = tallies.count((calls, &self.key), all, 1, change.arena, next.cx.state)?;
        }
        self.results.add(id, change, &share, next)
    }

    fn seed(&mut self, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let id = self.place(change, next)?;
        if let (Some(expiry), None) = (&mut self.expiry, self.results.store.value(id)) {
            expiry.watch(&self.key, change.time);
        }
        self.results.seed(id, change, change.time, next);
        Ok(())
    }

    fn advance(&mut self, idle: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        self.expiry.iter_mut().for_each(|expiry| expiry.advance(idle, next.cx.frontier));
        self.sweep(next)
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        self.results.flush(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        let mut parts: Vec<&mut dyn Part> = vec![&mut self.results.store];
        parts.extend(self.tallies.as_mut().map(|it| &mut it.store as &mut dyn Part));
        parts.extend(self.expiry.iter_mut().flat_map(Expiry::parts));
        parts
    }
}
