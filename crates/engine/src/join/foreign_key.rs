//! The three steps of a foreign-key join, and the notes that pass between them.
//!
//! A left row's results can come from several tasks when its foreign key changes, in any order.
//! So each change of the left table has a serial number, and the highest wins.

use std::rc::Rc;

use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, key};

use super::Sides;
use crate::expression::{Expression, Failures};
use crate::flow::{Change, Next, Operator, Outcome, Row, Side};
use crate::state::{
    Codec, Numbers, Opener, Order, Packed, Part, Rows, Stamped, StampedRows, Store,
};
use crate::table::{Content, Entry, KeyLayout, Results, Shape};

/// The most rows that one change of the right table brings into the cache, however many refer to it.
const CACHED_REFERRERS: usize = 4_096;

/// What happened to a left row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    Inserted,
    /// It, or its match, changed.
    Updated,
    /// It came here from another foreign key, which gets `Departed` under the same number.
    Arrived,
    Departed,
    Deleted,
}

/// A stored format: the event, its serial number, and the left row's key on the way to [`Match`].
struct Note<'a> {
    event: Event,
    serial: u64,
    left_key: &'a [u8],
}

impl<'a> Note<'a> {
    fn read(mut input: &'a [u8]) -> Result<Self, Corrupt> {
        use Event::*;
        let code = usize::from(pack::read_byte(&mut input)?);
        let event = *[Inserted, Updated, Arrived, Departed, Deleted].get(code).ok_or(Corrupt)?;
        Ok(Self { event, serial: pack::read_unsigned(&mut input)?, left_key: input })
    }

    fn write<'o>(&self, out: &'o mut Vec<u8>) -> &'o [u8] {
        out.clear();
        out.push(self.event as u8);
        pack::write_unsigned(self.serial, out);
        out.extend_from_slice(self.left_key);
        out
    }
}

/// Sends each change of the left table to the owner of its foreign key.
pub(crate) struct Refer {
    foreign_key: Rc<[Expression]>,
    layout: KeyLayout,
    /// The canonical foreign key of each left row.
    targets: Store<Rows>,
    serials: Numbers<1>,
    key: Vec<u8>,
    buffer: Vec<u8>,
}

impl Refer {
    pub fn open(
        foreign_key: Rc<[Expression]>,
        layout: KeyLayout,
        opener: &mut Opener<'_>,
    ) -> Outcome<Self> {
        let targets = Store::open(Rc::new(Rows), Order::None, opener)?;
        let serials = Numbers::open(opener)?;
        Ok(Self { foreign_key, layout, targets, serials, key: Vec::new(), buffer: Vec::new() })
    }
}

impl Operator for Refer {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let left_key = self.layout.write(change, &mut self.key);
        let id = self.targets.place(left_key, next.cx.state)?;
        let target = change.row.map(|_| next.scope(change).values(&self.foreign_key));
        self.buffer.clear();
        key::write(target.unwrap_or_default(), &mut self.buffer);
        let stays = self.targets.value(id).is_some_and(|old| old.bytes() == self.buffer);
        let new = target.map(|_| Packed::from_bytes(&self.buffer));
        let old = if stays { None } else { self.targets.edit(id, |to| std::mem::replace(to, new)) };

        let serial = self.serials.count() as u64;
        let mut send = |event, key, row| {
            let note = Note { event, serial, left_key }.write(&mut self.buffer);
            next.push(&Change { key, window: None, row, note, ..*change })
        };
        if let Some(old) = &old {
            let event = if target.is_some() { Event::Departed } else { Event::Deleted };
            send(event, key::read(&mut old.bytes(), 1, change.arena)?, None)?;
        }
        let event = match old {
            Some(_) => Event::Arrived,
            None if stays => Event::Updated,
            None => Event::Inserted,
        };
        target.map_or(Ok(()), |target| send(event, target, change.row))
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.targets, &mut self.serials]
    }
}

/// Keeps the referring rows beside the right table, and answers a change of either.
pub(crate) struct Match {
    sides: Sides,
    left_layout: KeyLayout,
    right: Store<StampedRows>,
    /// Left rows marked with their serial numbers, by foreign key and then their own.
    referrers: Store<StampedRows>,
    key: Vec<u8>,
    buffer: Vec<u8>,
    arena: Arena,
}

impl Match {
    pub fn open(sides: Sides, left_layout: KeyLayout, opener: &mut Opener<'_>) -> Outcome<Self> {
        Ok(Self {
            sides,
            left_layout,
            right: Store::open(Rc::new(StampedRows), Order::None, opener)?,
            referrers: Store::open(Rc::new(StampedRows), Order::Key, opener)?,
            key: Vec::new(),
            buffer: Vec::new(),
            arena: Arena::new(),
        })
    }

    fn left_changed(&mut self, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let (note, arena) = (Note::read(change.note)?, change.arena);
        let mut right = None;
        if change.has_key() {
            right = self.right.get(&self.key, next.cx.state)?.and_then(|id| self.right.value(id));
            let row = Packed::new(change.row, &mut self.buffer);
            let referrer = Stamped { row, mark: note.serial, ..Stamped::default() };
            self.key.extend_from_slice(note.left_key);
            self.referrers.set(&self.key, change.row.map(|_| referrer));
        }
        let time = right.map_or(change.time, |right| right.time.max(change.time));
        let right = right.map(|right| right.row.row(arena)).transpose()?.flatten();
        let row = self.sides.row([change.row, right], arena);
        // It had no result before either.
        if row.is_none() && matches!(note.event, Event::Inserted | Event::Updated) {
            return Ok(());
        }
        let (key, window) = self.left_layout.read(&mut { note.left_key }, arena)?;
        let note = Note { left_key: &[], ..note }.write(&mut self.buffer);
        next.push(&Change { note, ..Change::new(key, window, row, time, arena) })
    }

    fn right_changed(&mut self, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let row = Packed::new(change.row, &mut self.buffer);
        self.right.set(&self.key, change.row.map(|_| Stamped { row, time: change.time, mark: 0 }));
        let mut visited = Vec::new();
        let (length, end) = (self.key.len(), key::successor(&self.key));
        while let Some(id) = self.referrers.first(&self.key, end.as_deref(), next.cx.state)? {
            self.arena.reset();
            let (arena, stored_key) = (&self.arena, self.referrers.key(id));
            let left = self.referrers.value(id).ok_or(Corrupt)?;
            let (key, window) = self.left_layout.read(&mut &stored_key[length..], arena)?;
            let row = self.sides.row([left.row.row(arena)?, change.row], arena);
            let note = Note { event: Event::Updated, serial: left.mark, left_key: &[] };
            let note = note.write(&mut self.buffer);
            next.push(&Change { note, ..Change::new(key, window, row, change.time, arena) })?;
            stored_key.clone_into(&mut self.key);
            self.key.push(0);
            visited.push(id);
            if visited.len() == CACHED_REFERRERS {
                visited.drain(..).for_each(|id| _ = self.referrers.evict(id));
            }
        }
        Ok(())
    }
}

impl Operator for Match {
    fn push(&mut self, side: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        self.key.clear();
        key::write(change.key, &mut self.key);
        match side {
            Side::Left => self.left_changed(change, next),
            Side::Right => self.right_changed(change, next),
        }
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.right, &mut self.referrers]
    }
}

/// A left row's newest result.
#[derive(Default)]
pub(crate) struct Answer {
    row: Packed,
    serial: u64,
    /// The moves of which only the arrival, or only the departure, has been heard. While there are
    /// any, an overtaken result may still come, so even a deleted row's number must be kept.
    moves: Vec<u64>,
}

pub(crate) struct Answers;

impl Codec for Answers {
    type Value = Answer;

    fn write(&self, answer: &Answer, out: &mut Vec<u8>) {
        Rows.write(&answer.row, out);
        pack::write_unsigned(answer.serial, out);
        pack::write_unsigned(answer.moves.len() as u64, out);
        answer.moves.iter().for_each(|&serial| pack::write_unsigned(serial, out));
    }

    fn read(&self, input: &mut &[u8]) -> Result<Answer, Corrupt> {
        let (row, serial) = (Rows.read(input)?, pack::read_unsigned(input)?);
        let moves = (0..pack::read_length(input)?).map(|_| pack::read_unsigned(input));
        Ok(Answer { row, serial, moves: moves.collect::<Result<_, _>>()? })
    }

    fn heap_size(&self, answer: &Answer) -> usize {
        Rows.heap_size(&answer.row) + answer.moves.capacity() * size_of::<u64>()
    }
}

impl Content for Answers {
    fn row<'a>(
        &self,
        answer: &'a Answer,
        arena: &'a Arena,
        _: &Failures,
    ) -> Result<Option<Row<'a>>, Corrupt> {
        answer.row.row(arena)
    }

    fn is_vacant(&self, answer: &Answer) -> bool {
        answer.row.is_absent() && answer.moves.is_empty()
    }
}

/// Drops results that a later change of their left row has overtaken.
pub(crate) struct Settle {
    results: Results<Answers>,
    layout: KeyLayout,
    buffer: Vec<u8>,
}

impl Settle {
    pub fn open(
        shape: Rc<Shape<Answers>>,
        layout: KeyLayout,
        opener: &mut Opener<'_>,
    ) -> Outcome<Self> {
        Ok(Self { results: Results::open(shape, opener)?, layout, buffer: Vec::new() })
    }
}

impl Operator for Settle {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let Note { event, serial, .. } = Note::read(change.note)?;
        let row = Packed::new(change.row, &mut self.buffer);
        let headers = self.results.headers(change, next);
        let store = &mut self.results.store;
        let id = store.place(self.layout.write(change, &mut self.buffer), next.cx.state)?;
        store.edit(id, |slot| {
            let entry = slot.get_or_insert_with(|| Entry::new(Answer::default()));
            let answer = &mut entry.content;
            if matches!(event, Event::Arrived | Event::Departed) {
                match answer.moves.iter().position(|&each| each == serial) {
                    Some(index) => drop(answer.moves.swap_remove(index)),
                    None => answer.moves.push(serial),
                }
            }
            if event != Event::Departed && serial >= answer.serial {
                (answer.row, answer.serial, entry.headers) = (row, serial, headers);
                (entry.time, entry.pending, entry.insists) = (change.time, true, true);
            }
            slot.take_if(|entry| !entry.pending && Answers.is_vacant(&entry.content));
        });
        self.results.changed(id, next)
    }

    fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        self.results.flush(next)
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.results.store]
    }
}
