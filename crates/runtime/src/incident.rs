//! Situations in which going on would lose or repeat data.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// The query stalls until the user accepts `name`, which no later incident shares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} (incident `{name}`)")]
pub struct Incident {
    pub kind: IncidentKind,
    pub name: String,
    /// What happened, and what accepting it does.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IncidentKind {
    InputExpired,
    TombstonesExpired,
    SourceRecreated,
    PartitionsAdded,
    MisplacedRecord,
    BadRecord,
    RecordTooLarge,
    BroadcastTooLarge,
    StateLost,
    SinkNotEmpty,
    OwnedElsewhere,
    RebuildNeeded,
    HistoryExpired,
    ColumnsChanged,
}

impl Incident {
    /// `facts` tell this incident from every other of its kind.
    pub(crate) fn new(kind: IncidentKind, facts: impl Display, message: String) -> Self {
        let name = format!("{kind:?}-{:08x}", crc32fast::hash(facts.to_string().as_bytes()));
        Self { kind, name, message }
    }

    /// Lets an accepted incident pass.
    pub(crate) fn unless_in(self, accepted: &BTreeSet<String>) -> Result<(), Self> {
        if accepted.contains(&self.name) { Ok(()) } else { Err(self) }
    }
}
