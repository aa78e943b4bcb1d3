//! Which tumbling or hopping windows a time is in, and which of them are open.

use weir_plan::{Emit, Windowing};
use weir_types::{Timestamp, limits};

use crate::BuildError;
use crate::table::Segments;

/// About how many segments the retained windows are spread over.
const SEGMENTS: i64 = 64;

/// Windows numbered from 0, which starts in 1970.
#[derive(Clone, Copy)]
pub(crate) struct Hops {
    pub size: i64,
    pub advance: i64,
    pub grace: i64,
}

impl Hops {
    pub fn new(size: i64, advance: i64, grace: i64) -> Result<Self, BuildError> {
        if !(1..=size).contains(&advance) || size / advance > limits::WINDOWS_PER_RECORD {
            return Err(BuildError::plan("a record must fall in 1 to 10,000 hopping windows"));
        }
        Ok(Self { size, advance, grace })
    }

    /// The last window that starts at or before `time`.
    #[inline]
    pub fn last_started(&self, time: Timestamp) -> i64 {
        time.0.div_euclid(self.advance)
    }

    /// The first window that ends after `time`.
    #[inline]
    pub fn first_unended(&self, time: Timestamp) -> i64 {
        (self.last_started(time.minus(self.size)) + 1).max(0)
    }

    /// The first window that still takes rows at a stream time.
    #[inline]
    pub fn first_open(&self, stream_time: Timestamp) -> i64 {
        self.first_unended(stream_time.minus(self.grace))
    }

    /// Whether a row is in so many windows that it is cheaper to add it to a pane.
    pub fn are_many(&self) -> bool {
        self.size / self.advance > 2
    }

    /// Whether one of the windows of `time` has closed.
    #[inline]
    pub fn is_late(&self, time: Timestamp, stream_time: Timestamp) -> bool {
        time < stream_time.minus(self.grace)
            && self.first_unended(time) < self.first_open(stream_time)
    }

    pub fn segments(&self, window: &Windowing, columns: usize) -> Segments {
        let Self { size, advance, grace } = *self;
        let retention = window.retention.max(size.saturating_add(grace));
        let width = match window.emit {
            // Closed windows go out in order of start, then key.
            Emit::Final => 1,
            Emit::Changes => (retention / advance / SEGMENTS).max(1),
        };
        Segments { columns, size, advance, width, retention }
    }
}
