//! Moves a task with state only once its new worker has a copy, so that scaling stops nothing.

use std::collections::BTreeSet;

use super::Refusal;
use super::reports::Reports;
use crate::deployment::has_state;
use crate::{Deployment, Mode};

/// `target`, or the deployment before it, in which each task's next owner is one of its standbys.
pub fn towards(
    target: Deployment,
    previous: &Deployment,
    reports: &Reports<'_>,
) -> Result<Deployment, Refusal> {
    let identity = |it: &Deployment| {
        let tasks: Vec<_> = it.tasks().collect();
        (it.owner.clone(), it.workload.clone(), it.state_version, tasks)
    };
    let is_steady = |it: &Deployment| it.mode == Mode::Live && it.rebuild.is_none();
    if !is_steady(previous) || !is_steady(&target) || identity(previous) != identity(&target) {
        return Ok(target);
    }
    let workers = previous.workers.max(target.workers);
    let mut before = Deployment { is_moving: true, workers, ..target.clone() };
    let mut receivers = BTreeSet::new();
    for stage in target.plan.stages() {
        let (now, layout) = (previous.layout(stage.id), &mut before.stages[stage.id.index()]);
        let owners = std::mem::replace(&mut layout.owners, now.owners.clone());
        layout.standbys = now.standbys.clone();
        for (partition, next) in owners.into_iter().enumerate() {
            if has_state(&stage) && next != now.owners[partition] {
                let standbys = &mut layout.standbys[partition];
                standbys.extend(Some(next).filter(|_| !now.standbys[partition].contains(&next)));
                receivers.insert(next);
            }
        }
    }
    let is_ready =
        receivers.is_empty() || (before == *previous && reports.are_warm(previous, &receivers)?);
    Ok(if is_ready { target } else { before })
}
