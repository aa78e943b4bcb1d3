//! A table that pull queries can read: which partition has a key, and which workers have that.

use std::sync::Arc;

use weir_formats::{Encoder, NoRegistry, Part, Spec};
use weir_plan::{FormatKind, Relation};
use weir_runtime::{Monitors, Ordinal};
use weir_types::{Field, Partition, Value};

use crate::outline::{Placement, Role};
use crate::picked::Picked;
use crate::{Entry, Stamp, defaults};

pub struct Table {
    pub(crate) relation: Relation,
    placement: Placement,
    pub(crate) whole: Arc<Picked>,
    /// Its other columns, if they show defaults in place of NULLs.
    pub(crate) defaulted: Option<Vec<Field>>,
    pub stamp: Stamp,
    pub workers: Workers,
}

pub enum Workers {
    InProcess(Monitors),
    /// The `host:port` of their sidecars, with `{ordinal}` for a worker's number.
    Pods(Arc<str>),
}

impl Table {
    /// `None` unless the entry has a query that keeps a table.
    pub(crate) fn new(entry: &Entry, workers: Workers) -> Option<Self> {
        let (relation, query) = (&entry.relation, entry.query.as_ref()?);
        Some(Self {
            placement: query.placement.clone()?,
            relation: relation.clone(),
            whole: Picked::whole(relation).into(),
            defaulted: defaults::columns(relation).filter(|_| query.role == Role::Creates),
            stamp: query.stamp(relation),
            workers,
        })
    }

    pub fn name(&self) -> &str {
        &self.relation.name
    }

    pub(crate) fn partitions(&self) -> u32 {
        self.placement.layout.partitions()
    }

    pub fn ordinals(&self) -> impl Iterator<Item = Ordinal> + use<> {
        (0..self.placement.workers).map(Ordinal)
    }

    pub fn owner(&self, partition: Partition) -> Ordinal {
        self.placement.layout.owner(partition)
    }

    /// The workers that keep a partition: its owner, and then its standbys.
    pub fn keepers(&self, partition: Partition) -> impl Iterator<Item = Ordinal> {
        let standbys = self.placement.layout.standbys(partition);
        std::iter::once(self.owner(partition)).chain(standbys.iter().copied())
    }

    /// The partition of a key, or `None` if it could be in any.
    pub(crate) fn partition_of(&self, key: &[Value<'_>], canonical: &[u8]) -> Option<Partition> {
        let Placement { layout, anchor, .. } = &self.placement;
        if layout.partitions() == 1 {
            return Some(Partition(0));
        }
        let Some((format, fields)) = anchor else {
            return layout.partition_of(canonical);
        };
        let same_types =
            self.relation.schema.keys().map(|it| &it.ty).eq(fields.iter().map(|it| &it.ty));
        if !same_types || !key.iter().all(|value| has_one_spelling(value, format.kind)) {
            return None;
        }
        let spec = Spec { format, fields, topic: "", part: Part::Key };
        let mut bytes = Vec::new();
        let present = Encoder::new(spec, &NoRegistry).ok()?.encode(key, &mut bytes).ok()?;
        layout.partition_of(&bytes).filter(|_| present)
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
