//! The operator's work in Kafka. Each function blocks.

use weir_runtime::{
    Deployment, Incident, IncidentKind, Log, LogError, Request, prepare, publish, recorded,
};

use crate::decide::edit::check_edit;
use crate::digest::Digest;
use crate::problem::Problem;

/// Records the request's epoch and fences the one before, unless it is the current one.
pub fn deploy(
    log: &dyn Log,
    mut request: Request,
    running: Option<&Deployment>,
) -> Result<Deployment, Problem> {
    let previous = recorded(log, &request.query)?;
    if let (None, Some(running)) = (&previous, running) {
        let name = format!("StateLost-{}", Digest::of(running));
        if !request.accepted.contains(&name) {
            let message = format!(
                "Kafka has no record of {}: its topics were deleted, or the connection leads to another cluster; accepting starts it anew, and writes its results again",
                running.query
            );
            return Err(Incident { kind: IncidentKind::StateLost, name, message }.into());
        }
    }
    if let Some(previous) = &previous {
        // Kafka remembers a query that the cluster does not: one that was deleted, or renamed.
        let mut plan = request.plan.clone();
        plan.repartition(&|source| previous.repartitioned.contains(&source.name));
        check_edit(&previous.plan, &plan)?;
        request.accepted.extend(previous.accepted.iter().cloned());
    }
    let deployment = prepare(log, &request, previous.as_ref())?;
    publish(log, &deployment)?;
    Ok(deployment)
}

/// Whether each source, and the sink, still has the partitions that the tasks were laid out for.
pub fn fits_topics(log: &dyn Log, deployment: &Deployment) -> Result<bool, LogError> {
    let stages = deployment.plan.stages();
    let sources = stages.iter().flat_map(|stage| {
        stage.sources().map(|source| (source, deployment.layout(stage.id).partitions()))
    });
    let sink = deployment.plan.sink.written().map(|sink| (sink, deployment.sink_partitions));
    for (relation, partitions) in sources.chain(sink) {
        if log.topic(&relation.topic.name)?.is_none_or(|topic| topic.partitions != partitions) {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use weir_runtime::MemoryLog;

    use super::*;
    use crate::fixtures::Shop;

    #[test]
    fn a_running_query_that_kafka_has_forgotten_starts_anew_only_once_that_is_accepted() {
        let running = Shop::running().record("large").unwrap().deployment.clone();
        let (log, mut request) =
            (MemoryLog::default(), Request::new(running.query.clone(), running.plan.clone()));
        request
            .accepted
            .extend(deploy(&log, request.clone(), Some(&running)).unwrap_err().incident);
        assert!(deploy(&log, request, Some(&running)).is_ok());
    }
}
