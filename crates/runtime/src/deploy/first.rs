//! A query's first deployment: where it starts, and what it does before it writes.

use std::collections::BTreeMap;

use weir_plan::{Input, Plan, Relation, RelationKind, Sink, Stage};
use weir_types::Offset;

use super::placement::Placement;
use super::{Refusal, Request, Start, layout};
use crate::deployment::History;
use crate::mode::drives;
use crate::{Deployment, Incident, IncidentKind, LogError, Mode, Offsets, Position, TopicInfo};

/// Its state version is above `after`.
pub fn deployment(
    request: &Request,
    placement: &Placement<'_>,
    after: u32,
) -> Result<Deployment, Refusal> {
    let plan = &request.plan;
    check_sink(request, placement)?;
    // A table is read whole, unless a caller only wants to see its changes.
    let only_passes = |stage: &Stage<'_>| !stage.is_keyed() && !stage.joins_stream_to_table();
    let is_watched =
        matches!(plan.sink, Sink::Caller { .. }) && plan.stages().iter().all(only_passes);
    let streams = || plan.sources().filter(|it| it.kind == RelationKind::Stream || is_watched);

    // Fixed once, so that every worker, whenever it first runs, has the same ones.
    let starts = match &request.start {
        Some(Start::Earliest) | None => Offsets::new(),
        Some(start) => locate(start, streams(), placement)?,
    };
    let until = request.emit_from.as_ref().map(|at| locate(at, drivers(plan), placement));
    let mode = match (until.transpose()?, request.seed_from_sink) {
        (Some(until), then_seeds) => Mode::WarmingUp { until, then_seeds },
        (None, true) => Mode::Seeding,
        (None, false) => Mode::Live,
    };

    let mut history = BTreeMap::new();
    for (topic, mut offsets) in locate(&Start::Earliest, streams(), placement)? {
        for (partition, offset) in offsets.iter_mut().enumerate() {
            let given = starts.get(&topic).and_then(|it| it.get(partition));
            // Seeded totals count all the input that there ever was.
            let counted = if request.seed_from_sink { Some(&Offset(0)) } else { given };
            *offset = *counted.filter(|it| it.0 >= 0).unwrap_or(offset);
        }
        let topic_id = placement.id(&topic);
        history.insert(topic, History { topic_id, offsets });
    }
    let fresh = layout::fresh(request, placement, after)?;
    let deployment = Deployment { starts, history, mode, ..fresh };
    if request.seed_from_sink {
        check_seed(request, &deployment)?;
    }
    Ok(deployment)
}

/// The sources whose records can cause output.
pub fn drivers(plan: &Plan) -> impl Iterator<Item = &Relation> {
    let inputs = plan.stages().into_iter().flat_map(|stage| stage.inputs);
    inputs.filter(|input| drives(plan, input)).filter_map(|input| match input {
        Input::Source(scan) => Some(&scan.source),
        Input::Shuffle { .. } => None,
    })
}

/// The offsets of `start` in each source. A partition that a group never read has -1.
pub fn locate<'a>(
    start: &Start,
    sources: impl Iterator<Item = &'a Relation>,
    placement: &Placement<'_>,
) -> Result<Offsets, Refusal> {
    let position = match start {
        Start::Offsets(offsets) => return Ok(offsets.clone()),
        Start::Earliest => Position::Start,
        Start::Latest => Position::End,
        Start::Time(time) => Position::Time(*time),
        Start::Group(group) => Position::Group(group),
    };
    let mut offsets = Offsets::new();
    for source in sources {
        let topic = &source.topic.name;
        let found = placement.log.offsets(topic, placement.count(source), position)?;
        offsets.insert(topic.clone(), found);
    }
    match start {
        Start::Group(group) if offsets.values().flatten().map(|it| it.0).max() == Some(-1) => {
            Err(Refusal::Invalid(format!(
                "consumer group `{group}` has no offsets in `{}`; check its name, and that Kafka has not expired them",
                offsets.into_keys().collect::<Vec<_>>().join("` or `")
            )))
        }
        _ => Ok(offsets),
    }
}

/// A sink that has records has had another writer, whose work must not be repeated.
fn check_sink(request: &Request, placement: &Placement<'_>) -> Result<(), Refusal> {
    let Some(sink) = request.plan.sink.written() else { return Ok(()) };
    let (log, name) = (placement.log, &sink.topic.name);
    let Some(topic) = with_records(placement, name)? else { return Ok(()) };
    let mut starts = request.start.iter().chain(&request.emit_from).peekable();
    if starts.peek().is_none() && matches!(request.plan.sink, Sink::Create(_)) {
        let message = format!(
            "topic `{name}` already has records, which a new query could repeat; set `startFrom`, or choose another KAFKA_TOPIC; accepting starts from the earliest input"
        );
        let incident = Incident::new(IncidentKind::SinkNotEmpty, topic.id, message);
        incident.unless_in(&request.accepted)?;
    }
    for start in starts {
        if let Start::Group(group) = start
            && log.group_members(group)? > 0
        {
            return Err(Refusal::GroupIsActive(group.clone()));
        }
    }
    Ok(())
}

fn with_records(placement: &Placement<'_>, name: &str) -> Result<Option<TopicInfo>, LogError> {
    let Some(topic) = placement.log.topic(name)? else { return Ok(None) };
    let offsets = |position| placement.log.offsets(name, topic.partitions, position);
    Ok((offsets(Position::Start)? != offsets(Position::End)?).then_some(topic))
}

impl Request {
    /// Whether `seed_from_sink` can work, as far as can be told without the log.
    pub fn check_seed(&self) -> Result<(), Refusal> {
        weir_engine::seedable(&self.plan).map_err(|reason| cannot_seed(&reason))?;
        if matches!(self.start, None | Some(Start::Earliest)) && self.emit_from.is_none() {
            return Err(cannot_seed(
                "the input would be counted twice; set `startFrom` to where the sink's writer stopped",
            ));
        }
        Ok(())
    }
}

fn cannot_seed(reason: &str) -> Refusal {
    Refusal::Invalid(format!("`seedFromSink` cannot work: {reason}"))
}

fn check_seed(request: &Request, deployment: &Deployment) -> Result<(), Refusal> {
    request.check_seed()?;
    if deployment.layout(deployment.last_stage()).partitioner.is_none() {
        return Err(cannot_seed(
            "under `coPartitioning: Trust` a key's partition is not known; use `Repartition`",
        ));
    }
    Ok(())
}
