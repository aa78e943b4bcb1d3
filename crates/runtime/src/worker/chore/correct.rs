//! Rewrites the rows of a table that a new plan derives differently from the same state.

use weir_engine::Correction;
use weir_plan::Plan;

use super::paging::Paging;
use super::{Chore, Failure, Host, Task, Turn, Worked};
use crate::Reader;

pub struct Correct {
    correction: Correction,
    paging: Paging,
}

impl Correct {
    pub fn new(host: &Host, old: &Plan) -> Result<Self, Failure> {
        let correction = Correction::new(old, &host.deployment.plan)?;
        Ok(Self { correction, paging: Paging::default() })
    }
}

impl Chore for Correct {
    fn step(
        &mut self,
        tasks: &mut [Task],
        turn: &mut Turn<'_, '_>,
        _: &mut dyn Reader,
    ) -> Result<Option<Worked>, Failure> {
        self.paging.next(tasks, turn, |engine, page, cx| engine.correct(&self.correction, page, cx))
    }
}
