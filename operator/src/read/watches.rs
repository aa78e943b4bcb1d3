//! Keeps the world's caches current, and wakes the tasks that each change concerns.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::core::{DeserializeGuard, ObjectMeta, PartialObjectMeta};
use kube::runtime::watcher::Config;
use kube::{Api, Client, ResourceExt};
use tokio::sync::oneshot;
use weir_api::{KafkaConnection, MaterializedTable, Query, QueryKind, StreamQuery};

use super::cache::{Cache, Feed, Object};
use super::trim;
use super::world::{World, connection_of};
use crate::instance::{Instance, MANAGED_BY};

/// A page is in memory twice over, as text and as whole objects.
pub const PAGE: u32 = 50;

/// Starts to watch a namespace, or all of them, and returns once everything is listed.
pub async fn watch(world: &Arc<World>, client: &Client, namespace: Option<&str>) {
    let mut watches = Watches { world, client, namespace, listings: Vec::new() };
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
    let secrets = Feed {
        config: Config::default(),
        instance: |it| Some(Instance { namespace: it.namespace.clone()?, name: it.name.clone()? }),
        convert: |secret: PartialObjectMeta<Secret>| secret.metadata.resource_version,
    };
    watches.add(|world| &world.secrets, secrets, wake_connections);
    watches.owned(|world| &world.stateful_sets, trim::stateful_set);
    watches.owned(|world| &world.deployments, Some);
    watches.owned(|world| &world.services, trim::to_version);
    watches.owned(|world| &world.config_maps, trim::to_version);
    watches.owned(|world| &world.budgets, trim::to_version);
    watches.owned(|world| &world.network_policies, trim::to_version);
    watches.owned(|world| &world.volumes, trim::volume);
    watches.owned(|world| &world.pods, trim::pod);
    futures::future::join_all(watches.listings).await;
}

pub fn scoped<K: Object>(client: &Client, namespace: Option<&str>) -> Api<K> {
    match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    }
}

/// The label selector of all that the operator makes.
pub fn managed() -> String {
    format!("{}={}", MANAGED_BY.0, MANAGED_BY.1)
}

struct Watches<'a> {
    world: &'a Arc<World>,
    client: &'a Client,
    namespace: Option<&'a str>,
    listings: Vec<oneshot::Receiver<()>>,
}

impl Watches<'_> {
    fn add<K: Object, T: Clone + Send + Sync + 'static>(
        &mut self,
        cache: fn(&World) -> &Cache<T>,
        feed: Feed<K, T>,
        changed: fn(&World, &Instance, Option<&T>, Option<&T>),
    ) {
        let api = scoped(self.client, self.namespace);
        let feed = Feed { config: feed.config.page_size(PAGE), ..feed };
        let (world, (listed, listing)) = (self.world.clone(), oneshot::channel());
        self.listings.push(listing);
        tokio::spawn(async move {
            let changed =
                |it: &Instance, old: Option<&T>, new: Option<&T>| changed(&world, it, old, new);
            cache(&world).follow(api, feed, listed, changed).await;
        });
    }

    fn owned<K: Object>(&mut self, cache: fn(&World) -> &Cache<K>, convert: fn(K) -> Option<K>) {
        let config = Config::default().labels(&managed());
        self.add(cache, Feed { config, instance: Instance::owning, convert }, wake_owner);
    }

    fn queries<K: Object + Into<Query>>(&mut self, instance: fn(&ObjectMeta) -> Option<Instance>) {
        let feed = Feed { config: Config::default(), instance, convert: query::<K> };
        self.add(|world| &world.queries, feed, wake_query);
    }
}

fn query<K: Object + Into<Query>>(guard: DeserializeGuard<K>) -> Option<Query> {
    let mut query: Query = readable(guard)?;
    query.metadata.labels = None;
    // kubectl keeps a second copy of the SQL in an annotation.
    trim::keep(&mut query.metadata.annotations, weir_api::RESUME_ANNOTATION);
    Some(query)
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

fn wake_connections(world: &World, secret: &Instance, _: Option<&String>, _: Option<&String>) {
    for connection in world.connections.within(&secret.namespace) {
        world.wake(&Instance::of_connection(&connection.metadata, &connection.name_any()));
    }
}

fn wake_query(world: &World, instance: &Instance, old: Option<&Query>, new: Option<&Query>) {
    let unstated = |query: &Query| ObjectMeta { resource_version: None, ..query.metadata.clone() };
    if old.map(unstated) != new.map(unstated) {
        world.wake(instance);
        old.into_iter().chain(new).for_each(|query| world.wake(&connection_of(query)));
    }
}
