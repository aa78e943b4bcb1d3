//! Takes a query that has been deployed one step towards the request.

use weir_plan::{Change, Plan, Relation, carried, compare};

use super::follow::{Follower, Verdict};
use super::placement::Placement;
use super::reports::Reports;
use super::{CoPartitioning, Refusal, Request, first, layout, moves, rebuild, switch};
use crate::{Deployment, Following, Incident, IncidentKind, Mode, Offsets, can_read};

pub fn after(
    previous: &Deployment,
    reports: &Reports<'_>,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<Deployment, Refusal> {
    if let Some(anew) = without_progress(previous, request, placement)? {
        return Ok(anew);
    }
    if is_takeover_edited(previous, request) {
        return first::deployment(request, placement, previous.newest_version);
    }
    switch::when_clear(previous, step(previous, reports, request, placement)?, reports, request)
}

fn step(
    previous: &Deployment,
    reports: &Reports<'_>,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<Deployment, Refusal> {
    let mut next = layout::restaffed(previous, request);
    match &previous.mode {
        Mode::Live | Mode::Draining { .. } => {}
        // What has begun to change the state or the sink is finished before anything else.
        _ if !reports.have_finished(previous)? => return Ok(next),
        Mode::WarmingUp { then_seeds: true, .. } => {
            return Ok(Deployment { mode: Mode::Seeding, ..next });
        }
        _ => next.mode = Mode::Live,
    }

    let is_displaced = match displacement(previous, request, placement)? {
        Some((kind, cause)) => {
            let facts = format!("{} {cause}", previous.state_version);
            let message = format!(
                "{cause}; accepting rebuilds the state from the input, for which old records may need `coPartitioning: Repartition`"
            );
            Incident::new(kind, facts, message).unless_in(&request.accepted)?;
            true
        }
        None => false,
    };
    let plan = carried(&previous.plan, &wanted(previous, request));
    let change = compare(&previous.plan, &plan);
    let is_asked = request.state_version != previous.requested_version;
    match change {
        Change::Impossible(reason) => {
            return Err(Refusal::Invalid(format!(
                "no state can take over the sink: {reason}; revert the edit, or make it a new query with a name and topic of its own"
            )));
        }
        Change::Incompatible(reason) if !is_asked => return Err(Refusal::NeedsRebuild(reason)),
        _ => {}
    }
    let rebuilds = is_asked || is_displaced || change == Change::Refills;
    // An aggregate that is carried over goes on reading all that it did.
    let is_written = |it: &&Relation| request.shapes.iter().any(|of| of.now.name == it.name);
    let lacking = request.plan.sources().filter(is_written).find(|it| !can_read(&plan, it));
    if let Some(source) = lacking.filter(|_| !rebuilds && request.origin != previous.origin) {
        let reason = format!("its state has totals of columns that {} no longer has", source.name);
        return Err(Refusal::NeedsRebuild(reason));
    }
    let wanted = if rebuilds { &request.plan } else { &plan };
    let follower =
        Follower { previous, wanted, rebuilds, is_displaced, reports, request, placement };
    let old = |unreadable| rebuild::Old { deployment: previous, is_displaced, unreadable };
    let unreadable = match follower.verdict()? {
        Verdict::Wait(mode, following) => {
            // A writer takes this for a promise, so what could refuse the plan later is asked now.
            match (previous.is_held(), rebuilds) {
                (true, _) => {}
                (false, true) => {
                    _ = old(Default::default()).successor(reports, request, placement)?
                }
                (false, false) => {
                    layout::fit(&mut Deployment { plan, ..next.clone() }, request, placement)?;
                }
            }
            return Ok(Deployment { mode, following: Some(following), rebuild: None, ..next });
        }
        Verdict::Go { unreadable } => unreadable,
    };
    next.following = (!unreadable.is_empty()).then(Following::default);
    if rebuilds {
        return rebuild::step(&old(unreadable), next, reports, request, placement);
    }

    next.rebuild = None;
    let is_draining = matches!(previous.mode, Mode::Draining { .. });
    if reshapes_shuffles(&previous.plan, &plan)
        && !(is_draining && reports.have_finished(previous)?)
    {
        return Ok(Deployment { mode: Mode::Draining { until: Offsets::new() }, ..next });
    }
    let from = Box::new(std::mem::replace(&mut next.plan, plan));
    next.mode = if change == Change::Corrects { Mode::Correcting { from } } else { Mode::Live };
    (next.origin, next.following) = (request.origin.clone(), None);
    layout::fit(&mut next, request, placement)?;
    moves::towards(next, previous, reports)
}

/// The request's plan as `deployment` would run it. SQL that nobody has edited keeps its plan.
pub fn wanted(deployment: &Deployment, request: &Request) -> Plan {
    if !request.origin.is_empty() && request.origin == deployment.origin {
        return deployment.plan.clone();
    }
    layout::shuffled(&request.plan, &deployment.repartitioned)
}

/// A takeover has written nothing until it is complete, so after an edit it can start over.
fn is_takeover_edited(previous: &Deployment, request: &Request) -> bool {
    let seeds = match previous.mode {
        Mode::WarmingUp { then_seeds, .. } => then_seeds,
        Mode::Seeding => true,
        _ => return false,
    };
    seeds != request.seed_from_sink
        || previous.requested_version != request.state_version
        || wanted(previous, request) != previous.plan
}

/// Whether a row that one plan has left in a shuffle could mean something else to the other.
fn reshapes_shuffles(old: &Plan, new: &Plan) -> bool {
    let (old, new) = (old.stages(), new.stages());
    let [old, new] = [&old, &new].map(|it| it.iter().filter(|stage| stage.reader.is_some()));
    old.map(|stage| stage.root).ne(new.map(|stage| stage.root))
}

/// With its progress gone, a query cannot tell what it has written, so nothing can be handed over.
fn without_progress(
    previous: &Deployment,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<Option<Deployment>, Refusal> {
    let topic = previous.query.progress_topic();
    if placement.log.topic(&topic)?.is_some_and(|it| it.id == previous.progress_id) {
        return Ok(None);
    }
    let message = format!(
        "topic `{topic}` has been deleted; accepting builds new state from the input that Kafka still has, and writes its results to the sink again"
    );
    Incident::new(IncidentKind::StateLost, &previous.progress_id, message)
        .unless_in(&request.accepted)?;
    let (starts, history) = (previous.starts.clone(), previous.history.clone());
    let fresh = layout::fresh(request, placement, previous.newest_version)?;
    Ok(Some(Deployment { starts, history, ..fresh }))
}

/// Why a deployment's state is no longer where its keys arrive, if it is not.
pub fn displacement(
    deployment: &Deployment,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<Option<(IncidentKind, String)>, Refusal> {
    let mode = request.co_partitioning;
    for stage in deployment.plan.stages().iter().filter(|stage| placement.knows(stage)) {
        for source in stage.sources() {
            let (topic, now) = (&source.topic.name, placement.count(source));
            if let Some(before) = deployment.fixed_partitions(topic).filter(|&it| it != now) {
                return Ok(Some((IncidentKind::PartitionsAdded, moved_keys(topic, before, now))));
            }
        }
        if mode == CoPartitioning::Repartition {
            match placement.partitioner(stage, mode, deployment.layout(stage.id).partitioner) {
                Err(Refusal::NotCoPartitioned(_)) => {
                    let cause = "the query has read in place a source that must be shuffled";
                    return Ok(Some((IncidentKind::RebuildNeeded, cause.to_owned())));
                }
                other => other?,
            };
        }
    }
    Ok(None)
}

pub fn moved_keys(topic: &str, before: u32, now: u32) -> String {
    format!(
        "topic `{topic}` went from {before} to {now} partitions, so keys no longer arrive where their state is"
    )
}
