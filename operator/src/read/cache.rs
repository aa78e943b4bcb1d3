//! A copy of watched objects, found by the resource that they belong to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::NamespaceResourceScope;
use kube::runtime::watcher::{self, Event};
use kube::runtime::{WatchStreamExt, watcher as watch};
use kube::{Api, Resource, ResourceExt};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use crate::instance::Instance;

/// A type of object in a namespace.
pub trait Object:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + DeserializeOwned
    + Debug
    + Send
    + Sync
    + 'static
{
}

impl<K> Object for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + Sync
        + 'static
{
}

type Key = (Instance, String);

pub struct Cache<T>(RwLock<BTreeMap<Key, Arc<T>>>);

/// How objects of type `K` get into a cache. Several feeds can share one.
pub struct Feed<K, T> {
    pub config: watcher::Config,
    pub instance: fn(&ObjectMeta) -> Option<Instance>,
    /// With `None`, the cache keeps what it had.
    pub convert: fn(K) -> Option<T>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T> Cache<T> {
    pub fn of(&self, instance: &Instance) -> Vec<Arc<T>> {
        let objects = self.0.read();
        let from = objects.range((instance.clone(), String::new())..);
        from.take_while(|((owner, _), _)| owner == instance).map(|(_, it)| it.clone()).collect()
    }

    pub fn named(&self, instance: &Instance, name: &str) -> Option<Arc<T>> {
        self.0.read().get(&(instance.clone(), name.to_owned())).cloned()
    }

    pub fn within(&self, namespace: &str) -> Vec<Arc<T>> {
        let first = Instance { namespace: namespace.to_owned(), name: String::new() };
        let objects = self.0.read();
        let from = objects.range((first, String::new())..);
        from.take_while(|((it, _), _)| it.namespace == namespace)
            .map(|(_, it)| it.clone())
            .collect()
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.read().values().cloned().collect()
    }

    /// The resources that have such an object. An object may have lost the label that says so.
    pub fn owners(&self, is_such: impl Fn(&T) -> bool) -> Vec<Instance> {
        let objects = self.0.read();
        objects.iter().filter(|(_, it)| is_such(it)).map(|((owner, _), _)| owner.clone()).collect()
    }

    /// Returns the object that it replaces.
    pub fn set(&self, key: &Key, new: Option<Arc<T>>) -> Option<Arc<T>> {
        match new {
            Some(new) => self.0.write().insert(key.clone(), new),
            None => self.0.write().remove(key),
        }
    }

    /// Follows `api` for ever. `changed` gets each object before and after, once the cache has it.
    pub async fn follow<K: Object>(
        &self,
        api: Api<K>,
        feed: Feed<K, T>,
        listed: oneshot::Sender<()>,
        changed: impl Fn(&Instance, Option<&T>, Option<&T>),
    ) where
        T: Clone,
    {
        let set = |key: &Key, new: Option<Arc<T>>| {
            changed(&key.0, self.set(key, new.clone()).as_deref(), new.as_deref());
        };
        let key = |object: &K| Some(((feed.instance)(object.meta())?, object.name_any()));
        let (mut present, mut unconfirmed) = (BTreeSet::new(), BTreeSet::new());
        let mut listed = Some(listed);
        let url = api.resource_url().to_owned();
        let mut events = watch(api, feed.config).default_backoff().boxed();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => unconfirmed.append(&mut present),
                Ok(Event::InitApply(mut object) | Event::Apply(mut object)) => {
                    let Some(key) = key(&object) else { continue };
                    let metadata = object.meta_mut();
                    (metadata.managed_fields, metadata.owner_references) = (None, None);
                    if let Some(object) = &(feed.convert)(object) {
                        // Parsing leaves room for four of whatever a list holds, and a copy has none.
                        set(&key, Some(Arc::new(object.clone())));
                    }
                    unconfirmed.remove(&key);
                    present.insert(key);
                }
                Ok(Event::Delete(object)) => {
                    if let Some(key) = key(&object).and_then(|key| present.take(&key)) {
                        set(&key, None);
                    }
                }
                Ok(Event::InitDone) => {
                    std::mem::take(&mut unconfirmed).iter().for_each(|key| set(key, None));
                    listed.take().map(|listed| listed.send(()));
                }
                Err(error) => tracing::warn!("watching {url} failed: {error}"),
            }
        }
    }
}
