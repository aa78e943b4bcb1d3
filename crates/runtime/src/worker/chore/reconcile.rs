//! Makes a table's sink equal to the staging topic of a rebuild, by writing the difference.
//!
//! The two are partitioned alike, so they are compared a partition at a time, as bytes. The latest
//! row of each key of each is copied to the store, and no more than a page is ever in memory.

use std::ops::ControlFlow;

use weir_engine::{Page, StateError};
use weir_plan::Relation;
use weir_types::{Partition, Record, Timestamp};

use super::{Chore, Failure, Host, Task, Turn, Worked};
use crate::store::SCRATCH;
use crate::tail::Snapshot;
use crate::{Batch, Reader, Store, UNSTAMPED};

/// The prefixes of the two copies. A value is the row's timestamp, and then its bytes.
const OLD: [u8; 2] = [SCRATCH, 0];
const NEW: [u8; 2] = [SCRATCH, 1];
const END: [u8; 2] = [SCRATCH, 2];

pub struct Reconcile {
    sink: String,
    partitions: Vec<Partition>,
    pass: Pass,
}

enum Pass {
    Begin,
    Copy(Box<[Snapshot; 2]>),
    /// Goes through the old rows and then the new, from this key of the store.
    Compare(Vec<u8>),
}

impl Reconcile {
    pub fn new(host: &Host, sink: &Relation, tasks: &[Task]) -> Self {
        let deployment = &host.deployment;
        let count = deployment.layout(deployment.last_stage()).partitions();
        let is_ours = |p: &u32| tasks.iter().any(|task| task.id.partition.0 == p % count);
        let partitions = (0..deployment.sink_partitions).filter(is_ours).map(Partition).collect();
        Self { sink: sink.topic.name.clone(), partitions, pass: Pass::Begin }
    }
}

impl Chore for Reconcile {
    fn step(
        &mut self,
        tasks: &mut [Task],
        turn: &mut Turn<'_, '_>,
        reader: &mut dyn Reader,
    ) -> Result<Option<Worked>, Failure> {
        let (host, store) = (turn.host, &*turn.host.store);
        if let Pass::Begin = self.pass {
            store.clear(&OLD, &END)?;
        }
        let Some(&partition) = self.partitions.last() else { return Ok(None) };
        match &mut self.pass {
            Pass::Begin => {
                let mut open = |topic: &str| Snapshot::open(&*host.log, reader, topic, partition);
                let both = [open(&self.sink)?, open(&host.deployment.staging_topic())?];
                self.pass = Pass::Copy(Box::new(both));
            }
            Pass::Copy(both) if both.iter().all(Snapshot::is_complete) => {
                self.pass = Pass::Compare(OLD.to_vec());
            }
            Pass::Copy(both) => {
                let any = copy(&mut both[0], OLD, store)? | copy(&mut both[1], NEW, store)?;
                return Ok(Some(Worked(any || both.iter().all(Snapshot::is_complete))));
            }
            Pass::Compare(from) => {
                let transaction = &mut *turn.transaction;
                let sink = transaction.writer.destination(&self.sink)?;
                tasks[0].changed = true;
                let next = compare(store, from, |record| {
                    transaction.totals.records_written += 1;
                    transaction.writer.send(sink, partition, record);
                })?;
                self.partitions.pop_if(|_| next.is_none());
                self.pass = next.map_or(Pass::Begin, Pass::Compare);
            }
        }
        Ok(Some(Worked(true)))
    }
}

/// Returns whether anything had arrived.
fn copy(snapshot: &mut Snapshot, prefix: [u8; 2], store: &dyn Store) -> Result<bool, Failure> {
    let mut batch = Batch::default();
    let any = snapshot.tail.read(|record| {
        let time = record.timestamp.0.to_be_bytes();
        let value = record.value.map(|value| [&time, value].concat());
        record.key.inspect(|key| batch.push(&prefix, key, value.as_deref()));
        Ok::<_, Failure>(ControlFlow::Continue(()))
    })?;
    if any {
        store.write(&mut batch)?;
    }
    Ok(any)
}

/// Writes a tombstone for each old row of a page that has no new one, and each new row that differs.
/// Returns where the next page begins.
fn compare(
    store: &dyn Store,
    from: &[u8],
    mut write: impl FnMut(Record<'_>),
) -> Result<Option<Vec<u8>>, StateError> {
    let page = Page::read(store, from, &END)?;
    for (key, value) in &page.entries {
        let row = Row::read(value);
        let (is_old, key) = (key.starts_with(&OLD), &key[OLD.len()..]);
        let (twin, mut other) = ([if is_old { &NEW } else { &OLD }, key].concat(), None);
        store.get(&twin, &mut |value| other = Some(Row::read(value)))?;
        // Readers may settle a key's rows by time, so none is older than the one that it replaces.
        let (value, timestamp) = match (is_old, other) {
            (true, None) => (None, row.time),
            (false, None) => (Some(&row.bytes[..]), row.time),
            (false, Some(old)) if old.bytes != row.bytes => {
                (Some(&row.bytes[..]), row.time.max(old.time))
            }
            _ => continue,
        };
        write(Record { key: Some(key), value, timestamp, ..UNSTAMPED });
    }
    Ok(page.next)
}

struct Row {
    time: Timestamp,
    bytes: Vec<u8>,
}

impl Row {
    fn read(value: &[u8]) -> Self {
        let (time, bytes) = value.split_first_chunk().expect("`copy` wrote it");
        Self { time: Timestamp(i64::from_be_bytes(*time)), bytes: bytes.to_vec() }
    }
}
