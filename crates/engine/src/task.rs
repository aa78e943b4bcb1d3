//! One partition of a stage: its operators, and their state.

use std::rc::Rc;

use weir_formats::{Part, Registry, RegistryError};
use weir_types::{Arena, Partition, Record, Timestamp};

use crate::build::{Blueprint, Inlet, Recipe};
use crate::expression::Failures;
use crate::flow::{Next, Operator, Outcome, Port, Side, Wired};
use crate::source::Refusal;
use crate::state::{self, Ledger, Opener};
use crate::{Context, Correction, Halt, Page, Seed, State, StateError, shuffle};

/// How many entries may be closed or expired for a record, and for a commit. Each stays in memory
/// until the commit, so these bound what a jump in time can take.
const SWEPT_PER_CALL: usize = 256;
const SWEPT_PER_FLUSH: usize = 16_384;

/// The operator that writes a stage's results.
const LAST: Port = Port { position: 0, side: Side::Left };

pub struct Task {
    blueprint: Rc<Blueprint>,
    partition: Partition,
    operators: Vec<Wired>,
    ledger: Rc<Ledger>,
    failures: Failures,
    arena: Arena,
    /// The input, part and id of the schema that the last [`Halt::NeedsSchema`] was for.
    wanted: Option<(usize, Part, u32)>,
}

impl Task {
    pub(crate) fn open(
        blueprint: Rc<Blueprint>,
        partition: Partition,
        state: &dyn State,
    ) -> Outcome<Self> {
        let ledger = Rc::default();
        let mut operators = Vec::new();
        let mut stateful = 0;
        for (recipe, port) in &blueprint.operators {
            let operator = match recipe {
                Recipe::Stateless(make) => make(partition, &ledger),
                Recipe::Stateful(open) => {
                    stateful += 1;
                    open(&mut Opener::new(stateful - 1, state, &ledger))?
                }
            };
            operators.push(Wired { operator, port: *port });
        }
        let (failures, arena) = Default::default();
        Ok(Self { blueprint, partition, operators, ledger, failures, arena, wanted: None })
    }

    /// The time of a record, for merging inputs. None if it will be a dead letter for its time.
    #[inline]
    pub fn timestamp(
        &mut self,
        input: usize,
        record: &Record<'_>,
        now: Timestamp,
    ) -> Result<Option<Timestamp>, Halt> {
        let Some(source) = &self.blueprint.inlets[input].source else {
            return Ok(Some(record.timestamp));
        };
        self.arena.reset();
        match source.borrow().timestamp(record, now, &self.arena) {
            Ok(time) => Ok(Some(time)),
            Err(Refusal::Dead(..)) => Ok(None),
            Err(Refusal::NeedsSchema(part, id)) => {
                self.wanted = Some((input, part, id));
                Err(Halt::NeedsSchema)
            }
        }
    }

    /// Runs a record through the operators. `input` is a position in the stage's inputs.
    /// A shuffle's record has the payload as its value, and the timestamp that it was sent with.
    pub fn process(
        &mut self,
        input: usize,
        record: &Record<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), Halt> {
        self.arena.reset();
        let Inlet { source, port } = &self.blueprint.inlets[input];
        let read = match source {
            Some(source) => source.borrow().read(record, self.partition, cx.now, &self.arena),
            None => Ok(shuffle::receive(record, &self.arena).map_err(StateError::from)?),
        };
        match read {
            Ok(change) => {
                self.ledger.allowance.set(SWEPT_PER_CALL);
                let (operators, failures) = (&mut *self.operators, &self.failures);
                Next { operators, port: *port, cx, failures }.push(&change)?;
                self.failures.report(cx.output);
                if self.ledger.overfull.get() {
                    return Err(Halt::BroadcastTooLarge);
                }
            }
            Err(Refusal::Dead(reason, detail)) => cx.output.dead_letter(reason, &detail, *record),
            Err(Refusal::NeedsSchema(part, id)) => {
                self.wanted = Some((input, part, id));
                return Err(Halt::NeedsSchema);
            }
        }
        Ok(())
    }

    /// Fetches the schema that the last [`Halt::NeedsSchema`] was for.
    pub fn learn(&mut self, registry: &dyn Registry) -> Result<(), RegistryError> {
        if let Some((input, part, id)) = self.wanted
            && let Some(source) = &self.blueprint.inlets[input].source
        {
            source.borrow_mut().learn(part, id, registry)?;
            self.wanted = None;
        }
        Ok(())
    }

    /// Follows the frontier and the phase. With a `clock`, input is idle, and stream time moves
    /// towards the clock, as far as it takes to close what is open.
    pub fn advance(
        &mut self,
        clock: Option<Timestamp>,
        cx: &mut Context<'_>,
    ) -> Result<(), StateError> {
        self.ledger.allowance.set(SWEPT_PER_CALL);
        self.each_operator(cx, |operator, next| operator.advance(clock, next))
    }

    /// Writes each row of a page of its results that the correction changes. The task must be of
    /// the last stage, and must have processed nothing.
    pub fn correct(
        &mut self,
        correction: &Correction,
        page: &Page,
        cx: &mut Context<'_>,
    ) -> Result<(), StateError> {
        let (operators, failures) = (&mut *self.operators, &self.failures);
        correction.apply(page, &mut Next { operators, port: LAST, cx, failures })?;
        self.failures.report(cx.output);
        Ok(())
    }

    /// Makes a row of the sink the state of its key, in a task of the last stage.
    pub fn seed(&mut self, seed: &Seed<'_>, cx: &mut Context<'_>) -> Result<(), StateError> {
        let (operators, failures) = (&mut *self.operators, &self.failures);
        let mut all = Next { operators, port: LAST, cx, failures };
        all.enter(LAST.position + 1, |aggregate, next| aggregate.seed(&seed.change, next))
    }

    /// Ends a transaction: passes on held updates and combined rows, then writes changed state.
    pub fn flush(&mut self, cx: &mut Context<'_>) -> Result<(), StateError> {
        self.ledger.allowance.set(SWEPT_PER_FLUSH);
        self.ledger.unfinished.set(false);
        self.each_operator(cx, |operator, next| {
            operator.advance(None, next)?;
            operator.flush(next)
        })?;
        self.each_part(|part| part.save(cx.output));
        self.ledger.dirty.set(false);
        self.ledger.changed_bytes.set(0);
        Ok(())
    }

    /// Says that [`State`] now has all that was flushed, and evicts down to `cache_bytes`.
    pub fn committed(&mut self, cache_bytes: usize) {
        self.each_part(|part| part.committed());
        if self.memory() > cache_bytes {
            let share = cache_bytes as f64 / self.memory() as f64;
            self.each_part(|part| part.shrink(share));
        }
    }

    /// The bytes of state that it holds in memory.
    #[inline]
    pub fn memory(&self) -> usize {
        self.ledger.bytes.get()
    }

    /// How much of that the next flush writes.
    #[inline]
    pub fn changed_bytes(&self) -> usize {
        self.ledger.changed_bytes.get()
    }

    /// Whether a flush has work to do. After a jump in time it can take several.
    #[inline]
    pub fn is_dirty(&self) -> bool {
        self.ledger.dirty.get() || self.ledger.unfinished.get()
    }

    fn each_part(&mut self, mut call: impl FnMut(&mut dyn state::Part)) {
        for wired in &mut self.operators {
            wired.operator.parts().into_iter().for_each(&mut call);
        }
    }

    /// Calls each operator after those that feed it.
    fn each_operator(
        &mut self,
        cx: &mut Context<'_>,
        call: impl Fn(&mut dyn Operator, &mut Next<'_, '_>) -> Outcome,
    ) -> Outcome {
        let (operators, failures) = (&mut *self.operators, &self.failures);
        let positions = 0..operators.len();
        let mut all = Next { operators, port: LAST, cx, failures };
        positions.rev().try_for_each(|position| all.enter(position, &call))?;
        self.failures.report(cx.output);
        Ok(())
    }
}
