//! Follows a partition record by record, knowing how far it has got.

use std::ops::ControlFlow;

use weir_types::{Header, Offset, Partition, Record};

use crate::{Cursor, Fetched, LogError, Reader};

pub struct Tail {
    cursor: Box<dyn Cursor>,
    batch: Fetched,
    next: usize,
    position: Offset,
    caught_up: bool,
}

impl Tail {
    pub fn open(
        reader: &mut dyn Reader,
        topic: &str,
        partition: Partition,
        from: Offset,
    ) -> Result<Self, LogError> {
        let cursor = reader.open(topic, partition, from)?;
        Ok(Self { cursor, batch: Fetched::default(), next: 0, position: from, caught_up: false })
    }

    /// Fetches another batch if this one is used up. Returns whether there is a record to read.
    pub fn fill(&mut self) -> Result<bool, LogError> {
        if !self.has_record() {
            self.batch = self.cursor.fetch()?;
            self.next = 0;
            self.caught_up &= !self.has_record();
            self.finish_batch();
        }
        Ok(self.has_record())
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
