//! Works out the deployment that comes next for a request, and creates its topics.

use std::collections::BTreeSet;

use super::placement::Placement;
use super::reports::Reports;
use super::{Refusal, Request, edit, first, follow, switch, topics};
use crate::{Deployment, Epoch, Incident, IncidentKind, Log, LogError};

/// Kafka's limit on a topic's name, less the longest ending that Weir adds.
const LONGEST_QUERY_ID: usize = 249 - 30;

/// The deployment for `request`, with its topics created. It equals `previous` if nothing differs.
///
/// While it has a [`Deployment::transition`], it is one step on the way: prepare again to go on.
pub fn prepare(
    log: &dyn Log,
    request: &Request,
    previous: Option<&Deployment>,
) -> Result<Deployment, Refusal> {
    if request.query.as_str().len() > LONGEST_QUERY_ID {
        return Err(Refusal::Invalid(format!(
            "the topic prefix, namespace and name come to more than {LONGEST_QUERY_ID} characters; shorten one"
        )));
    }
    let placement = Placement::new(log, request, previous)?;
    let mut next = match previous {
        Some(previous) => {
            check_owner(request, previous)?;
            let reports = Reports::new(log, &request.query);
            let next = edit::after(previous, &reports, request, &placement)?;
            Deployment { eras: switch::eras(previous, &next, &reports, &placement)?, ..next }
        }
        None => {
            let first = first::deployment(request, &placement, 0)?;
            follow::check_first(&first, request, &placement)?;
            first
        }
    };
    next.created.extend(previous.into_iter().flat_map(|it| it.created.clone()));
    next.created.extend(placement.created.take());
    if previous != Some(&next) {
        next.epoch = Epoch(previous.map_or(0, |previous| previous.epoch.0) + 1);
        next.rebuild.iter_mut().for_each(|rebuild| rebuild.epoch = next.epoch);
        if let Some(previous) = previous {
            next.retired = retired(log, previous, &next)?;
        }
        topics::internal(log, &next, request)?;
    }
    Ok(next)
}

fn check_owner(request: &Request, previous: &Deployment) -> Result<(), Incident> {
    if previous.owner == request.owner {
        return Ok(());
    }
    let message = format!(
        "`{}` runs this query; accepting takes it over, from where it has got to",
        previous.owner
    );
    let facts = format!("{} {}", previous.owner, previous.epoch);
    Incident::new(IncidentKind::OwnedElsewhere, facts, message).unless_in(&request.accepted)
}

/// The topics that `next` has no use for, and that are still there.
fn retired(
    log: &dyn Log,
    previous: &Deployment,
    next: &Deployment,
) -> Result<BTreeSet<String>, LogError> {
    let names = |it: &Deployment| topics::of_states(it).into_iter().map(|spec| spec.name);
    let kept: BTreeSet<_> = names(next).collect();
    let mut retired = BTreeSet::new();
    for name in names(previous).chain(previous.retired.iter().cloned()) {
        if !kept.contains(&name) && log.topic(&name)?.is_some() {
            retired.insert(name);
        }
    }
    Ok(retired)
}
