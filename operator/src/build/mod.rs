//! The Kubernetes objects that the operator makes, each a pure function of its inputs.

pub mod budget;
pub mod catalog;
pub mod config_map;
pub mod connection;
pub mod gateway;
pub mod network_policy;
mod pod;
pub mod service;
pub mod stateful_set;
pub mod token;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};
use weir_api::{API_VERSION, KafkaConnection, Query};

pub use self::pod::tls_keys;
use crate::instance::{INSTANCE_LABEL, Instance, MANAGED_BY};

/// The resource that objects are made for.
#[derive(Clone, Debug)]
pub struct Owner {
    pub instance: Instance,
    pub reference: ObjectReference,
    component: &'static str,
}

impl Owner {
    pub fn query(query: &Query) -> Self {
        let reference = reference(query.kind.to_string(), &query.metadata);
        Self { instance: Instance::of_query(query), reference, component: "worker" }
    }

    pub fn connection(connection: &KafkaConnection) -> Self {
        let reference = reference("KafkaConnection".into(), &connection.metadata);
        let name = reference.name.as_deref().unwrap_or_default();
        let instance = Instance::of_connection(&connection.metadata, name);
        Self { instance, reference, component: "gateway" }
    }

    /// Whether `object` was made for this resource, and not for an earlier one of its name.
    pub fn owns(&self, object: &ObjectMeta) -> bool {
        let mut owners = object.owner_references.iter().flatten();
        owners.any(|owner| Some(&owner.uid) == self.reference.uid.as_ref())
    }

    fn selector(&self) -> Value {
        json!({MANAGED_BY.0: MANAGED_BY.1, INSTANCE_LABEL: self.instance.name})
    }

    fn labels(&self) -> Value {
        let mut labels = self.selector();
        labels["app.kubernetes.io/name"] = "weir".into();
        labels["app.kubernetes.io/component"] = self.component.into();
        labels
    }

    /// An object of type `K` with the fields of `body`. It is deleted with its owner.
    fn object<K: k8s_openapi::Resource>(&self, name: &str, body: Value) -> Value {
        let ObjectReference { kind, name: owner, uid, .. } = &self.reference;
        let mut object = json!({
            "apiVersion": K::API_VERSION,
            "kind": K::KIND,
            "metadata": {
                "name": name,
                "namespace": self.instance.namespace,
                "labels": self.labels(),
                "ownerReferences": [
                    {"apiVersion": API_VERSION, "kind": kind, "name": owner, "uid": uid, "controller": true},
                ],
            },
        });
        extend(&mut object, body);
        drop_nulls(&mut object);
        object
    }
}

fn reference(kind: String, metadata: &ObjectMeta) -> ObjectReference {
    ObjectReference {
        api_version: Some(API_VERSION.into()),
        kind: Some(kind),
        name: metadata.name.clone(),
        namespace: metadata.namespace.clone(),
        uid: metadata.uid.clone(),
        ..ObjectReference::default()
    }
}

/// Adds the fields of `more` to an object, in place of those of the same name.
fn extend(object: &mut Value, more: Value) {
    if let Value::Object(fields) = more {
        fields.into_iter().for_each(|(name, value)| object[name] = value);
    }
}

/// Server-side apply would take ownership of a field that is sent as null.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests;
