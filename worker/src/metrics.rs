//! A worker's status as Prometheus metrics.

use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};
use weir_runtime::{Activity, Status};

/// One metric's values, each with its labels' values.
type Samples = Vec<(Vec<String>, f64)>;

pub fn render(query: &str, status: &Status, store_bytes: u64) -> prometheus::Result<String> {
    let registry = Registry::new();
    let options = |name: &str, help: &str| {
        Opts::new(format!("weir_worker_{name}"), help).const_label("query", query)
    };
    let counter = |name, help, labels: &[&str], samples: Samples| {
        let metric = CounterVec::new(options(name, help), labels)?;
        samples.iter().for_each(|(labels, value)| metric.with_label_values(labels).inc_by(*value));
        registry.register(Box::new(metric))
    };
    let gauge = |name, help, labels: &[&str], samples: Samples| {
        let metric = GaugeVec::new(options(name, help), labels)?;
        samples.iter().for_each(|(labels, value)| metric.with_label_values(labels).set(*value));
        registry.register(Box::new(metric))
    };
    let one = |value: u64| vec![(vec![], value as f64)];
    let seconds = |millis: f64| (vec![], millis / 1e3);

    let totals = &status.totals;
    let dead_letters =
        totals.dead_letters.iter().map(|(reason, &n)| (vec![reason.clone()], n as f64));
    counter("records_read_total", "Records of sources.", &[], one(totals.records_read))?;
    counter("records_written_total", "Records of the sink.", &[], one(totals.records_written))?;
    counter("dead_letters_total", "Dead letters.", &["reason"], dead_letters.collect())?;
    counter(
        "expression_errors_total",
        "Expressions that failed.",
        &[],
        one(totals.expression_errors),
    )?;
    counter("commits_total", "Transactions committed.", &[], one(totals.commits))?;
    counter(
        "commit_seconds_total",
        "Time spent committing.",
        &[],
        vec![seconds(totals.commit_millis as f64)],
    )?;

    let lag = status
        .inputs
        .iter()
        .map(|it| (vec![it.topic.clone(), it.partition.to_string()], it.lag as f64));
    let event_time = status.event_time.map(|time| seconds(time.0 as f64));
    let remaining = match status.activity {
        Activity::Restoring { remaining, .. } => remaining,
        _ => 0,
    };
    gauge(
        "running",
        "Whether it is processing.",
        &[],
        one((status.activity == Activity::Running).into()),
    )?;
    gauge("lag", "Offsets still to be read.", &["topic", "partition"], lag.collect())?;
    gauge("restore_remaining", "Changelog offsets still to be restored.", &[], one(remaining))?;
    gauge(
        "event_time_seconds",
        "The latest event time written.",
        &[],
        event_time.into_iter().collect(),
    )?;
    gauge("cache_bytes", "Memory that cached state takes.", &[], one(status.cache_bytes))?;
    gauge("state_bytes", "Disk that state takes.", &[], one(store_bytes))?;
    TextEncoder::new().encode_to_string(&registry.gather())
}
