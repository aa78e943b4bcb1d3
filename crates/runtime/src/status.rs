//! What a worker says about itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_types::{Partition, Timestamp};

use crate::{Epoch, Incident};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub epoch: Epoch,
    pub activity: Activity,
    /// Each partition that the worker reads, shuffles included.
    pub inputs: Vec<InputStatus>,
    /// Each partition of a changelog, while state is being restored.
    pub restores: Vec<RestoreStatus>,
    /// Set while a source's records all fail to decode: the source, and the last reason.
    pub undecodable: Option<String>,
    /// The latest event time that has been written.
    pub event_time: Option<Timestamp>,
    /// The memory that cached state takes.
    pub cache_bytes: u64,
    pub totals: Totals,
    /// That of the state which is being built beside this one.
    pub rebuild: Option<Box<Status>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "is")]
pub enum Activity {
    #[default]
    Starting,
    /// Reading changelogs, with so many offsets to go.
    Restoring {
        done: u64,
        remaining: u64,
    },
    Running,
    /// It will go on by itself once the cause is gone.
    Waiting {
        reason: String,
    },
    /// It goes on in a later epoch, which accepts the incident or removes its cause.
    Paused {
        incident: Incident,
    },
    /// It has been fenced or told to stop, and serves nothing.
    Stopped {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InputStatus {
    pub topic: String,
    pub partition: Partition,
    /// The offsets that are still to be read.
    pub lag: u64,
}

/// In offsets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreStatus {
    pub topic: String,
    pub partition: Partition,
    pub done: u64,
    pub remaining: u64,
}

/// Counts of committed work, since the process started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    /// Records of sources.
    pub records_read: u64,
    /// Records of the sink.
    pub records_written: u64,
    /// By reason.
    pub dead_letters: BTreeMap<String, u64>,
    pub expression_errors: u64,
    pub commits: u64,
    pub commit_millis: u64,
}

impl Status {
    pub fn lag(&self) -> u64 {
        self.inputs.iter().map(|input| input.lag).sum()
    }
}

impl Totals {
    pub(crate) fn add(&mut self, other: Self) {
        self.records_read += other.records_read;
        self.records_written += other.records_written;
        for (reason, count) in other.dead_letters {
            *self.dead_letters.entry(reason).or_default() += count;
        }
        self.expression_errors += other.expression_errors;
        self.commits += other.commits;
        self.commit_millis += other.commit_millis;
    }
}
