//! Builds new state beside the live one, in rounds, and hands over at equal offsets.
//!
//! Each round, the new state reads up to where the old one was when the round began, so it is never
//! ahead. Once the gap is small the old one drains, and the last round ends exactly where it did.

use std::collections::BTreeSet;

use weir_plan::RelationKind;

use super::first::{drivers, locate};
use super::placement::Placement;
use super::reports::Reports;
use super::{Refusal, Request, Start, edit, history, layout};
use crate::{Deployment, Mode, Offsets};

/// The offsets that the new state may still have to read once the old one has stopped.
const SMALL_GAP: u64 = 10_000;

/// The state that is being replaced.
pub struct Old<'a> {
    pub deployment: &'a Deployment,
    /// It can process nothing meanwhile.
    pub is_displaced: bool,
    /// The topics that have gone on in columns which it cannot read. It waits meanwhile.
    pub unreadable: BTreeSet<String>,
}

impl Old<'_> {
    /// Its part of a cut. New state reads on alone in a table that has been written again.
    fn share(&self, mut cut: Offsets) -> Offsets {
        let tables = self.deployment.plan.sources().filter(|it| it.kind == RelationKind::Table);
        for table in tables.filter(|it| self.unreadable.contains(&it.topic.name)) {
            cut.remove(&table.topic.name);
        }
        cut
    }

    /// How far `new` is to read. A source that the old state does not read is taken up to its end.
    fn cut(
        &self,
        new: &Deployment,
        reports: &Reports<'_>,
        placement: &Placement<'_>,
    ) -> Result<Offsets, Refusal> {
        let mut cut = locate(&Start::Latest, drivers(&new.plan), placement)?;
        cut.extend(self.share(reports.positions(self.deployment)?));
        Ok(cut)
    }

    /// The new state, in its first round.
    pub fn successor(
        &self,
        reports: &Reports<'_>,
        request: &Request,
        placement: &Placement<'_>,
    ) -> Result<Deployment, Refusal> {
        let mut new = layout::fresh(request, placement, self.deployment.newest_version)?;
        let until = self.cut(&new, reports, placement)?;
        history::replay(self.deployment, &mut new, &until, reports, request, placement)?;
        Ok(Deployment { mode: Mode::Rebuilding { until, gap: u64::MAX }, ..new })
    }
}

/// `next` is the old deployment, restaffed.
pub fn step(
    old: &Old<'_>,
    mut next: Deployment,
    reports: &Reports<'_>,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<Deployment, Refusal> {
    let (previous, is_stuck) = (old.deployment, old.is_displaced || !old.unreadable.is_empty());
    let stopped = Mode::Draining { until: Offsets::new() };
    let cut = |new: &Deployment| old.cut(new, reports, placement);
    let mut new = match next.rebuild.take() {
        Some(new)
            if is_of(&new, request) && edit::displacement(&new, request, placement)?.is_none() =>
        {
            new
        }
        _ => {
            let new = old.successor(reports, request, placement)?;
            return Ok(Deployment {
                mode: if is_stuck { stopped } else { Mode::Live },
                newest_version: new.state_version,
                rebuild: Some(Box::new(new)),
                ..next
            });
        }
    };

    if let Mode::Rebuilding { until: reached, gap: last_gap } = &new.mode
        && reports.have_finished(&new)?
    {
        match &previous.mode {
            Mode::Draining { .. } if !reports.have_finished(previous)? => {}
            Mode::Draining { until } if *until == old.share(reached.clone()) => {
                new.mode = if new.is_staged() { Mode::Reconciling } else { Mode::Live };
                return Ok(*new);
            }
            // Two inputs on one topic may have stopped apart, so the old state goes to the cut too.
            Mode::Draining { .. } => {
                let until = cut(&new)?;
                next.mode = Mode::Draining { until: old.share(until.clone()) };
                new.mode = Mode::Rebuilding { until, gap: 0 };
            }
            _ => {
                let until = cut(&new)?;
                let gap = distance(reached, &until);
                // When rounds no longer get shorter, waiting for more of them gains nothing.
                if gap > SMALL_GAP && gap < last_gap / 10 * 9 && !is_stuck {
                    new.mode = Mode::Rebuilding { until, gap };
                } else {
                    next.mode = stopped;
                }
            }
        }
    }
    Ok(Deployment { rebuild: Some(new), ..next })
}

/// Whether a rebuild that is under way is the one that the request asks for.
pub fn is_of(new: &Deployment, request: &Request) -> bool {
    new.requested_version == request.state_version && edit::wanted(new, request) == new.plan
}

fn distance(from: &Offsets, to: &Offsets) -> u64 {
    let sum = |offsets: &Offsets| offsets.values().flatten().map(|it| it.0.max(0)).sum::<i64>();
    (sum(to) - sum(from)).max(0) as u64
}
