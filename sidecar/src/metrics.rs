//! What the server counts, for Prometheus.

use std::sync::OnceLock;
use std::time::Duration;

use axum::http::StatusCode;
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry,
    TextEncoder, exponential_buckets,
};

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    seconds: HistogramVec,
    /// Each route's name, and its series once it has had a success, so that the next finds them at once.
    routes: Vec<(&'static str, OnceLock<Series>)>,
    pub push_queries: IntGauge,
    pub standby_reads: IntCounter,
    pub slow_readers: IntCounter,
}

type Series = (IntCounter, Histogram);

impl Metrics {
    pub fn new(routes: impl Iterator<Item = &'static str>) -> prometheus::Result<Self> {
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
            routes: routes.map(|name| (name, OnceLock::new())).collect(),
            registry,
        })
    }

    /// `route` is a position among the routes, unless the request matched none.
    pub fn count(&self, route: Option<usize>, status: StatusCode, time: Duration) {
        let series = |name: &str| {
            let requests = self.requests.with_label_values(&[name, status.as_str()]);
            (requests, self.seconds.with_label_values(&[name]))
        };
        let (requests, seconds) = match route.map(|index| &self.routes[index]) {
            Some((name, kept)) if status == StatusCode::OK => kept.get_or_init(|| series(name)),
            route => &series(route.map_or("other", |(name, _)| name)),
        };
        requests.inc();
        seconds.observe(time.as_secs_f64());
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
