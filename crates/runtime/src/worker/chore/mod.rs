//! What the last stage's tasks do, in some modes, in place of processing input.
//!
//! Each chore can be done again with the same result, so one that is interrupted starts over.

mod correct;
mod paging;
mod reconcile;
mod seed;

use super::failure::Failure;
use super::task::{Task, Turn};
use super::{Host, Worked};
use crate::{Mode, Reader};

pub trait Chore {
    /// Does a bounded part of the work. `None` says that there is no more.
    fn step(
        &mut self,
        tasks: &mut [Task],
        turn: &mut Turn<'_, '_>,
        reader: &mut dyn Reader,
    ) -> Result<Option<Worked>, Failure>;
}

/// The chore of the deployment's mode, if it has one and there are `tasks` to do it.
pub fn of(host: &Host, tasks: &[Task]) -> Result<Option<Box<dyn Chore>>, Failure> {
    let Some(sink) = host.deployment.plan.sink.written().filter(|_| !tasks.is_empty()) else {
        return Ok(None);
    };
    Ok(Some(match &host.deployment.mode {
        Mode::Seeding => Box::new(seed::Seeding::new(host, sink)?),
        Mode::Correcting { from } => Box::new(correct::Correct::new(host, from)?),
        Mode::Reconciling => Box::new(reconcile::Reconcile::new(host, sink, tasks)?),
        _ => return Ok(None),
    }))
}
