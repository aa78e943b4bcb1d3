//! What an epoch asks of a query's tasks, and how that looks to a user.
//!
//! Every mode but [`Mode::Live`] has an end. Each task says in its progress when it has got there,
//! and once all have, deploying again records the next epoch.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use weir_plan::{Input, Node, Plan, RelationKind};
use weir_types::Offset;

/// By topic, an offset for each partition.
pub type Offsets = BTreeMap<String, Vec<Offset>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Mode {
    #[default]
    Live,
    /// Reads nothing at or past `until`, and empties the shuffles.
    Draining { until: Offsets },
    /// Builds state from the input before `until`, and writes nothing to the sink.
    WarmingUp { until: Offsets, then_seeds: bool },
    /// The same, beside the live state. A table's rows go to a staging topic. `gap` is how many
    /// offsets lay between the last `until` and this one.
    Rebuilding { until: Offsets, gap: u64 },
    /// Takes its totals from the sink.
    Seeding,
    /// Writes the rows that its state gives differently than under the plan before.
    Correcting { from: Box<Plan> },
    /// Writes the difference between the staging topic and the sink.
    Reconciling,
}

impl Mode {
    /// Where the inputs that drive the query end, if they are read and do.
    pub(crate) fn until(&self) -> Option<&Offsets> {
        match self {
            Self::Draining { until }
            | Self::WarmingUp { until, .. }
            | Self::Rebuilding { until, .. } => Some(until),
            Self::Live | Self::Seeding | Self::Correcting { .. } | Self::Reconciling => None,
        }
    }
}

/// A change that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Moving,
    Draining,
    Following,
    WarmingUp,
    Seeding,
    Correcting,
    Rebuilding,
    HandingOver,
}

impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Moving => "copying state to the workers that will take it over",
            Self::Draining => "finishing what it has read before the new plan takes over",
            Self::Following => "waiting for a source's new columns, and reading its older rows",
            Self::WarmingUp => "building state from the input before `emitFrom`",
            Self::Seeding => "taking the totals that the sink holds",
            Self::Correcting => "correcting the rows that are already written",
            Self::Rebuilding => "building new state beside the running query",
            Self::HandingOver => "handing over to the new state",
        })
    }
}

/// Whether a record of `input` can cause output. What a stream only looks rows up in cannot, so it
/// is never held back: the stream's rows must find it as of their own time.
pub(crate) fn drives(plan: &Plan, input: &Input<'_>) -> bool {
    let nodes = plan.root.descendants().into_iter();
    let streams = nodes.filter(|node| node.kind() == RelationKind::Stream);
    let looked_up = streams.flat_map(Node::inputs).filter(|it| it.kind() == RelationKind::Table);
    !looked_up.flat_map(Node::descendants).any(|node| match (input, node) {
        (Input::Source(wanted), Node::Scan(scan)) => std::ptr::eq(*wanted, &**scan),
        (Input::Source(_), _) => false,
        (Input::Shuffle { root, .. }, _) => std::ptr::eq(*root, node),
    })
}
