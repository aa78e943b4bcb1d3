//! Follows a partition record by record, knowing how far it has got.

use std::ops::ControlFlow;

use weir_types::{Header, Offset, Partition, Record};

use crate::{Cursor, Fetched, Load, Log, LogError, Position, Reader};

pub struct Tail {
    cursor: Box<dyn Cursor>,
    batch: Fetched,
    next: usize,
    position: Offset,
    caught_up: bool,
    is_resting: bool,
}

/// A partition from its start to the end that it had when it was opened.
pub(crate) struct Snapshot {
    pub tail: Tail,
    /// Open transactions count, since they can hide later commits.
    end: Offset,
}

impl Snapshot {
    pub fn open(
        log: &dyn Log,
        reader: &mut dyn Reader,
        topic: &str,
        partition: Partition,
    ) -> Result<Self, LogError> {
        let offset = |position| {
            log.offsets(topic, partition.0 + 1, position).map(|all| all[partition.0 as usize])
        };
        let (start, end) = (offset(Position::Start)?, offset(Position::End)?);
        Ok(Self { tail: Tail::open(reader, topic, partition, start)?, end })
    }

    pub fn is_complete(&self) -> bool {
        self.tail.position() >= self.end
    }
}

impl Tail {
    pub fn open(
        reader: &mut dyn Reader,
        topic: &str,
        partition: Partition,
        from: Offset,
    ) -> Result<Self, LogError> {
        Ok(Self::of(reader.open(topic, partition, from)?, from))
    }

    /// That of a partition which does not exist, and so never has a record.
    pub(crate) fn absent(position: Offset) -> Self {
        Self::of(Box::new(Absent), position)
    }

    fn of(cursor: Box<dyn Cursor>, position: Offset) -> Self {
        Self {
            cursor,
            batch: Fetched::default(),
            next: 0,
            position,
            caught_up: false,
            is_resting: false,
        }
    }

    /// Fetches another batch if this one is used up. Returns whether there is a record to read.
    pub fn fill(&mut self) -> Result<bool, LogError> {
        if !self.has_record() && !self.is_resting {
            let batch = self.cursor.fetch()?;
            self.batch = Fetched { end: batch.end.or(self.batch.end), ..batch };
            self.next = 0;
            self.caught_up &= !self.has_record();
            self.finish_batch();
        }
        Ok(self.has_record())
    }

    /// Gives it a lag before it has fetched anything.
    pub(crate) fn ending_at(self, end: Offset) -> Self {
        Self { batch: Fetched { end: Some(end), ..self.batch }, ..self }
    }

    pub(crate) fn load(&self) -> Load {
        self.cursor.load()
    }

    /// Frees its memory, and has no record until it is woken.
    pub(crate) fn rest(&mut self) {
        if !std::mem::replace(&mut self.is_resting, true) {
            self.cursor.release(self.position);
            (self.batch, self.next) = (Fetched { end: self.batch.end, ..Fetched::default() }, 0);
        }
    }

    /// Returns whether it was resting.
    pub(crate) fn wake(&mut self) -> bool {
        std::mem::take(&mut self.is_resting)
    }

    #[inline]
    pub fn has_record(&self) -> bool {
        self.next < self.batch.records
    }

    /// The next record, without its headers.
    #[inline]
    pub fn peek(&self) -> Option<Record<'_>> {
        self.has_record().then(|| self.cursor.record(self.next))
    }

    /// The headers of the record that `peek` gives.
    pub fn headers(&self) -> Vec<Header> {
        self.cursor.headers(self.next)
    }

    /// Moves past the record that `peek` gave, which was at `offset`.
    #[inline]
    pub fn pass(&mut self, offset: Offset) {
        self.next += 1;
        self.position = offset.next();
        self.finish_batch();
    }

    /// Moves past offsets that hold no record, such as the marker that ends a transaction.
    pub(crate) fn skip_to(&mut self, offset: Offset) {
        self.position = self.position.max(offset);
    }

    #[inline]
    fn finish_batch(&mut self) {
        if let (false, Some(offset)) = (self.has_record(), self.batch.caught_up) {
            self.position = self.position.max(offset);
            self.caught_up = true;
        }
    }

    /// Gives `visit` the records that have arrived, a batch at most, until it breaks.
    /// Returns whether there were any.
    pub fn read<E: From<LogError>>(
        &mut self,
        mut visit: impl FnMut(Record<'_>) -> Result<ControlFlow<()>, E>,
    ) -> Result<bool, E> {
        let any = self.fill()?;
        while let Some(record) = self.peek() {
            let (offset, flow) = (record.offset, visit(record)?);
            self.pass(offset);
            if flow.is_break() {
                break;
            }
        }
        Ok(any)
    }

    /// Everything before it has been read.
    pub fn position(&self) -> Offset {
        self.position
    }

    /// Whether nothing more could be read, as of the last fetch.
    #[inline]
    pub fn is_caught_up(&self) -> bool {
        self.caught_up
    }

    /// The offsets between the position and the end, as last heard.
    pub fn lag(&self) -> u64 {
        self.batch.end.map_or(0, |end| (end.0 - self.position.0).max(0) as u64)
    }
}

struct Absent;

impl Cursor for Absent {
    fn fetch(&mut self) -> Result<Fetched, LogError> {
        Ok(Fetched { caught_up: Some(Offset(0)), ..Fetched::default() })
    }

    fn record(&self, _: usize) -> Record<'_> {
        Record::default()
    }

    fn headers(&self, _: usize) -> Vec<Header> {
        Vec::new()
    }
}
