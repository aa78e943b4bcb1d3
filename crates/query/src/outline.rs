//! What servers know of a running query: enough to describe it and to find its rows.
//!
//! It is far smaller than the deployment, so a gateway can hold thousands.

use serde::{Deserialize, Serialize};
use weir_plan::{FORMAT_VERSION, Format, Relation, Sink};
use weir_runtime::{Deployment, Epoch, Layout, Partitioner, QueryId};
use weir_types::Field;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outline {
    pub(crate) id: QueryId,
    /// Tells apart queries that had this id in turn, each of which counted epochs from 1.
    incarnation: u32,
    epoch: Epoch,
    pub(crate) role: Role,
    pub(crate) sources: Vec<Source>,
    /// The plan, as EXPLAIN shows it.
    pub(crate) steps: String,
    /// Present if it keeps a table.
    pub(crate) placement: Option<Placement>,
}

/// What a query is to its subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Role {
    Creates,
    Inserts,
    Materializes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    pub name: String,
    pub topic: String,
    /// What the query holds the topic's keys to, if anything.
    pub partitioner: Option<Partitioner>,
}

/// Where a table's rows are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub workers: u32,
    pub layout: Layout,
    /// How keys are written for hashing, if not canonically.
    pub anchor: Option<(Format, Vec<Field>)>,
}

/// Sums up what an asker takes for granted, for a worker to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub(crate) incarnation: u32,
    pub(crate) epoch: Epoch,
    /// Of the columns, and of which partition has each key. Moving a partition does not change it.
    pub(crate) fingerprint: u32,
}

impl Outline {
    pub fn of(deployment: &Deployment) -> Self {
        let (plan, stages) = (&deployment.plan, deployment.plan.stages());
        let source = |relation: &Relation| {
            let reads = |other: &Relation| other.name == relation.name;
            let mut keyed = stages.iter().filter(|it| it.is_keyed() && it.sources().any(reads));
            Source {
                name: relation.name.clone(),
                topic: relation.topic.name.clone(),
                partitioner: keyed.find_map(|stage| deployment.layout(stage.id).partitioner),
            }
        };
        let anchor = stages.last().and_then(|stage| stage.anchor());
        Self {
            id: deployment.query.clone(),
            incarnation: checksum(&(&deployment.query, &deployment.progress_id)),
            epoch: deployment.epoch,
            role: match plan.sink {
                Sink::Insert(_) => Role::Inserts,
                Sink::Materialize(_) => Role::Materializes,
                Sink::Create(_) | Sink::Caller { .. } => Role::Creates,
            },
            sources: plan.sources().map(source).collect(),
            steps: plan.explain(),
            placement: plan.sink.table().map(|_| Placement {
                workers: deployment.workers,
                layout: deployment.layout(deployment.last_stage()).clone(),
                anchor: anchor.map(|it| (it.key_format.clone(), it.key_fields())),
            }),
        }
    }

    pub(crate) fn stamp(&self, subject: &Relation) -> Stamp {
        let keys = (self.placement.as_ref())
            .map(|it| (it.layout.partitions(), it.layout.partitioner, &it.anchor));
        let facts = (FORMAT_VERSION, &subject.schema, subject.window, keys);
        Stamp { incarnation: self.incarnation, epoch: self.epoch, fingerprint: checksum(&facts) }
    }
}

impl Stamp {
    pub(crate) fn is_after(self, other: Self) -> bool {
        self.incarnation == other.incarnation && self.epoch > other.epoch
    }

    /// Whether a question that was made under one means the same under the other.
    pub fn agrees_with(self, other: Self) -> bool {
        (self.incarnation, self.fingerprint) == (other.incarnation, other.fingerprint)
    }
}

fn checksum(facts: &impl Serialize) -> u32 {
    crc32fast::hash(&serde_json::to_vec(facts).expect("no map has keys but strings"))
}
