//! Settles how much of each stream a rebuild reads again, and whether Kafka still has that much.

use std::collections::BTreeMap;

use weir_plan::{Node, Plan, Relation, RelationKind};
use weir_types::Offset;

use super::placement::Placement;
use super::reports::Reports;
use super::{Refusal, Request};
use crate::deployment::History;
use crate::{Deployment, Incident, IncidentKind, Offsets, Position};

/// Says that a record can bear on results for ever.
const FOR_EVER: i64 = i64::MAX;

/// Sets the `starts` and `history` of `new`, which takes over from `old` at `cut` or later.
pub fn replay(
    old: &Deployment,
    new: &mut Deployment,
    cut: &Offsets,
    reports: &Reports<'_>,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<(), Refusal> {
    let mut streams = BTreeMap::new();
    recall(&new.plan.root, 0, &mut streams);
    for (topic, (source, millis)) in streams {
        let offsets = |position| placement.log.offsets(topic, placement.count(source), position);
        let (kept, topic_id) = (offsets(Position::Start)?, placement.id(topic));
        let known = old.history.get(topic).cloned();
        let mut began =
            known.unwrap_or_else(|| History { topic_id: topic_id.clone(), offsets: kept.clone() });
        began.offsets.resize(kept.len(), Offset(0));
        if let (0, Some(cut)) = (millis, cut.get(topic)) {
            // Offset 0 is also where a task is that has read nothing, and may have expired unneeded.
            let start = |offset: &Offset| if offset.0 == 0 { Offset(-1) } else { *offset };
            new.starts.insert(topic.to_owned(), cut.iter().map(start).collect());
            new.history.insert(topic.to_owned(), began);
            continue;
        }

        // Retention has taken nothing that matters if it has left a record older than the reach.
        let needed = offsets(reach(old, millis, reports)?)?;
        let is_short = |&p: &usize| kept[p] > began.offsets[p] && needed[p] <= kept[p];
        let loss = if began.topic_id != topic_id {
            began.offsets.fill(Offset(0));
            Some("it has been recreated".to_owned())
        } else if let Some(p) = (0..kept.len()).find(is_short) {
            Some(format!(
                "offsets {} to {} of partition {p} have expired",
                began.offsets[p], kept[p]
            ))
        } else {
            let is_compacted = placement.log.tombstone_retention(topic)?.is_some();
            is_compacted.then(|| "it is compacted".to_owned())
        };
        if let Some(loss) = loss {
            let message = format!(
                "a rebuild reads `{topic}` again, and {loss}; accepting rebuilds from what is left, which makes totals smaller and loses matches"
            );
            let facts = format!("{} {}", old.state_version, request.state_version);
            Incident::new(IncidentKind::HistoryExpired, facts, message)
                .unless_in(&request.accepted)?;
        }
        let pairs = || began.offsets.iter().zip(&kept);
        let starts = pairs().map(|(began, kept)| if kept > began { Offset(-1) } else { *began });
        let offsets = pairs().map(|(began, kept)| *began.max(kept)).collect();
        new.starts.insert(topic.to_owned(), starts.collect());
        new.history.insert(topic.to_owned(), History { topic_id, offsets });
    }
    Ok(())
}

/// From where the records of `source` bear on the results of a rebuild to `plan`, unless only
/// those do that the old state has yet to read, or only the latest of each key.
pub fn reread(
    old: &Deployment,
    plan: &Plan,
    source: &Relation,
    reports: &Reports<'_>,
    placement: &Placement<'_>,
) -> Result<Option<Vec<Offset>>, Refusal> {
    let (topic, mut streams) = (&source.topic.name, BTreeMap::new());
    recall(&plan.root, 0, &mut streams);
    let millis = match streams.get(topic.as_str()) {
        Some(&(_, millis)) if millis > 0 => millis,
        // The windows that its writer no longer keeps are never written again.
        None if source.window.is_some() => FOR_EVER,
        _ => return Ok(None),
    };
    let position = reach(old, millis, reports)?;
    let mut from = placement.log.offsets(topic, placement.count(source), position)?;
    let began = old.history.get(topic).filter(|it| placement.has(topic, &it.topic_id));
    for (from, began) in from.iter_mut().zip(began.iter().flat_map(|it| &it.offsets)) {
        *from = *began.max(from);
    }
    Ok(Some(from))
}

/// The first records that can still bear on results, if each can for `millis`.
fn reach(
    old: &Deployment,
    millis: i64,
    reports: &Reports<'_>,
) -> Result<Position<'static>, Refusal> {
    Ok(match millis {
        FOR_EVER => Position::Start,
        _ => Position::Time(reports.time(old)?.minus(millis).max(Default::default())),
    })
}

/// Notes by topic, for each stream below `node`, for how many milliseconds of event time one of its
/// records can bear on results. `above` is that of the node's own rows.
fn recall<'a>(node: &'a Node, above: i64, streams: &mut BTreeMap<&'a str, (&'a Relation, i64)>) {
    let own = match node {
        Node::Scan(scan) if scan.source.kind == RelationKind::Stream => {
            let (_, millis) = streams.entry(&scan.source.topic.name).or_insert((&scan.source, 0));
            *millis = above.max(*millis);
            return;
        }
        _ if node.kind() == RelationKind::Table => FOR_EVER,
        Node::Join(join) => {
            join.within.map_or(0, |it| it.before.max(it.after).saturating_add(it.grace).max(1))
        }
        Node::Deduplicate { ttl, .. } => ttl.unwrap_or(FOR_EVER),
        _ => 0,
    };
    node.inputs().into_iter().for_each(|input| recall(input, above.saturating_add(own), streams));
}
