//! Passes the first row of each key of a stream.

use weir_types::{Timestamp, Value};

use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{Ages, Opener, Part};
use crate::table::KeyLayout;

pub(crate) struct Deduplicate {
    layout: KeyLayout,
    /// When each key's row passed.
    seen: Ages,
    key: Vec<u8>,
}

impl Deduplicate {
    pub fn open(layout: KeyLayout, ttl: Option<i64>, opener: &mut Opener<'_>) -> Outcome<Self> {
        Ok(Self { layout, seen: Ages::open(ttl, opener)?, key: Vec::new() })
    }

    fn sweep(&mut self, next: &Next<'_, '_>) -> Outcome {
        while self.seen.take_expired(&mut self.key, next.cx.state)?.is_some() {}
        Ok(())
    }
}

impl Operator for Deduplicate {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        if change.row.is_none() {
            return Ok(());
        }
        let now = self.seen.observe(change.time, next.cx.frontier);
        // To SQL, a record with no key has a key of NULLs.
        let key = if change.key.iter().all(Value::is_null) { &[] } else { change.key };
        let key = self.layout.write(&Change { key, ..*change }, &mut self.key);
        let passed = self.seen.get(key, next.cx.state)?;
        if passed.is_none_or(|passed| self.seen.end(passed, now).is_some()) {
            self.seen.set(key, Some(now), next.cx.state)?;
            next.push(change)?;
        }
        self.sweep(next)
    }

    fn advance(&mut self, idle: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        self.seen.advance(idle, next.cx.frontier);
        self.sweep(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        self.seen.parts()
    }
}
