//! Asks workers whether their query has changed, when no rows are wanted of them.

use std::sync::Arc;

use futures::future::join_all;
use weir_query::{Entry, Refusal};
use weir_runtime::Ordinal;

use super::Lane;
use super::line::Patience;
use crate::mounted::INTERVAL;
use crate::server::Server;

/// Keeps a sidecar's catalog in step with its worker.
pub async fn follow_own_worker(server: Arc<Server>) {
    while server.setup.peers.local.is_some() {
        let catalog = server.setup.known.catalog();
        join_all(catalog.entries().map(|entry| ask(&server, entry))).await;
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Brings what is known of these streams and tables up to date, as far as their workers answer.
pub async fn refresh(server: &Server, names: &[String]) {
    let catalog = server.setup.known.catalog();
    let entries = catalog.entries().filter(|entry| names.contains(&entry.relation.name));
    join_all(entries.map(|entry| ask(server, entry))).await;
}

/// A gateway asks the first worker, which every epoch has.
async fn ask(server: &Server, entry: &Entry) {
    let (Some(pods), Some(stamp)) = (entry.peers.as_deref(), entry.stamp()) else { return };
    let peers = &server.setup.peers;
    let ordinal = peers.local.as_ref().map_or(Ordinal(0), |(own, _)| *own);
    let link = peers.link(&pods.into(), ordinal, Lane::Lookups);
    if let Some(Err(Refusal::Outdated(news))) = link.ask(stamp, None, Patience::Brief).await {
        server.setup.known.learn(*news);
    }
}
