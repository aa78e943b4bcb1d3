//! Turns a plan into a deployment: checks its topics, creates its own, and records the epoch.

mod assign;
mod edit;
pub(crate) mod epoch;
mod first;
mod follow;
mod history;
mod layout;
mod moves;
mod placement;
mod prepare;
mod rebuild;
mod reports;
mod sample;
mod switch;
mod topics;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use weir_plan::{Plan, Topic};
use weir_types::Timestamp;

pub(crate) use edit::moved_keys;
pub use epoch::{publish, recorded, remove};
pub use prepare::prepare;
pub(crate) use topics::TOMBSTONE_RETENTION;
pub use topics::declare;

use crate::shape::scans;
use crate::{
    Deployment, FormatError, Incident, Log, LogError, Offsets, QueryId, Reader, Settings, Shapes,
    can_read,
};

/// What the user asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub query: QueryId,
    /// Identifies the cluster, so that two never run one query unasked.
    pub owner: String,
    /// Identifies the set of workers, so that one which has been replaced never runs again.
    pub workload: String,
    /// As compiled.
    pub plan: Plan,
    /// Stands for the SQL. While it is the recorded one, and not empty, the recorded plan is kept.
    pub origin: String,
    /// Any change of it rebuilds the state.
    pub state_version: u32,
    pub workers: u32,
    pub standbys: u32,
    pub co_partitioning: CoPartitioning,
    /// Where streams are first read from. Absent, it is the earliest, and the sink must be empty.
    pub start: Option<Start>,
    /// Before it, a new query builds state and writes nothing.
    pub emit_from: Option<Start>,
    /// Whether a new query begins with the totals that its sink holds.
    pub seed_from_sink: bool,
    /// By topic, the queries that write a source. They are deployed first.
    pub upstreams: BTreeMap<String, Vec<QueryId>>,
    /// What each of those writes.
    pub shapes: Vec<Shapes>,
    /// The readers of the sink that a change of its columns may have to wait for.
    pub readers: Vec<Deployment>,
    pub settings: Settings,
    /// In milliseconds, used when the topic is created.
    pub dead_letter_retention: i64,
    /// The names of the incidents that the user has accepted.
    pub accepted: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CoPartitioning {
    /// Sources must be partitioned alike.
    #[default]
    Require,
    /// Shuffle each source that cannot be shown to be in place.
    Repartition,
    /// Equal keys meet, by a partitioner that Weir does not know.
    Trust,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
    Time(Timestamp),
    Group(String),
    Offsets(Offsets),
}

/// Why a query is not deployed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(
        "topic `{topic}` of {relation} does not exist; create it, or give PARTITIONS in the WITH clause for Weir to create it"
    )]
    MissingTopic { relation: String, topic: String },
    /// Equal keys would not meet. It gives both sides' facts and the fix.
    #[error("{0}")]
    NotCoPartitioned(String),
    /// The request and the topics disagree.
    #[error("{0}")]
    Invalid(String),
    #[error(
        "the query cannot go on from its state: {0}; revert the edit, or change `stateVersion` to rebuild"
    )]
    NeedsRebuild(String),
    /// Preparing again resolves it, once the group's consumers have left.
    #[error(
        "consumer group `{0}` still has members, whose results this query would repeat; stop them"
    )]
    GroupIsActive(String),
    #[error(transparent)]
    Incident(#[from] Incident),
    #[error(transparent)]
    Format(#[from] FormatError),
    /// Preparing again resolves it.
    #[error("the query was deployed by someone else meanwhile")]
    Overtaken,
}

impl Request {
    /// One worker, with every default.
    pub fn new(query: QueryId, plan: Plan) -> Self {
        Self {
            query,
            owner: "local".to_owned(),
            workload: String::new(),
            plan,
            origin: String::new(),
            state_version: 1,
            workers: 1,
            standbys: 0,
            co_partitioning: CoPartitioning::default(),
            start: None,
            emit_from: None,
            seed_from_sink: false,
            upstreams: BTreeMap::new(),
            shapes: Vec::new(),
            readers: Vec::new(),
            settings: Settings::default(),
            dead_letter_retention: 30 * 86_400_000,
            accepted: BTreeSet::new(),
        }
    }

    /// Sets `upstreams` to those of the `running` queries that write one of the sources, and heeds all.
    pub fn follow<'a>(&mut self, running: impl IntoIterator<Item = &'a Deployment>) {
        self.heed(running);
        self.upstreams.clear();
        for Shapes { query, now, .. } in &self.shapes {
            self.upstreams.entry(now.topic.name.clone()).or_default().push(query.clone());
        }
    }

    /// Sets `shapes` and `readers` from the `running` queries, as is due whenever one has a new epoch.
    pub fn heed<'a>(&mut self, running: impl IntoIterator<Item = &'a Deployment>) {
        let others = running.into_iter().filter(|other| other.query != self.query);
        // A rename or a restart may change the order, which must not start a new epoch.
        let others = BTreeMap::from_iter(others.map(|other| (&other.query, other)));
        let is_source = |topic: &Topic| self.plan.sources().any(|it| it.topic.name == topic.name);
        let writers = others.values().filter_map(|other| Shapes::of(other));
        self.shapes = writers.filter(|it| is_source(&it.now.topic)).collect();
        let may_hold_up = |other: &&Deployment| {
            self.plan.sink.written().is_some_and(|sink| {
                other.is_held() && scans(&other.plan, sink).next().is_some()
                    || other.states().any(|state| !can_read(&state.plan, sink))
            })
        };
        self.readers = others.into_values().filter(may_hold_up).cloned().collect();
    }
}

/// Prepares and publishes in one go. The epoch moves only if something has changed.
///
/// Call it again, every second or two, while the result has a [`Deployment::transition`].
pub fn deploy(log: &dyn Log, request: &Request) -> Result<Deployment, Refusal> {
    let deployment = prepare(log, request, recorded(log, &request.query)?.as_ref())?;
    publish(log, &deployment)?;
    Ok(deployment)
}

/// The buffer of a reader or writer that handles a few small records.
const SMALL_BUFFER: usize = 64 << 10;

/// Calls `poll` until it is done, sleeping on `reader` in between.
fn read_until(
    reader: &mut dyn Reader,
    what: &str,
    mut poll: impl FnMut() -> Result<bool, LogError>,
) -> Result<(), LogError> {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !poll()? {
        if Instant::now() > deadline {
            return Err(LogError::Unavailable(format!("reading `{what}` timed out")));
        }
        reader.wait(Duration::from_millis(10));
    }
    Ok(())
}
