//! A worker: runs its tasks of one deployment, a step at a time, and starts again after a failure.

mod audit;
mod bundles;
mod chore;
mod envelope;
mod failure;
mod feed;
mod hearsay;
mod open;
mod progress;
mod report;
mod restore;
mod resume;
mod seats;
mod senders;
mod session;
mod standbys;
mod start;
mod task;
mod topics;
mod transaction;
mod upstream;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use weir_formats::Registry;
use weir_types::{Timestamp, Value, Window};

use self::failure::Failure;
pub use self::failure::Stop;
pub(crate) use self::progress::{Progress, Warmth};
use self::session::Session;
use self::start::Start;
use self::watch::{Standing, Watch};
use crate::{
    Activity, Clock, Deployment, Incident, IncidentKind, Log, LogError, Mode, Monitor, Ordinal,
    Place, Reader, Store,
};

/// Takes a push query's rows: key, window, row and timestamp.
pub type RowSink<'a> =
    dyn FnMut(&[Value<'_>], Option<Window>, Option<&[Value<'_>]>, Timestamp) + 'a;

/// The longest that a worker sleeps, and so how soon it notices the clock.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
const WATCH_BUFFER: usize = 64 << 10;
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
    /// What Kafka's record of the epoch must be.
    recorded: Arc<Deployment>,
    /// That, or its rebuild.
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
    halt: Option<Halt>,
    retry_after: i64,
}

/// Why a worker can go on only in a later epoch.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Halt {
    Paused,
    Fenced,
}

enum State {
    Down {
        until: Timestamp,
    },
    Starting(Box<Start>),
    Running(Box<Session>),
    /// It is halted, and reads the epoch's record without a writer, which would fence another.
    Watching(Box<Watch>, Box<dyn Reader>),
    Superseded(Box<Deployment>),
}

impl Worker {
    pub fn new(deployment: Arc<Deployment>, ordinal: Ordinal, services: Services) -> Self {
        Self::of_state(deployment.clone(), deployment, ordinal, services)
    }

    /// `deployment` is one of the states of `recorded`.
    pub(crate) fn of_state(
        recorded: Arc<Deployment>,
        deployment: Arc<Deployment>,
        ordinal: Ordinal,
        Services { log, store, clock, registry, budget }: Services,
    ) -> Self {
        let monitor = Monitor::new(deployment.clone(), ordinal, store.clone());
        let host =
            Host { recorded, deployment, ordinal, monitor, log, store, clock, registry, budget };
        let state = State::Down { until: Timestamp::MIN };
        Self { host, state, halt: None, retry_after: FIRST_RETRY }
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
            State::Down { .. } | State::Superseded(_) => std::thread::sleep(timeout),
            State::Watching(_, reader) => reader.wait(timeout),
            State::Starting(start) => start.wait(timeout),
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

    /// Whether it may have work that only its own inputs can announce.
    pub(crate) fn has_tasks(&self) -> bool {
        match &self.state {
            State::Running(session) => session.has_tasks(),
            other => matches!(other, State::Starting(_)),
        }
    }

    /// The later epoch of the same workload that has ended this worker, if one has.
    pub(crate) fn successor(&self) -> Option<Deployment> {
        let State::Superseded(next) = &self.state else { return None };
        Some(Deployment::clone(next))
    }

    fn advance(&mut self, rows: &mut RowSink<'_>) -> Result<Step, Failure> {
        let (host, now) = (&self.host, self.host.clock.now());
        match &mut self.state {
            State::Down { until } if now < *until => return Ok(Step::until(*until, now)),
            State::Down { .. } if self.halt.is_some() => {
                let mut reader = host.log.reader(WATCH_BUFFER)?;
                self.state = State::Watching(Box::new(Watch::open(host, &mut *reader)?), reader);
            }
            State::Down { .. } => self.state = State::Starting(Box::new(Start::new(host)?)),
            // An operator records the next epoch before it fences, so a rival did this.
            State::Watching(watch, _) => match watch.poll(host)? {
                Standing::Current if self.halt == Some(Halt::Fenced) => {
                    return Err(Failure::Stop(Stop::Fenced));
                }
                _ => return Ok(Step::Waiting(LONGEST_SLEEP)),
            },
            State::Superseded(_) => return Ok(Step::Waiting(LONGEST_SLEEP)),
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
        let now = self.host.clock.now();
        let reason = match failure {
            Failure::Stop(stop) => return Err(self.stopped_by(stop)),
            Failure::Superseded(next) => {
                self.state = State::Superseded(next);
                return Ok(Step::Worked);
            }
            _ if self.halt == Some(Halt::Fenced) => return Err(self.stopped_by(Stop::Fenced)),
            Failure::Log(LogError::Fenced) => return Ok(self.halt(Halt::Fenced)),
            Failure::Log(LogError::TooLarge { topic }) => {
                return Ok(self.pause(self.too_large(&topic)));
            }
            Failure::BroadcastTooLarge => return Ok(self.pause(self.broadcast_too_large())),
            Failure::Incident(incident) => return Ok(self.pause(incident)),
            Failure::Log(error) => error.to_string(),
            Failure::Wait(reason) => reason,
            Failure::NotCurrent(reason) => {
                self.host.monitor.withdraw_all();
                self.halt = None;
                reason
            }
        };
        let (query, until) = (&self.host.deployment.query, now.plus(self.retry_after));
        tracing::warn!(%query, "trying again in {} ms: {reason}", self.retry_after);
        if self.halt.is_none() {
            self.host.monitor.report().activity = Activity::Waiting { reason };
        }
        self.state = State::Down { until };
        self.retry_after = (self.retry_after * 2).min(LAST_RETRY);
        Ok(Step::until(until, now))
    }

    fn too_large(&self, topic: &str) -> Incident {
        let message = format!(
            "a record is larger than topic `{topic}` accepts; raise its `max.message.bytes`; accepting tries again"
        );
        let facts = format!("{topic} {}", self.host.deployment.epoch);
        Incident::new(IncidentKind::RecordTooLarge, facts, message)
    }

    fn broadcast_too_large(&self) -> Incident {
        let message = format!(
            "{}; filter it in a subquery or remove the BROADCAST hint, and raise `stateVersion`; accepting tries again",
            weir_engine::Halt::BroadcastTooLarge
        );
        Incident::new(IncidentKind::BroadcastTooLarge, self.host.deployment.epoch, message)
    }

    fn pause(&mut self, incident: Incident) -> Step {
        tracing::error!(query = %self.host.deployment.query, "paused: {incident}");
        self.host.monitor.report().activity = Activity::Paused { incident };
        self.halt(Halt::Paused)
    }

    fn halt(&mut self, halt: Halt) -> Step {
        (self.halt, self.state) = (Some(halt), State::Down { until: Timestamp::MIN });
        Step::Worked
    }

    fn stopped_by(&mut self, stop: Stop) -> Stop {
        self.stop(&stop.to_string());
        stop
    }

    pub(crate) fn stop(&mut self, reason: &str) {
        self.host.monitor.withdraw_all();
        self.host.monitor.report().activity = Activity::Stopped { reason: reason.to_owned() };
        self.state = State::Down { until: Timestamp::MAX };
    }
}

impl Host {
    /// The bytes of decoded state that it may hold now.
    fn cache_limit(&self) -> usize {
        self.budget.cache / if self.store.has_taken_half() { 2 } else { 1 }
    }

    /// How many of them one transaction may change. A commit copies those three times over.
    fn change_limit(&self) -> usize {
        self.cache_limit() / 4
    }

    /// The share of the reader's budget for one partition.
    fn reader_buffer(&self) -> usize {
        let stages = self.deployment.plan.stages();
        let inputs =
            self.deployment.tasks_of(self.ordinal).map(|it| stages[it.stage.index()].inputs.len());
        let cursors = inputs.sum::<usize>() + self.deployment.standbys_of(self.ordinal).count();
        self.budget.reader / cursors.max(1)
    }

    /// The partitions that a source had, if it must keep them and `now` has others.
    fn outgrown(&self, topic: &str, now: u32) -> Option<u32> {
        // The other modes read no further than they could before, and must be let finish.
        let reads_on = matches!(self.deployment.mode, Mode::Live | Mode::Rebuilding { .. });
        self.deployment.fixed_partitions(topic).filter(|&before| reads_on && before != now)
    }
}
