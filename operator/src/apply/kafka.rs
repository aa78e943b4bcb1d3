//! The operator's work in Kafka. Each function blocks.

use weir_runtime::{Deployment, Log, LogError, Request, prepare, publish, recorded};

use crate::decide::edit::check_edit;
use crate::problem::Problem;

/// Records the request's epoch and fences the one before, unless it is the current one.
pub fn deploy(log: &dyn Log, mut request: Request) -> Result<Deployment, Problem> {
    let previous = recorded(log, &request.query)?;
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
