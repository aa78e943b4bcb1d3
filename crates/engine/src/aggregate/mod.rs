//! Aggregates: an operator for each kind of window, and what they share.

mod calls;
mod combine;
mod groups;
mod hops;
mod panes;
mod regroup;
mod sessions;
mod tallies;
mod windows;

use weir_types::Timestamp;

pub(crate) use calls::{Calls, Share, Totals};
pub(crate) use combine::Combine;
pub(crate) use groups::Groups;
pub(crate) use hops::Hops;
pub(crate) use panes::{PaneRules, Panes};
pub(crate) use regroup::Regroup;
pub(crate) use sessions::{SessionRules, Sessions};
pub(crate) use windows::{TimeWindows, WindowRules};

use crate::flow::{Change, Next, Outcome};
use crate::state::Id;
use crate::table::{Entry, Results};

impl Results<Calls> {
    #[inline]
    fn add(
        &mut self,
        id: Id,
        change: &Change<'_>,
        share: &Share<'_>,
        next: &mut Next<'_, '_>,
    ) -> Outcome {
        let failures = next.failures;
        self.update(id, change, next, Calls::start, |calls, entry| {
            entry.time = entry.time.max(change.time);
            calls.add(&mut entry.content, share, failures);
        })
    }

    /// Makes an entry hold results that the sink has already, or deletes it.
    fn seed(&mut self, id: Id, change: &Change<'_>, time: Timestamp, next: &Next<'_, '_>) {
        let totals = change.row.map(|row| self.shape.content.seeded(row, next.failures));
        let entry = totals.map(|totals| Entry { time, shown: true, ..Entry::new(totals) });
        self.store.edit(id, |slot| *slot = entry);
    }
}
