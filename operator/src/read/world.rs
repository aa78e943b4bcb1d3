//! What the operator knows: the watched objects, and what each resource's task tells the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use kube::core::{DeserializeGuard, ObjectMeta};
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{mpsc, oneshot};
use weir_api::{KafkaConnection, MaterializedTable, Query, QueryKind, StreamQuery};

use super::cache::{Cache, Feed, Object};
use super::link::Link;
use crate::decide::catalog::Catalog;
use crate::instance::{Instance, MANAGED_BY};
use crate::problem::Problem;
use crate::record::{Claim, Record};

pub struct World {
    pub queries: Cache<Query>,
    pub connections: Cache<KafkaConnection>,
    pub stateful_sets: Cache<StatefulSet>,
    pub deployments: Cache<Deployment>,
    pub services: Cache<Service>,
    pub config_maps: Cache<ConfigMap>,
    pub pods: Cache<Pod>,
    pub volumes: Cache<PersistentVolumeClaim>,
    /// By connection. Only its task writes it.
    pub offers: RwLock<BTreeMap<Instance, Offer>>,
    /// By query. Only its task writes it.
    pub records: RwLock<BTreeMap<Instance, Arc<Record>>>,
    /// By query, from just before it is first deployed.
    pub claims: Mutex<BTreeMap<Instance, Claim>>,
    changes: mpsc::UnboundedSender<Instance>,
}

/// What a connection gives its queries.
#[derive(Clone)]
pub struct Offer {
    pub catalog: Arc<Catalog>,
    pub link: Result<Arc<Link>, Problem>,
}

impl World {
    /// `changes` gets each resource that has something new to look at.
    pub fn new(changes: mpsc::UnboundedSender<Instance>) -> Self {
        Self {
            queries: Cache::default(),
            connections: Cache::default(),
            stateful_sets: Cache::default(),
            deployments: Cache::default(),
            services: Cache::default(),
            config_maps: Cache::default(),
            pods: Cache::default(),
            volumes: Cache::default(),
            offers: RwLock::default(),
            records: RwLock::default(),
            claims: Mutex::default(),
            changes,
        }
    }

    pub fn wake(&self, instance: &Instance) {
        // The receiver goes only when the process ends.
        self.changes.send(instance.clone()).ok();
    }

    pub fn query(&self, instance: &Instance) -> Option<Arc<Query>> {
        self.queries.of(instance).pop().filter(|it| it.metadata.deletion_timestamp.is_none())
    }

    pub fn connection(&self, instance: &Instance) -> Option<Arc<KafkaConnection>> {
        self.connections.of(instance).pop().filter(|it| it.metadata.deletion_timestamp.is_none())
    }

    pub fn members(&self, connection: &Instance) -> Vec<Arc<Query>> {
        let mut queries = self.queries.all();
        queries.retain(|it| {
            it.metadata.deletion_timestamp.is_none() && connection_of(it) == *connection
        });
        queries
    }

    /// Starts to watch a namespace, or all of them, and returns once everything is listed.
    pub async fn watch(self: &Arc<Self>, client: &Client, namespace: Option<&str>) {
        let mut watches = Watches { world: self, client, namespace, listings: Vec::new() };
        watches.queries::<StreamQuery>(|it| Some(Instance::of_kind(QueryKind::StreamQuery, it)));
        watches.queries::<MaterializedTable>(|it| {
            Some(Instance::of_kind(QueryKind::MaterializedTable, it))
        });
        let connections = Feed {
            config: Config::default(),
            instance: |it| Some(Instance::of_connection(it, it.name.as_ref()?)),
            convert: readable::<KafkaConnection, _>,
        };
        watches.add(|world| &world.connections, connections, wake_owner);
        watches.owned(|world| &world.stateful_sets, Some);
        watches.owned(|world| &world.deployments, Some);
        watches.owned(|world| &world.services, Some);
        watches.owned(|world| &world.config_maps, Some);
        watches.owned(|world| &world.volumes, Some);
        watches.owned(|world| &world.pods, |pod| Some(Pod { spec: None, ..pod }));
        futures::future::join_all(watches.listings).await;
    }
}

pub fn connection_of(query: &Query) -> Instance {
    Instance::of_connection(&query.metadata, &query.spec.connection)
}

struct Watches<'a> {
    world: &'a Arc<World>,
    client: &'a Client,
    namespace: Option<&'a str>,
    listings: Vec<oneshot::Receiver<()>>,
}

impl Watches<'_> {
    fn add<K: Object, T: Send + Sync + 'static>(
        &mut self,
        cache: fn(&World) -> &Cache<T>,
        feed: Feed<K, T>,
        changed: fn(&World, &Instance, Option<&T>, Option<&T>),
    ) {
        let api = match self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        };
        let (world, (listed, listing)) = (self.world.clone(), oneshot::channel());
        self.listings.push(listing);
        tokio::spawn(async move {
            let changed =
                |it: &Instance, old: Option<&T>, new: Option<&T>| changed(&world, it, old, new);
            cache(&world).follow(api, feed, listed, changed).await;
        });
    }

    fn owned<K: Object>(&mut self, cache: fn(&World) -> &Cache<K>, convert: fn(K) -> Option<K>) {
        let config = Config::default().labels(&format!("{}={}", MANAGED_BY.0, MANAGED_BY.1));
        self.add(cache, Feed { config, instance: Instance::owning, convert }, wake_owner);
    }

    fn queries<K: Object + Into<Query>>(&mut self, instance: fn(&ObjectMeta) -> Option<Instance>) {
        let feed = Feed { config: Config::default(), instance, convert: readable::<K, Query> };
        self.add(|world| &world.queries, feed, wake_query);
    }
}

/// One resource that cannot be read must not stop the watch of all the others.
fn readable<K: Object + Into<T>, T>(guard: DeserializeGuard<K>) -> Option<T> {
    let (kind, name) = (K::kind(&()), guard.name_any());
    let resource = guard.0.inspect_err(|invalid| {
        tracing::error!(%kind, name, "the resource cannot be read: {}", invalid.error);
    });
    resource.ok().map(Into::into)
}

fn wake_owner<T>(world: &World, instance: &Instance, _: Option<&T>, _: Option<&T>) {
    world.wake(instance);
}

fn wake_query(world: &World, instance: &Instance, old: Option<&Query>, new: Option<&Query>) {
    let unstated = |query: &Query| {
        let metadata = &query.metadata;
        (metadata.uid.clone(), metadata.generation, metadata.annotations.clone())
    };
    if old.map(unstated) != new.map(unstated) {
        world.wake(instance);
        old.into_iter().chain(new).for_each(|query| world.wake(&connection_of(query)));
    }
}
