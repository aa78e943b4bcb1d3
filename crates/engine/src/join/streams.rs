//! Joins two streams: each row is kept for a while, and meets the other side's rows near its time.
//!
//! A row is stored once, under: segment of time, key, time within the segment, serial number.
//! So a probe reads only its matches, and expiry is a range.

use std::rc::Rc;

use weir_plan::{Padding, Within};
use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Timestamp};

use super::Sides;
use crate::DeadLetter;
use crate::columns::Columns;
use crate::flow::{Change, Next, Operator, Outcome, Row, Side};
use crate::state::{
    Clock, Numbers, Opener, Order, Packed, Part, Rows, Store, Sweep, read_ordered, write_ordered,
};
use crate::table::KeyLayout;

/// What all tasks share.
pub(crate) struct StreamRules {
    pub sides: Sides,
    pub within: Within,
    pub inputs: [Columns; 2],
}

impl StreamRules {
    /// How far back, and how far ahead, a row of `side` matches.
    fn reach(&self, side: Side) -> (i64, i64) {
        let Within { before, after, .. } = self.within;
        if side == Side::Left { (before, after) } else { (after, before) }
    }

    fn span(&self) -> i64 {
        self.within.before.saturating_add(self.within.after)
    }

    fn retention(&self) -> i64 {
        self.span().saturating_add(self.within.grace)
    }

    /// A probe touches at most two segments.
    fn segment_width(&self) -> i64 {
        self.span().max(1)
    }

    /// Whether an unmatched row of `side` is padded only when no match can come any more.
    fn waits(&self, side: Side) -> bool {
        self.sides.keeps(side) && self.within.padding == Padding::AfterGrace
    }

    fn row<'a>(
        &self,
        side: Side,
        own: Option<Row<'a>>,
        other: Option<Row<'a>>,
        arena: &'a Arena,
    ) -> Option<Row<'a>> {
        self.sides.row(if side == Side::Left { [own, other] } else { [other, own] }, arena)
    }

    /// The key of a row among those that wait: when it is due, then which row it is.
    fn write_waiting(&self, side: Side, row: Stored<'_>, out: &mut Vec<u8>) -> i64 {
        let due = row.time.plus(self.reach(side).1).plus(self.within.grace).0;
        out.clear();
        write_ordered(due, out);
        // Of rows that are due together, those of the right side go first.
        out.push(u8::from(side == Side::Left));
        out.extend_from_slice(row.key);
        write_ordered(row.serial, out);
        write_ordered(row.time.0, out);
        due
    }
}

/// Tells one stored row from all others.
#[derive(Clone, Copy)]
struct Stored<'a> {
    key: &'a [u8],
    time: Timestamp,
    serial: i64,
}

/// The rows of one side, which expire by that side's own stream time.
struct Buffer {
    rows: Store<Rows>,
    clock: Clock,
    expiry: Sweep,
}

impl Buffer {
    fn open(opener: &mut Opener<'_>) -> Outcome<Self> {
        Ok(Self {
            rows: Store::open(Rc::new(Rows), Order::Time, opener)?,
            clock: Clock::open(opener)?,
            expiry: Sweep::new(0, opener.ledger),
        })
    }
}

pub(crate) struct Streams {
    rules: Rc<StreamRules>,
    layout: KeyLayout,
    buffers: [Buffer; 2],
    serials: Numbers<1>,
    /// Rows of an outer side that have no match so far.
    waiting: Store<Rows>,
    padding: Sweep,
    key: Vec<u8>,
    from: Vec<u8>,
    to: Vec<u8>,
    scratch: Vec<u8>,
    arena: Arena,
}

impl Streams {
    pub fn open(rules: Rc<StreamRules>, opener: &mut Opener<'_>) -> Outcome<Self> {
        Ok(Self {
            layout: KeyLayout::of(&rules.inputs[0]),
            rules,
            buffers: [Buffer::open(opener)?, Buffer::open(opener)?],
            serials: Numbers::open(opener)?,
            waiting: Store::open(Rc::new(Rows), Order::Time, opener)?,
            padding: Sweep::new(0, opener.ledger),
            key: Vec::new(),
            from: Vec::new(),
            to: Vec::new(),
            scratch: Vec::new(),
            arena: Arena::new(),
        })
    }

    fn time(&self) -> Timestamp {
        self.buffers[0].clock.time().max(self.buffers[1].clock.time())
    }

    /// Gives a result for each row of the other side that `change` matches, and says if any did.
    fn probe(&mut self, side: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome<bool> {
        let (rules, state) = (&*self.rules, next.cx.state);
        let Buffer { rows, clock, .. } = &mut self.buffers[side.other() as usize];
        let ((back, ahead), width) = (rules.reach(side), rules.segment_width());
        let earliest = change.time.minus(back).max(clock.time().minus(rules.retention())).0.max(0);
        let latest = change.time.plus(ahead).min(clock.latest()).0;
        let mut matched = false;
        for segment in earliest / width..=latest.div_euclid(width) {
            let start = segment * width;
            let prefix = write_address(segment, &self.key, earliest - start, &mut self.from);
            write_address(segment, &self.key, (latest - start).saturating_add(1), &mut self.to);
            while let Some(id) = rows.first(&self.from, Some(&self.to), state)? {
                let mut rest = rows.key(id).get(prefix..).ok_or(Corrupt)?;
                let time = Timestamp(start).plus(read_ordered(&mut rest)?);
                if rules.waits(side.other()) {
                    let stored = Stored { key: &self.key, time, serial: read_ordered(&mut rest)? };
                    rules.write_waiting(side.other(), stored, &mut self.scratch);
                    if let Some(waiting) = self.waiting.get(&self.scratch, state)? {
                        self.waiting.remove(waiting);
                    }
                }
                self.arena.reset();
                let arena = &self.arena;
                let other = rows.value(id).ok_or(Corrupt)?.row(arena)?;
                let row = rules.row(side, change.row, other, arena);
                next.push(&Change { row, time: time.max(change.time), arena, ..*change })?;
                matched = true;
                rows.key(id).clone_into(&mut self.from);
                self.from.push(0);
            }
        }
        Ok(matched)
    }

    /// Stores a row for those that come later, and reports it if it may have missed a match.
    fn keep(&mut self, side: Side, change: &Change<'_>, waits: bool, next: &mut Next<'_, '_>) {
        let (rules, time) = (&*self.rules, change.time);
        let stored = Stored { key: &self.key, time, serial: self.serials.count() };
        let row = Packed::new(change.row, &mut self.scratch);
        if waits {
            self.padding.expect(rules.write_waiting(side, stored, &mut self.scratch));
            self.waiting.set(&self.scratch, Some(row.clone()));
        }
        let oldest = |side: Side| self.buffers[side as usize].clock.time().minus(rules.retention());
        let is_expired = time < oldest(side);
        if is_expired || time.minus(rules.reach(side).0) < oldest(side.other()) {
            let detail = "the record came after the join's grace period, and may lack matches";
            rules.inputs[side as usize].reject(change, DeadLetter::Late, detail, next.cx.output);
        }
        if !is_expired {
            let (Buffer { rows, expiry, .. }, width) =
                (&mut self.buffers[side as usize], rules.segment_width());
            write_address(time.0 / width, stored.key, time.0 % width, &mut self.scratch);
            write_ordered(stored.serial, &mut self.scratch);
            rows.set(&self.scratch, Some(row));
            expiry.expect(time.0 / width);
        }
    }

    /// Pads the rows whose wait is over, and deletes those that can match nothing any more.
    fn sweep(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        let (overdue, state) = (self.time().0 - 1, next.cx.state);
        while let Some(id) = self.padding.next(&mut self.waiting, overdue, state)? {
            let row = self.waiting.take(id).ok_or(Corrupt)?;
            self.arena.reset();
            let (arena, rest) = (&self.arena, &mut self.waiting.key(id));
            read_ordered(rest)?;
            let side = if pack::read_byte(rest)? == 1 { Side::Left } else { Side::Right };
            let (key, window) = self.layout.read(rest, arena)?;
            let [_serial, time] = [read_ordered(rest)?, read_ordered(rest)?];
            let row = self.rules.row(side, row.row(arena)?, None, arena);
            next.push(&Change::new(key, window, row, Timestamp(time), arena))?;
            self.waiting.remove(id);
        }
        for Buffer { rows, clock, expiry } in &mut self.buffers {
            let oldest = clock.time().minus(self.rules.retention()).0.max(0);
            let expired = oldest / self.rules.segment_width() - 1;
            while let Some(id) = expiry.next(rows, expired, state)? {
                rows.remove(id);
            }
        }
        Ok(())
    }
}

/// Replaces what `out` holds, and gives the length of all but the offset.
fn write_address(segment: i64, key: &[u8], offset: i64, out: &mut Vec<u8>) -> usize {
    out.clear();
    write_ordered(segment, out);
    out.extend_from_slice(key);
    let prefix = out.len();
    write_ordered(offset, out);
    prefix
}

impl Operator for Streams {
    fn push(&mut self, side: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        if change.row.is_none() {
            return Ok(());
        }
        self.buffers[side as usize].clock.observe(change.time, next.cx.frontier);
        let mut pads = self.rules.sides.keeps(side);
        if change.has_key() {
            self.sweep(next)?;
            self.layout.write(change, &mut self.key);
            pads &= !self.probe(side, change, next)?;
            let is_open = change.time.plus(self.rules.reach(side).1) >= self.time();
            let waits = pads && is_open && self.rules.waits(side);
            pads &= !waits;
            self.keep(side, change, waits, next);
        }
        if pads {
            let row = self.rules.row(side, change.row, None, change.arena);
            next.push(&Change { row, ..*change })?;
        }
        Ok(())
    }

    fn advance(&mut self, idle: Option<Timestamp>, next: &mut Next<'_, '_>) -> Outcome {
        for (side, buffer) in [Side::Left, Side::Right].into_iter().zip(&mut self.buffers) {
            let wait = self.rules.reach(side).1.saturating_add(self.rules.within.grace);
            let idle = idle.filter(|_| self.rules.waits(side));
            buffer.clock.advance(idle, next.cx.frontier, |latest| latest.plus(wait).plus(1));
        }
        self.sweep(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        let mut parts: Vec<&mut dyn Part> = vec![&mut self.serials, &mut self.waiting];
        for Buffer { rows, clock, .. } in &mut self.buffers {
            parts.extend([rows as &mut dyn Part, clock]);
        }
        parts
    }
}
