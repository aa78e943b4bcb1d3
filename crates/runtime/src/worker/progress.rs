//! What tasks and workers commit about themselves, to the query's progress topic. It is a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_engine::Phase;
use weir_types::{Offset, Timestamp};

use super::senders::Mark;
use crate::latest::Latest;
use crate::versioned::from_json;
use crate::{Epoch, FormatError, Ordinal, TaskId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub version: u8,
    pub state_version: u32,
    pub epoch: Epoch,
    pub committed_at: Timestamp,
    pub task: TaskId,
    /// In the order of the stage's inputs.
    pub inputs: Vec<InputProgress>,
    pub mark: Mark,
    #[serde(with = "StoredPhase")]
    pub phase: Phase,
    /// The clock that `idleTimeout` has moved its time by, if it has since its last row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_out_at: Option<Timestamp>,
    /// The id of the changelog topic that holds the state which these offsets led to.
    pub changelog: Option<String>,
    /// For a task that writes the sink, how many do.
    pub sink_writers: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InputProgress {
    pub topic: String,
    pub topic_id: String,
    /// The next to be read.
    pub offset: Offset,
    /// Where its next row starts, if that is a shuffle's record and part of it has been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub senders: Vec<Mark>,
}

/// Says that all of a worker's standbys have caught up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Warmth {
    pub version: u8,
    pub epoch: Epoch,
    pub worker: Ordinal,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Phase", rename_all = "camelCase")]
enum StoredPhase {
    Tables,
    Backlog,
    Live,
}

impl Progress {
    pub fn key(&self) -> String {
        format!("v{}-{}", self.state_version, self.task)
    }

    /// Each task's, by state version.
    pub fn all(topic: &Latest) -> Result<BTreeMap<u32, BTreeMap<TaskId, Self>>, FormatError> {
        let mut all = BTreeMap::<_, BTreeMap<_, _>>::new();
        for json in topic.values("v") {
            let progress: Self = from_json("a progress record", json)?;
            all.entry(progress.state_version).or_default().insert(progress.task, progress);
        }
        Ok(all)
    }
}

impl Warmth {
    pub fn key(&self) -> String {
        format!("worker-{}", self.worker)
    }

    pub fn all(topic: &Latest) -> Result<Vec<Self>, FormatError> {
        topic.values("worker-").map(|json| from_json("a progress record", json)).collect()
    }
}
