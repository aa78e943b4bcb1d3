//! A query that reads topics: a push query, or a pull query on a stream.

use std::collections::BTreeMap;

use weir_engine::Evaluator;
use weir_plan::{Node, Plan, Relation, RelationKind};
use weir_runtime::{Log, Position, Refusal, Start, Step, Transient, TransientError};
use weir_sql::Extent;
use weir_types::{Arena, Offset};

use crate::selector::{Selector, evaluators};
use crate::wire::Row;
use crate::{Ending, Error, ErrorKind, Kafka, Response, Shape, resume};

/// A response is handed over in the middle of a step once it has this many bytes waiting.
const CHUNK_BYTES: usize = 32 << 10;

/// A push query that is compiled and has not started.
pub struct Push {
    pub(crate) query: weir_sql::Push,
    pub(crate) from_earliest: bool,
    /// The token of an earlier query to go on from.
    pub(crate) resume: Option<String>,
    pub(crate) gives_tokens: bool,
    pub(crate) shape: Shape,
}

/// A running [`Push`]. It stays on the thread that started it, and dropping it leaves nothing.
pub struct Subscription {
    pub id: String,
    transient: Transient,
    response: Response,
    /// What a deletion shows. A stream has none: its NULL values are no rows.
    tombstone: Option<Vec<Evaluator>>,
    /// For a pull query that groups or orders.
    summary: Option<Selector>,
    limit: u64,
    /// By topic, where the query stops.
    ends: Option<Offsets>,
    /// The last token given, if tokens were asked for.
    token: Option<String>,
    last_step: Step,
}

type Offsets = BTreeMap<String, Vec<Offset>>;

impl Push {
    /// Where it reads from is fixed when this returns. `state_limit` is in bytes.
    pub fn start(self, kafka: Kafka, state_limit: usize) -> Result<Subscription, Error> {
        let Kafka { log, registry } = kafka;
        let weir_sql::Push { plan, summary, columns, tombstone, extent, limit } = self.query;
        let limit = limit.unwrap_or(u64::MAX);
        let source = lone_source(&plan);
        if (source.is_none() || summary.is_some()) && (self.gives_tokens || self.resume.is_some()) {
            return Err(ErrorKind::BadStatement
                .because("only a query that filters and projects can have continuation tokens"));
        }
        let present_ends = |source: &Relation| ends(source, &*log);
        let start = match (source, &self.resume) {
            (Some(source), Some(token)) => Start::Offsets(resume::read(token, source, &*log)?),
            _ if self.from_earliest || extent == Extent::Existing => Start::Earliest,
            // `Latest` would still read a table whole, which only a join or an aggregate needs.
            (Some(source), None) => Start::Offsets(present_ends(source)?),
            (None, _) => Start::Latest,
        };
        let ends = match extent {
            Extent::Existing => plan.sources().next().map(present_ends).transpose()?,
            Extent::Endless => None,
        };
        let id = format!("transient_{}", fastrand::u64(..));
        Ok(Subscription {
            response: Response::live(self.shape, &id, columns),
            id,
            tombstone: (plan.root.kind() == RelationKind::Table)
                .then(|| evaluators(&tombstone))
                .transpose()?,
            transient: Transient::new(log, registry, plan, start, state_limit)?,
            summary: summary.map(|it| Selector::new(&it, limit)).transpose()?,
            limit,
            ends,
            token: self.gives_tokens.then(String::new),
            last_step: Step::Worked,
        })
    }
}

impl Subscription {
    /// Does a bounded amount of work, and gives `send` the text that it comes to, in pieces.
    /// Once there is an ending, only [`Self::finish`] may follow.
    pub fn step(&mut self, send: &mut dyn FnMut(Vec<u8>)) -> Option<Ending> {
        let ending = self.advance(send).unwrap_or_else(|error| Some(Ending::Failed(error)));
        if self.response.waiting() > 0 {
            send(self.response.take());
        }
        ending
    }

    /// [`Step::Idle`] once it has given the results of all the input that there is.
    pub fn last_step(&self) -> Step {
        self.last_step
    }

    /// The bytes of its state.
    pub fn size(&self) -> usize {
        self.transient.size() + self.summary.as_ref().map_or(0, Selector::size)
    }

    /// Sleeps briefly, or until input arrives, unless there is more to do.
    pub fn wait(&mut self) {
        self.transient.wait(self.last_step);
    }

    /// The rest of the response.
    pub fn finish(mut self, ending: &Ending) -> Vec<u8> {
        self.response.finish(ending);
        self.response.take()
    }

    fn advance(&mut self, send: &mut dyn FnMut(Vec<u8>)) -> Result<Option<Ending>, Error> {
        let (response, limit) = (&mut self.response, self.limit);
        let (mut arena, mut outcome) = (Arena::new(), Ok(()));
        self.last_step = self.transient.step(&mut |key, window, row, timestamp| {
            arena.reset();
            match (row, &mut self.summary, &self.tombstone) {
                _ if response.rows() >= limit || outcome.is_err() => {}
                (Some(row), None, _) => response.row(row),
                (Some(values), Some(summary), _) => {
                    outcome =
                        summary.add(&Row { key, window, values, timestamp }, &arena, response);
                }
                (None, _, None) => {}
                (None, _, Some(tombstone)) => {
                    let shown =
                        tombstone.iter().map(|it| it.eval(key, window, &[], timestamp, &arena));
                    response.tombstone(arena.alloc_slice_fill_iter(shown));
                }
            }
            if response.waiting() >= CHUNK_BYTES {
                send(response.take());
            }
        })?;
        outcome?;
        if self.response.rows() >= limit {
            return Ok(Some(Ending::Limit));
        }
        if self.token.is_none() && self.ends.is_none() {
            return Ok(None);
        }
        let Some(positions) = self.transient.positions() else { return Ok(None) };
        if let Some(last) = &mut self.token {
            let token = resume::write(&positions);
            if *last != token {
                self.response.continuation_token(&token);
                *last = token;
            }
        }
        let has_reached = |ends: &Offsets| {
            ends.values().flatten().zip(positions.values().flatten()).all(|(end, at)| at >= end)
        };
        let is_whole = self
            .ends
            .as_ref()
            .is_some_and(|ends| self.last_step == Step::Idle || has_reached(ends));
        while is_whole
            && let Some(summary) = self.summary.as_mut().filter(|it| it.has_more(&self.response))
        {
            summary.write_more(&mut self.response)?;
            send(self.response.take());
        }
        Ok(is_whole.then_some(Ending::Completed))
    }
}

/// The source of a plan that treats each record on its own.
fn lone_source(plan: &Plan) -> Option<&Relation> {
    let is_simple = |node: &Node| {
        matches!(
            node,
            Node::Scan(_) | Node::Filter { .. } | Node::Project { .. } | Node::Explode { .. }
        )
    };
    plan.sources().next().filter(|_| plan.root.descendants().into_iter().all(is_simple))
}

fn ends(source: &Relation, log: &dyn Log) -> Result<Offsets, Error> {
    let topic = &source.topic.name;
    let ends = log.offsets(topic, partitions(source, log)?, Position::End)?;
    Ok([(topic.clone(), ends)].into())
}

pub(crate) fn partitions(relation: &Relation, log: &dyn Log) -> Result<u32, Error> {
    let topic = &relation.topic.name;
    let missing = || {
        ErrorKind::BadStatement
            .because(format_args!("topic `{topic}` of `{}` does not exist", relation.name))
    };
    Ok(log.topic(topic)?.ok_or_else(missing)?.partitions)
}

impl From<TransientError> for Error {
    fn from(error: TransientError) -> Self {
        match error {
            TransientError::Refused(Refusal::Log(error)) => error.into(),
            TransientError::Refused(_) => ErrorKind::BadStatement.because(error),
            TransientError::TooMuchState(_) => ErrorKind::TooLarge.because(error),
            TransientError::Stopped(_) | TransientError::Interrupted(_) => {
                ErrorKind::Unavailable.because(error)
            }
        }
    }
}
