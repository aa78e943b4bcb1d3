//! The operator's health probes and Prometheus metrics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts, IntGauge, Registry, TextEncoder};
use weir_api::ConditionType;

use crate::build::Owner;
use crate::instance::Instance;
use crate::problem::Reason;

const CONDITION: &str = "weir_operator_resource_condition";

pub struct Metrics {
    registry: Registry,
    pub reconciles: Histogram,
    pub leader: IntGauge,
    /// Unset while a new leader lists the objects that it watches.
    pub is_ready: AtomicBool,
    /// Each resource's series, as text. In the registry they would take ten times the memory.
    conditions: Mutex<BTreeMap<Instance, Box<str>>>,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("weir_operator".into()), None)?;
        let help = "How long each look at a resource took.";
        let reconciles = Histogram::with_opts(HistogramOpts::new("reconcile_seconds", help))?;
        let leader = IntGauge::new("leader", "1 if this is the operator that acts.")?;
        registry.register(Box::new(reconciles.clone()))?;
        registry.register(Box::new(leader.clone()))?;
        let (is_ready, conditions) = Default::default();
        Ok(Self { registry, reconciles, leader, is_ready, conditions })
    }

    pub fn observe(&self, owner: &Owner, conditions: &[Condition]) {
        // Kubernetes allows no character in a name that a label would have to escape.
        let ObjectReference { namespace, kind, name, .. } = &owner.reference;
        let [namespace, kind, name] = [namespace, kind, name].map(|it| it.as_deref().unwrap_or(""));
        // That a suspended query does not process is nothing to alert on.
        let is_intended = |it: &Condition| {
            it.type_ == ConditionType::Processing.to_string()
                && it.reason == Reason::Suspended.to_string()
        };
        let series = conditions.iter().filter(|it| !is_intended(it)).map(|it| {
            let (condition, value) = (&it.type_, u8::from(it.status == "True"));
            format!(
                "{CONDITION}{{condition=\"{condition}\",kind=\"{kind}\",name=\"{name}\",resource_namespace=\"{namespace}\"}} {value}\n"
            )
        });
        self.conditions.lock().insert(owner.instance.clone(), series.collect());
    }

    pub fn forget(&self, instance: &Instance) {
        self.conditions.lock().remove(instance);
    }

    fn text(&self) -> prometheus::Result<String> {
        let mut text = TextEncoder::new().encode_to_string(&self.registry.gather())?;
        text += &format!("# HELP {CONDITION} 1 if a resource's condition is true.\n");
        text += &format!("# TYPE {CONDITION} gauge\n");
        text.extend(self.conditions.lock().values().map(Box::as_ref));
        Ok(text)
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(ready))
            .route("/metrics", get(text))
            .with_state(self)
    }
}

async fn ready(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    if metrics.is_ready.load(Ordering::Relaxed) {
        return (StatusCode::OK, "ok\n");
    }
    (StatusCode::SERVICE_UNAVAILABLE, "the resources have not been listed yet\n")
}

async fn text(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    let text =
        metrics.text().map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{from, query};

    #[test]
    fn a_query_that_is_suspended_or_deleted_leaves_no_series_to_alert_on() {
        let (metrics, owner) = (Metrics::new().unwrap(), Owner::query(&query("large", "")));
        let series = || metrics.text().unwrap().matches("condition=\"Processing\"").count();
        for (reason, expected) in [("Restoring", 1), ("Suspended", 0), ("Starting", 1)] {
            let mut condition = json!({"type": "Processing", "status": "False", "reason": reason});
            condition["lastTransitionTime"] = json!("2026-01-01T00:00:00Z");
            metrics.observe(&owner, &[from(condition)]);
            assert_eq!(series(), expected, "{reason}");
        }
        metrics.forget(&owner.instance);
        assert_eq!(series(), 0);
    }
}
