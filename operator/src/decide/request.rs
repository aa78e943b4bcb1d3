//! Turns a spec into what the runtime is asked to deploy.

use weir_api::{self as api, DeadLetterPolicy, Position, Query, StartFrom};
use weir_plan::Plan;
use weir_runtime::{CoPartitioning, OnBadRecord, QueryId, Request, Settings, Start};
use weir_types::Timestamp;

use crate::record::{inserts, subject};

/// All of a request that the resource alone settles. `prefix` is the connection's `topicPrefix`.
pub fn request(query: &Query, prefix: &str, plan: Plan) -> Request {
    let spec = &query.spec;
    let namespace = query.metadata.namespace.as_deref().unwrap_or("default");
    // Several queries insert into one stream, so only the resource's name tells them apart.
    let name = match (inserts(&plan), &subject(&plan).name) {
        (true, stream) => format!("{stream}_insert_{}", query.name()),
        (false, name) => name.clone(),
    };
    Request {
        workers: spec.replicas.unsigned_abs(),
        standbys: spec.standby_replicas.unsigned_abs(),
        co_partitioning: match spec.co_partitioning {
            api::CoPartitioning::Require => CoPartitioning::Require,
            api::CoPartitioning::Repartition => CoPartitioning::Repartition,
            api::CoPartitioning::Trust => CoPartitioning::Trust,
        },
        start: spec.start_from.as_ref().map(|start| match start {
            StartFrom::Position(Position::Earliest) => Start::Earliest,
            StartFrom::Position(Position::Latest) => Start::Latest,
            StartFrom::Time(time) => Start::Time(Timestamp(time.0.as_millisecond())),
            StartFrom::ConsumerGroup(group) => Start::Group(group.clone()),
        }),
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
        ..Request::new(QueryId::new(prefix, namespace, &name), plan)
    }
}
