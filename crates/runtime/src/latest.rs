//! Reads a compacted topic of one partition into the latest value of each key.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use weir_types::{Offset, Partition};

use crate::{Log, LogError, Position, Reader, Tail};

pub(crate) struct Latest {
    tail: Tail,
    /// The end when reading began. Open transactions count, since they can hide later commits.
    end: Offset,
    values: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Latest {
    pub fn open(log: &dyn Log, reader: &mut dyn Reader, topic: &str) -> Result<Self, LogError> {
        let start = log.offsets(topic, 1, Position::Start)?[0];
        let end = log.offsets(topic, 1, Position::End)?[0];
        let tail = Tail::open(reader, topic, Partition(0), start)?;
        Ok(Self { tail, end, values: BTreeMap::new() })
    }

    /// Reads what has arrived. Returns whether there was anything.
    pub fn poll(&mut self) -> Result<bool, LogError> {
        self.tail.read(|record| {
            let key = record.key.unwrap_or_default().to_vec();
            match record.value {
                Some(value) => self.values.insert(key, value.to_vec()),
                None => self.values.remove(&key),
            };
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Whether all that was written before `open` has been read.
    pub fn is_complete(&self) -> bool {
        self.tail.position() >= self.end
    }

    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.values.values().map(Vec::as_slice)
    }
}
