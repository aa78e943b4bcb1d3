//! Runs one task for each resource, which reads, decides and applies in a loop.
//!
//! A task waits only for its own connection, so one Kafka that is down delays no other.

mod connection;
mod deployer;
mod query;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::apply::report::Reporter;
use crate::defaults::Defaults;
use crate::instance::Instance;
use crate::metrics::Metrics;
use crate::read::world::World;

/// How long a resource that is Ready goes between two looks at its workers.
const CALM: Duration = Duration::from_secs(10);
/// The same, while it is not.
const ALERT: Duration = Duration::from_secs(1);
/// How often Kafka, Schema Registry and Secrets are checked for changes that send no signal.
const RECHECK: Duration = Duration::from_secs(30);
/// How soon what failed, and may pass by itself, is tried again.
const RETRY: Duration = Duration::from_secs(3);

pub struct Context {
    pub world: Arc<World>,
    pub client: Client,
    pub http: reqwest::Client,
    pub reporter: Reporter,
    pub defaults: Defaults,
    pub metrics: Arc<Metrics>,
}

/// Wakes the task of each resource in `changes`, starting it if need be. It ends only in failure.
pub async fn supervise(
    context: Context,
    mut changes: mpsc::UnboundedReceiver<Instance>,
) -> anyhow::Error {
    let context = Arc::new(context);
    let world = &context.world;
    // Every claim is known before any task can ask for one.
    world.queries.all().iter().for_each(|query| query::recall(world, query));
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
                query::run(&context, &query, &alarm).await;
            } else if let Some(connection) = connection {
                connection::run(&context, &connection, &alarm).await;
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
