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
mod records;
mod upgrades;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context as _, anyhow};
use futures::future::{join_all, try_join_all};
use kube::Client;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, mpsc};

use crate::apply::finalizer;
use crate::apply::report::Reporter;
pub use crate::decide::catalog::compile;
pub use crate::decide::edit::check_edit;
pub use crate::decide::request::{identity, request};
use crate::defaults::Defaults;
pub use crate::instance::{HTTP_PORT, Instance, MANAGED_BY, STATUS_PORT};
use crate::leader::Election;
use crate::metrics::Metrics;
pub use crate::problem::{Problem, Reason};
use crate::read::watches;
use crate::read::world::World;
use crate::reconcile::{Context, WRITERS, namespaces, recall};
use crate::upgrades::Upgrades;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The image of the pods that it makes.
    #[arg(long, env = "WEIR_IMAGE", value_name = "NAME")]
    image: String,
    /// The defaults of those pods, as the chart writes them.
    #[arg(long, env = "WEIR_DEFAULTS", value_name = "JSON", value_parser = Defaults::parse)]
    defaults: Defaults,
    /// A namespace to watch; repeat it for more. The default is all of them.
    #[arg(long = "namespace", value_name = "NAME")]
    namespaces: Vec<String>,
    /// How many queries at a time have their pods replaced by those of a new release.
    #[arg(long, value_name = "N", default_value = "3")]
    concurrent_upgrades: NonZeroUsize,
    /// Only remove Weir's finalizer from every resource, as an uninstall must, and exit.
    #[arg(long)]
    remove_finalizers: bool,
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
    let client = Client::try_default().await.context("no Kubernetes cluster is configured")?;
    if options.remove_finalizers {
        try_join_all(options.scopes().map(|scope| finalizer::remove_all(&client, scope))).await?;
        return Ok(());
    }
    let mut terminated = signal(SignalKind::terminate())?;
    let listen = options.listen;
    let listener =
        TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    let metrics = Arc::new(Metrics::new()?);
    let election = Election::new(client.clone(), options.lease.clone(), options.identity.clone());
    let elected = async {
        metrics.is_ready.store(true, Ordering::Relaxed);
        election.win().await;
        metrics.leader.set(1);
        tracing::info!("this operator leads");
        tokio::select! {
            Err(error) = lead(&options, client, &metrics) => error,
            () = election.hold() => anyhow!("this operator has lost its Lease"),
        }
    };
    tokio::select! {
        error = elected => return Err(error),
        served = axum::serve(listener, metrics.clone().router()) => served?,
        _ = terminated.recv() => {}
    }
    election.resign().await;
    Ok(())
}

async fn lead(
    options: &Options,
    client: Client,
    metrics: &Arc<Metrics>,
) -> anyhow::Result<Infallible> {
    let (changes, changed) = mpsc::unbounded_channel();
    let world = Arc::new(World::new(changes));
    metrics.is_ready.store(false, Ordering::Relaxed);
    join_all(options.scopes().map(|scope| watches::watch(&world, &client, scope))).await;
    // Every claim is known before any task can ask for one.
    try_join_all(options.scopes().map(|scope| recall::records(&world, &client, scope))).await?;
    metrics.is_ready.store(true, Ordering::Relaxed);

    let upgrades = Upgrades::new(options.concurrent_upgrades.get(), recall::upgrading(&world));
    let context = Arc::new(Context {
        world,
        http: read::workers::client()?,
        reporter: Reporter::new(client.clone()),
        client,
        defaults: Defaults { image: options.image.clone(), ..options.defaults.clone() },
        metrics: metrics.clone(),
        upgrades: upgrades.into(),
        writers: Semaphore::new(WRITERS),
    });
    tokio::select! {
        error = reconcile::supervise(&context, changed) => Err(error),
        never = namespaces::guard(&context, !options.namespaces.is_empty()) => Ok(never),
    }
}

impl Options {
    /// Each namespace that is watched, or `None` for all of them.
    fn scopes(&self) -> impl Iterator<Item = Option<&str>> {
        let all = self.namespaces.is_empty().then_some(None);
        self.namespaces.iter().map(|name| Some(name.as_str())).chain(all)
    }
}
