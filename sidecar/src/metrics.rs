//! What the server counts, for Prometheus.

use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
    exponential_buckets,
};

pub struct Metrics {
    registry: Registry,
    pub requests: IntCounterVec,
    pub seconds: HistogramVec,
    pub push_queries: IntGauge,
    pub standby_reads: IntCounter,
    pub slow_readers: IntCounter,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let requests = Opts::new("weir_http_requests_total", "Requests, by route and status.");
        let seconds =
            HistogramOpts::new("weir_http_response_seconds", "Time until a response begins.")
                .buckets(exponential_buckets(0.0001, 3.0, 11)?);
        let push_queries = IntGauge::new("weir_push_queries", "Queries that are reading topics.");
        let standby_reads =
            IntCounter::new("weir_standby_reads_total", "Pages that a standby gave.");
        let slow_readers =
            IntCounter::new("weir_slow_readers_total", "Responses ended since nobody read them.");
        Ok(Self {
            requests: register(&registry, IntCounterVec::new(requests, &["route", "status"])?)?,
            seconds: register(&registry, HistogramVec::new(seconds, &["route"])?)?,
            push_queries: register(&registry, push_queries?)?,
            standby_reads: register(&registry, standby_reads?)?,
            slow_readers: register(&registry, slow_readers?)?,
            registry,
        })
    }

    pub fn text(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    metric: C,
) -> prometheus::Result<C> {
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
