//! The operator's health probes and Prometheus metrics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};
use weir_api::ConditionType;

use crate::build::Owner;
use crate::instance::Instance;
use crate::problem::Reason;

pub struct Metrics {
    registry: Registry,
    pub reconciles: Histogram,
    pub leader: IntGauge,
    /// Unset while a new leader lists the objects that it watches.
    pub is_ready: AtomicBool,
    conditions: IntGaugeVec,
    /// The labels of each resource's series, to drop them with it.
    series: Mutex<BTreeMap<Instance, Vec<[String; 4]>>>,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("weir_operator".into()), None)?;
        let help = "How long each look at a resource took.";
        let reconciles = Histogram::with_opts(HistogramOpts::new("reconcile_seconds", help))?;
        let leader = IntGauge::new("leader", "1 if this is the operator that acts.")?;
        let conditions = IntGaugeVec::new(
            Opts::new("resource_condition", "1 if a resource's condition is true."),
            &["resource_namespace", "kind", "name", "condition"],
        )?;
        registry.register(Box::new(reconciles.clone()))?;
        registry.register(Box::new(leader.clone()))?;
        registry.register(Box::new(conditions.clone()))?;
        let (is_ready, series) = Default::default();
        Ok(Self { registry, reconciles, leader, is_ready, conditions, series })
    }

    pub fn observe(&self, owner: &Owner, conditions: &[Condition]) {
        let resource = &owner.reference;
        // That a suspended query does not process is nothing to alert on.
        let is_intended = |it: &Condition| {
            it.type_ == ConditionType::Processing.to_string()
                && it.reason == Reason::Suspended.to_string()
        };
        let series = conditions.iter().filter(|it| !is_intended(it)).map(|condition| {
            let name = Some(condition.type_.clone());
            let labels = [&resource.namespace, &resource.kind, &resource.name, &name];
            let labels = labels.map(|label| label.clone().unwrap_or_default());
            self.conditions.with_label_values(&labels).set((condition.status == "True").into());
            labels
        });
        self.keep(&owner.instance, series.collect());
    }

    pub fn forget(&self, instance: &Instance) {
        self.keep(instance, Vec::new());
    }

    /// Drops every other series of the resource.
    fn keep(&self, instance: &Instance, kept: Vec<[String; 4]>) {
        let mut series = self.series.lock();
        for labels in series.remove(instance).iter().flatten().filter(|it| !kept.contains(it)) {
            self.conditions.remove_label_values(labels).ok();
        }
        series.extend((!kept.is_empty()).then(|| (instance.clone(), kept)));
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
    let text = TextEncoder::new().encode_to_string(&metrics.registry.gather());
    let text = text.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
}

#[cfg(test)]
mod tests {
    use prometheus::core::Collector;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{from, query};

    #[test]
    fn a_query_that_is_suspended_or_deleted_leaves_no_series_to_alert_on() {
        let (metrics, owner) = (Metrics::new().unwrap(), Owner::query(&query("large", "")));
        let series = || metrics.conditions.collect()[0].get_metric().len();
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
