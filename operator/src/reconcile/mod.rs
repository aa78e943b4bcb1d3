//! Runs one task for each resource, which reads, decides and applies in a loop.
//!
//! A task waits only for its own connection, so one Kafka that is down delays no other.

mod connection;
mod converge;
mod deletion;
mod deployer;
mod gateway;
pub mod namespaces;
mod query;
pub mod recall;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, mpsc};
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::apply::report::Reporter;
use crate::defaults::Defaults;
use crate::instance::Instance;
use crate::metrics::Metrics;
use crate::read::world::World;
use crate::upgrades::Upgrades;

/// How long a resource that is Ready goes between two looks at its workers.
const CALM: Duration = Duration::from_secs(10);
/// The same, just after it has ceased to be.
const ALERT: Duration = Duration::from_secs(1);
/// How often Kafka and Schema Registry are checked for changes that send no signal.
const RECHECK: Duration = Duration::from_secs(30);
/// How soon what failed, and may pass by itself, is tried again.
const RETRY: Duration = Duration::from_secs(3);

/// How many tasks write to Kubernetes at a time. Each takes a connection, and holds its objects.
pub const WRITERS: usize = 8;

pub struct Context {
    pub world: Arc<World>,
    pub client: Client,
    pub http: reqwest::Client,
    pub reporter: Reporter,
    pub defaults: Defaults,
    pub metrics: Arc<Metrics>,
    pub upgrades: Mutex<Upgrades>,
    pub writers: Semaphore,
}

impl Context {
    async fn writing(&self) -> Option<SemaphorePermit<'_>> {
        self.writers.acquire().await.ok()
    }

    fn end_upgrade(&self, query: &Instance) {
        self.upgrades.lock().leave(query).iter().for_each(|next| self.world.wake(next));
    }
}

/// Wakes the task of each resource in `changes`, starting it if need be. It ends only in failure.
pub async fn supervise(
    context: &Arc<Context>,
    mut changes: mpsc::UnboundedReceiver<Instance>,
) -> anyhow::Error {
    let world = &context.world;
    let (mut tasks, mut alarms) = (JoinSet::new(), BTreeMap::<_, Arc<Notify>>::new());
    loop {
        let instance = tokio::select! {
            Some(instance) = changes.recv() => instance,
            Some(ended) = tasks.join_next() => match ended {
                // The resource may have been made again since its task found it gone.
                Ok(instance) => {
                    alarms.remove(&instance);
                    instance
                }
                Err(error) => return error.into(),
            },
        };
        if let Some(alarm) = alarms.get(&instance) {
            alarm.notify_one();
            continue;
        }
        let (query, connection) = (world.query(&instance), world.connection(&instance));
        if query.is_none() && connection.is_none() {
            continue;
        }
        let alarm = alarms.entry(instance.clone()).or_default().clone();
        let span = tracing::info_span!("reconcile", instance.namespace, instance.name);
        let context = context.clone();
        let task = async move {
            if let Some(query) = query {
                query::run(&context, query, &alarm).await;
            } else if let Some(connection) = connection {
                Box::pin(connection::run(&context, &connection, &alarm)).await;
            }
            context.metrics.forget(&instance);
            instance
        };
        tasks.spawn(task.instrument(span));
    }
}

async fn sleep(alarm: &Notify, at_most: Duration) {
    tokio::time::timeout(at_most, alarm.notified()).await.ok();
}

/// In whole seconds, as Kubernetes keeps it.
fn now() -> Time {
    Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default())
}
