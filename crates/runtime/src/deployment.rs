//! All that a query's workers are told: the plan, who runs which task, and where things are.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use weir_plan::{Plan, RelationKind, Stage, StageId};
use weir_types::{Offset, Partition};

use crate::Partitioner;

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

/// A query's identity in Kafka, with which the names of its own topics begin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QueryId(String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    pub version: u8,
    pub query: QueryId,
    /// The cluster that runs the query.
    pub owner: String,
    pub state_version: u32,
    pub epoch: Epoch,
    /// The id of the progress topic. With another, state would be there but its offsets gone.
    pub progress_id: String,
    /// The compiled plan, with a shuffle after each of `repartitioned`.
    pub plan: Plan,
    /// The sources that are not read in place, by name.
    pub repartitioned: BTreeSet<String>,
    pub workers: u32,
    /// One for each stage of the plan.
    pub stages: Vec<Layout>,
    pub sink_partitions: u32,
    /// By topic, where a partition is read from until there is progress. Otherwise its start.
    pub starts: BTreeMap<String, Vec<Offset>>,
    /// By topic, the progress topics of the queries that write a source.
    pub upstreams: BTreeMap<String, Vec<String>>,
    pub settings: Settings,
    /// The names of the incidents that the user has accepted.
    pub accepted: BTreeSet<String>,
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

impl QueryId {
    /// `<prefix>weir.<namespace>.<name>`. A character of `name` that a topic cannot have, or that
    /// separates the parts of a topic's name, is written as `-` and its bytes in hex.
    pub fn new(prefix: &str, namespace: &str, name: &str) -> Self {
        let escape = |byte: u8| match byte {
            b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
            _ => format!("-{byte:02x}"),
        };
        Self(format!("{prefix}weir.{namespace}.{}", name.bytes().map(escape).collect::<String>()))
    }

    /// Also the name of the consumer group that mirrors its progress.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn epoch_topic(&self) -> String {
        format!("{self}.epoch")
    }

    pub fn progress_topic(&self) -> String {
        format!("{self}.progress")
    }

    pub fn dead_letter_topic(&self) -> String {
        format!("{self}.dead-letters")
    }
}

impl Deployment {
    pub fn changelog_topic(&self, stage: StageId) -> String {
        format!("{}.v{}.changelog-{stage}", self.query, self.state_version)
    }

    /// The shuffle that `stage` writes.
    pub fn shuffle_topic(&self, stage: StageId) -> String {
        format!("{}.v{}.shuffle-{stage}", self.query, self.state_version)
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
        self.plan.stages().iter().any(has_state)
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

    fn tasks(&self) -> impl Iterator<Item = TaskId> {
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

impl TaskId {
    pub(crate) fn prefix(self) -> [u8; 5] {
        let [a, b, c, d] = self.partition.0.to_be_bytes();
        [self.stage.0, a, b, c, d]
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

display_inner!(Epoch, Ordinal, QueryId);
