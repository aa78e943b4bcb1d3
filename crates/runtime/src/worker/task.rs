//! A running task: merges its inputs in timestamp order, and feeds them to the engine.

use weir_engine::{Context, Halt, Phase, StateError};
use weir_plan::{FORMAT_VERSION, RelationKind};
use weir_types::{Record, Timestamp};

use super::envelope::{self, Envelope};
use super::failure::Failure;
use super::feed::{Feed, Origin};
use super::progress::Progress;
use super::restore::Checkpoint;
use super::senders::Mark;
use super::transaction::{Emitter, Route, Transaction};
use super::{Host, RowSink, Worked};
use crate::TaskId;
use crate::clock::has_passed;
use crate::store::TaskState;

pub struct Task {
    pub id: TaskId,
    pub engine: weir_engine::Task,
    pub feeds: Vec<Feed>,
    pub route: Route,
    pub checkpoint: Option<Checkpoint>,
    pub phase: Phase,
    /// As last committed, or announced to a shuffle's readers.
    pub mark: Mark,
    /// The latest timestamp that it has written.
    pub latest: Timestamp,
    /// The frontier that the engine was last told.
    pub frontier: Timestamp,
    pub last_record_at: Timestamp,
    /// Of each source, the records in a row that could not be decoded, and whether any could.
    pub health: Vec<(u64, bool)>,
    /// Something that the next commit must hold has changed, apart from offsets and state.
    pub changed: bool,
}

/// What every task's turn shares.
pub struct Turn<'a, 'r> {
    pub host: &'a Host,
    pub transaction: &'a mut Transaction,
    pub rows: &'a mut RowSink<'r>,
    pub now: Timestamp,
}

impl Task {
    /// Processes what has been fetched, until an input runs out or must be waited for.
    /// A failure leaves the task as it was before the record, which `Ok(Err(_))` tells.
    pub fn run(&mut self, turn: &mut Turn<'_, '_>) -> Result<Result<Worked, Failure>, Failure> {
        let mut worked = false;
        let outcome = loop {
            let processed = match self.choose(turn.now) {
                Ok(Some(input)) => self.process(input, turn),
                Ok(None) => break Ok(Worked(worked)),
                Err(halt) => Err(halt),
            };
            match processed {
                Ok(has_more) => {
                    worked = true;
                    if !has_more {
                        break Ok(Worked(true));
                    }
                }
                Err(Interruption::NeedsSchema) => {
                    if let Err(error) = self.engine.learn(&*turn.host.registry) {
                        break Err(error.into());
                    }
                }
                Err(Interruption::Before(failure)) => break Err(failure),
                Err(Interruption::During(failure)) => return Err(failure),
            }
        };
        if worked {
            self.last_record_at = turn.now;
        }
        let moved = self.advance(turn)?;
        Ok(outcome.map(|worked| Worked(worked.0 || moved)))
    }

    /// The input to take a record from, if none has to be waited for.
    #[inline]
    fn choose(&mut self, now: Timestamp) -> Result<Option<usize>, Interruption> {
        if let [only] = &self.feeds[..] {
            return Ok(only.tail.has_record().then_some(0));
        }
        let mut first = None;
        for (input, feed) in self.feeds.iter_mut().enumerate() {
            let is_stream = feed.kind == RelationKind::Stream;
            if self.phase == Phase::Tables && is_stream {
                continue;
            }
            let time = match (feed.next_time, feed.tail.peek()) {
                (Some(time), _) => time,
                (None, Some(record)) => {
                    let time = match feed.origin {
                        Origin::Source { .. } => self.engine.timestamp(input, &record, now)?,
                        Origin::Shuffle => match envelope::read(record.value)? {
                            Envelope::Row { timestamp, .. } => Some(timestamp),
                            Envelope::Marks(..) => None,
                        },
                    };
                    *feed.next_time.insert(time.unwrap_or(Timestamp::MIN))
                }
                (None, None) if !feed.tail.is_caught_up() => Timestamp::MIN,
                (None, None) if feed.senders.are_idle() => continue,
                (None, None) => feed.senders.frontier(),
            };
            // A slower sender's table rows may lie behind this one, and only reading on finds them.
            let is_unordered = feed.is_shuffle() && !is_stream;
            let time = if is_unordered { time.min(feed.senders.frontier()) } else { time };
            let rank = (time, is_stream, !feed.tail.has_record(), input);
            first = Some(first.map_or(rank, |first| rank.min(first)));
        }
        Ok(first.and_then(|(_, _, is_awaited, input)| (!is_awaited).then_some(input)))
    }

    /// Processes the next record of `input`. Returns whether its batch has more.
    #[inline]
    fn process(&mut self, input: usize, turn: &mut Turn<'_, '_>) -> Result<bool, Interruption> {
        let Feed { tail, senders, origin, .. } = &mut self.feeds[input];
        let record = tail.peek().expect("the chosen input has a record");
        let offset = record.offset;
        // The record's place in its envelope, and its time.
        let row = match origin {
            Origin::Source { .. } => Some((0, record.timestamp)),
            Origin::Shuffle => match envelope::read(record.value)? {
                Envelope::Row { sender, time, timestamp, payload } => {
                    senders.hear(sender, Mark { time, idle: false });
                    Some((record.value.map_or(0, <[u8]>::len) - payload.len(), timestamp))
                }
                Envelope::Marks(epoch, marks) => {
                    let is_current = epoch == turn.host.deployment.epoch;
                    marks.into_iter().for_each(|(sender, mark)| {
                        senders.hear(sender, mark.awake_unless(is_current))
                    });
                    None
                }
            },
        };
        if let Some((skip, timestamp)) = row {
            let undecodable = turn.transaction.undecodable.1;
            self.with_engine(turn, Some(input), |engine, feeds, context, host| {
                let feed = &feeds[input];
                let record = feed.tail.peek().expect("the record is still there");
                if let Err(incident) = feed.check_placement(&record) {
                    let accepted = incident.unless_in(&host.deployment.accepted);
                    accepted.map_err(|incident| Interruption::Before(incident.into()))?;
                }
                let headers = match feed.origin {
                    Origin::Source { reads_headers: true, .. } => feed.tail.headers(),
                    _ => Vec::new(),
                };
                let value = record.value.map(|value| &value[skip..]);
                let record = Record { value, timestamp, headers: &headers, ..record };
                Ok::<_, Interruption>(engine.process(input, &record, context)?)
            })?;
            if !self.feeds[input].is_shuffle() {
                turn.transaction.totals.records_read += 1;
                let (failures, any_good) = self.health[input];
                let failed = turn.transaction.undecodable.1 > undecodable;
                self.health[input] = if failed { (failures + 1, any_good) } else { (0, true) };
            }
        }
        let feed = &mut self.feeds[input];
        feed.pass(offset);
        Ok(feed.tail.has_record())
    }

    /// Tells the engine of time that has moved without a record. Returns whether the phase did.
    fn advance(&mut self, turn: &mut Turn<'_, '_>) -> Result<bool, StateError> {
        let mut has_read = |kind| {
            let feeds = self.feeds.iter_mut().filter(|feed| feed.kind == kind);
            feeds.map(Feed::has_read_backlog).filter(|&has| !has).count() == 0
        };
        let phase = match self.phase {
            Phase::Tables if has_read(RelationKind::Table) => Phase::Backlog,
            Phase::Backlog if has_read(RelationKind::Stream) => Phase::Live,
            phase => phase,
        };
        let moved = std::mem::replace(&mut self.phase, phase) != phase;
        self.changed |= moved;

        let timeout = turn.host.deployment.settings.idle_timeout;
        let timed_out = timeout.is_some_and(|it| has_passed(it, self.last_record_at, turn.now));
        let clock = (timed_out && self.is_idle()).then_some(turn.now);
        self.with_engine(turn, None, |engine, _, context, _| engine.advance(clock, context))?;
        Ok(moved)
    }

    /// Writes all that the engine has held back, and the task's progress, to the transaction.
    pub fn flush(&mut self, turn: &mut Turn<'_, '_>, idle: bool) -> Result<Progress, StateError> {
        self.with_engine(turn, None, |engine, _, context, _| engine.flush(context))?;
        self.mark = Mark { time: self.mark.time.max(self.latest.min(self.frontier)), idle };
        let deployment = &turn.host.deployment;
        Ok(Progress {
            version: FORMAT_VERSION,
            state_version: deployment.state_version,
            epoch: deployment.epoch,
            committed_at: turn.now,
            task: self.id,
            inputs: self.feeds.iter().map(Feed::progress).collect(),
            mark: self.mark,
            phase: self.phase,
            changelog: self.checkpoint.as_ref().map(|checkpoint| checkpoint.topic_id.clone()),
            sink_writers: (self.id.stage == deployment.last_stage())
                .then(|| deployment.layout(self.id.stage).partitions()),
        })
    }

    #[inline]
    fn with_engine<T>(
        &mut self,
        turn: &mut Turn<'_, '_>,
        cause: Option<usize>,
        act: impl FnOnce(&mut weir_engine::Task, &[Feed], &mut Context<'_>, &Host) -> T,
    ) -> T {
        let frontiers = self.feeds.iter().map(|feed| feed.senders.frontier());
        self.frontier = frontiers.min().unwrap_or(Timestamp::MAX);
        let mut output = Emitter {
            host: turn.host,
            transaction: turn.transaction,
            rows: turn.rows,
            task: self.id,
            route: &self.route,
            cause: cause.map(|input| &self.feeds[input]),
            latest: &mut self.latest,
            horizon: turn.now.plus(turn.host.deployment.settings.max_clock_skew),
            frontier: self.frontier,
        };
        let mut context = Context {
            state: &TaskState::new(&*turn.host.store, self.id),
            output: &mut output,
            now: turn.now,
            frontier: self.frontier,
            phase: self.phase,
        };
        act(&mut self.engine, &self.feeds, &mut context, turn.host)
    }

    pub fn is_idle(&self) -> bool {
        self.phase == Phase::Live && self.feeds.iter().all(Feed::is_idle)
    }

    /// Whether a commit would have anything to say of this task.
    pub fn is_dirty(&self) -> bool {
        self.changed
            || self.engine.is_dirty()
            || self.mark.idle != self.is_idle()
            || self.mark.time < self.latest.min(self.frontier)
            || self.feeds.iter().any(|feed| feed.committed != Some(feed.tail.position()))
    }
}

/// Why a record was not processed.
enum Interruption {
    NeedsSchema,
    /// Nothing of the record has happened, so what came before it can be committed.
    Before(Failure),
    During(Failure),
}

impl From<Halt> for Interruption {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::NeedsSchema => Self::NeedsSchema,
            Halt::State(error) => Self::During(error.into()),
        }
    }
}

impl From<crate::FormatError> for Interruption {
    fn from(error: crate::FormatError) -> Self {
        Self::Before(error.into())
    }
}
