//! Health, status and metrics over HTTP.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use weir_runtime::{Activity, Clock, Monitors, Status, SystemClock};

use crate::{RocksStore, metrics};

#[derive(Clone)]
pub struct Observed {
    pub monitors: Monitors,
    pub store: Arc<RocksStore>,
}

pub fn router(observed: Observed) -> Router {
    Router::new()
        // A restart cures neither an outage nor an incident, so only a dead process is unhealthy.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/status", get(status))
        .route("/metrics", get(metrics))
        .with_state(observed)
}

async fn ready(State(observed): State<Observed>) -> (StatusCode, Json<Activity>) {
    let activity = observed.monitors.current().status().activity;
    let is_ready = activity == Activity::Running;
    (if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(activity))
}

async fn status(State(observed): State<Observed>) -> Json<Status> {
    Json(observed.monitors.current().status())
}

async fn metrics(
    State(Observed { monitors, store }): State<Observed>,
) -> Result<String, (StatusCode, String)> {
    let monitor = monitors.current();
    metrics::render(
        monitor.deployment().query.as_str(),
        &monitor.status(),
        store.size(),
        SystemClock.now(),
    )
    .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
