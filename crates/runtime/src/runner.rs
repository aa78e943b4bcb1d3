//! What one process runs of a query, from one epoch to the next.

use std::sync::Arc;
use std::time::Duration;

use crate::{Budget, Deployment, Monitors, Ordinal, Place, Services, Step, Stop, Worker};

/// How long the live state's inputs are waited for while new state has work of its own.
const SHARED_SLEEP: Duration = Duration::from_millis(2);

/// Adopts each later epoch of its own workload, and runs a rebuild beside the live state.
pub struct Runner {
    ordinal: Ordinal,
    services: Services,
    monitors: Monitors,
    live: Worker,
    rebuild: Option<Worker>,
}

impl Runner {
    /// `deployment` is where it starts, and may be out of date.
    pub fn new(deployment: Arc<Deployment>, ordinal: Ordinal, services: Services) -> Self {
        let (live, rebuild) = workers(deployment, ordinal, &services);
        Self { ordinal, services, monitors: live.monitor().into(), live, rebuild }
    }

    pub fn monitors(&self) -> Monitors {
        self.monitors.clone()
    }

    /// Does a bounded amount of work. It waits for the log's answers, but never for input.
    pub fn step(&mut self) -> Result<Step, Stop> {
        let mut step = self.live.step()?;
        match self.rebuild.as_mut().map(Worker::step) {
            // A plan that cannot run says so in its status, and leaves the live state alone.
            None | Some(Err(Stop::Plan(_))) => {}
            Some(Err(stop)) => {
                self.live.stop(&stop.to_string());
                return Err(stop);
            }
            Some(Ok(Step::Worked)) => step = Step::Worked,
            Some(Ok(_)) if step != Step::Worked => step = Step::Waiting(self.shared_sleep(step)),
            Some(Ok(_)) => {}
        }
        let next = self.live.successor().or_else(|| self.rebuild.as_ref()?.successor());
        let Some(next) = next else { return Ok(step) };
        self.adopt(next);
        Ok(Step::Worked)
    }

    /// Sleeps for as long as `step` allows, or until input arrives.
    pub fn wait(&mut self, step: Step) {
        self.live.wait(step);
    }

    /// Where the live state has read each input to, while it is running.
    pub fn positions(&self) -> Option<Vec<Place>> {
        self.live.positions()
    }

    /// Commits what has been processed, and stops serving.
    pub fn close(self) {
        self.live.close();
        self.rebuild.into_iter().for_each(Worker::close);
    }

    /// Only the live state's inputs can end a sleep.
    fn shared_sleep(&self, live: Step) -> Duration {
        match live {
            _ if self.rebuild.as_ref().is_some_and(Worker::has_tasks) => SHARED_SLEEP,
            Step::Waiting(timeout) => timeout,
            Step::Worked | Step::Idle => Duration::MAX,
        }
    }

    fn adopt(&mut self, next: Deployment) {
        tracing::info!(query = %next.query, epoch = %next.epoch, "moving on");
        let (live, rebuild) = workers(Arc::new(next), self.ordinal, &self.services);
        let old = [&self.live].into_iter().chain(&self.rebuild).map(Worker::monitor);
        let old: Vec<_> = old.collect();
        for new in [&live].into_iter().chain(&rebuild) {
            old.iter().for_each(|old| new.monitor().inherit(old));
        }
        live.monitor().report().totals = old[0].status().totals;
        self.monitors.replace(live.monitor());
        // The new workers may discard state, so nobody may still be reading through the old.
        old.iter().for_each(|old| old.withdraw_all());
        (self.live, self.rebuild) = (live, rebuild);
    }
}

/// The workers of the live state and of a rebuild, which share the budget.
fn workers(
    deployment: Arc<Deployment>,
    ordinal: Ordinal,
    services: &Services,
) -> (Worker, Option<Worker>) {
    let (Budget { cache, reader, writer }, n) = (services.budget, deployment.states().count());
    let budget = Budget { cache: cache / n, reader: reader / n, writer: writer / n };
    let worker = |state| {
        let services = Services { budget, ..services.clone() };
        Worker::of_state(deployment.clone(), state, ordinal, services)
    };
    let rebuild = deployment.rebuild.as_deref().map(|it| worker(Arc::new(it.clone())));
    let live = worker(deployment.clone());
    rebuild.iter().for_each(|rebuild| live.monitor().show(rebuild.monitor()));
    (live, rebuild)
}
