//! Applies one resource's objects, when they or their live copies have changed.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use super::FIELD_MANAGER;
use crate::instance::{Instance, MANAGED_BY};
use crate::problem::{Problem, Reason};
use crate::read::{Cache, Object};

pub struct Objects {
    client: Client,
    instance: Instance,
    /// By kind and name, what the object was last built from, and the version that came back.
    applied: BTreeMap<(String, String), (u64, Version)>,
}

/// Changes with an object's spec, and not with its status where it has a generation.
#[derive(PartialEq)]
struct Version(Option<String>, Option<String>);

impl Version {
    fn of(object: &impl ResourceExt) -> Self {
        let generation = object.meta().generation.map(|generation| generation.to_string());
        Self(object.uid(), generation.or(object.resource_version()))
    }
}

impl Objects {
    pub fn new(client: Client, instance: Instance) -> Self {
        Self { client, instance, applied: BTreeMap::new() }
    }

    pub fn api<K: Object>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.instance.namespace)
    }

    /// Returns the live object. It is not even built while it is intact, and its `inputs` are the same.
    pub async fn apply<K: Object>(
        &mut self,
        cache: &Cache<K>,
        name: &str,
        inputs: u64,
        build: impl FnOnce() -> Value,
    ) -> Result<Arc<K>, Problem> {
        let key = (K::kind(&()).into_owned(), name.to_owned());
        let is_applied =
            |live: &Arc<K>| self.applied.get(&key) == Some(&(inputs, Version::of(&**live)));
        if let Some(live) = self.live(cache, name).await?.filter(is_applied) {
            return Ok(live);
        }
        let params = PatchParams::apply(FIELD_MANAGER).force().validation_strict();
        let live: K = self.api().patch(name, &params, &Patch::Apply(build())).await?;
        self.applied.insert(key, (inputs, Version::of(&live)));
        Ok(Arc::new(live))
    }

    /// Applies the object that has the resource's own name, or deletes it if there is to be none.
    pub async fn keep<K: Object>(
        &mut self,
        cache: &Cache<K>,
        object: Option<Value>,
    ) -> Result<(), Problem> {
        let name = self.instance.name.clone();
        match (object, cache.named(&self.instance, &name)) {
            (Some(object), _) => {
                self.apply(cache, &name, inputs(&object), || object).await.map(drop)
            }
            (None, Some(live)) => self.delete(&*live).await,
            (None, None) => Ok(()),
        }
    }

    /// The resource's object of this name. Someone else's is refused, and never taken over.
    pub async fn live<K: Object>(
        &self,
        cache: &Cache<K>,
        name: &str,
    ) -> Result<Option<Arc<K>>, Problem> {
        if let Some(cached) = cache.named(&self.instance, name) {
            return Ok(Some(cached));
        }
        match self.api::<K>().get_opt(name).await? {
            Some(live) if live.labels().get(MANAGED_BY.0).is_none_or(|by| by != MANAGED_BY.1) => {
                Err(Reason::ObjectRefused.because(format_args!(
                    "{} `{name}` exists, and Weir did not make it; rename it or this resource",
                    K::kind(&())
                )))
            }
            live => Ok(live.map(Arc::new)),
        }
    }

    /// Deletes this very object, and not one that has taken its name since.
    pub async fn delete<K: Object>(&self, object: &K) -> Result<(), Problem> {
        let same = Preconditions { uid: object.uid(), resource_version: None };
        let params = DeleteParams::default().preconditions(same);
        unless_gone(self.api::<K>().delete(&object.name_any(), &params).await)
    }

    /// Changes some fields of an object, and leaves the rest to whoever applied them.
    pub async fn patch<K: Object>(&self, object: &K, fields: Value) -> Result<(), Problem> {
        let params =
            PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        unless_gone(self.api::<K>().patch(&object.name_any(), &params, &Patch::Merge(fields)).await)
    }
}

/// Stands for all that an object is built from.
pub fn inputs(all: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(all)
}

/// An object may be deleted or replaced before its watch says so, which then wakes the task again.
fn unless_gone<T>(result: kube::Result<T>) -> Result<(), Problem> {
    match result {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        result => Ok(result.map(drop)?),
    }
}
