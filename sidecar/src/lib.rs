//! ksqlDB's HTTP API: beside a worker, as a gateway to a whole catalog, or inside `weir run`.

mod api;
mod known;
mod listen;
mod metrics;
mod mounted;
mod peers;
mod pod;
mod resources;
mod running;
mod server;
mod tls;
mod token;

use std::sync::Arc;

use weir_formats::Registry;
use weir_query::Kafka;
use weir_runtime::Log;

pub use known::Host;
use known::Known;
pub use pod::{Options, run};
use server::{Limits, Server, Setup};

/// Serves `host`'s catalog for ever, without a token, and with inserts.
pub fn embed(
    listener: std::net::TcpListener,
    log: Arc<dyn Log>,
    registry: Arc<dyn Registry>,
    host: Arc<dyn Host>,
) -> anyhow::Result<()> {
    let kafka = Kafka { log, registry };
    let server = Server::new(Setup {
        known: Known::new(host),
        connect: Box::new(move || Ok(kafka.clone())),
        tokens: None,
        tls: None,
        peers: Arc::new(peers::Peers::new(None, Default::default())),
        allows_inserts: true,
        limits: Limits::DEFAULT,
    })?;
    Ok(listen::runtime()?.block_on(listen::serve(
        listener,
        server,
        std::future::pending::<()>(),
    ))?)
}
