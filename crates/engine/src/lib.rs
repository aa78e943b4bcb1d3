//! Expressions and operators: all that happens to a record between reading and writing it.
//!
//! An [`Engine`] is a compiled plan. A [`Task`] runs one partition of one of its stages, reading
//! committed [`State`] and writing to an [`Output`]. It knows nothing of transactions or topics.

mod aggregate;
mod build;
mod columns;
mod correct;
mod deduplicate;
mod expression;
mod flow;
mod holder;
mod host;
mod join;
mod page;
mod rank;
mod seed;
mod shuffle;
mod sink;
mod source;
mod state;
mod stateless;
mod table;
mod task;
mod time_column;

use std::rc::Rc;

use weir_formats::{Registry, RegistryError};
use weir_functions::SignatureError;
use weir_plan::{Plan, StageId};
use weir_types::Partition;

pub use correct::Correction;
pub use expression::{Evaluator, describe};
pub use host::{Context, DeadLetter, Direction, Halt, Output, Phase, State, StateError, Visitor};
pub use join::BROADCAST_ROWS;
pub use page::Page;
pub use rank::write_sorted;
pub use seed::{Seed, Seeds, seedable};
pub use table::{Table, TableRow};
pub use task::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Whether a table gives one update a key for each commit, and not every update at once.
    pub coalesce: bool,
    /// How many milliseconds ahead of the clock a record may be, in a plan where time closes things.
    pub max_clock_skew: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error("the plan cannot run: {0}")]
    Plan(String),
}

impl BuildError {
    fn plan(reason: &str) -> Self {
        Self::Plan(reason.into())
    }
}

impl From<SignatureError> for BuildError {
    fn from(error: SignatureError) -> Self {
        Self::Plan(error.0)
    }
}

/// A plan, compiled once for all its tasks.
pub struct Engine {
    stages: Vec<Rc<build::Blueprint>>,
}

impl Engine {
    /// Registers the sink's schemas, if its formats have any.
    pub fn new(
        plan: &Plan,
        settings: Settings,
        registry: &dyn Registry,
    ) -> Result<Self, BuildError> {
        let stages = plan.stages();
        let compile = |stage| build::stage(plan, &stages, stage, settings, registry).map(Rc::new);
        Ok(Self { stages: stages.iter().map(compile).collect::<Result<_, _>>()? })
    }

    /// A task that goes on from `state`.
    pub fn task(
        &self,
        stage: StageId,
        partition: Partition,
        state: &dyn State,
    ) -> Result<Task, StateError> {
        Task::open(self.stages[stage.index()].clone(), partition, state)
    }
}
