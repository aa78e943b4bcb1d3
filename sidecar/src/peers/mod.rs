//! Fetches a page from the worker that owns its partition, or else from a standby.

mod link;
pub mod tunnel;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;
use weir_query::{Error, ErrorKind, Page, Read, Reader, Refusal, Table, Workers};
use weir_runtime::Ordinal;

use self::link::Link;
use self::tunnel::Dialer;
use crate::server::Slots;

/// How long a worker has to answer when there is another to ask.
const BRIEF_PATIENCE: Duration = Duration::from_millis(750);
/// Fewer than the worker's socket takes, which leaves room for its own sidecar.
const TUNNELS: usize = 480;

pub struct Peers {
    /// The worker in this pod, and its socket.
    local: Option<(Ordinal, PathBuf)>,
    dialer: Dialer,
    links: Mutex<HashMap<Destination, Link>>,
    tunnels: Slots,
}

/// The address of a table's pods, one of them, and a lane to it.
type Destination = (Arc<str>, Ordinal, Lane);

/// Each has its own connection, so that a lookup never queues behind a scan's pages.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Lookups,
    Scans,
}

impl Peers {
    pub fn new(local: Option<(Ordinal, PathBuf)>, dialer: Dialer) -> Self {
        Self { local, dialer, links: Mutex::default(), tunnels: Slots::new(TUNNELS, "peers") }
    }

    /// Closes every connection once it is idle. Those that are still needed are made again.
    pub fn forget(&self) {
        self.links.lock().clear();
    }

    pub async fn read(&self, table: &Table, read: &Read) -> Result<Page, Error> {
        let page = match &table.workers {
            Workers::InProcess(monitor) => {
                tokio::task::yield_now().await;
                Reader::new(monitor.clone())
                    .read(read)
                    .map_err(|it| format!("its worker: {}", it.reason))
            }
            Workers::Pods(pods) => self.ask_in_turn(pods, table, read).await,
        };
        page.map_err(|reasons| {
            let (partition, table) = (read.partition, table.name());
            ErrorKind::Unavailable.because(format_args!(
                "partition {partition} of `{table}` cannot be read now; {reasons}"
            ))
        })
    }

    async fn ask_in_turn(
        &self,
        pods: &Arc<str>,
        table: &Table,
        read: &Read,
    ) -> Result<Page, String> {
        let mut copies = vec![table.owner(read.partition)];
        copies.extend(table.standbys(read.partition));
        let mut refusals = Vec::new();
        while let Some(&ordinal) = copies.get(refusals.len()) {
            let is_last = refusals.len() + 1 == copies.len();
            let patience = if is_last { link::PATIENCE } else { BRIEF_PATIENCE };
            let refusal = match self.ask(pods, ordinal, read, patience).await {
                Ok(page) => return Ok(page),
                Err(refusal) => refusal,
            };
            // After scaling, this catalog may be older than the workers' map, and the owner that
            // it names may be gone. The first worker is always there to name the new one.
            let first = Ordinal(0);
            let mut owner = refusal.owner;
            if owner.is_none() && is_last && !copies.contains(&first) {
                match self.ask(pods, first, read, BRIEF_PATIENCE).await {
                    Ok(page) => return Ok(page),
                    Err(refusal) => owner = refusal.owner,
                }
            }
            refusals.push(format!("worker {ordinal}: {}", refusal.reason));
            if let Some(owner) = owner.filter(|owner| !copies.contains(owner)) {
                copies.insert(refusals.len(), owner);
            }
        }
        Err(refusals.join("; "))
    }

    async fn ask(
        &self,
        pods: &Arc<str>,
        ordinal: Ordinal,
        read: &Read,
        patience: Duration,
    ) -> Result<Page, Refusal> {
        let lane = if read.is_lookup() { Lane::Lookups } else { Lane::Scans };
        let open = || self.open(pods, ordinal);
        let link =
            self.links.lock().entry((pods.clone(), ordinal, lane)).or_insert_with(open).clone();
        match timeout(patience, link.call(read.encode())).await {
            Ok(answer) => Page::decode(answer.map_err(Refusal::new)?),
            Err(_) => Err(Refusal::new(format_args!("no answer in {} ms", patience.as_millis()))),
        }
    }

    fn open(&self, pods: &str, ordinal: Ordinal) -> Link {
        match &self.local {
            Some((own, socket)) if *own == ordinal => {
                let socket = socket.clone();
                Link::spawn(move || tunnel::to_worker(socket.clone()))
            }
            _ => {
                let (dialer, address) =
                    (self.dialer.clone(), pods.replace("{ordinal}", &ordinal.to_string()));
                Link::spawn(move || dialer.clone().dial(address.clone()))
            }
        }
    }
}
