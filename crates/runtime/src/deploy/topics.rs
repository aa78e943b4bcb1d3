//! The settings of each topic that Weir creates.

use weir_plan::{Node, Plan, Relation, RelationKind};
use weir_types::limits;

use super::{Refusal, Request};
use crate::deployment::has_state;
use crate::{Deployment, Log, LogError, Position, QueryId, TopicInfo, TopicSpec};

/// How long a changelog keeps its tombstones. A store that is older must be rebuilt.
pub const TOMBSTONE_RETENTION: i64 = 7 * 86_400_000;

/// The partitions of a declared stream or table. Its topic is created if the SQL gives PARTITIONS.
pub fn declare(log: &dyn Log, relation: &Relation) -> Result<u32, Refusal> {
    Ok(source(log, relation)?.0.partitions)
}

/// A source's topic, and whether it has just been created.
pub fn source(log: &dyn Log, relation: &Relation) -> Result<(TopicInfo, bool), Refusal> {
    match (log.topic(&relation.topic.name)?, relation.topic.partitions) {
        (Some(topic), _) => Ok((topic, false)),
        (None, Some(partitions)) => Ok((create(log, &visible(relation, partitions))?, true)),
        (None, None) => Err(Refusal::MissingTopic {
            relation: relation.name.clone(),
            topic: relation.topic.name.clone(),
        }),
    }
}

/// The same of a plan's sink, which is created with `default` partitions unless the SQL says.
pub fn sink(
    log: &dyn Log,
    plan: &Plan,
    sink: &Relation,
    default: u32,
) -> Result<(TopicInfo, bool), LogError> {
    if let Some(topic) = log.topic(&sink.topic.name)? {
        return Ok((topic, false));
    }
    let mut spec = visible(sink, sink.topic.partitions.unwrap_or(default));
    let windows = plan.root.descendants().into_iter().filter_map(|node| match node {
        Node::Aggregate(aggregate) => aggregate.window,
        _ => None,
    });
    spec.least_retention = windows.map(|window| window.retention).max();
    Ok((create(log, &spec)?, true))
}

/// Creates a query's progress topic, and gives its id.
pub fn progress(log: &dyn Log, query: &QueryId) -> Result<String, LogError> {
    Ok(create(log, &compacted(query.progress_topic(), 1, 4 << 20))?.id)
}

/// Creates the other topics that only this query uses.
pub fn internal(log: &dyn Log, deployment: &Deployment, request: &Request) -> Result<(), LogError> {
    let query = &deployment.query;
    log.create_topic(&compacted(query.epoch_topic(), 1, 32 << 20))?;
    log.create_topic(&deleted(query.dead_letter_topic(), 1, request.dead_letter_retention))?;
    of_states(deployment).iter().try_for_each(|spec| log.create_topic(spec))
}

/// The topics that belong to a deployment's state, and to that of its rebuild.
pub fn of_states(deployment: &Deployment) -> Vec<TopicSpec> {
    let mut specs = Vec::new();
    for state in deployment.states() {
        for stage in state.plan.stages() {
            if has_state(&stage) {
                let partitions = state.layout(stage.id).partitions();
                specs.push(compacted(state.changelog_topic(stage.id), partitions, 64 << 20));
            }
            if let Some(reader) = stage.reader {
                let partitions = state.layout(reader).partitions();
                specs.push(deleted(state.shuffle_topic(stage.id), partitions, -1));
            }
        }
        if state.is_staged() {
            let mut staging = compacted(state.staging_topic(), state.sink_partitions, 64 << 20);
            staging.config.extend(event_time());
            specs.push(staging);
        }
    }
    specs
}

/// Whether an attempt that was never recorded has left topics that a new state cannot use.
pub fn are_taken(log: &dyn Log, new: &Deployment) -> Result<bool, LogError> {
    for TopicSpec { name, partitions, .. } in of_states(new) {
        let Some(topic) = log.topic(&name)? else { continue };
        if topic.partitions != partitions
            || log.offsets(&name, partitions, Position::End)?.iter().any(|end| end.0 > 0)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn create(log: &dyn Log, spec: &TopicSpec) -> Result<TopicInfo, LogError> {
    log.create_topic(spec)?;
    let unknown = || LogError::Unavailable(format!("topic `{}` is not known yet", spec.name));
    log.topic(&spec.name)?.ok_or_else(unknown)
}

fn compacted(name: String, partitions: u32, segment: i64) -> TopicSpec {
    own(
        name,
        partitions,
        "compact",
        &[("delete.retention.ms", TOMBSTONE_RETENTION), ("segment.bytes", segment)],
    )
}

fn deleted(name: String, partitions: u32, retention: i64) -> TopicSpec {
    own(
        name,
        partitions,
        "delete",
        &[("retention.ms", retention), ("retention.bytes", -1), ("segment.bytes", 64 << 20)],
    )
}

/// The segment being written is never compacted or purged, so these topics' segments are small.
fn own(name: String, partitions: u32, policy: &str, numbers: &[(&'static str, i64)]) -> TopicSpec {
    let mut config: Vec<_> = numbers.iter().map(|(name, n)| (*name, n.to_string())).collect();
    config.push(("cleanup.policy", policy.to_owned()));
    config.push(("max.message.bytes", (limits::RECORD_BYTES + (1 << 20)).to_string()));
    TopicSpec { name, partitions, config, ..TopicSpec::default() }
}

/// A topic that users read or write.
fn visible(relation: &Relation, partitions: u32) -> TopicSpec {
    let policy = match (relation.kind, relation.window) {
        (RelationKind::Stream, _) => "delete",
        (RelationKind::Table, None) => "compact",
        (RelationKind::Table, Some(_)) => "compact,delete",
    };
    let mut config = vec![("cleanup.policy", policy.to_owned())];
    config.extend(event_time());
    config.extend(relation.topic.retention_ms.map(|millis| ("retention.ms", millis.to_string())));
    TopicSpec {
        name: relation.topic.name.clone(),
        partitions,
        replicas: relation.topic.replicas,
        config,
        least_retention: None,
    }
}

/// Records carry event time. From Kafka 4, the default refuses one that is an hour ahead.
fn event_time() -> [(&'static str, String); 2] {
    [
        ("message.timestamp.type", "CreateTime".to_owned()),
        ("message.timestamp.after.max.ms", i64::MAX.to_string()),
    ]
}
