//! The writer's side of a change of columns: it stops, waits for the readers that could not read
//! the new rows to stop too, and notes where the old ones end.

use weir_plan::Relation;
use weir_types::Offset;

use super::placement::Placement;
use super::reports::Reports;
use super::{Refusal, Request, layout};
use crate::shape::same_records;
use crate::{Announcement, Deployment, Era, LogError, Mode, Offsets, Position, Shapes};

/// They are kept in every epoch's record, and a compacted topic would never outlive one.
const MOST_ERAS: usize = 16;

/// `next`, unless it writes other columns than `previous` and may not yet: then the step before it.
pub fn when_clear(
    previous: &Deployment,
    mut next: Deployment,
    reports: &Reports<'_>,
    request: &Request,
) -> Result<Deployment, Refusal> {
    let (Some(shapes), Some(wanted)) = (Shapes::of(previous), request.plan.sink.written()) else {
        return Ok(next);
    };
    let is_draining = |it: &Deployment| matches!(it.mode, Mode::Draining { .. });
    let standing = previous.announced.clone().filter(|it| same_records(&it.relation, wanted));
    let Some(relation) = next.plan.sink.written().filter(|it| !same_records(it, &shapes.now))
    else {
        next.announced = standing.filter(|_| is_draining(&next));
        return Ok(next);
    };
    let announced =
        standing.unwrap_or(Announcement { relation: relation.clone(), since: previous.epoch });
    if is_draining(previous)
        && reports.have_finished(previous)?
        && !request.readers.iter().any(|reader| shapes.waits_for(reader, &announced))
    {
        return Ok(Deployment { announced: None, ..next });
    }
    let mut stopped = layout::restaffed(previous, request);
    stopped.rebuild.take_if(|_| next.state_version == previous.state_version);
    if !is_draining(previous) {
        stopped.mode = Mode::Draining { until: Offsets::new() };
    }
    Ok(Deployment { announced: Some(announced), ..stopped })
}

/// The eras of the sink once `next` has followed `previous`, which writes no more if they differ.
pub fn eras(
    previous: &Deployment,
    next: &Deployment,
    reports: &Reports<'_>,
    placement: &Placement<'_>,
) -> Result<Vec<Era>, Refusal> {
    let mut eras = previous.eras.clone();
    let Some((old, new)) = previous.plan.sink.written().zip(next.plan.sink.written()) else {
        return Ok(eras);
    };
    let offsets = |position| placement.log.offsets(&new.topic.name, next.sink_partitions, position);
    let is_rewriting = matches!(next.mode, Mode::Correcting { .. } | Mode::Reconciling);
    let is_switch = !same_records(old, new);
    if let Some(last) = eras.last_mut().filter(|it| it.rewritten.is_none())
        && (is_switch || !is_rewriting)
    {
        last.rewritten = Some(offsets(Position::End)?);
    }
    if is_switch {
        let (topic_id, kept) = (id(old, placement)?, offsets(Position::Start)?);
        eras.retain(|era| era.topic_id == topic_id && is_any_before(&kept, &era.until));
        eras.drain(..eras.len().saturating_sub(MOST_ERAS - 1));
        let (until, time) = (offsets(Position::End)?, reports.time(previous)?);
        let rewritten = (!is_rewriting).then(|| until.clone());
        eras.push(Era { relation: old.clone(), topic_id, until, time, rewritten });
    }
    Ok(eras)
}

/// Whether reading from `from` meets anything before `until`.
pub fn is_any_before(from: &[Offset], until: &[Offset]) -> bool {
    from.iter().zip(until).any(|(from, until)| from < until)
}

fn id(sink: &Relation, placement: &Placement<'_>) -> Result<String, LogError> {
    Ok(placement.log.topic(&sink.topic.name)?.map(|topic| topic.id).unwrap_or_default())
}
