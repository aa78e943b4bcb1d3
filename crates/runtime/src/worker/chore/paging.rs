//! Goes through each task's table of results, a page at a time.

use weir_engine::{Context, Page, StateError};

use super::{Failure, Task, Turn, Worked};

#[derive(Default)]
pub struct Paging {
    task: usize,
    from: Vec<u8>,
}

impl Paging {
    /// Gives `work` the next page, unless there is none left.
    pub fn next(
        &mut self,
        tasks: &mut [Task],
        turn: &mut Turn<'_, '_>,
        work: impl FnOnce(&mut weir_engine::Task, &Page, &mut Context<'_>) -> Result<(), StateError>,
    ) -> Result<Option<Worked>, Failure> {
        let Some(task) = tasks.get_mut(self.task) else { return Ok(None) };
        task.changed = true;
        let next = task.with_engine(turn, None, |engine, _, context, _| {
            let page = Page::of_results(context.state, &self.from)?;
            work(engine, &page, context).map(|()| page.next)
        })?;
        self.task += usize::from(next.is_none());
        self.from = next.unwrap_or_default();
        Ok(Some(Worked(true)))
    }
}
