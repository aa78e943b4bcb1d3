//! How a row's key and window make its key in a store.

use weir_plan::KeyWindow;
use weir_types::pack::Corrupt;
use weir_types::{Arena, Timestamp, Window, key};

use crate::columns::Columns;
use crate::flow::{Change, Row};
use crate::state::{read_ordered, write_ordered};

/// The canonical key, then as much of the window as a topic's keys have.
#[derive(Clone, Copy)]
pub(crate) struct KeyLayout {
    columns: usize,
    window: Option<KeyWindow>,
}

impl KeyLayout {
    pub fn of(columns: &Columns) -> Self {
        Self { columns: columns.key.len(), window: columns.window }
    }

    /// Replaces what `out` holds.
    #[inline]
    pub fn write<'o>(&self, change: &Change<'_>, out: &'o mut Vec<u8>) -> &'o [u8] {
        out.clear();
        self.append(change, out);
        out
    }

    #[inline]
    pub fn append(&self, change: &Change<'_>, out: &mut Vec<u8>) {
        key::write(change.key, out);
        if let (Some(kind), Some(window)) = (self.window, change.window) {
            key::write_i64(window.start.0, out);
            if kind == KeyWindow::Session {
                key::write_i64(window.end.0, out);
            }
        }
    }

    /// Takes a key from the front of `input`.
    pub fn read<'a>(
        &self,
        input: &mut &'a [u8],
        arena: &'a Arena,
    ) -> Result<(Row<'a>, Option<Window>), Corrupt> {
        let key = key::read(input, self.columns, arena)?;
        let Some(kind) = self.window else { return Ok((key, None)) };
        let start = Timestamp(key::read_i64(input)?);
        let end = match kind {
            KeyWindow::Tumbling { size } | KeyWindow::Hopping { size } => start.plus(size),
            KeyWindow::Session => Timestamp(key::read_i64(input)?),
        };
        Ok((key, Some(Window { start, end })))
    }
}

/// Time windows, numbered from 1970 and stored as: segment, key, number within the segment.
///
/// Time comes first so that expiry is a range, and needs no index. Segments group neighbouring
/// windows so that reading one key takes a seek for each segment, and not for each window.
#[derive(Clone, Copy)]
pub(crate) struct Segments {
    pub columns: usize,
    pub size: i64,
    pub advance: i64,
    /// Windows in a segment.
    pub width: i64,
    pub retention: i64,
}

impl Segments {
    /// Replaces what `out` holds.
    #[inline]
    pub fn write(&self, key: &[u8], number: i64, out: &mut Vec<u8>) {
        out.clear();
        write_ordered(number / self.width, out);
        out.extend_from_slice(key);
        write_ordered(number % self.width, out);
    }
}

/// The layout of a table of results.
#[derive(Clone, Copy)]
pub(crate) enum Layout {
    Plain(KeyLayout),
    Windows(Segments),
    /// The key and the session's start, which stays as it grows. Its end is the row's timestamp.
    Sessions {
        columns: usize,
        retention: i64,
    },
}

impl Layout {
    pub fn read<'a>(
        &self,
        mut input: &'a [u8],
        time: Timestamp,
        arena: &'a Arena,
    ) -> Result<(Row<'a>, Option<Window>), Corrupt> {
        let input = &mut input;
        match *self {
            Self::Plain(layout) => layout.read(input, arena),
            Self::Windows(Segments { columns, size, advance, width, .. }) => {
                let first = read_ordered(input)?.saturating_mul(width);
                let key = key::read(input, columns, arena)?;
                let number = first.saturating_add(read_ordered(input)?);
                let start = Timestamp(number.saturating_mul(advance));
                Ok((key, Some(Window { start, end: start.plus(size) })))
            }
            Self::Sessions { columns, .. } => {
                let key = key::read(input, columns, arena)?;
                Ok((key, Some(Window { start: Timestamp(key::read_i64(input)?), end: time })))
            }
        }
    }

    pub fn is_windowed(&self) -> bool {
        !matches!(self, Self::Plain(KeyLayout { window: None, .. }))
    }

    /// Whether a window's retention is over at stream time `time`.
    pub fn has_expired(&self, window: Window, time: Timestamp) -> bool {
        match *self {
            Self::Plain(_) => false,
            Self::Windows(Segments { retention, .. }) => window.start <= time.minus(retention),
            Self::Sessions { retention, .. } => window.end < time.minus(retention),
        }
    }
}
