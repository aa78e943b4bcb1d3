//! What other threads see of a worker: its status, and the rows that it has committed.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard, RwLock};
use weir_engine::State;
use weir_types::Partition;

use crate::store::TaskState;
use crate::{Deployment, Status, Store, TaskId};

/// Clones watch the same worker.
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

struct Shared {
    deployment: Arc<Deployment>,
    store: Arc<dyn Store>,
    status: Mutex<Status>,
    served: RwLock<BTreeMap<TaskId, Freshness>>,
}

/// How far a copy of a task's state can be trusted to be the latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// The worker runs the task.
    Owner,
    /// A standby's, so many changelog offsets behind.
    Standby { lag: u64 },
}

impl Monitor {
    pub(crate) fn new(deployment: Arc<Deployment>, store: Arc<dyn Store>) -> Self {
        let status = Mutex::new(Status { epoch: deployment.epoch, ..Status::default() });
        Self(Arc::new(Shared { deployment, store, status, served: RwLock::default() }))
    }

    pub fn deployment(&self) -> &Deployment {
        &self.0.deployment
    }

    pub fn status(&self) -> Status {
        self.0.status.lock().clone()
    }

    /// Gives `read` the committed state of a partition of the last stage, if the worker has it
    /// whole. `read` must not block: a worker that has to rebuild the state waits for it.
    pub fn read<T>(
        &self,
        partition: Partition,
        read: impl FnOnce(&dyn State, Freshness) -> T,
    ) -> Option<T> {
        let task = TaskId { stage: self.0.deployment.last_stage(), partition };
        let served = self.0.served.read();
        let freshness = *served.get(&task)?;
        Some(read(&TaskState::new(&*self.0.store, task), freshness))
    }

    pub(crate) fn report(&self) -> MutexGuard<'_, Status> {
        self.0.status.lock()
    }

    pub(crate) fn serve(&self, task: TaskId, freshness: Freshness) {
        if self.0.served.read().get(&task) != Some(&freshness) {
            self.0.served.write().insert(task, freshness);
        }
    }

    pub(crate) fn withdraw(&self, task: TaskId) {
        self.0.served.write().remove(&task);
    }

    pub(crate) fn withdraw_all(&self) {
        self.0.served.write().clear();
    }
}
