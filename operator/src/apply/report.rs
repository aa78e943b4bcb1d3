//! Writes a resource's status when it changes, and an Event when the reason of Ready does.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client};
use serde::Serialize;
use serde_json::json;
use weir_api::ConditionType;

use super::FIELD_MANAGER;
use crate::build::Owner;
use crate::problem::Reason;

pub struct Reporter {
    client: Client,
    recorder: Recorder,
}

impl Reporter {
    pub fn new(client: Client) -> Self {
        Self { recorder: Recorder::new(client.clone(), FIELD_MANAGER.into()), client }
    }

    /// Returns whether the status was written. `conditions` are those before, and its own.
    pub async fn report(
        &self,
        owner: &Owner,
        resource: &ApiResource,
        status: &(impl Serialize + Sync),
        [before, after]: [&[Condition]; 2],
    ) -> bool {
        let written = self.status(owner, resource, status).await;
        match &written {
            Ok(()) => self.transition(owner, before, after).await,
            Err(error) => tracing::warn!("the status was not written: {error}"),
        }
        written.is_ok()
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

    async fn transition(&self, owner: &Owner, before: &[Condition], after: &[Condition]) {
        let Some(ready) = ConditionType::Ready.find(after) else { return };
        if ConditionType::Ready.find(before).is_some_and(|was| was.reason == ready.reason) {
            return;
        }
        let (reference, Condition { reason, message, .. }) = (&owner.reference, ready);
        let is_routine = Reason::ROUTINE.iter().any(|routine| routine.to_string() == *reason);
        let is_normal = is_routine || ConditionType::Ready.holds(after);
        let event = Event {
            type_: if is_normal { EventType::Normal } else { EventType::Warning },
            reason: reason.clone(),
            note: Some(message.clone()),
            action: "Reconcile".into(),
            secondary: None,
        };
        tracing::info!("{reason}: {message}");
        if let Err(error) = self.recorder.publish(&event, reference).await {
            tracing::warn!("an Event was not recorded: {error}");
        }
    }
}
