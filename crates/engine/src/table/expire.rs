//! Passes a table's changes on, and deletes each row whose time to live is over.

use weir_types::{Arena, Timestamp};

use super::KeyLayout;
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::state::{Ages, Opener, Part};

pub(crate) struct Expire {
    layout: KeyLayout,
    /// The timestamp of each row. Whoever needs the row itself stores it.
    rows: Ages,
    key: Vec<u8>,
    arena: Arena,
}

impl Expire {
    pub fn open(layout: KeyLayout, ttl: i64, opener: &mut Opener<'_>) -> Outcome<Self> {
        let rows = Ages::open(Some(ttl), opener)?;
        Ok(Self { layout, rows, key: Vec::new(), arena: Arena::new() })
    }

    fn sweep(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        while let Some(end) = self.rows.take_expired(&mut self.key, next.cx.state)? {
            self.arena.reset();
            let (key, window) = self.layout.read(&mut &*self.key, &self.arena)?;
            let deletion = Change::new(key, window, None, end, &self.arena);
            next.push(&Change { headers: Some(&[]), ..deletion })?;
        }
        Ok(())
    }
}

impl Operator for Expire {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        self.rows.observe(change.time, next.cx.frontier);
        let key = self.layout.write(change, &mut self.key);
        self.rows.set(key, change.row.map(|_| change.time), next.cx.state)?;
        next.push(change)?;
        self.sweep(next)
    }

    fn advance(&mut self, idle: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        self.rows.advance(idle, next.cx.frontier);
        self.sweep(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        self.rows.parts()
    }
}
