//! A running task: merges its inputs in timestamp order, and feeds them to the engine.

use weir_engine::{Context, Halt, Phase, StateError};
use weir_plan::{FORMAT_VERSION, RelationKind};
use weir_types::Timestamp;

use super::envelope::{self, Envelope};
use super::failure::Failure;
use super::feed::{Bound, Feed, Origin};
use super::progress::Progress;
use super::restore::Checkpoint;
use super::seats::{Seat, Sitter};
use super::senders::Mark;
use super::transaction::{Emitter, Route, Transaction};
use super::{Host, RowSink, Worked};
use crate::clock::has_passed;
use crate::store::TaskState;
use crate::{FormatError, Mode, Tail, TaskId};

/// The most rows that a task takes before the others have a turn, and memory is looked at.
const TURN: usize = 1_024;

pub struct Task {
    pub id: TaskId,
    pub duty: Duty,
    pub engine: weir_engine::Task,
    pub feeds: Vec<Feed>,
    pub seat: Seat,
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
    /// The clock that `idleTimeout` has moved its time by, if it has since its last row.
    pub timed_out_at: Option<Timestamp>,
    /// In a rebuild, that of the live state. What that has closed must not be closed again.
    pub inherited_clock: Option<Timestamp>,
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

/// What the deployment's mode asks of a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    Live,
    /// To process its inputs up to their bounds.
    Bounded,
    /// To be worked on by the session's chore.
    Chore,
    Done,
}

impl Sitter for Task {
    fn seat(&mut self) -> &mut Seat {
        &mut self.seat
    }

    fn tails(&mut self) -> impl Iterator<Item = &mut Tail> {
        self.feeds.iter_mut().map(|feed| &mut feed.tail)
    }
}

impl Task {
    /// Processes what has been fetched, until an input runs out or must be waited for, or its turn ends.
    pub fn run(&mut self, turn: &mut Turn<'_, '_>) -> Result<Worked, Interruption> {
        if matches!(self.duty, Duty::Chore | Duty::Done) {
            return Ok(Worked(false));
        }
        let (mut worked, room, mut first) = (false, turn.host.change_limit(), None);
        for _ in 0..TURN {
            let chosen = self.choose(turn.now);
            match chosen.and_then(|it| it.map(|input| self.process(input, turn)).transpose()) {
                Ok(Some(true)) => {
                    worked = true;
                    // One row can change thousands of windows. Rows of the same ones then cost little.
                    let changed = self.engine.changed_bytes();
                    if changed > *first.get_or_insert(changed) + room {
                        break;
                    }
                }
                Ok(last) => {
                    worked |= last.is_some();
                    break;
                }
                Err(Setback::NeedsSchema) => {
                    let learnt = self.engine.learn(&*turn.host.registry);
                    learnt.map_err(|error| Interruption::Before(error.into()))?;
                }
                Err(Setback::Interrupted(interruption)) => return Err(interruption),
            }
        }
        if worked {
            self.last_record_at = turn.now;
        }
        let moved = self.advance(turn).map_err(|error| Interruption::During(error.into()))?;
        Ok(Worked(worked || moved))
    }

    /// The input to take a record from, if none has to be waited for.
    #[inline]
    fn choose(&mut self, now: Timestamp) -> Result<Option<usize>, Setback> {
        if let [only @ Feed { bound: None, .. }] = &self.feeds[..] {
            return Ok(only.tail.has_record().then_some(0));
        }
        let mut first = None;
        for (input, feed) in self.feeds.iter_mut().enumerate() {
            let is_stream = feed.kind == RelationKind::Stream;
            if (self.phase == Phase::Tables && is_stream) || feed.is_spent() {
                continue;
            }
            let time = match (feed.next_time, feed.tail.peek()) {
                (Some(time), _) => time,
                (None, Some(record)) => {
                    let time = match feed.origin {
                        Origin::Source { .. } => self.engine.timestamp(input, &record, now)?,
                        Origin::Shuffle(_) => match envelope::read(record.value, feed.within)? {
                            Envelope::Row(row, _) => Some(row.timestamp),
                            Envelope::Marks(..) => None,
                        },
                    };
                    let time = time.unwrap_or(Timestamp::MIN);
                    if let Some(Bound::Before(end)) = feed.bound
                        && record.offset >= end
                    {
                        feed.tail.skip_to(end);
                        feed.held_at = Some(time);
                        continue;
                    }
                    *feed.next_time.insert(time)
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
        // A table that ran on past the stream's bound would give the rows after it later values.
        if self.duty == Duty::Bounded && self.is_bounded() && self.has_arrived() {
            return Ok(None);
        }
        Ok(first.and_then(|(_, _, is_awaited, input)| (!is_awaited).then_some(input)))
    }

    /// Processes the next row of `input`. Returns whether its batch has more.
    #[inline]
    fn process(&mut self, input: usize, turn: &mut Turn<'_, '_>) -> Result<bool, Setback> {
        let Feed { tail, senders, origin, within, .. } = &mut self.feeds[input];
        // The row's place in the record's value, if that is an envelope, and its time.
        let (mut enclosed, mut next) = (None, None);
        if let Origin::Shuffle(_) = origin {
            let record = tail.peek().expect("the chosen input has a record");
            match envelope::read(record.value, *within)? {
                Envelope::Row(row, more) => {
                    senders.hear(row.sender, Mark::at(row.time));
                    let end = more.unwrap_or(record.value.map_or(0, <[u8]>::len));
                    (enclosed, next) = (Some((end - row.payload.len()..end, row.timestamp)), more);
                    self.changed = true;
                }
                Envelope::Marks(epoch, marks) => {
                    let (is_current, offset) = (epoch == turn.host.deployment.epoch, record.offset);
                    for (sender, mark) in marks {
                        senders.hear(sender, mark.awake_unless(is_current));
                    }
                    return Ok(self.feeds[input].pass(offset, None));
                }
            }
        }
        let undecodable = turn.transaction.undecodable.1;
        self.timed_out_at = None;
        let offset = self.with_engine(turn, Some(input), |engine, feeds, context, host| {
            let feed = &feeds[input];
            let mut record = feed.tail.peek().expect("the chosen input has a record");
            if let Err(incident) = feed.check_placement(&record) {
                incident.unless_in(&host.deployment.accepted).map_err(Setback::before)?;
            }
            let headers = match feed.origin {
                Origin::Source { reads_headers: true, .. } => feed.tail.headers(),
                _ => Vec::new(),
            };
            record.headers = &headers;
            if let Some((place, timestamp)) = enclosed {
                (record.value, record.timestamp) = (record.value.map(|it| &it[place]), timestamp);
            }
            engine.process(input, &record, context)?;
            Ok::<_, Setback>(record.offset)
        })?;
        if !self.feeds[input].is_shuffle() {
            turn.transaction.totals.records_read += 1;
            let (failures, any_good) = self.health[input];
            let failed = turn.transaction.undecodable.1 > undecodable;
            self.health[input] = if failed { (failures + 1, any_good) } else { (0, true) };
        }
        Ok(self.feeds[input].pass(offset, next))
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
        let own = (timed_out && self.duty == Duty::Live).then_some(turn.now);
        let clock = own.or(self.inherited_clock).filter(|_| self.is_at_end());
        self.timed_out_at = clock.or(self.timed_out_at);
        self.with_engine(turn, None, |engine, _, context, _| engine.advance(clock, context))?;
        Ok(moved)
    }

    /// Writes all that the engine has held back, and the task's progress, to the transaction.
    pub fn flush(&mut self, turn: &mut Turn<'_, '_>, idle: bool) -> Result<Progress, StateError> {
        self.with_engine(turn, None, |engine, _, context, _| engine.flush(context))?;
        let deployment = &turn.host.deployment;
        let finished = self.has_arrived() && !self.engine.is_dirty();
        // It writes no more in this epoch, so its readers may go up to the time of what it holds.
        let horizon = turn.now.plus(deployment.settings.max_clock_skew);
        let is_held = finished && self.is_bounded() && self.frontier <= horizon;
        let time = if is_held { self.frontier } else { self.latest.min(self.frontier) };
        let read = self.feeds.iter().map(|feed| feed.tail.position().0 as u64).sum();
        self.mark =
            Mark { time: self.mark.time.max(time), idle_at: idle.then_some(read), finished };
        let is_rebuild = matches!(deployment.mode, Mode::Rebuilding { .. });
        Ok(Progress {
            version: FORMAT_VERSION,
            state_version: deployment.state_version,
            epoch: deployment.epoch,
            committed_at: turn.now,
            task: self.id,
            inputs: self.feeds.iter().map(Feed::progress).collect(),
            mark: self.mark,
            phase: self.phase,
            timed_out_at: self.timed_out_at,
            changelog: self.checkpoint.as_ref().map(|checkpoint| checkpoint.topic_id.clone()),
            sink_writers: (self.id.stage == deployment.last_stage() && !is_rebuild)
                .then(|| deployment.layout(self.id.stage).partitions()),
        })
    }

    #[inline]
    pub fn with_engine<T>(
        &mut self,
        turn: &mut Turn<'_, '_>,
        cause: Option<usize>,
        act: impl FnOnce(&mut weir_engine::Task, &[Feed], &mut Context<'_>, &Host) -> T,
    ) -> T {
        let frontier = self.feeds.iter().map(Feed::frontier).min().unwrap_or(Timestamp::MAX);
        let reads = matches!(self.duty, Duty::Live | Duty::Bounded);
        self.frontier = if reads { frontier } else { Timestamp::MIN };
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
            state: &TaskState::new(&*turn.host.store, turn.host.deployment.slot(self.id)),
            output: &mut output,
            now: turn.now,
            frontier: self.frontier,
            phase: self.phase,
        };
        act(&mut self.engine, &self.feeds, &mut context, turn.host)
    }

    /// While a query is changing, the readers of its sink must wait for it.
    pub fn is_idle(&self) -> bool {
        (self.duty == Duty::Live || self.route.is_shuffle()) && self.is_at_end()
    }

    fn is_at_end(&self) -> bool {
        self.phase == Phase::Live && self.feeds.iter().all(Feed::is_idle)
    }

    fn is_bounded(&self) -> bool {
        self.feeds.iter().any(|feed| feed.bound.is_some())
    }

    /// Whether only a commit remains of its duty.
    fn has_arrived(&self) -> bool {
        let is_read = |feed: &Feed| feed.bound.is_none() || feed.is_spent();
        match self.duty {
            Duty::Live | Duty::Chore => false,
            Duty::Bounded => self.phase != Phase::Tables && self.feeds.iter().all(is_read),
            Duty::Done => true,
        }
    }

    /// Whether it must do nothing more in this epoch. One that only feeds a lookup goes on.
    pub fn is_over(&self) -> bool {
        self.mark.finished && (self.duty != Duty::Bounded || self.is_bounded())
    }

    /// Whether a commit would have anything to say of this task.
    pub fn is_dirty(&self) -> bool {
        self.changed
            || self.engine.is_dirty()
            || self.mark.is_idle() != self.is_idle()
            || self.mark.finished != self.has_arrived()
            || self.mark.time < self.latest.min(self.frontier)
            || self.feeds.iter().any(|feed| feed.committed != Some(feed.tail.position()))
    }
}

pub enum Interruption {
    /// Nothing of the record has happened, so what came before it can be committed.
    Before(Failure),
    During(Failure),
}

/// Why a record was not processed.
enum Setback {
    NeedsSchema,
    Interrupted(Interruption),
}

impl Setback {
    fn before(failure: impl Into<Failure>) -> Self {
        Self::Interrupted(Interruption::Before(failure.into()))
    }
}

impl From<Halt> for Setback {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::NeedsSchema => Self::NeedsSchema,
            Halt::BroadcastTooLarge => {
                Self::Interrupted(Interruption::During(Failure::BroadcastTooLarge))
            }
            Halt::State(error) => Self::Interrupted(Interruption::During(error.into())),
        }
    }
}

impl From<FormatError> for Setback {
    fn from(error: FormatError) -> Self {
        Self::before(error)
    }
}
