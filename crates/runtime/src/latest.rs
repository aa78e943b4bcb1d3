//! Reads a compacted topic of one partition into the latest value of each key.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use weir_types::Partition;

use crate::tail::Snapshot;
use crate::{Log, LogError, Reader};

pub(crate) struct Latest {
    snapshot: Snapshot,
    values: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Latest {
    pub fn open(log: &dyn Log, reader: &mut dyn Reader, topic: &str) -> Result<Self, LogError> {
        let snapshot = Snapshot::open(log, reader, topic, Partition(0))?;
        Ok(Self { snapshot, values: BTreeMap::new() })
    }

    /// Reads what has arrived. Returns whether there was anything.
    pub fn poll(&mut self) -> Result<bool, LogError> {
        self.snapshot.tail.read(|record| {
            let key = record.key.unwrap_or_default().to_vec();
            match record.value {
                Some(value) => self.values.insert(key, value.to_vec()),
                None => self.values.remove(&key),
            };
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Fetches no more.
    pub fn rest(&mut self) {
        self.snapshot.tail.rest();
    }

    /// Whether all that was written before `open` has been read.
    pub fn is_complete(&self) -> bool {
        self.snapshot.is_complete()
    }

    /// Whether nothing more could be read, though an open transaction may hide more.
    pub fn is_caught_up(&self) -> bool {
        self.snapshot.tail.is_caught_up()
    }

    /// Those whose keys begin with `prefix`.
    pub fn values(&self, prefix: &str) -> impl Iterator<Item = &[u8]> {
        let matching =
            self.values.iter().filter(move |(key, _)| key.starts_with(prefix.as_bytes()));
        matching.map(|(_, value)| value.as_slice())
    }
}
