//! Brings a task's part of the store up to date with its changelog.
//!
//! A changelog record's key is the engine's, and its value is the format version and then the
//! engine's. The store holds a checkpoint for each task, written in one batch with its state.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use weir_engine::{Direction, StateError};
use weir_plan::FORMAT_VERSION;
use weir_types::{Offset, Timestamp};

use super::failure::Failure;
use super::seats::{Seat, Sitter};
use super::topics::Topics;
use super::{Host, Worked};
use crate::deploy::TOMBSTONE_RETENTION;
use crate::store::{CHECKPOINTS, Slot, TaskState};
use crate::versioned::{check_version, from_json, to_json};
use crate::{Batch, Reader, RestoreStatus, Store, Tail, TaskId};

/// What has arrived is written together, up to this much: a store takes long sorted runs faster.
const WRITE_BYTES: usize = 512 << 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    version: u8,
    slot: Slot,
    pub topic_id: String,
    /// The store has every change before it.
    offset: Offset,
    /// When the store was last known to lack nothing. Later tombstones outlive it by their retention.
    complete_at: Timestamp,
}

impl Checkpoint {
    pub fn write(&mut self, offset: Offset, complete_at: Timestamp, batch: &mut Batch) {
        (self.offset, self.complete_at) = (offset, complete_at);
        batch.push(&[CHECKPOINTS], &self.slot.prefix(), Some(&to_json(self)));
    }

    fn all(store: &dyn Store) -> Result<Vec<Self>, Failure> {
        let mut all = Vec::new();
        store.scan(&[CHECKPOINTS], None, Direction::Forward, &mut |_, json| {
            all.push(from_json("local state", json));
            ControlFlow::Continue(())
        })?;
        Ok(all.into_iter().collect::<Result<_, _>>()?)
    }

    fn read(store: &dyn Store, slot: Slot) -> Result<Option<Self>, Failure> {
        let mut found = None;
        let key = [&[CHECKPOINTS][..], &slot.prefix()].concat();
        store.get(&key, &mut |json| found = Some(from_json("local state", json)))?;
        Ok(found.transpose()?)
    }
}

/// The checkpoint goes first, so that a crash never leaves one without its state.
fn discard(store: &dyn Store, slot: Slot) -> Result<(), StateError> {
    let mut batch = Batch::default();
    batch.push(&[CHECKPOINTS], &slot.prefix(), None);
    store.write(&mut batch)?;
    TaskState::new(store, slot).clear()
}

/// Frees the state of tasks that have moved to other workers, or been replaced by a rebuild.
pub fn discard_all_but(store: &dyn Store, kept: &BTreeSet<Slot>) -> Result<(), Failure> {
    for checkpoint in Checkpoint::all(store)?.iter().filter(|it| !kept.contains(&it.slot)) {
        discard(store, checkpoint.slot)?;
    }
    Ok(())
}

pub struct Restore {
    tail: Tail,
    seat: Seat,
    pub checkpoint: Checkpoint,
    began_at: Offset,
    /// The changelog's end when the restore began. Open transactions count.
    end: Offset,
}

impl Sitter for Restore {
    fn seat(&mut self) -> &mut Seat {
        &mut self.seat
    }

    fn tails(&mut self) -> impl Iterator<Item = &mut Tail> {
        std::iter::once(&mut self.tail)
    }
}

impl Restore {
    pub fn begin(
        task: TaskId,
        host: &Host,
        topics: &mut Topics<'_>,
        reader: &mut dyn Reader,
    ) -> Result<Self, Failure> {
        let name = host.deployment.changelog_topic(task.stage);
        let topic = topics.get(&name)?;
        let (start, end) = (topic.start(task.partition)?, topic.end(task.partition)?);
        let (slot, now) = (host.deployment.slot(task), host.clock.now());
        let is_usable = |it: &Checkpoint| {
            // One offset past the checkpoint is its own transaction's marker. Half the retention
            // leaves time for the restore, and room for clocks that differ.
            let lacks_no_tombstone =
                end <= it.offset.next() || now < it.complete_at.plus(TOMBSTONE_RETENTION / 2);
            it.topic_id == topic.id && (start..=end).contains(&it.offset) && lacks_no_tombstone
        };
        let checkpoint = match Checkpoint::read(&*host.store, slot)? {
            Some(checkpoint) if is_usable(&checkpoint) => checkpoint,
            unusable => {
                // With no checkpoint, the state is empty already.
                unusable.inspect(|_| host.monitor.withdraw(task));
                discard(&*host.store, slot)?;
                let topic_id = topic.id.clone();
                Checkpoint {
                    version: FORMAT_VERSION,
                    slot,
                    topic_id,
                    offset: start,
                    complete_at: now,
                }
            }
        };
        let tail = Tail::open(reader, &name, task.partition, checkpoint.offset)?;
        Ok(Self { tail, seat: Seat::default(), began_at: checkpoint.offset, checkpoint, end })
    }

    pub fn task(&self) -> TaskId {
        self.checkpoint.slot.task
    }

    /// Writes what has arrived to the store.
    pub fn poll(&mut self, host: &Host, batch: &mut Batch) -> Result<Worked, Failure> {
        let prefix = self.checkpoint.slot.prefix();
        batch.clear();
        let mut add = |batch: &mut Batch| {
            self.tail.read(|record| {
                let value = record.value.and_then(<[u8]>::split_first);
                check_version("a changelog record", value.map_or(0, |(version, _)| *version))?;
                batch.push(&prefix, record.key.unwrap_or_default(), value.map(|(_, rest)| rest));
                Ok::<_, Failure>(ControlFlow::Continue(()))
            })
        };
        while batch.size() < WRITE_BYTES && add(batch)? {}
        let any = batch.size() > 0;
        if any {
            let complete_at = if self.tail.is_caught_up() {
                host.clock.now()
            } else {
                self.checkpoint.complete_at
            };
            self.checkpoint.write(self.tail.position(), complete_at, batch);
            host.store.write(batch)?;
            batch.clear();
        }
        Ok(Worked(any))
    }

    pub fn is_complete(&self) -> bool {
        self.tail.position() >= self.end
    }

    pub fn status(&self, host: &Host) -> RestoreStatus {
        let TaskId { stage, partition } = self.task();
        let topic = host.deployment.changelog_topic(stage);
        RestoreStatus { topic, partition, done: self.done(), remaining: self.remaining() }
    }

    pub fn done(&self) -> u64 {
        (self.tail.position().0 - self.began_at.0) as u64
    }

    pub fn remaining(&self) -> u64 {
        self.tail.lag().max((self.end.0 - self.tail.position().0).max(0) as u64)
    }
}
