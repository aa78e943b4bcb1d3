//! What a task needs from whoever runs it: committed state to read, and somewhere to write.

use std::ops::ControlFlow;

use weir_types::pack::Corrupt;
use weir_types::{Header, Record, Timestamp, Value, Window};

use crate::BROADCAST_ROWS;

/// Takes a key and its value.
pub type Visitor<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> ControlFlow<()>;

/// One task's committed state, ordered by key.
pub trait State {
    /// Calls `found` with the value, if the key has one.
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError>;

    /// Visits the entries from `from` up to, and not including, `to`.
    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<(), StateError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// State, or a shuffled row, could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StateError(pub String);

impl From<Corrupt> for StateError {
    fn from(error: Corrupt) -> Self {
        Self(error.to_string())
    }
}

/// Takes all that a task writes in one transaction.
pub trait Output {
    /// The headers of the record being processed. They pass on to the records that it causes.
    fn headers(&self) -> Vec<Header>;

    /// A record of the sink. Its partition follows from its key, less any window suffix.
    fn sink(&mut self, record: Record<'_>);

    /// A row for the caller of a push query.
    fn row(
        &mut self,
        key: &[Value<'_>],
        window: Option<Window>,
        row: Option<&[Value<'_>]>,
        timestamp: Timestamp,
    );

    /// A row for the next stage. Its key only routes it, and is in the format of that stage's
    /// anchor, or else canonical. A stage that combines rows sends them in no order of time,
    /// which `combined` says.
    fn shuffled(&mut self, row: Record<'_>, combined: bool);

    /// A change of state, for the changelog and, after the commit, for [`State`].
    /// Processing a record never calls it.
    fn state(&mut self, key: &[u8], value: Option<&[u8]>);

    /// `record` is the one being processed, unchanged, or else the row as JSON.
    fn dead_letter(&mut self, reason: DeadLetter, detail: &str, record: Record<'_>);

    /// An expression failed and gave NULL. The message holds nothing of the record.
    fn expression_error(&mut self, message: &str);
}

/// Why a record has no part in the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeadLetter {
    Decode,
    Encode,
    Timestamp,
    Late,
    Future,
}

/// The surroundings of one call on a task.
pub struct Context<'a> {
    pub state: &'a dyn State,
    pub output: &'a mut dyn Output,
    pub now: Timestamp,
    /// No operator's stream time may pass it. [`Timestamp::MAX`] when nothing upstream holds it back.
    pub frontier: Timestamp,
    pub phase: Phase,
}

/// How far a stream-table join has come since its first start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Only tables are being read.
    Tables,
    /// The stream's backlog joins each table row as of its time, or else the oldest.
    Backlog,
    /// The stream joins the current row.
    Live,
}

/// Why a record was not processed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// Nothing has happened: call [`Task::learn`](crate::Task::learn), then try again.
    #[error("the record was written with a schema that is not known yet")]
    NeedsSchema,
    /// The transaction must not commit.
    #[error("a broadcast table has more than the limit of {BROADCAST_ROWS} rows")]
    BroadcastTooLarge,
    #[error(transparent)]
    State(#[from] StateError),
}
