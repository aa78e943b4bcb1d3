//! Writes a resource's status, and an Event when the reason of Ready changes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client};
use serde::Serialize;
use serde_json::json;
use weir_api::ConditionType;

use super::FIELD_MANAGER;
use crate::build::Owner;
use crate::decide::status::shortened;
use crate::problem::Reason;

pub struct Reporter {
    client: Client,
}

pub struct Report<'a, S> {
    pub resource: ApiResource,
    pub status: &'a S,
    /// Those before, and those of `status`.
    pub conditions: [&'a [Condition]; 2],
    /// Why it is not Ready.
    pub reason: Option<Reason>,
}

impl Reporter {
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// Returns whether the status was written.
    pub async fn report(&self, owner: &Owner, report: Report<'_, impl Serialize + Sync>) -> bool {
        if let Err(error) = self.status(owner, &report.resource, report.status).await {
            tracing::warn!("the status was not written: {error}");
            return false;
        }
        let [before, after] = report.conditions.map(|all| ConditionType::Ready.find(all));
        if let Some(ready) = after.filter(|now| before.is_none_or(|it| it.reason != now.reason)) {
            let is_normal = report.reason.is_none_or(Reason::is_routine);
            let kind = if is_normal { EventType::Normal } else { EventType::Warning };
            self.event(owner, kind, &ready.reason, &ready.message).await;
        }
        true
    }

    /// Also logs it.
    pub async fn event(&self, owner: &Owner, type_: EventType, reason: &str, message: &str) {
        let (note, action) = (Some(shortened(message)), "Reconcile".into());
        let event = Event { type_, reason: reason.into(), note, action, secondary: None };
        tracing::info!("{reason}: {message}");
        // One that is kept holds every Event of the last six minutes, and goes through them each time.
        let recorder = Recorder::new(self.client.clone(), FIELD_MANAGER.into());
        if let Err(error) = recorder.publish(&event, &owner.reference).await {
            tracing::warn!("an Event was not recorded: {error}");
        }
    }

    async fn status(
        &self,
        owner: &Owner,
        resource: &ApiResource,
        status: &(impl Serialize + Sync),
    ) -> kube::Result<()> {
        let reference = &owner.reference;
        let object = json!({
            "apiVersion": reference.api_version,
            "kind": reference.kind,
            "metadata": {"uid": reference.uid},
            "status": status,
        });
        let namespace = &owner.instance.namespace;
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, resource);
        let name = reference.name.as_deref().unwrap_or_default();
        let params = PatchParams::apply(FIELD_MANAGER).force();
        api.patch_status(name, &params, &Patch::Apply(object)).await.map(drop)
    }
}
