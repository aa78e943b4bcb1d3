//! All that requests share.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use weir_query::{Error, ErrorKind, Kafka};

use crate::known::Known;
use crate::metrics::Metrics;
use crate::peers::Peers;
use crate::running::Running;
use crate::tls::Tls;
use crate::token::Tokens;

/// The limits that depend on a pod's memory, or on its callers.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Limits {
    /// The most push queries at a time; and, apart from those, of scans and of insert streams
    #[arg(long, value_name = "N", default_value_t = Self::DEFAULT.max_streams)]
    pub max_streams: usize,
    /// The most state that queries may keep, all together
    #[arg(long, value_name = "BYTES", default_value_t = Self::DEFAULT.state_bytes)]
    pub state_bytes: usize,
    /// How long a client may leave a response unread before it is ended
    #[arg(long, value_name = "SECONDS", default_value_t = Self::DEFAULT.slow_reader_seconds)]
    pub slow_reader_seconds: u64,
}

impl Limits {
    pub const DEFAULT: Self =
        Self { max_streams: 100, state_bytes: 64 << 20, slow_reader_seconds: 30 };

    pub(crate) fn slow_reader(self) -> Duration {
        Duration::from_secs(self.slow_reader_seconds)
    }
}

/// Gives the way to Kafka, each time that a request needs it. It may block.
pub type Connect = dyn Fn() -> Result<Kafka, Error> + Send + Sync;

/// What tells one kind of server from another.
pub struct Setup {
    pub known: Known,
    pub connect: Box<Connect>,
    /// Absent only inside `weir run`.
    pub tokens: Option<Arc<Tokens>>,
    pub tls: Option<Tls>,
    pub peers: Arc<Peers>,
    pub allows_inserts: bool,
    pub limits: Limits,
}

pub struct Server {
    pub setup: Setup,
    pub metrics: Metrics,
    pub pushes: Slots,
    pub scans: Slots,
    pub inserts: Slots,
    pub running: Arc<Running>,
    pub stopping: watch::Sender<bool>,
}

impl Server {
    pub fn new(setup: Setup) -> anyhow::Result<Arc<Self>> {
        let slots = |what| Slots::new(setup.limits.max_streams, what);
        Ok(Arc::new(Self {
            metrics: Metrics::new(crate::api::paths())?,
            pushes: slots("push queries"),
            scans: slots("long pull queries"),
            inserts: slots("insert streams"),
            running: Running::new(setup.limits.state_bytes),
            stopping: watch::Sender::new(false),
            setup,
        }))
    }
}

/// Bounds how many of something there are at a time.
pub struct Slots {
    free: Arc<Semaphore>,
    limit: usize,
    what: &'static str,
}

impl Slots {
    pub fn new(limit: usize, what: &'static str) -> Self {
        let limit = limit.min(Semaphore::MAX_PERMITS);
        Self { free: Arc::new(Semaphore::new(limit)), limit, what }
    }

    pub fn take(&self) -> Result<OwnedSemaphorePermit, Error> {
        self.free.clone().try_acquire_owned().map_err(|_| {
            let Self { limit, what, .. } = self;
            ErrorKind::TooMany.because(format_args!(
                "the limit of {limit} {what} is reached; close one, or try later"
            ))
        })
    }
}

/// Runs what may block, or take long, away from the thread that serves connections.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| ErrorKind::Internal.because(error))?
}
