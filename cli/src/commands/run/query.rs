//! One query of a run: its worker and store, and the deploying that an operator would do for it.

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use tempfile::TempDir;
use weir_runtime::{
    Activity, Budget, Deployment, Epoch, Incident, LogError, Monitors, Ordinal, Refusal, Request,
    Runner, Services, Step, SystemClock,
};
use weir_worker::RocksStore;

use super::backend::Backend;

/// The memory of each query's RocksDB.
const STORE_BYTES: usize = 64 << 20;
/// How often a transition is asked whether it can go on.
const REDEPLOY: Duration = Duration::from_millis(250);

pub struct Query {
    pub request: Request,
    /// The latest that was recorded, which the runner may not have reached.
    pub deployment: Deployment,
    deployed_at: Instant,
    /// The request has changed since, with the epoch of a neighbour.
    has_news: bool,
    /// It has a thread, since it may wait for a transaction that only stepping ends.
    deploying: Option<JoinHandle<Result<Deployment, Refusal>>>,
    backend: Backend,
    runner: Runner,
    epoch: Epoch,
    store: Arc<RocksStore>,
    /// The store's folder, unless the user has named one.
    scratch: Option<TempDir>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Idle,
    Waiting,
    Busy,
    /// It has moved to another epoch, perhaps with another plan.
    Changed,
}

impl Query {
    /// Its store is below `state`, or else temporary.
    pub fn start(request: Request, backend: &Backend, state: Option<&Path>) -> Result<Self> {
        let deployment = weir_runtime::deploy(&*backend.log, &request).map_err(explain)?;
        announce(&deployment);
        let (path, scratch) = match state {
            Some(folder) => (folder.join(request.query.as_str()), None),
            None => TempDir::with_prefix("weir-").map(|it| (it.path().to_owned(), Some(it)))?,
        };
        let store = Arc::new(RocksStore::open(&path, STORE_BYTES)?);
        let services = Services {
            log: backend.log.clone(),
            store: store.clone(),
            clock: Arc::new(SystemClock),
            registry: backend.registry.clone(),
            budget: Budget::default(),
        };
        Ok(Self {
            runner: Runner::new(Arc::new(deployment.clone()), Ordinal(0), services),
            epoch: deployment.epoch,
            deployed_at: Instant::now(),
            has_news: false,
            deploying: None,
            backend: backend.clone(),
            request,
            deployment,
            store,
            scratch,
        })
    }

    /// After a refusal it runs on as it was.
    pub fn edit(&mut self, request: Request) -> Result<()> {
        if request != self.request {
            self.finish_deploying()?;
            self.record(weir_runtime::deploy(&*self.backend.log, &request).map_err(explain)?);
            self.request = request;
        }
        Ok(())
    }

    /// Takes note of what the `running` queries write and read, for the next step.
    pub fn heed(&mut self, running: &[Deployment]) {
        let before = self.request.clone();
        self.request.heed(running);
        self.has_news |= self.request != before;
    }

    pub fn monitors(&self) -> Monitors {
        self.runner.monitors()
    }

    pub fn step(&mut self) -> Result<Progress> {
        self.follow_transition()?;
        let (step, monitor) = (self.runner.step()?, self.monitors().current());
        let epoch = monitor.deployment().epoch;
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            return Ok(Progress::Changed);
        }
        if step == Step::Worked {
            return Ok(Progress::Busy);
        }
        let is_latest = epoch == self.deployment.epoch;
        if is_latest && step != Step::Idle {
            let status = monitor.status();
            for status in [Some(&status), status.rebuild.as_deref()].into_iter().flatten() {
                match &status.activity {
                    Activity::Paused { incident } => return Err(paused(incident)),
                    Activity::Stopped { reason } => bail!("{reason}"),
                    _ => {}
                }
            }
        }
        let is_done = is_latest && step == Step::Idle && self.deployment.transition().is_none();
        Ok(if is_done { Progress::Idle } else { Progress::Waiting })
    }

    /// Whether it is at the true ends of its inputs, not just of what was fetched.
    pub fn has_read_all(&self) -> Result<bool> {
        self.runner.positions().map_or(Ok(false), |places| self.backend.are_at_end(&places))
    }

    /// Commits what has been processed.
    pub fn close(self) -> Result<()> {
        self.runner.close();
        if self.scratch.is_none() {
            self.store.flush()?;
        }
        Ok(())
    }

    /// Closes it. In memory it also loses its progress and state, which frees its name.
    pub fn end(mut self) -> Result<()> {
        self.finish_deploying()?;
        let (id, memory) = (self.request.query.clone(), self.backend.memory.clone());
        self.close()?;
        Ok(memory.map_or(Ok(()), |log| weir_runtime::remove(&log, &id, &|_| false))?)
    }

    fn follow_transition(&mut self) -> Result<()> {
        let is_due = (self.has_news || self.deployment.transition().is_some())
            && self.deployed_at.elapsed() > REDEPLOY;
        match &self.deploying {
            Some(thread) if thread.is_finished() => self.finish_deploying()?,
            None if is_due => {
                self.has_news = false;
                let (log, request) = (self.backend.log.clone(), self.request.clone());
                self.deploying = Some(thread::spawn(move || weir_runtime::deploy(&*log, &request)));
            }
            _ => {}
        }
        Ok(())
    }

    fn finish_deploying(&mut self) -> Result<()> {
        let Some(thread) = self.deploying.take() else { return Ok(()) };
        match thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
            Ok(deployment) => self.record(deployment),
            Err(passing @ (Refusal::Log(LogError::Unavailable(_)) | Refusal::Overtaken)) => {
                tracing::warn!(query = %self.request.query, "{passing}");
                self.deployed_at = Instant::now();
            }
            Err(refusal) => return Err(explain(refusal)),
        }
        Ok(())
    }

    fn record(&mut self, deployment: Deployment) {
        if deployment.transition() != self.deployment.transition() {
            announce(&deployment);
        }
        (self.deployment, self.deployed_at) = (deployment, Instant::now());
    }
}

fn announce(deployment: &Deployment) {
    if let Some(transition) = deployment.transition() {
        crate::logging::tell(format_args!("{}: {transition}", deployment.query));
    }
}

fn explain(refusal: Refusal) -> anyhow::Error {
    match refusal {
        Refusal::Incident(incident) => paused(&incident),
        other => other.into(),
    }
}

fn paused(incident: &Incident) -> anyhow::Error {
    anyhow!("{}; to accept that, add --accept {}", incident.message, incident.name)
}
