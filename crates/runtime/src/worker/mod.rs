//! A worker: runs its tasks of one deployment, a step at a time, and starts again after a failure.

mod envelope;
mod failure;
mod feed;
mod progress;
mod restore;
mod resume;
mod senders;
mod session;
mod start;
mod task;
mod topics;
mod transaction;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use weir_formats::Registry;
use weir_types::{Timestamp, Value, Window};

use self::failure::Failure;
pub use self::failure::Stop;
use self::session::Session;
use self::start::Start;
use crate::deployment::has_state;
use crate::{
    Activity, Clock, Deployment, Incident, IncidentKind, Log, LogError, Monitor, Ordinal, Place,
    Store,
};

/// Takes a push query's rows: key, window, row and timestamp.
pub type RowSink<'a> =
    dyn FnMut(&[Value<'_>], Option<Window>, Option<&[Value<'_>]>, Timestamp) + 'a;

/// The longest that a worker sleeps, and so how soon it notices the clock.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
const FIRST_RETRY: i64 = 100;
const LAST_RETRY: i64 = 5_000;

/// What a worker runs on.
#[derive(Clone)]
pub struct Services {
    pub log: Arc<dyn Log>,
    pub store: Arc<dyn Store>,
    pub clock: Arc<dyn Clock>,
    pub registry: Arc<dyn Registry>,
    pub budget: Budget,
}

/// The memory that a worker may use, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// For decoded state. A transaction whose changes fill it is committed early.
    pub cache: usize,
    /// For records fetched ahead, over all partitions.
    pub reader: usize,
    /// For records not yet delivered.
    pub writer: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { cache: 64 << 20, reader: 8 << 20, writer: 8 << 20 }
    }
}

/// What a step came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// There may be more to do at once.
    Worked,
    /// Nothing can be done for this long, unless input arrives.
    Waiting(Duration),
    /// All input has been processed and committed.
    Idle,
}

impl Step {
    fn until(then: Timestamp, now: Timestamp) -> Self {
        Self::Waiting(Duration::from_millis(then.minus(now.0).0.max(0) as u64))
    }
}

/// Whether anything was done.
struct Worked(bool);

/// What stays the same from one session to the next.
struct Host {
    deployment: Arc<Deployment>,
    ordinal: Ordinal,
    monitor: Monitor,
    log: Arc<dyn Log>,
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    registry: Arc<dyn Registry>,
    budget: Budget,
}

pub struct Worker {
    host: Host,
    state: State,
    retry_after: i64,
}

enum State {
    Down { until: Timestamp },
    Starting(Box<Start>),
    Running(Box<Session>),
}

impl Worker {
    pub fn new(deployment: Arc<Deployment>, ordinal: Ordinal, services: Services) -> Self {
        let Services { log, store, clock, registry, budget } = services;
        let monitor = Monitor::new(deployment.clone(), store.clone());
        let host = Host { deployment, ordinal, monitor, log, store, clock, registry, budget };
        Self { host, state: State::Down { until: Timestamp::MIN }, retry_after: FIRST_RETRY }
    }

    pub fn monitor(&self) -> Monitor {
        self.host.monitor.clone()
    }

    /// Does a bounded amount of work. It waits for the log's answers, but never for input.
    pub fn step(&mut self) -> Result<Step, Stop> {
        self.step_into(&mut |_, _, _, _| {})
    }

    pub(crate) fn step_into(&mut self, rows: &mut RowSink<'_>) -> Result<Step, Stop> {
        self.advance(rows).or_else(|failure| self.fail(failure))
    }

    /// Sleeps for as long as `step` allows, or until input arrives.
    pub fn wait(&mut self, step: Step) {
        let timeout = match step {
            Step::Worked => return,
            Step::Waiting(timeout) => timeout.min(LONGEST_SLEEP),
            Step::Idle => LONGEST_SLEEP,
        };
        match &mut self.state {
            State::Down { .. } => std::thread::sleep(timeout),
            State::Starting(start) => start.reader.wait(timeout),
            State::Running(session) => session.reader.wait(timeout),
        }
    }

    /// Commits what has been processed, and stops serving.
    pub fn close(mut self) {
        if let State::Running(session) = &mut self.state
            && let Err(failure) = session.close(&self.host)
        {
            tracing::warn!("the last commit failed, so its input will be read again: {failure:?}");
        }
        self.stop("it was told to stop");
    }

    /// Where each input has been read to, shuffles included, while it is running.
    pub fn positions(&self) -> Option<Vec<Place>> {
        let State::Running(session) = &self.state else { return None };
        Some(session.positions())
    }

    fn advance(&mut self, rows: &mut RowSink<'_>) -> Result<Step, Failure> {
        let (host, now) = (&self.host, self.host.clock.now());
        match &mut self.state {
            State::Down { until } if now < *until => return Ok(Step::until(*until, now)),
            State::Down { .. } => self.state = State::Starting(Box::new(Start::new(host)?)),
            State::Starting(start) if !start.is_complete() => {
                if !start.poll(host)?.0 && !start.is_complete() {
                    return Ok(Step::Waiting(LONGEST_SLEEP));
                }
            }
            State::Starting(_) => {
                let down = State::Down { until: now };
                if let State::Starting(start) = std::mem::replace(&mut self.state, down) {
                    self.state = State::Running(Box::new(start.finish(host)?));
                    tracing::info!(query = %host.deployment.query, epoch = %host.deployment.epoch, "running");
                }
            }
            State::Running(session) => {
                let step = session.step(host, rows)?;
                if step == Step::Idle {
                    self.retry_after = FIRST_RETRY;
                }
                return Ok(step);
            }
        }
        Ok(Step::Worked)
    }

    /// Drops all that is uncommitted, and settles when to start again.
    fn fail(&mut self, failure: Failure) -> Result<Step, Stop> {
        let waiting = |reason: String| Activity::Waiting { reason };
        let activity = match failure {
            Failure::Stop(stop) => return Err(self.stopped_by(stop)),
            Failure::Log(LogError::Fenced) => return Err(self.stopped_by(Stop::Fenced)),
            Failure::Log(LogError::TooLarge { topic }) => {
                let message = format!(
                    "a record is larger than topic `{topic}` accepts; raise its `max.message.bytes`; accepting tries again"
                );
                let facts = format!("{topic} {}", self.host.deployment.epoch);
                Activity::Paused {
                    incident: Incident::new(IncidentKind::RecordTooLarge, facts, message),
                }
            }
            Failure::Incident(incident) => Activity::Paused { incident },
            Failure::Log(error) => waiting(error.to_string()),
            Failure::Wait(reason) => waiting(reason),
            Failure::NotCurrent(reason) => {
                self.host.monitor.withdraw_all();
                waiting(reason)
            }
        };
        let (query, now) = (&self.host.deployment.query, self.host.clock.now());
        let until = match &activity {
            Activity::Paused { incident } => {
                tracing::error!(%query, "paused: {incident}");
                Timestamp::MAX
            }
            _ => {
                tracing::warn!(%query, "starting again in {} ms: {activity:?}", self.retry_after);
                now.plus(self.retry_after)
            }
        };
        self.state = State::Down { until };
        self.retry_after = (self.retry_after * 2).min(LAST_RETRY);
        self.host.monitor.report().activity = activity;
        Ok(Step::until(until, now))
    }

    fn stopped_by(&mut self, stop: Stop) -> Stop {
        self.stop(&stop.to_string());
        stop
    }

    fn stop(&mut self, reason: &str) {
        self.host.monitor.withdraw_all();
        self.host.monitor.report().activity = Activity::Stopped { reason: reason.to_owned() };
        self.state = State::Down { until: Timestamp::MAX };
    }
}

impl Host {
    /// The share of the reader's budget for one partition.
    fn reader_buffer(&self) -> usize {
        let stages = self.deployment.plan.stages();
        let inputs =
            self.deployment.tasks_of(self.ordinal).map(|it| stages[it.stage.index()].inputs.len());
        let cursors = inputs.sum::<usize>() + self.deployment.standbys_of(self.ordinal).count();
        self.budget.reader / cursors.max(1)
    }

    /// The partitions of a source topic, as deployed, and whether state is placed by them.
    fn source(&self, topic: &str) -> Option<(u32, bool)> {
        let stages = self.deployment.plan.stages();
        let stage =
            stages.iter().find(|it| it.sources().any(|source| source.topic.name == topic))?;
        Some((self.deployment.layout(stage.id).partitions(), has_state(stage)))
    }

    fn source_partitions(&self, topic: &str) -> Option<u32> {
        self.source(topic).map(|(partitions, _)| partitions)
    }

    fn outgrew_state(&self, topic: &str, now: u32) -> bool {
        self.source(topic).is_some_and(|(before, has_state)| has_state && now != before)
    }
}
