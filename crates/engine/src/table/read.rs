//! Reads a table's rows from committed state, for pull queries.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{ControlFlow, RangeInclusive};
use std::rc::Rc;

use weir_plan::Plan;
use weir_types::pack::Corrupt;
use weir_types::{Arena, Timestamp, Value, Window, key};

use super::{Content, Entry, Layout, Segments, Shape};
use crate::expression::Failures;
use crate::flow::{Change, Outcome, Row};
use crate::state::{Clock, Codec, read_ordered, write_ordered};
use crate::{BuildError, Direction, State, StateError, build};

/// The prefixes of the first two parts of a plan's last stateful operator.
pub(crate) const ROWS: u8 = 0;
const CLOCK: u8 = 1;

#[derive(Clone, Copy, Debug)]
pub struct TableRow<'a> {
    pub key: &'a [Value<'a>],
    pub window: Option<Window>,
    /// The table's other columns, in the order of its schema.
    pub row: &'a [Value<'a>],
    pub timestamp: Timestamp,
}

type Visit<'v> = dyn FnMut(TableRow<'_>) -> ControlFlow<()> + 'v;
type Step = Result<ControlFlow<()>, Corrupt>;

/// A stored entry, with the row that it gives now.
pub(crate) struct Stored<'a> {
    pub change: Change<'a>,
    pub shown: bool,
    pub pending: bool,
    /// The sink may have another row, though nothing has changed.
    pub varies: bool,
}

/// A table of results, whatever its content is.
pub(crate) trait Readable {
    fn layout(&self) -> Layout;

    fn stored<'a>(
        &'a self,
        key: &'a [u8],
        value: &[u8],
        arena: &'a Arena,
        failures: &Failures,
    ) -> Result<Stored<'a>, Corrupt>;

    /// A stored entry, changed to say that the sink has this row for it, or none.
    fn with_row(&self, value: &[u8], row: Option<Row<'_>>) -> Result<Vec<u8>, Corrupt>;

    /// Visits the row that a stored entry shows, if any.
    fn show(&self, key: &[u8], value: &[u8], arena: &Arena, visit: &mut Visit<'_>) -> Step;
}

impl<C: Content> Readable for Shape<C> {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn stored<'a>(
        &'a self,
        key: &'a [u8],
        mut value: &[u8],
        arena: &'a Arena,
        failures: &Failures,
    ) -> Result<Stored<'a>, Corrupt> {
        let entry = self.read(&mut value)?;
        let Change { row, window, time, .. } = self.present(key, &entry, arena, failures)?;
        let copy =
            |row: Row<'_>| &*arena.alloc_slice_fill_iter(row.iter().map(|it| it.copy_to(arena)));
        let change =
            Change::new(self.layout.read(key, time, arena)?.0, window, row.map(copy), time, arena);
        let varies = self.view.varies.is_some();
        Ok(Stored { change, shown: entry.shown, pending: entry.pending, varies })
    }

    fn with_row(&self, mut value: &[u8], row: Option<Row<'_>>) -> Result<Vec<u8>, Corrupt> {
        let mut bytes = Vec::new();
        self.write(
            &Entry { shown: row.is_some(), sent: self.sent(row), ..self.read(&mut value)? },
            &mut bytes,
        );
        Ok(bytes)
    }

    fn show(&self, key: &[u8], mut value: &[u8], arena: &Arena, visit: &mut Visit<'_>) -> Step {
        let entry = self.read(&mut value)?;
        let change = self.present(key, &entry, arena, &Failures::default())?;
        let sent = entry.sent.as_ref().map_or(Ok(None), |it| it.row(self.view.varies, arena))?;
        let Some(row) = sent.or(change.row).filter(|_| entry.shown) else {
            return Ok(ControlFlow::Continue(()));
        };
        Ok(visit(TableRow { key: change.key, window: change.window, row, timestamp: change.time }))
    }
}

/// The result rows of a plan, in the state of a task of its last stage.
///
/// Keys are in the encoding of [`weir_types::key`]. Rows come in order of key, then window start.
pub struct Table(Rc<dyn Readable>);

impl Table {
    pub fn new(plan: &Plan) -> Result<Self, BuildError> {
        build::readable(plan).map(Self)
    }

    /// Visits the row of one key or, in a windowed table, its windows that start within `starts`.
    pub fn get(
        &self,
        state: &dyn State,
        key: &[u8],
        starts: RangeInclusive<Timestamp>,
        visit: &mut Visit<'_>,
    ) -> Result<(), StateError> {
        if self.0.layout().is_windowed() {
            let mut from = key.to_vec();
            key::write_i64(starts.start().0, &mut from);
            return self.scan(state, &from, key::successor(key).as_deref(), starts, visit);
        }
        let mut outcome = Ok(());
        state.get(&[&[ROWS], key].concat(), &mut |value| {
            outcome = self.0.show(key, value, &Arena::new(), visit).map(drop);
        })?;
        Ok(outcome?)
    }

    /// Visits the keys from `from` up to, and not including, `to`. To resume among one key's
    /// windows, `from` is that key followed by [`key::write_i64`] of a start.
    pub fn scan(
        &self,
        state: &dyn State,
        from: &[u8],
        to: Option<&[u8]>,
        starts: RangeInclusive<Timestamp>,
        visit: &mut Visit<'_>,
    ) -> Result<(), StateError> {
        let layout = self.0.layout();
        let time = match layout {
            Layout::Plain(_) => Timestamp::MIN,
            Layout::Windows(_) | Layout::Sessions { .. } => Clock::read(CLOCK, state)?,
        };
        let mut wanted = |row: TableRow<'_>| match row.window {
            Some(window) if !starts.contains(&window.start) || layout.has_expired(window, time) => {
                ControlFlow::Continue(())
            }
            _ => visit(row),
        };
        let mut arena = Arena::new();
        let mut show = |key: &[u8], value: &[u8]| {
            arena.reset();
            self.0.show(key, value, &arena, &mut wanted)
        };
        match layout {
            Layout::Windows(segments) => {
                let first = time.minus(segments.retention).max(*starts.start());
                let range = SegmentRange::new(segments, from, to);
                range.merge(state, first..=*starts.end(), &mut show)
            }
            Layout::Plain(_) | Layout::Sessions { .. } => each(state, from, to, &mut show),
        }
    }
}

/// Visits the stored entries in a range.
fn each(
    state: &dyn State,
    from: &[u8],
    to: Option<&[u8]>,
    visit: &mut dyn FnMut(&[u8], &[u8]) -> Step,
) -> Outcome {
    let from = [&[ROWS], from].concat();
    let to = to.map_or(vec![ROWS + 1], |to| [&[ROWS], to].concat());
    let mut outcome = Ok(());
    if from < to {
        state.scan(&from, Some(&to), Direction::Forward, &mut |key, value| {
            visit(&key[1..], value).unwrap_or_else(|error| {
                outcome = Err(error);
                ControlFlow::Break(())
            })
        })?;
    }
    Ok(outcome?)
}

/// A range of keys, in every segment.
struct SegmentRange<'a> {
    segments: Segments,
    from: &'a [u8],
    /// The first window of the key `from` that is wanted, if that is not its first.
    resume: Option<i64>,
    to: Option<&'a [u8]>,
}

/// A segment's next entry. It sorts by key, then by window.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    key: Vec<u8>,
    segment: i64,
    stored_key: Vec<u8>,
    value: Vec<u8>,
}

impl<'a> SegmentRange<'a> {
    fn new(segments: Segments, from: &'a [u8], to: Option<&'a [u8]>) -> Self {
        let (arena, mut rest) = (Arena::new(), from);
        let is_whole = key::read(&mut rest, segments.columns, &arena).is_ok();
        let key = &from[..from.len() - rest.len()];
        match key::read_i64(&mut rest) {
            Ok(start) if is_whole => {
                let number = start.max(0).saturating_add(segments.advance - 1) / segments.advance;
                Self { segments, from: key, resume: Some(number), to }
            }
            _ => Self { segments, from, resume: None, to },
        }
    }

    fn merge(
        &self,
        state: &dyn State,
        starts: RangeInclusive<Timestamp>,
        visit: &mut dyn FnMut(&[u8], &[u8]) -> Step,
    ) -> Outcome {
        let segment_of = |start: &Timestamp| start.0 / self.segments.advance / self.segments.width;
        let mut heads = BinaryHeap::new();
        let mut next = segment_of(starts.start());
        while let Some(segment) = first_segment(state, next)?
            && segment <= segment_of(starts.end())
        {
            let mut from = within(segment, self.from);
            if let Some(number) = self.resume {
                write_ordered(number - segment * self.segments.width, &mut from);
            }
            heads.extend(self.head(state, segment, &from)?);
            next = segment.saturating_add(1);
        }
        while let Some(Reverse(head)) = heads.pop() {
            if visit(&head.stored_key, &head.value)?.is_break() {
                break;
            }
            heads.extend(self.head(state, head.segment, &[&*head.stored_key, &[0]].concat())?);
        }
        Ok(())
    }

    fn head(&self, state: &dyn State, segment: i64, from: &[u8]) -> Outcome<Option<Reverse<Head>>> {
        let to = self.to.map_or_else(|| within(segment + 1, &[]), |to| within(segment, to));
        let mut head = None;
        each(state, from, Some(&to), &mut |stored_key, value| {
            let (arena, mut key) = (Arena::new(), stored_key);
            read_ordered(&mut key)?;
            let mut rest = key;
            key::read(&mut rest, self.segments.columns, &arena)?;
            let key = key[..key.len() - rest.len()].to_vec();
            head = Some(Head { key, segment, stored_key: stored_key.into(), value: value.into() });
            Ok(ControlFlow::Break(()))
        })?;
        Ok(head.map(Reverse))
    }
}

fn within(segment: i64, key: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_ordered(segment, &mut bytes);
    bytes.extend_from_slice(key);
    bytes
}

/// The first segment that has an entry, from `segment` on.
fn first_segment(state: &dyn State, segment: i64) -> Outcome<Option<i64>> {
    let mut found = None;
    each(state, &within(segment, &[]), None, &mut |mut key, _| {
        found = Some(read_ordered(&mut key)?);
        Ok(ControlFlow::Break(()))
    })?;
    Ok(found.filter(|&segment| segment < i64::MAX))
}
