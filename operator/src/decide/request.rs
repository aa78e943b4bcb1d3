//! Turns a spec into what the runtime is asked to deploy.

use std::collections::BTreeSet;

use weir_api::{self as api, DeadLetterPolicy, Position, Query, StartFrom};
use weir_plan::Plan;
use weir_runtime::{CoPartitioning, OnBadRecord, QueryId, Request, Settings, Start};
use weir_types::Timestamp;

use crate::record::{inserts, subject};

/// A query's identity in Kafka, which does not depend on what its resource is called.
pub fn identity(query: &Query, prefix: &str, plan: &Plan) -> QueryId {
    let target = &subject(plan).name;
    // Several queries insert into one stream. Unquoted names are in upper case, unlike these words.
    let name = match &plan.query_id {
        _ if !inserts(plan) => target.clone(),
        Some(id) => format!("{target}_insert_{id}"),
        None => {
            let sources = BTreeSet::from_iter(plan.sources().map(|source| source.name.as_str()));
            format!("{target}_from_{}", Vec::from_iter(sources).join("_and_"))
        }
    };
    QueryId::new(prefix, query.metadata.namespace.as_deref().unwrap_or("default"), &name)
}

/// An identity that a status or a topic's name has written out.
pub fn parse_identity(text: &str) -> Option<QueryId> {
    serde_json::from_value(text.into()).ok()
}

/// All of a request that the resource alone settles. `prefix` is the connection's `topicPrefix`.
pub fn request(query: &Query, prefix: &str, plan: Plan) -> Request {
    let spec = &query.spec;
    Request {
        workers: spec.replicas.unsigned_abs(),
        standbys: spec.standby_replicas.unsigned_abs(),
        co_partitioning: match spec.co_partitioning {
            api::CoPartitioning::Require => CoPartitioning::Require,
            api::CoPartitioning::Repartition => CoPartitioning::Repartition,
            api::CoPartitioning::Trust => CoPartitioning::Trust,
        },
        start: spec.start_from.as_ref().map(start),
        emit_from: spec.emit_from.as_ref().map(start),
        seed_from_sink: spec.seed_from_sink,
        state_version: spec.state_version.unsigned_abs(),
        settings: Settings {
            commit_interval: spec.commit_interval.millis,
            idle_timeout: spec.idle_timeout.map(|span| span.millis),
            max_clock_skew: spec.max_clock_skew.millis,
            on_bad_record: match spec.dead_letters.policy {
                DeadLetterPolicy::Topic => OnBadRecord::DeadLetter,
                DeadLetterPolicy::Stall => OnBadRecord::Stall,
            },
        },
        dead_letter_retention: spec.dead_letters.retention.millis,
        ..Request::new(identity(query, prefix, &plan), plan)
    }
}

fn start(from: &StartFrom) -> Start {
    match from {
        StartFrom::Position(Position::Earliest) => Start::Earliest,
        StartFrom::Position(Position::Latest) => Start::Latest,
        StartFrom::Time(time) => Start::Time(Timestamp(time.0.as_millisecond())),
        StartFrom::ConsumerGroup(group) => Start::Group(group.clone()),
    }
}
