//! Turns resources into running queries.
//!
//! `read` keeps a picture of the world, `decide` and `build` are pure functions of it, `apply`
//! writes what differs, and `reconcile` runs the three for each resource.

mod apply;
mod build;
mod decide;
mod defaults;
mod digest;
#[cfg(test)]
mod fixtures;
mod instance;
mod leader;
mod metrics;
mod problem;
mod read;
mod reconcile;
mod record;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context as _, anyhow};
use futures::future::join_all;
use kube::Client;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::apply::report::Reporter;
pub use crate::decide::catalog::compile;
pub use crate::decide::edit::check_edit;
pub use crate::decide::request::request;
use crate::defaults::Defaults;
pub use crate::instance::{HTTP_PORT, STATUS_PORT};
use crate::leader::Election;
use crate::metrics::Metrics;
pub use crate::problem::{Problem, Reason};
use crate::read::world::World;
use crate::reconcile::Context;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The image and the defaults of the pods that it makes, as the chart writes them.
    #[arg(long, env = "WEIR_DEFAULTS", value_name = "JSON", value_parser = Defaults::parse)]
    defaults: Defaults,
    /// A namespace to watch; repeat it for more. The default is all of them.
    #[arg(long = "namespace", value_name = "NAME")]
    namespaces: Vec<String>,
    /// The Lease, in its own namespace, that elects the operator that acts.
    #[arg(long, value_name = "NAME", default_value = "weir")]
    lease: String,
    /// Tells it from the other candidates for the Lease.
    #[arg(long, env = "HOSTNAME", value_name = "NAME")]
    identity: String,
    /// Where to serve /healthz, /readyz and /metrics.
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:9090")]
    listen: SocketAddr,
}

/// Returns when it is told to stop, or cannot go on.
pub fn run(options: Options) -> anyhow::Result<()> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(operate(options));
    // A call to a Kafka that is down would hold up the exit, and every step is safe to cut short.
    runtime.shutdown_background();
    result
}

async fn operate(options: Options) -> anyhow::Result<()> {
    let Options { defaults, namespaces, lease, identity, listen } = options;
    let mut terminated = signal(SignalKind::terminate())?;
    let client = Client::try_default().await.context("no Kubernetes cluster is configured")?;
    let listener =
        TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let metrics = Arc::new(Metrics::new()?);
    let election = Election::new(client.clone(), lease, identity);
    let (changes, changed) = mpsc::unbounded_channel();
    let world = Arc::new(World::new(changes));
    let context = Context {
        world: world.clone(),
        client: client.clone(),
        http: read::workers::client()?,
        reporter: Reporter::new(client.clone()),
        defaults,
        metrics: metrics.clone(),
    };
    let lead = async {
        metrics.is_ready.store(true, Ordering::Relaxed);
        election.win().await;
        metrics.leader.set(1);
        tracing::info!("this operator leads");
        let work = async {
            let all = namespaces.is_empty().then_some(None);
            let scopes = namespaces.iter().map(|name| Some(name.as_str())).chain(all);
            metrics.is_ready.store(false, Ordering::Relaxed);
            join_all(scopes.map(|scope| world.watch(&client, scope))).await;
            metrics.is_ready.store(true, Ordering::Relaxed);
            reconcile::supervise(context, changed).await
        };
        tokio::select! {
            error = work => error,
            () = election.hold() => anyhow!("this operator has lost its Lease"),
        }
    };
    tokio::select! {
        error = lead => return Err(error),
        served = axum::serve(listener, metrics.clone().router()) => served?,
        _ = terminated.recv() => {}
    }
    election.resign().await;
    Ok(())
}
