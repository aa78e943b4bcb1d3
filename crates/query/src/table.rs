//! A table that pull queries can read: which partition has a key, and which workers have that.

use std::sync::Arc;

use weir_formats::{Encoder, NoRegistry, Part, Spec};
use weir_plan::{FORMAT_VERSION, Format, FormatKind, Relation};
use weir_runtime::{Deployment, Layout, Monitor, Ordinal};
use weir_types::{Field, Partition, Value};

pub struct Table {
    pub(crate) relation: Relation,
    pub(crate) layout: Layout,
    pub(crate) fingerprint: Fingerprint,
    /// How keys are written for hashing, if not canonically.
    anchor: Option<(Format, Vec<Field>)>,
    /// Its other columns, if they show defaults in place of NULLs.
    pub(crate) defaulted: Option<Vec<Field>>,
    pub workers: Workers,
}

pub enum Workers {
    InProcess(Monitor),
    /// The `host:port` of their sidecars, with `{ordinal}` for a worker's number.
    Pods(Arc<str>),
}

/// Sums up what an asker takes for granted: the table, its columns and where its keys are.
/// A worker that would disagree refuses to answer. Moving a partition does not change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(pub u32);

impl Fingerprint {
    pub fn of(deployment: &Deployment) -> Self {
        let layout = deployment.layout(deployment.last_stage());
        let columns = deployment.plan.sink.table().map(|table| (&table.schema, table.window));
        let placement = (layout.partitions(), layout.partitioner, anchor(deployment));
        let facts = (FORMAT_VERSION, &deployment.query, columns, placement);
        Self(crc32fast::hash(&serde_json::to_vec(&facts).expect("no map has keys but strings")))
    }
}

fn anchor(deployment: &Deployment) -> Option<(Format, Vec<Field>)> {
    let anchor = deployment.plan.stages().last()?.anchor()?;
    Some((anchor.key_format.clone(), anchor.key_fields()))
}

impl Table {
    /// `None` unless the deployment keeps a table.
    pub(crate) fn new(deployment: &Deployment, workers: Workers) -> Option<Self> {
        Some(Self {
            relation: deployment.plan.sink.table()?.clone(),
            layout: deployment.layout(deployment.last_stage()).clone(),
            fingerprint: Fingerprint::of(deployment),
            anchor: anchor(deployment),
            defaulted: crate::defaults::columns(&deployment.plan.sink),
            workers,
        })
    }

    pub fn name(&self) -> &str {
        &self.relation.name
    }

    pub fn owner(&self, partition: Partition) -> Ordinal {
        self.layout.owner(partition)
    }

    pub fn standbys(&self, partition: Partition) -> &[Ordinal] {
        self.layout.standbys(partition)
    }

    /// The partition of a key, or `None` if it could be in any.
    pub(crate) fn partition_of(&self, key: &[Value<'_>], canonical: &[u8]) -> Option<Partition> {
        if self.layout.partitions() == 1 {
            return Some(Partition(0));
        }
        let Some((format, fields)) = &self.anchor else {
            return self.layout.partition_of(canonical);
        };
        let same_types =
            self.relation.schema.keys().map(|it| &it.ty).eq(fields.iter().map(|it| &it.ty));
        if !same_types || !key.iter().all(|value| has_one_spelling(value, format.kind)) {
            return None;
        }
        let spec = Spec { format, fields, topic: "", part: Part::Key };
        let mut bytes = Vec::new();
        let present = Encoder::new(spec, &NoRegistry).ok()?.encode(key, &mut bytes).ok()?;
        self.layout.partition_of(&bytes).filter(|_| present)
    }
}

/// Whether every producer writes `value` as the same bytes, so that Weir can tell its hash.
/// One that writes `"é"` and one that writes `"\u00e9"` send the same key to different partitions.
fn has_one_spelling(value: &Value<'_>, format: FormatKind) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.:@".contains(c);
    match (format, value) {
        (FormatKind::Kafka, Value::Double(number)) => *number != 0.0 && !number.is_nan(),
        (FormatKind::Kafka, _) => true,
        (FormatKind::Json | FormatKind::Delimited, Value::String(text)) => {
            text.chars().all(is_plain)
        }
        (FormatKind::Json | FormatKind::Delimited, _) => {
            matches!(value, Value::Boolean(_) | Value::Int(_) | Value::BigInt(_))
        }
        _ => false,
    }
}
