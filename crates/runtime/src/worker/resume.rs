//! Settles where an input is read from. Input that is gone is an incident, never skipped unasked.

use weir_types::{Offset, Partition};

use super::failure::Failure;
use super::progress::InputProgress;
use super::topics::Topic;
use crate::{Deployment, Incident, IncidentKind};

#[derive(Clone, Copy)]
pub struct Resume<'a> {
    pub progress: Option<&'a InputProgress>,
    /// The task has not committed in this epoch.
    pub is_first_run: bool,
}

impl Resume<'_> {
    pub fn offset(
        self,
        deployment: &Deployment,
        topic: &Topic,
        partition: Partition,
    ) -> Result<Offset, Failure> {
        let (name, start, end) = (&topic.name, topic.start(partition)?, topic.end(partition)?);
        let given = deployment.starts.get(name).and_then(|it| it.get(partition.0 as usize));
        let wanted = self.progress.map(|it| it.offset).or(given.copied()).unwrap_or(start);
        let is_recreated = self.progress.is_some_and(|it| it.topic_id != topic.id) || wanted > end;
        let (kind, message) = if is_recreated {
            let message = format!(
                "topic `{name}` has been recreated or cut short since it was read; accepting reads it from its start"
            );
            (IncidentKind::SourceRecreated, message)
        } else if wanted < start {
            let message = format!(
                "offsets {wanted} to {start} of `{name}` partition {partition} expired before they were read; accepting goes on without them"
            );
            (IncidentKind::InputExpired, message)
        } else {
            return Ok(wanted);
        };
        // One name covers every partition of the topic. Accepting it starts the next epoch, and
        // holds for each task until its first commit there.
        let in_epoch =
            |epoch| Incident::new(kind, format!("{} {epoch}", topic.id), message.clone());
        if self.is_first_run
            && in_epoch(deployment.epoch.0 - 1).unless_in(&deployment.accepted).is_ok()
        {
            return Ok(start);
        }
        Err(in_epoch(deployment.epoch.0).into())
    }
}
