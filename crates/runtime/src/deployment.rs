//! All that a query's workers are told: the plan, who runs which task, and where things are.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use weir_plan::{Plan, RelationKind, Stage, StageId};
use weir_types::{Offset, Partition};

use crate::store::Slot;
use crate::{Announcement, Era, Following, Mode, Offsets, Partitioner, QueryId, Transition};

/// Counts a query's deployments, from 1. Only the workers of the latest can commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Epoch(pub u64);

/// A worker's number, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ordinal(pub u32);

/// One partition of one stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskId {
    pub stage: StageId,
    pub partition: Partition,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    pub version: u8,
    pub query: QueryId,
    /// The cluster that runs the query.
    pub owner: String,
    /// The set of workers that runs it. They adopt the later epochs of their own workload alone.
    pub workload: String,
    /// Stands for the SQL that the plan was compiled from.
    pub origin: String,
    /// Names the state. No two states of a query share a number, even if one was cancelled.
    pub state_version: u32,
    /// The highest state version so far.
    pub newest_version: u32,
    /// The user's `stateVersion` when this state was begun.
    pub requested_version: u32,
    pub epoch: Epoch,
    /// The id of the progress topic. With another, state would be there but its offsets gone.
    pub progress_id: String,
    /// The compiled plan, with a shuffle after each of `repartitioned`.
    pub plan: Plan,
    /// The sources that are not read in place, by name.
    pub repartitioned: BTreeSet<String>,
    pub mode: Mode,
    /// Some standbys are about to become owners, and their workers must say when they are warm.
    pub is_moving: bool,
    pub workers: u32,
    /// One for each stage of the plan.
    pub stages: Vec<Layout>,
    /// By topic. A stage that only merges its sources has as many tasks as the largest has.
    pub source_partitions: BTreeMap<String, u32>,
    pub sink_partitions: u32,
    /// Where a partition is read from until there is progress. With none, or -1, its start.
    pub starts: Offsets,
    /// By topic, for each stream.
    pub history: BTreeMap<String, History>,
    /// By topic, the progress topics of the queries that write a source.
    pub upstreams: BTreeMap<String, Vec<String>>,
    /// Those of its sink, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub eras: Vec<Era>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub announced: Option<Announcement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub following: Option<Following>,
    pub settings: Settings,
    /// The names of the incidents that the user has accepted.
    pub accepted: BTreeSet<String>,
    /// By name, the id of each sink and source that Weir created for the query.
    pub created: BTreeMap<String, String>,
    /// The topics of earlier states, which are deleted once their workers are fenced.
    pub retired: BTreeSet<String>,
    /// The state that is being built to replace this one, by the same workers in the same epoch.
    pub rebuild: Option<Box<Deployment>>,
}

/// Where the input that a state's results rest on begins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub topic_id: String,
    pub offsets: Vec<Offset>,
}

/// Where a stage's keys and tasks are. Its vectors have an entry for each partition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    /// What places keys, if that is known and checked. It hashes the key in the format of the
    /// stage's anchor, or else the canonical key.
    pub partitioner: Option<Partitioner>,
    pub owners: Vec<Ordinal>,
    pub standbys: Vec<Vec<Ordinal>>,
}

/// Durations are milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub commit_interval: i64,
    pub idle_timeout: Option<i64>,
    pub max_clock_skew: i64,
    pub on_bad_record: OnBadRecord,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OnBadRecord {
    #[default]
    DeadLetter,
    Stall,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            commit_interval: 100,
            idle_timeout: None,
            max_clock_skew: 3_600_000,
            on_bad_record: OnBadRecord::default(),
        }
    }
}

impl Deployment {
    /// The change that is under way, which goes on only by deploying again.
    pub fn transition(&self) -> Option<Transition> {
        Some(match (&self.mode, &self.rebuild) {
            (_, None) if self.following.is_some() => Transition::Following,
            (_, Some(_)) if self.following.is_some() => Transition::Rebuilding,
            (Mode::Live, None) if self.is_moving => Transition::Moving,
            (Mode::Live, None) => return None,
            (Mode::Live, Some(_)) | (Mode::Rebuilding { .. }, _) => Transition::Rebuilding,
            (Mode::Draining { .. }, None) => Transition::Draining,
            (Mode::Draining { .. }, Some(_)) | (Mode::Reconciling, _) => Transition::HandingOver,
            (Mode::WarmingUp { .. }, _) => Transition::WarmingUp,
            (Mode::Seeding, _) => Transition::Seeding,
            (Mode::Correcting { .. }, _) => Transition::Correcting,
        })
    }

    /// Whether its plan has stopped for a source's new columns, so that only the next can go on.
    pub fn is_held(&self) -> bool {
        self.following.is_some() && self.mode != Mode::Live
    }

    /// Itself, and its rebuild if it has one.
    pub fn states(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.rebuild.as_deref())
    }

    pub fn changelog_topic(&self, stage: StageId) -> String {
        format!("{}.v{}.changelog-{stage}", self.query, self.state_version)
    }

    /// The shuffle that `stage` writes.
    pub fn shuffle_topic(&self, stage: StageId) -> String {
        format!("{}.v{}.shuffle-{stage}", self.query, self.state_version)
    }

    /// Where a table's rows go while its state is being rebuilt.
    pub fn staging_topic(&self) -> String {
        format!("{}.v{}.staging", self.query, self.state_version)
    }

    /// Whether the staging topic is in use.
    pub(crate) fn is_staged(&self) -> bool {
        matches!(self.mode, Mode::Rebuilding { .. } | Mode::Reconciling)
            && self.plan.sink.written().is_some_and(|sink| sink.kind == RelationKind::Table)
    }

    pub fn transactional_id(&self, ordinal: Ordinal) -> String {
        format!("{}-{}-{}-{ordinal}", self.query, self.state_version, self.epoch)
    }

    pub fn layout(&self, stage: StageId) -> &Layout {
        &self.stages[stage.index()]
    }

    /// The stage that writes the sink, and holds a table's rows.
    pub fn last_stage(&self) -> StageId {
        StageId(self.stages.len() as u8 - 1)
    }

    /// Whether its workers have anything to store.
    pub fn has_state(&self) -> bool {
        self.states().any(|state| state.plan.stages().iter().any(has_state))
    }

    /// The partitions that a source must keep, if state or shuffled rows are placed by them.
    pub(crate) fn fixed_partitions(&self, topic: &str) -> Option<u32> {
        let is_fixed = |it: &Stage<'_>| has_state(it) || it.sources().count() < it.inputs.len();
        let reads = |it: &Stage<'_>| it.sources().any(|source| source.topic.name == topic);
        let fixes = self.plan.stages().iter().any(|stage| is_fixed(stage) && reads(stage));
        self.source_partitions.get(topic).copied().filter(|_| fixes)
    }

    /// Where a partition of a source is first read from, unless that is its start.
    pub(crate) fn start(&self, topic: &str, kind: RelationKind, at: Partition) -> Option<Offset> {
        // A table is read whole, even if a stream on the same topic is not.
        let applies = kind == RelationKind::Stream || self.plan.sources().count() == 1;
        self.starts.get(topic)?.get(at.0 as usize).copied().filter(|it| applies && it.0 >= 0)
    }

    pub(crate) fn slot(&self, task: TaskId) -> Slot {
        Slot { state_version: self.state_version, task }
    }

    /// The tasks that `ordinal` runs.
    pub fn tasks_of(&self, ordinal: Ordinal) -> impl Iterator<Item = TaskId> {
        self.tasks().filter(move |task| self.layout(task.stage).owner(task.partition) == ordinal)
    }

    /// The tasks whose state `ordinal` keeps a warm copy of.
    pub fn standbys_of(&self, ordinal: Ordinal) -> impl Iterator<Item = TaskId> {
        self.tasks()
            .filter(move |task| self.layout(task.stage).standbys(task.partition).contains(&ordinal))
    }

    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.stages.iter().zip(0..).flat_map(|(layout, stage)| {
            (0..layout.partitions())
                .map(move |p| TaskId { stage: StageId(stage), partition: Partition(p) })
        })
    }
}

/// Whether a stage's tasks have a changelog.
pub(crate) fn has_state(stage: &Stage<'_>) -> bool {
    stage.is_keyed() || stage.inputs.iter().any(|input| input.kind() == RelationKind::Table)
}

impl Layout {
    pub fn partitions(&self) -> u32 {
        self.owners.len() as u32
    }

    /// The partition of an encoded key, or `None` if it could be in any.
    pub fn partition_of(&self, key: &[u8]) -> Option<Partition> {
        self.partitioner.map(|partitioner| partitioner.partition(key, self.partitions()))
    }

    pub fn owner(&self, partition: Partition) -> Ordinal {
        self.owners[partition.0 as usize]
    }

    pub fn standbys(&self, partition: Partition) -> &[Ordinal] {
        &self.standbys[partition.0 as usize]
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.stage, self.partition)
    }
}

macro_rules! display_inner {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

display_inner!(Epoch, Ordinal);
