//! Settles where an input is read from. Input that is gone is an incident, never skipped unasked.

use weir_plan::RelationKind;
use weir_types::{Offset, Partition, Timestamp};

use super::Host;
use super::failure::Failure;
use super::progress::InputProgress;
use super::topics::Topic;
use crate::deploy::moved_keys;
use crate::{Epoch, Incident, IncidentKind, LogError, Position};

/// After a shorter stop, in milliseconds, Kafka is not asked how long it keeps tombstones.
const BRIEF_STOP: i64 = 60_000;

#[derive(Clone, Copy)]
pub struct Resume<'a> {
    pub progress: Option<&'a InputProgress>,
    pub committed_at: Option<Timestamp>,
    /// That of the task's last commit, or 0.
    pub epoch: Epoch,
}

impl Resume<'_> {
    pub fn offset(
        self,
        host: &Host,
        topic: &Topic,
        partition: Partition,
        relation: RelationKind,
    ) -> Result<Offset, Failure> {
        let deployment = &host.deployment;
        if let Some(before) = host.outgrown(&topic.name, topic.partitions()) {
            let cause = moved_keys(&topic.name, before, topic.partitions());
            return Err(Incident::new(IncidentKind::PartitionsAdded, &cause, cause.clone()).into());
        }
        let (name, start, end) = (&topic.name, topic.start(partition)?, topic.end(partition)?);
        let given = deployment.start(name, relation, partition);
        let wanted = self.progress.map(|it| it.offset).or(given).unwrap_or(start);
        let is_recreated = self.progress.is_some_and(|it| it.topic_id != topic.id) || wanted > end;
        let (kind, from, message) = if is_recreated {
            let message = format!(
                "topic `{name}` has been recreated or cut short since it was read; accepting reads it from its start"
            );
            (IncidentKind::SourceRecreated, start, message)
        } else if wanted < start {
            let message = format!(
                "offsets {wanted} to {start} of `{name}` partition {partition} expired before they were read; accepting goes on without them"
            );
            (IncidentKind::InputExpired, start, message)
        } else if relation == RelationKind::Table
            && wanted < end
            && self.may_lack_tombstones(host, topic, partition, wanted)?
        {
            let message = format!(
                "`{name}` partition {partition} has gone unread for longer than its `delete.retention.ms`, so rows may have been deleted unseen; accepting goes on with them still in the table"
            );
            (IncidentKind::TombstonesExpired, wanted, message)
        } else {
            return Ok(wanted);
        };
        // One name covers every partition of the topic. Accepting it starts the next epoch, and
        // holds for each task until its first commit there.
        let in_epoch =
            |epoch| Incident::new(kind, format!("{} {epoch}", topic.id), message.clone());
        let is_accepted = |epoch| in_epoch(epoch).unless_in(&deployment.accepted).is_ok();
        if (self.epoch.0..deployment.epoch.0).any(is_accepted) {
            return Ok(from);
        }
        Err(in_epoch(deployment.epoch.0).into())
    }

    /// A task with no input commits nothing, so an old commit alone shows nothing. There must also
    /// be unread offsets from before the retention.
    fn may_lack_tombstones(
        self,
        host: &Host,
        topic: &Topic,
        partition: Partition,
        unread: Offset,
    ) -> Result<bool, LogError> {
        let now = host.clock.now();
        let Some(committed_at) = self.committed_at.filter(|at| now > at.plus(BRIEF_STOP)) else {
            return Ok(false);
        };
        let horizon = host.log.tombstone_retention(&topic.name)?.map(|millis| now.minus(millis));
        let Some(horizon) = horizon.filter(|&horizon| committed_at < horizon) else {
            return Ok(false);
        };
        let recent = host.log.offsets(&topic.name, topic.partitions(), Position::Time(horizon))?;
        Ok(unread < recent[partition.0 as usize])
    }
}
