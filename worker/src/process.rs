//! The `weir worker` process: one thread runs the engine, and another answers probes.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::signal::unix::{SignalKind, signal};
use weir_kafka::{Connection, KafkaLog};
use weir_runtime::{Deployment, Ordinal, Recent, Runner, Services, Stop, SystemClock};

use crate::http::{Observed, router};
use crate::memory::{self, Shares};
use crate::{RocksStore, socket};

/// Left beside a store that has failed, so that the next start discards it.
const DAMAGED: &str = "damaged";
/// Well within a pod's grace period. Ending at any point is as safe as a crash.
const STOP_DEADLINE: Duration = Duration::from_secs(10);

/// Run a share of one query's tasks.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// The deployment to start from. Later ones are read from Kafka.
    #[arg(long, value_name = "FILE")]
    pub deployment: PathBuf,
    /// How to reach Kafka, as the operator writes it.
    #[arg(long, value_name = "FILE")]
    pub connection: PathBuf,
    /// The folder for local state.
    #[arg(long, value_name = "DIR")]
    pub state: PathBuf,
    /// The Unix socket on which the sidecar reads rows.
    #[arg(long, value_name = "PATH")]
    pub socket: PathBuf,
    /// This worker's number, from 0.
    #[arg(long, env = "WEIR_ORDINAL")]
    pub ordinal: u32,
    /// The address for health, status and metrics.
    #[arg(long, default_value = "0.0.0.0:9090")]
    pub listen: SocketAddr,
    /// The memory limit, in bytes, from which caches and queues are sized.
    #[arg(long, env = "WEIR_MEMORY", default_value_t = 512 << 20)]
    pub memory: usize,
}

pub fn run(options: Options) -> anyhow::Result<()> {
    let read =
        |path: &Path| std::fs::read(path).with_context(|| format!("reading {}", path.display()));
    let deployment: Deployment =
        weir_runtime::from_json("the deployment", &read(&options.deployment)?)?;
    let connection: Connection = serde_json::from_slice(&read(&options.connection)?)?;
    ensure!(
        options.memory >= memory::LEAST,
        "a worker needs a memory limit of at least {} MiB",
        memory::LEAST >> 20
    );

    let shares = Shares::of(options.memory);
    let store = Arc::new(open_store(&options.state, shares.store)?.sharing(shares.runtime.cache));
    let services = Services {
        log: Arc::new(KafkaLog::connect(&connection)?),
        store: Arc::new(Recent::new(store.clone(), shares.lookups)),
        clock: Arc::new(SystemClock),
        registry: connection.registry()?,
        budget: shares.runtime,
    };
    let mut worker = Runner::new(Arc::new(deployment), Ordinal(options.ordinal), services);
    socket::serve(&options.socket, worker.monitors())
        .with_context(|| format!("listening on {}", options.socket.display()))?;
    let stopping =
        serve(options.listen, Observed { monitors: worker.monitors(), store: store.clone() })?;

    while !stopping.load(Ordering::Relaxed) {
        match worker.step() {
            Ok(step) => worker.wait(step),
            Err(stop) => {
                if let Stop::Store(_) = stop {
                    // An empty file needs no free block, and the disk may be full.
                    std::fs::File::create(options.state.join(DAMAGED))
                        .with_context(|| stop.clone())?;
                }
                return Err(stop.into());
            }
        }
    }
    worker.close();
    Ok(store.flush()?)
}

fn open_store(state: &Path, memory: usize) -> anyhow::Result<RocksStore> {
    let (folder, damaged) = (state.join("rocksdb"), state.join(DAMAGED));
    std::fs::create_dir_all(&folder).with_context(|| format!("creating {}", folder.display()))?;
    if damaged.exists() {
        tracing::warn!("discarding local state, which failed before");
        std::fs::remove_dir_all(&folder)?;
        std::fs::remove_file(&damaged)?;
    }
    RocksStore::open(&folder, memory).with_context(|| format!("opening {}", folder.display()))
}

/// Serves HTTP on a thread of its own. The flag is set when a signal asks the process to stop.
fn serve(address: SocketAddr, observed: Observed) -> anyhow::Result<Arc<AtomicBool>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind(address));
    let listener = listener.with_context(|| format!("listening on {address}"))?;
    let stopping = Arc::new(AtomicBool::new(false));
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, stopping) = (runtime.block_on(async { signal(kind) })?, stopping.clone());
        runtime.spawn(async move {
            signal.recv().await;
            stopping.store(true, Ordering::Relaxed);
            tokio::time::sleep(STOP_DEADLINE).await;
            tracing::warn!("Kafka is slow to answer, so the worker ends without a last commit");
            std::process::exit(1);
        });
    }
    std::thread::spawn(move || {
        runtime.block_on(axum::serve(listener, router(observed)).into_future())
    });
    Ok(stopping)
}
