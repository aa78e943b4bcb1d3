//! The operator's work in Kafka and Schema Registry. Each function blocks.

use std::collections::{BTreeMap, BTreeSet};

use weir_engine::{Engine, Settings};
use weir_formats::Registry;
use weir_plan::{Plan, Relation};
use weir_runtime::{
    Deployment, Incident, IncidentKind, Log, LogError, QueryId, Request, prepare, publish, recorded,
};

use crate::decide::request::parse_identity;
use crate::digest::Digest;
use crate::problem::Problem;
use crate::record::relations;

/// Makes sure that a declared topic exists. Gives its id if Weir has made it, just now or as one of `made`.
pub fn declare(
    log: &dyn Log,
    relation: &Relation,
    made: &BTreeSet<String>,
) -> Result<Option<String>, Problem> {
    let id = || log.topic(&relation.topic.name).map(|topic| topic.map(|it| it.id));
    if let Some(id) = id()? {
        return Ok(made.get(&id).cloned());
    }
    weir_runtime::declare(log, relation)?;
    Ok(id()?)
}

/// Registers the sink's schemas as a worker would, so that a refusal stops no worker.
pub fn check_sink(plan: &Plan, registry: &dyn Registry) -> Result<(), Problem> {
    let settings = Settings { coalesce: true, max_clock_skew: 0 };
    Ok(Engine::new(plan, settings, registry).map(drop)?)
}

/// Takes the query a step towards the request, which is no step if it is there. `check` is shown
/// a plan that is new to Kafka, once nothing else stands in its way.
pub fn deploy(
    log: &dyn Log,
    mut request: Request,
    running: Option<&Deployment>,
    check: impl FnOnce(&Plan) -> Result<(), Problem>,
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
    request.accepted.extend(previous.iter().flat_map(|it| it.accepted.iter().cloned()));
    let deployment = prepare(log, &request, previous.as_ref())?;
    let is_asked = |it: &Deployment| {
        it.origin == request.origin && it.requested_version == request.state_version
    };
    if !previous.iter().flat_map(Deployment::states).any(is_asked) {
        check(&request.plan)?;
    }
    publish(log, &deployment)?;
    Ok(deployment)
}

/// Whether each source, and the sink, still has the partitions that the tasks were laid out for.
pub fn fits_topics(log: &dyn Log, deployment: &Deployment) -> Result<bool, LogError> {
    let sink =
        deployment.plan.sink.written().map(|it| (&it.topic.name, &deployment.sink_partitions));
    for (topic, &partitions) in deployment.source_partitions.iter().chain(sink) {
        if log.topic(topic)?.is_none_or(|topic| topic.partitions != partitions) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What the queries of any other cluster than `owner` read or write. They are found by their
/// records among `topics`, under a namespace's `prefix`.
pub fn used_elsewhere(
    log: &dyn Log,
    topics: &[String],
    prefix: &QueryId,
    owner: &str,
) -> Result<BTreeSet<String>, Problem> {
    let mut used = BTreeSet::new();
    for topic in topics.iter().filter(|topic| topic.starts_with(prefix.as_str())) {
        let Some(query) = topic.strip_suffix(".epoch").and_then(parse_identity) else { continue };
        let deployment = match recorded(log, &query) {
            // Its resource is being deleted too.
            Err(_) if log.topic(topic)?.is_none() => None,
            result => result?,
        };
        let states = deployment.iter().filter(|it| it.owner != owner).flat_map(Deployment::states);
        used.extend(states.flat_map(|it| relations(&it.plan)).map(|it| it.topic.name.clone()));
    }
    Ok(used)
}

/// What a deleted resource leaves in Kafka.
pub struct Remains {
    pub query: Option<QueryId>,
    /// The resource's UID.
    pub workload: String,
    /// By name, the id of each topic that was made for what it defines.
    pub created: BTreeMap<String, String>,
}

/// Deletes them, but for the topics to `keep`. It can be called again after any failure.
pub fn erase(log: &dyn Log, remains: &Remains, keep: &dyn Fn(&str) -> bool) -> Result<(), Problem> {
    if let Some(query) = &remains.query {
        // Another resource, perhaps in another cluster, has taken the query over.
        if recorded(log, query)?.is_some_and(|it| it.workload != remains.workload) {
            return Ok(());
        }
        weir_runtime::remove(log, query, keep)?;
    }
    for (name, id) in &remains.created {
        // A topic of the same name that someone has made since is theirs.
        if !keep(name) && log.topic(name)?.is_some_and(|topic| topic.id == *id) {
            log.delete_topic(name)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use weir_runtime::{MemoryLog, TopicSpec};

    use super::*;
    use crate::fixtures::Shop;
    use crate::problem::Reason;

    #[test]
    fn a_running_query_that_kafka_has_forgotten_starts_anew_only_once_that_is_accepted() {
        let running = Shop::running().record("large").unwrap().deployment.clone();
        let (log, mut request) =
            (MemoryLog::default(), Request::new(running.query.clone(), running.plan.clone()));
        let attempt = |request| deploy(&log, request, Some(&running), |_| Ok(()));
        request.accepted.extend(attempt(request.clone()).unwrap_err().incident);
        assert!(attempt(request).is_ok());
    }

    #[test]
    fn only_a_new_plan_that_would_run_is_checked_and_its_refusal_publishes_nothing() {
        let shop = Shop::running();
        let running = &shop.record("large").unwrap().deployment;
        let refusal = |owner: &str, origin: &str| {
            let mut request = Request::new(running.query.clone(), running.plan.clone());
            (request.owner, request.origin) = (owner.into(), origin.into());
            let refuse = |_: &Plan| Err(Reason::IncompatibleSchema.because("no"));
            deploy(&shop.log, request, None, refuse).err().map(|problem| problem.reason)
        };
        let owned_elsewhere = Reason::Incident(IncidentKind::OwnedElsewhere);
        assert_eq!(refusal("another", "edited"), Some(owned_elsewhere));
        assert_eq!(refusal(&running.owner, "edited"), Some(Reason::IncompatibleSchema));
        assert_eq!(recorded(&shop.log, &running.query).unwrap().as_ref(), Some(running));
        assert_eq!(refusal(&running.owner, &running.origin), None);
    }

    #[test]
    fn what_another_cluster_s_queries_use_is_found_in_their_records() {
        let shop = Shop::running();
        let used = |namespace, owner| {
            let prefix = QueryId::new("", namespace, "");
            Vec::from_iter(used_elsewhere(&shop.log, &shop.log.topics(), &prefix, owner).unwrap())
        };
        assert_eq!(used("shop", "retired"), ["LARGE", "TOTALS", "orders"]);
        assert_eq!(used("shop", "local"), [""; 0]);
        assert_eq!(used("other", "retired"), [""; 0]);
    }

    #[test]
    fn a_declared_topic_is_weir_s_only_if_weir_made_it() {
        let relation = Shop::running().entry("orders").subject.clone().unwrap().relation.clone();
        let (log, none) = (MemoryLog::default(), BTreeSet::new());
        let id = declare(&log, &relation, &none).unwrap().unwrap();
        assert_eq!(declare(&log, &relation, &none), Ok(None));
        assert_eq!(declare(&log, &relation, &[id.clone()].into()), Ok(Some(id)));
    }

    /// The topics of `totals` that are left, once `before` has acted and it is erased.
    fn left(before: impl FnOnce(&MemoryLog, &mut Remains), keep: &str) -> Vec<String> {
        let shop = Shop::running();
        let record = shop.record("totals").unwrap();
        let Deployment { query, workload, .. } = record.deployment.clone();
        let mut remains = Remains { query: Some(query), workload, created: record.own_topics() };
        before(&shop.log, &mut remains);
        erase(&shop.log, &remains, &|topic| topic == keep).unwrap();
        shop.log.topics().into_iter().filter(|topic| topic.contains("TOTALS")).collect()
    }

    #[test]
    fn erasing_spares_what_is_used_and_what_is_another_s() {
        assert_eq!(left(|_, _| {}, ""), [""; 0]);
        for used in ["TOTALS", "weir.shop.TOTALS.dead-letters"] {
            assert_eq!(left(|_, _| {}, used), [used]);
        }
        let remake = |log: &MemoryLog, _: &mut Remains| {
            Log::delete_topic(log, "TOTALS").unwrap();
            let spec = TopicSpec { name: "TOTALS".into(), partitions: 1, ..TopicSpec::default() };
            log.create_topic(&spec).unwrap();
        };
        assert_eq!(left(remake, ""), ["TOTALS"]);
        let taken_over = left(|_, remains| remains.workload = "an earlier one".into(), "");
        assert!(
            ["TOTALS", "weir.shop.TOTALS.epoch"]
                .iter()
                .all(|it| taken_over.contains(&it.to_string()))
        );
    }
}
