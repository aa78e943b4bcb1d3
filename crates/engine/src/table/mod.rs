//! Tables of results: each key's state gives its row, which goes out once a commit.
//!
//! Aggregates and table joins all end in one. It applies the filters and projections that follow
//! them, so that their state alone answers pull queries and says when a tombstone is due.

mod expire;
mod keep;
mod layout;
mod read;
mod sent;

use std::rc::Rc;

use weir_plan::Emit;
use weir_types::pack::{self, Corrupt};
use weir_types::{Arena, Timestamp};

pub(crate) use expire::Expire;
pub(crate) use keep::Keep;
pub(crate) use layout::{KeyLayout, Layout, Segments};
pub(crate) use read::{ROWS, Readable};
pub use read::{Table, TableRow};
pub(crate) use sent::Edition;
use sent::Sent;

use crate::expression::Failures;
use crate::flow::{Change, HeldHeaders, Next, Outcome, Row};
use crate::state::{Codec, Id, Opener, Order, Store};
use crate::stateless::View;

/// State that gives a row.
pub(crate) trait Content: Codec {
    fn row<'a>(
        &self,
        value: &'a Self::Value,
        arena: &'a Arena,
        failures: &Failures,
    ) -> Result<Option<Row<'a>>, Corrupt>;

    /// Whether there is nothing in it worth keeping.
    fn is_vacant(&self, value: &Self::Value) -> bool;
}

pub(crate) struct Entry<V> {
    pub content: V,
    pub time: Timestamp,
    /// The last that went out for this key was a row.
    pub shown: bool,
    /// It has changed since then.
    pub pending: bool,
    /// An input's deletion is passed on even if no row was shown, unless the view filters.
    pub insists: bool,
    pub headers: HeldHeaders,
    /// The row that is shown, if the view varies.
    pub sent: Option<Box<Sent>>,
}

impl<V> Entry<V> {
    pub fn new(content: V) -> Self {
        let (time, headers, sent) = Default::default();
        Self { content, time, shown: false, pending: false, insists: false, headers, sent }
    }
}

/// When a change goes out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Release {
    AtOnce,
    AtCommit,
    /// When its window closes.
    Final,
}

impl Release {
    pub fn new(emit: Emit, coalesce: bool) -> Self {
        match emit {
            Emit::Final => Self::Final,
            Emit::Changes if coalesce => Self::AtCommit,
            Emit::Changes => Self::AtOnce,
        }
    }
}

/// What all tasks share of a table of results.
pub(crate) struct Shape<C> {
    pub content: C,
    pub layout: Layout,
    pub view: View,
    pub release: Release,
}

impl<C: Content> Shape<C> {
    /// The entry under `key` as the rest of the world sees it.
    fn present<'a>(
        &'a self,
        key: &'a [u8],
        entry: &'a Entry<C::Value>,
        arena: &'a Arena,
        failures: &Failures,
    ) -> Result<Change<'a>, Corrupt> {
        let (key, window) = self.layout.read(key, entry.time, arena)?;
        let row = self.content.row(&entry.content, arena, failures)?;
        let change = Change::new(key, window, row, entry.time, arena);
        Ok(Change { row: self.view.apply(&change, failures), ..change })
    }

    /// What to keep of a row that goes out.
    #[inline]
    fn sent(&self, row: Option<Row<'_>>) -> Option<Box<Sent>> {
        Some(Sent::new(self.view.varies?, row?))
    }
}

impl<C: Content> Codec for Shape<C> {
    type Value = Entry<C::Value>;

    fn write(&self, entry: &Self::Value, out: &mut Vec<u8>) {
        let has_sent = entry.sent.is_some();
        out.push(u8::from(entry.shown) | u8::from(entry.pending) << 1 | u8::from(has_sent) << 2);
        pack::write_signed(entry.time.0, out);
        entry.sent.iter().for_each(|sent| sent.write(out));
        self.content.write(&entry.content, out);
    }

    fn read(&self, input: &mut &[u8]) -> Result<Self::Value, Corrupt> {
        let flags = pack::read_byte(input)?;
        let time = Timestamp(pack::read_signed(input)?);
        let (shown, pending) = (flags & 1 != 0, flags & 2 != 0);
        let sent = (flags & 4 != 0).then(|| Sent::read(input)).transpose()?;
        Ok(Entry { time, shown, pending, sent, ..Entry::new(self.content.read(input)?) })
    }

    #[inline]
    fn heap_size(&self, entry: &Self::Value) -> usize {
        let sent = entry.sent.as_ref().map_or(0, |sent| sent.size());
        self.content.heap_size(&entry.content) + entry.headers.heap_size() + sent
    }
}

/// One task's table of results.
pub(crate) struct Results<C: Content> {
    pub shape: Rc<Shape<C>>,
    pub store: Store<Shape<C>>,
    arena: Arena,
}

impl<C: Content> Results<C> {
    /// It must be its operator's first part, and a window's clock the second: [`Table`] reads both.
    pub fn open(shape: Rc<Shape<C>>, opener: &mut Opener<'_>) -> Outcome<Self> {
        let order = match shape.layout {
            Layout::Plain(_) => Order::None,
            Layout::Windows(_) => Order::Time,
            Layout::Sessions { .. } => Order::Key,
        };
        Ok(Self { store: Store::open(shape.clone(), order, opener)?, shape, arena: Arena::new() })
    }

    /// Changes an entry, which starts as `new` if there is none.
    #[inline]
    pub fn update(
        &mut self,
        id: Id,
        cause: &Change<'_>,
        next: &mut Next<'_, '_>,
        new: impl FnOnce(&C) -> C::Value,
        edit: impl FnOnce(&C, &mut Entry<C::Value>),
    ) -> Outcome {
        let (content, headers) = (&self.shape.content, self.headers(cause, next));
        self.store.edit(id, |entry| {
            let entry = entry.get_or_insert_with(|| Entry::new(new(content)));
            (entry.pending, entry.headers) = (true, headers);
            edit(content, entry);
        });
        self.changed(id, next)
    }

    /// What to keep in an entry that `cause` changes. A final row is caused by no one record.
    #[inline]
    pub fn headers(&self, cause: &Change<'_>, next: &Next<'_, '_>) -> HeldHeaders {
        match self.shape.release {
            Release::AtCommit => HeldHeaders::of(cause, next),
            Release::AtOnce | Release::Final => HeldHeaders::default(),
        }
    }

    /// Follows a change to the store that made an entry pending.
    #[inline]
    pub fn changed(&mut self, id: Id, next: &mut Next<'_, '_>) -> Outcome {
        if self.shape.release == Release::AtOnce { self.release(id, next) } else { Ok(()) }
    }

    /// Sends an entry's row, or its deletion, if it is pending.
    pub fn release(&mut self, id: Id, next: &mut Next<'_, '_>) -> Outcome {
        let Some(entry) = self.store.value(id).filter(|entry| entry.pending) else { return Ok(()) };
        self.arena.reset();
        let change = self.shape.present(self.store.key(id), entry, &self.arena, next.failures)?;
        let (shown, sent) = (change.row.is_some(), self.shape.sent(change.row));
        if shown || entry.shown || (entry.insists && !self.shape.view.filters()) {
            next.push(&entry.headers.on(change))?;
        }
        self.store.edit(id, |slot| {
            slot.take_if(|entry| self.shape.content.is_vacant(&entry.content));
            if let Some(entry) = slot {
                (entry.shown, entry.pending, entry.insists) = (shown, false, false);
                (entry.headers, entry.sent) = (HeldHeaders::default(), sent);
            }
        });
        Ok(())
    }

    /// Drops an entry whose time is up. Its last row goes out first, and no tombstone follows.
    pub fn retire(&mut self, id: Id, next: &mut Next<'_, '_>) -> Outcome {
        self.release(id, next)?;
        self.store.remove(id);
        Ok(())
    }

    pub fn flush(&mut self, next: &mut Next<'_, '_>) -> Outcome {
        if self.shape.release == Release::AtCommit {
            for index in 0..self.store.changed().len() {
                if let Some(id) = self.store.changed()[index] {
                    self.release(id, next)?;
                }
            }
        }
        Ok(())
    }
}
