//! Checks a request against the topics and the previous deployment, and lays out its tasks.

use std::collections::BTreeMap;

use weir_plan::{Change, FORMAT_VERSION, Input, Plan, RelationKind, Sink, compare};
use weir_types::Offset;

use super::assign::assign;
use super::placement::Placement;
use super::{CoPartitioning, Refusal, Request, Start, topics};
use crate::deployment::has_state;
use crate::{Deployment, Epoch, Incident, IncidentKind, Layout, Log, Position, QueryId};

/// Kafka's limit on a topic's name, less the longest ending that Weir adds.
const LONGEST_QUERY_ID: usize = 249 - 30;

/// The deployment for `request`, with its topics created. It equals `previous` if nothing differs.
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
    let mut partitions = BTreeMap::new();
    for source in request.plan.sources() {
        partitions.insert(source.topic.name.clone(), topics::declare(log, source)?);
    }
    let placement = Placement { log, partitions: &partitions };
    match previous {
        Some(previous) => check_owner(request, previous)?,
        None => check_sink_is_empty(log, request)?,
    }
    let continued = match previous {
        Some(previous) if keeps_state(request, previous, &placement)? => Some(previous),
        _ => None,
    };

    let repartitioned = match (continued, request.co_partitioning) {
        (Some(previous), _) => previous.repartitioned.clone(),
        (None, CoPartitioning::Repartition) => placement.misplaced(&request.plan)?,
        (None, _) => Default::default(),
    };
    let mut plan = request.plan.clone();
    plan.repartition(&|source| repartitioned.contains(&source.name));
    // A shuffle that the compiler never saw can hold rows of the old shape.
    if let Some(Change::Incompatible(reason)) = continued.map(|it| compare(&it.plan, &plan)) {
        return Err(Refusal::Invalid(format!("the query cannot go on from its state: {reason}")));
    }
    let stages = lay_out(&plan, request, continued, &placement)?;
    let upstreams = request.upstreams.iter().map(|(topic, queries)| {
        (topic.clone(), queries.iter().map(QueryId::progress_topic).collect())
    });

    let mut deployment = Deployment {
        version: FORMAT_VERSION,
        query: request.query.clone(),
        owner: request.owner.clone(),
        state_version: previous.map_or(0, |it| it.state_version) + u32::from(continued.is_none()),
        epoch: previous.map_or(Epoch(0), |previous| previous.epoch),
        progress_id: match continued {
            Some(previous) => previous.progress_id.clone(),
            None => topics::progress(log, &request.query)?,
        },
        sink_partitions: topics::sink(log, &plan, stages[0].partitions())?,
        starts: match previous {
            Some(previous) => previous.starts.clone(),
            None => starts(request, &placement)?,
        },
        plan,
        repartitioned,
        workers: request.workers,
        stages,
        upstreams: upstreams.collect(),
        settings: request.settings,
        accepted: request.accepted.clone(),
    };
    if previous != Some(&deployment) {
        deployment.epoch.0 += 1;
        topics::internal(log, &deployment, request)?;
    }
    Ok(deployment)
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

fn check_sink_is_empty(log: &dyn Log, request: &Request) -> Result<(), Refusal> {
    let (Sink::Create(sink), None) = (&request.plan.sink, &request.start) else { return Ok(()) };
    let name = &sink.topic.name;
    let Some(topic) = log.topic(name)? else { return Ok(()) };
    let offsets = |position| log.offsets(name, topic.partitions, position);
    if offsets(Position::Start)? == offsets(Position::End)? {
        return Ok(());
    }
    let message = format!(
        "topic `{name}` already has records, which a new query could repeat; set `startFrom`, or choose another KAFKA_TOPIC; accepting starts from the earliest input"
    );
    Ok(Incident::new(IncidentKind::SinkNotEmpty, topic.id, message).unless_in(&request.accepted)?)
}

/// Whether the previous state is still where its keys are. If not, the user must accept a rebuild.
fn keeps_state(
    request: &Request,
    previous: &Deployment,
    placement: &Placement<'_>,
) -> Result<bool, Refusal> {
    let rebuild = |kind, cause: String| {
        let facts = format!("{} {cause}", previous.state_version);
        let message = format!(
            "{cause}; accepting builds new state from the input that Kafka still has, and writes its results to the sink again"
        );
        Incident::new(kind, facts, message).unless_in(&request.accepted)?;
        Ok(false)
    };
    let progress = placement.log.topic(&previous.query.progress_topic())?;
    if progress.is_none_or(|topic| topic.id != previous.progress_id) {
        let cause = format!("topic `{}` has been deleted", previous.query.progress_topic());
        return rebuild(IncidentKind::StateLost, cause);
    }
    for stage in previous.plan.stages().iter().filter(|stage| has_state(stage)) {
        let layout = previous.layout(stage.id);
        for source in stage.sources() {
            let Some(&now) = placement.partitions.get(&source.topic.name) else { continue };
            if now != layout.partitions() {
                let (topic, before) = (&source.topic.name, layout.partitions());
                return rebuild(IncidentKind::PartitionsAdded, moved_keys(topic, before, now));
            }
        }
        let mode = request.co_partitioning;
        if mode == CoPartitioning::Repartition {
            match placement.partitioner(stage, mode, layout.partitioner) {
                Err(Refusal::NotCoPartitioned(_)) => {
                    let cause =
                        "the query has already read in place a source that must be shuffled";
                    return rebuild(IncidentKind::RebuildNeeded, cause.to_owned());
                }
                other => other?,
            };
        }
    }
    Ok(true)
}

pub(crate) fn moved_keys(topic: &str, before: u32, now: u32) -> String {
    format!(
        "topic `{topic}` went from {before} to {now} partitions, so keys no longer arrive where their state is"
    )
}

fn lay_out(
    plan: &Plan,
    request: &Request,
    previous: Option<&Deployment>,
    placement: &Placement<'_>,
) -> Result<Vec<Layout>, Refusal> {
    let mut layouts: Vec<Layout> = Vec::new();
    for stage in plan.stages() {
        let before = previous.and_then(|previous| previous.stages.get(stage.id.index()));
        let senders = stage.inputs.iter().filter_map(|input| match input {
            Input::Shuffle { from, .. } => Some(layouts[from.index()].partitions()),
            Input::Source(_) => None,
        });
        let partitions = (placement.partitions(&stage)?)
            .or(before.map(Layout::partitions))
            .or(senders.max())
            .expect("a stage has an input");
        let placed_by = before.and_then(|layout| layout.partitioner);
        let partitioner = placement.partitioner(&stage, request.co_partitioning, placed_by)?;
        let copies = if has_state(&stage) { request.standbys } else { 0 };
        let (owners, standbys) = assign(partitions, request.workers.max(1), copies, before);
        layouts.push(Layout { partitioner, owners, standbys });
    }
    Ok(layouts)
}

/// Fixes the start once, so that every worker, whenever it first runs, has the same one.
fn starts(
    request: &Request,
    placement: &Placement<'_>,
) -> Result<BTreeMap<String, Vec<Offset>>, Refusal> {
    let position = match &request.start {
        None | Some(Start::Earliest) => return Ok(BTreeMap::new()),
        Some(Start::Offsets(offsets)) => return Ok(offsets.clone()),
        Some(Start::Latest) => Position::End,
        Some(Start::Time(time)) => Position::Time(*time),
        Some(Start::Group(group)) => Position::Group(group),
    };
    let mut starts = BTreeMap::new();
    // A table is read whole, unless a caller only wants to see its changes.
    let is_watched = |plan: &Plan| {
        matches!(plan.sink, Sink::Caller { .. }) && plan.stages().iter().all(|it| !it.is_keyed())
    };
    for source in request.plan.sources() {
        if source.kind == RelationKind::Stream || is_watched(&request.plan) {
            let topic = &source.topic.name;
            starts.insert(
                topic.clone(),
                placement.log.offsets(topic, placement.count(source), position)?,
            );
        }
    }
    Ok(starts)
}
