//! Carries changes from one stage to the next.
//!
//! A payload is a stored format: flags, the key, the window and the row if any, then the note.

use std::rc::Rc;

use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Partition, Record, Timestamp, Window, key};

use crate::DeadLetter;
use crate::columns::Columns;
use crate::flow::{Change, Next, Operator, Outcome, Side};
use crate::sink::PartEncoder;
use crate::state::{Opener, Order, Part, Stamped, StampedRows, Store};
use crate::table::KeyLayout;

const HAS_WINDOW: u8 = 1;
const HAS_ROW: u8 = 2;

pub(crate) struct Route {
    pub columns: Columns,
    /// The key format of the reading stage's anchor, if it has one.
    pub anchor: Option<PartEncoder>,
    pub notes: Notes,
}

/// What the notes of a shuffle's changes are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Notes {
    /// Whatever the sending operator says.
    Passed,
    /// The accumulators of combined rows.
    Partials,
    /// The partition that a table's row was read from, for [`Latest`].
    Origins,
}

pub(crate) struct Send {
    route: Rc<Route>,
    partition: Partition,
    key: Vec<u8>,
    payload: Vec<u8>,
}

impl Send {
    pub fn new(route: Rc<Route>, partition: Partition) -> Self {
        Self { route, partition, key: Vec::new(), payload: Vec::new() }
    }
}

impl Operator for Send {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let Route { columns, anchor, notes } = &*self.route;
        self.key.clear();
        match anchor {
            Some(anchor) if change.has_key() => {
                if let Err(error) = anchor.encode(Some(change.key), &mut self.key) {
                    let detail = format!("key: {error}");
                    columns.reject(change, DeadLetter::Encode, &detail, next.cx.output);
                    return Ok(());
                }
            }
            Some(_) => {}
            None => key::write(change.key, &mut self.key),
        }

        let out = &mut self.payload;
        out.clear();
        out.push(change.window.map_or(0, |_| HAS_WINDOW) | change.row.map_or(0, |_| HAS_ROW));
        pack::write_row(change.key, out);
        if let Some(Window { start, end }) = change.window {
            pack::write_signed(start.0, out);
            pack::write_signed(end.0, out);
        }
        if let Some(row) = change.row {
            pack::write_row(row, out);
        }
        match notes {
            Notes::Origins => pack::write_unsigned(self.partition.0.into(), out),
            Notes::Passed | Notes::Partials => out.extend_from_slice(change.note),
        }
        // Even a row that passed the combiner by has overtaken those that it still holds.
        let combined = *notes == Notes::Partials;
        let (key, value, headers) = (Some(&*self.key), Some(&**out), &next.headers(change));
        let row = Record { key, value, headers, timestamp: change.time, ..Record::default() };
        next.cx.output.shuffled(row, combined);
        Ok(())
    }
}

#[inline]
pub(crate) fn receive<'a>(record: &Record<'a>, arena: &'a Arena) -> Result<Change<'a>, Corrupt> {
    let input = &mut record.value.ok_or(Corrupt)?;
    let flags = pack::read_byte(input)?;
    let key = pack::read_row(input, arena)?;
    let mut time = || pack::read_signed(input).map(Timestamp);
    let window = match flags & HAS_WINDOW {
        0 => None,
        _ => Some(Window { start: time()?, end: time()? }),
    };
    let row = (flags & HAS_ROW != 0).then(|| pack::read_row(input, arena)).transpose()?;
    Ok(Change { note: input, ..Change::new(key, window, row, record.timestamp, arena) })
}

/// Settles a shuffled table, in which a key's rows can come from several partitions. Rows of one
/// partition keep their order; a row from another counts unless it is older than the present one.
pub(crate) struct Latest {
    layout: KeyLayout,
    /// The time of each key's last change, marked with its partition. A deletion's stays too.
    changes: Store<StampedRows>,
    key: Vec<u8>,
}

impl Latest {
    pub fn open(layout: KeyLayout, opener: &mut Opener<'_>) -> Outcome<Self> {
        let changes = Store::open(Rc::new(StampedRows), Order::None, opener)?;
        Ok(Self { layout, changes, key: Vec::new() })
    }
}

impl Operator for Latest {
    fn push(&mut self, _: Side, change: &Change<'_>, next: &mut Next<'_, '_>) -> Outcome {
        let partition = pack::read_unsigned(&mut { change.note })?;
        let id = self.changes.place(self.layout.write(change, &mut self.key), next.cx.state)?;
        let is_newer = |last: &Stamped| last.mark != partition && last.time > change.time;
        if self.changes.value(id).is_some_and(is_newer) {
            return Ok(());
        }
        let latest = Stamped { time: change.time, mark: partition, ..Stamped::default() };
        self.changes.edit(id, |last| *last = Some(latest));
        next.push(&Change { note: &[], ..*change })
    }

    fn parts(&mut self) -> Vec<&mut dyn Part> {
        vec![&mut self.changes]
    }
}
