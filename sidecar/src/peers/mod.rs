//! The connections to workers, in this pod or in others.

mod line;
mod link;
pub mod news;
pub mod route;
pub mod tunnel;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use weir_query::Catalog;
use weir_runtime::Ordinal;

use self::link::Link;
use self::tunnel::Dialer;
use crate::server::Slots;

/// Fewer than the worker's socket takes, which leaves room for its own sidecar.
const TUNNELS: usize = 480;

pub struct Peers {
    /// The worker in this pod, and its socket.
    local: Option<(Ordinal, PathBuf)>,
    dialer: Dialer,
    links: Mutex<HashMap<Destination, Arc<Link>>>,
    tunnels: Slots,
}

/// The address of a query's pods, one of them, and a lane to it.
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

    /// Closes the connections to the pods of every other query, once they are idle.
    pub fn keep_only(&self, catalog: &Catalog) {
        let wanted: HashSet<_> = catalog.entries().filter_map(|it| it.peers.as_deref()).collect();
        self.links.lock().retain(|(pods, ..), _| wanted.contains(&**pods));
    }

    fn link(&self, pods: &Arc<str>, ordinal: Ordinal, lane: Lane) -> Arc<Link> {
        let open = || Arc::new(self.open(pods, ordinal));
        self.links.lock().entry((pods.clone(), ordinal, lane)).or_insert_with(open).clone()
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
