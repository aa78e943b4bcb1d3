//! Rewrites the rows of a table that a new plan derives differently from the same state.

use weir_engine::Correction;
use weir_plan::Plan;

use super::{Chore, Failure, Host, Task, Turn, Worked};
use crate::Reader;

const PAGE_ROWS: usize = 1_000;

pub struct Correct {
    correction: Correction,
    task: usize,
    cursor: Vec<u8>,
}

impl Correct {
    pub fn new(host: &Host, old: &Plan) -> Result<Self, Failure> {
        let correction = Correction::new(old, &host.deployment.plan)?;
        Ok(Self { correction, task: 0, cursor: Vec::new() })
    }
}

impl Chore for Correct {
    fn step(
        &mut self,
        tasks: &mut [Task],
        turn: &mut Turn<'_, '_>,
        _: &mut dyn Reader,
    ) -> Result<Option<Worked>, Failure> {
        let Some(task) = tasks.get_mut(self.task) else { return Ok(None) };
        task.changed = true;
        let next = task.with_engine(turn, None, |engine, _, context, _| {
            engine.correct(&self.correction, &self.cursor, PAGE_ROWS, context)
        })?;
        self.task += usize::from(next.is_none());
        self.cursor = next.unwrap_or_default();
        Ok(Some(Worked(true)))
    }
}
