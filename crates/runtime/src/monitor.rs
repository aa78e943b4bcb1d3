//! What other threads see of a worker: its status, and the rows that it has committed.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard, RwLock};
use weir_engine::State;
use weir_types::Partition;

use crate::store::{Served, TaskState};
use crate::{Deployment, Mode, Ordinal, Status, Store, TaskId};

/// Clones watch the same worker.
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

/// Clones watch the same [`Runner`](crate::Runner), whose worker changes with the epoch.
#[derive(Clone)]
pub struct Monitors(Arc<RwLock<Monitor>>);

struct Shared {
    deployment: Arc<Deployment>,
    ordinal: Ordinal,
    store: Arc<dyn Store>,
    status: Mutex<Status>,
    served: RwLock<BTreeMap<TaskId, Freshness>>,
    rebuild: OnceLock<Monitor>,
}

/// How far a copy of a task's state can be trusted to be the latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// The worker runs the task.
    Owner,
    /// A standby's, so many changelog offsets behind.
    Standby { lag: u64 },
}

impl Monitors {
    pub fn current(&self) -> Monitor {
        self.0.read().clone()
    }

    pub(crate) fn replace(&self, monitor: Monitor) {
        *self.0.write() = monitor;
    }
}

impl From<Monitor> for Monitors {
    fn from(monitor: Monitor) -> Self {
        Self(Arc::new(RwLock::new(monitor)))
    }
}

impl Monitor {
    pub(crate) fn new(
        deployment: Arc<Deployment>,
        ordinal: Ordinal,
        store: Arc<dyn Store>,
    ) -> Self {
        let status = Mutex::new(Status { epoch: deployment.epoch, ..Status::default() });
        let (served, rebuild) = Default::default();
        Self(Arc::new(Shared { deployment, ordinal, store, status, served, rebuild }))
    }

    pub fn deployment(&self) -> &Deployment {
        &self.0.deployment
    }

    pub fn status(&self) -> Status {
        let rebuild = self.0.rebuild.get().map(|it| Box::new(it.status()));
        Status { rebuild, ..self.0.status.lock().clone() }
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
        let state = TaskState::new(&*self.0.store, self.0.deployment.slot(task));
        Some(read(&Served(state), freshness))
    }

    /// Makes the status of a rebuild part of this one's.
    pub(crate) fn show(&self, rebuild: Self) {
        self.0.rebuild.get_or_init(|| rebuild);
    }

    /// Goes on serving the state that `earlier` served and that this worker keeps.
    pub(crate) fn inherit(&self, earlier: &Self) {
        let Shared { deployment, ordinal, .. } = &*self.0;
        if earlier.deployment().state_version != deployment.state_version {
            return;
        }
        let served = earlier.0.served.read();
        for task in deployment.tasks_of(*ordinal) {
            served.get(&task).inspect(|freshness| self.serve(task, **freshness));
        }
        for task in deployment.standbys_of(*ordinal) {
            match served.get(&task) {
                Some(Freshness::Owner) => self.serve(task, Freshness::Standby { lag: 0 }),
                Some(standby) => self.serve(task, *standby),
                None => {}
            }
        }
    }

    pub(crate) fn report(&self) -> MutexGuard<'_, Status> {
        self.0.status.lock()
    }

    pub(crate) fn serve(&self, task: TaskId, freshness: Freshness) {
        // Until a takeover is complete, the sink has rows that the state lacks.
        let is_whole = !matches!(self.0.deployment.mode, Mode::WarmingUp { .. } | Mode::Seeding);
        if is_whole && self.0.served.read().get(&task) != Some(&freshness) {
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
