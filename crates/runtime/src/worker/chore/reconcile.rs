//! Makes a table's sink equal to the staging topic of a rebuild, by writing the difference.
//!
//! The two are partitioned alike, so they are compared a partition at a time, as bytes. The latest
//! row of each key of each is copied to the store, and no more than a page is ever in memory.
//!
//! A sink that has gained partitions also has strays: rows outside their key's home partition.
//! Nothing orders two partitions, so a stray gets a tombstone only if its key is gone altogether.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use weir_engine::{Page, StateError};
use weir_plan::Relation;
use weir_types::{Partition, Record, Timestamp};

use super::{Chore, Failure, Host, Task, Turn, Worked};
use crate::partitioner::hashed_part;
use crate::store::SCRATCH;
use crate::tail::Snapshot;
use crate::{Batch, Partitioner, Reader, Store, UNSTAMPED};

/// The prefixes of the two copies. A value is the row's timestamp, and then its bytes.
const OLD: [u8; 2] = [SCRATCH, 0];
const NEW: [u8; 2] = [SCRATCH, 1];
/// Followed by a stray's home partition, and then the one that it is in.
const STRAY: [u8; 2] = [SCRATCH, 2];
const END: [u8; 2] = [SCRATCH, 3];

pub struct Reconcile {
    sink: Relation,
    jobs: BTreeSet<Job>,
    pass: Pass,
}

/// In the order in which they are done, since the first kind finds the second.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Rows(Partition),
    Strays { home: Partition },
}

enum Pass {
    Begin,
    /// Each with the prefix of its copy.
    Copy(Vec<(Snapshot, [u8; 2])>),
    /// Goes through the job's rows, from this key of the store.
    Compare(Vec<u8>),
}

impl Reconcile {
    pub fn new(host: &Host, sink: &Relation, tasks: &[Task]) -> Result<Self, Failure> {
        let deployment = &host.deployment;
        let count = deployment.layout(deployment.last_stage()).partitions();
        let is_ours = |p: &u32| tasks.iter().any(|task| task.id.partition.0 == p % count);
        let ours = (0..deployment.sink_partitions).filter(is_ours);
        host.store.clear(&OLD, &END)?;
        let jobs = ours.map(Partition).map(Job::Rows).collect();
        Ok(Self { sink: sink.clone(), jobs, pass: Pass::Begin })
    }
}

impl Chore for Reconcile {
    fn step(
        &mut self,
        tasks: &mut [Task],
        turn: &mut Turn<'_, '_>,
        reader: &mut dyn Reader,
    ) -> Result<Option<Worked>, Failure> {
        let (host, store, Self { sink, jobs, pass }) = (turn.host, &*turn.host.store, self);
        let Some(&job @ (Job::Rows(partition) | Job::Strays { home: partition })) = jobs.first()
        else {
            store.clear(&OLD, &END)?;
            return Ok(None);
        };
        match pass {
            Pass::Begin => {
                store.clear(&OLD, &STRAY)?;
                let mut open = |topic: &str| Snapshot::open(&*host.log, reader, topic, partition);
                let mut copies = vec![(open(&host.deployment.staging_topic())?, NEW)];
                if let Job::Rows(_) = job {
                    copies.push((open(&sink.topic.name)?, OLD));
                }
                *pass = Pass::Copy(copies);
            }
            Pass::Copy(copies) if are_complete(copies) => *pass = Pass::Compare(job.range().0),
            Pass::Copy(copies) => {
                let mut any = false;
                for (snapshot, prefix) in copies.iter_mut() {
                    any |= copy(snapshot, store, |key| {
                        let (hashed, count) =
                            (hashed_part(key, sink.window), host.deployment.sink_partitions);
                        let home = Partitioner::Murmur2.partition(hashed, count);
                        if home == partition {
                            return prefix.to_vec();
                        }
                        jobs.insert(Job::Strays { home });
                        [&STRAY[..], &home.0.to_be_bytes(), &partition.0.to_be_bytes()].concat()
                    })?;
                }
                return Ok(Some(Worked(any || are_complete(copies))));
            }
            Pass::Compare(from) => {
                let transaction = &mut *turn.transaction;
                let topic = transaction.writer.destination(&sink.topic.name)?;
                tasks[0].changed = true;
                let page = Page::read(store, from, &job.range().1)?;
                for (key, value) in &page.entries {
                    compare(store, partition, key, Row::read(value), |partition, record| {
                        transaction.totals.records_written += 1;
                        transaction.writer.send(topic, partition, record);
                    })?;
                }
                if page.next.is_none() {
                    jobs.remove(&job);
                }
                *pass = page.next.map_or(Pass::Begin, Pass::Compare);
            }
        }
        Ok(Some(Worked(true)))
    }
}

impl Job {
    /// Where in the store its rows begin and end.
    fn range(self) -> (Vec<u8>, Vec<u8>) {
        let strays = |home: u32| [&STRAY[..], &home.to_be_bytes()].concat();
        match self {
            Self::Rows(_) => (OLD.to_vec(), STRAY.to_vec()),
            Self::Strays { home } => (strays(home.0), strays(home.0 + 1)),
        }
    }
}

fn are_complete(copies: &[(Snapshot, [u8; 2])]) -> bool {
    copies.iter().all(|(snapshot, _)| snapshot.is_complete())
}

/// Stores each row under the prefix that its key is given. Returns whether anything had arrived.
fn copy(
    snapshot: &mut Snapshot,
    store: &dyn Store,
    mut prefix: impl FnMut(&[u8]) -> Vec<u8>,
) -> Result<bool, Failure> {
    let mut batch = Batch::default();
    let any = snapshot.tail.read(|record| {
        let time = record.timestamp.0.to_be_bytes();
        let value = record.value.map(|value| [&time, value].concat());
        record.key.inspect(|key| batch.push(&prefix(key), key, value.as_deref()));
        Ok::<_, Failure>(ControlFlow::Continue(()))
    })?;
    if any {
        store.write(&mut batch)?;
    }
    Ok(any)
}

/// Writes a tombstone for an old row that has no new one, and a new row that differs from the old.
fn compare(
    store: &dyn Store,
    home: Partition,
    stored: &[u8],
    row: Row,
    mut write: impl FnMut(Partition, Record<'_>),
) -> Result<(), StateError> {
    let (&prefix, rest) = stored.split_first_chunk().expect("`copy` wrote it");
    let (place, key) = match rest.split_first_chunk().filter(|_| prefix == STRAY) {
        Some((&[_, _, _, _, a, b, c, d], key)) => {
            (Partition(u32::from_be_bytes([a, b, c, d])), key)
        }
        None => (home, rest),
    };
    let (twin, mut other) = ([if prefix == NEW { &OLD } else { &NEW }, key].concat(), None);
    store.get(&twin, &mut |value| other = Some(Row::read(value)))?;
    // Readers may settle a key's rows by time, so none is older than the one that it replaces.
    let (partition, value, timestamp) = match (prefix, &other) {
        (OLD | STRAY, None) => (place, None, row.time),
        (NEW, None) => (home, Some(&row.bytes[..]), row.time),
        (_, Some(other)) if other.bytes == row.bytes => return Ok(()),
        (NEW, Some(old)) => (home, Some(&row.bytes[..]), row.time.max(old.time)),
        (STRAY, Some(new)) if new.time < row.time => (home, Some(&new.bytes[..]), row.time),
        _ => return Ok(()),
    };
    write(partition, Record { key: Some(key), value, timestamp, ..UNSTAMPED });
    Ok(())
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
