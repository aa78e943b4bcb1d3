//! `weir sidecar`: the server as a pod runs it, from mounted files.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use weir_kafka::{Connection, KafkaLog};
use weir_query::{Error, Kafka};
use weir_runtime::Ordinal;

use crate::known::Known;
use crate::listen;
use crate::mounted::Mounted;
use crate::peers::tunnel::Dialer;
use crate::peers::{Peers, news};
use crate::resources::Resources;
use crate::server::{Connect, Limits, Server, Setup};
use crate::tls::Tls;
use crate::token::Tokens;

/// Serve the HTTP API beside a worker, or as the gateway to a catalog
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The deployment that the worker starts from, as JSON
    #[arg(
        long,
        value_name = "FILE",
        required_unless_present = "catalog",
        conflicts_with = "catalog"
    )]
    #[arg(requires_all = ["socket", "ordinal", "peers"])]
    deployment: Option<PathBuf>,
    /// The worker's read socket
    #[arg(long, value_name = "PATH", requires = "deployment")]
    socket: Option<PathBuf>,
    /// The worker's number
    #[arg(long, value_name = "N", env = "WEIR_ORDINAL")]
    ordinal: Option<u32>,
    /// The HOST:PORT of the query's sidecars, with {ordinal} for a worker's number
    #[arg(long, value_name = "ADDRESS", requires = "deployment")]
    peers: Option<String>,
    /// Be the gateway to this catalog, a folder with a JSON file for each resource
    #[arg(long, value_name = "DIR")]
    catalog: Option<PathBuf>,
    /// The tokens that callers may show, one a line
    #[arg(long, value_name = "FILE")]
    token_file: PathBuf,
    /// How to reach Kafka, as JSON
    #[arg(long, value_name = "FILE")]
    connection: PathBuf,
    /// Serve TLS with this folder's tls.crt and tls.key
    #[arg(long, value_name = "DIR")]
    tls_dir: Option<PathBuf>,
    /// Take INSERT VALUES and /inserts-stream
    #[arg(long)]
    allow_inserts: bool,
    /// Where to serve
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8088")]
    listen: SocketAddr,
    #[command(flatten)]
    limits: Limits,
}

/// Serves until the process is told to stop.
pub fn run(options: Options) -> anyhow::Result<()> {
    let address = options.listen;
    let listener =
        TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    let runtime = listen::runtime()?;
    let served = runtime.block_on(async {
        let server = Server::new(set_up(options)?)?;
        tokio::spawn(news::follow_own_worker(server.clone()));
        let mut terminate = signal(SignalKind::terminate())?;
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = tokio::signal::ctrl_c() => {}
            }
        };
        tracing::info!("serving on {}", listener.local_addr()?);
        Ok(listen::serve(listener, server, stop).await?)
    });
    runtime.shutdown_background();
    served
}

fn set_up(options: Options) -> anyhow::Result<Setup> {
    let connect = connector(options.connection)?;
    let (file, tokens) =
        Mounted::load([options.token_file], |[text]| Tokens::new(&text).map(Arc::new))?;
    let dialer =
        Dialer { tokens: Some(tokens.clone()), tls: options.tls_dir.map(tls).transpose()? };
    file.watch(move |[text]| tokens.replace(&text));

    let local = options.ordinal.map(Ordinal).zip(options.socket);
    let peers = Arc::new(Peers::new(local, dialer.clone()));
    let resources = match (options.deployment.zip(options.peers), options.catalog) {
        (Some((deployment, address)), _) => Resources::of_worker(&deployment, address)?,
        (None, folder) => {
            Resources::of_gateway(folder.context("give --deployment or --catalog")?, peers.clone())?
        }
    };

    let Dialer { tokens, tls } = dialer;
    let (allows_inserts, limits) = (options.allow_inserts, options.limits);
    Ok(Setup { known: Known::new(resources), connect, tokens, tls, peers, allows_inserts, limits })
}

fn tls(folder: PathBuf) -> anyhow::Result<Tls> {
    let paths = ["tls.crt", "tls.key"].map(|name| folder.join(name));
    let (files, tls) = Mounted::load(paths, |[chain, key]| Tls::new(&chain, &key))?;
    let watched = tls.clone();
    files.watch(move |[chain, key]| watched.replace(&chain, &key));
    Ok(tls)
}

/// Connects when first asked, so that a server which only reads tables never pays for a client.
fn connector(path: PathBuf) -> anyhow::Result<Box<Connect>> {
    let read = |[json]: [Vec<u8>; 1]| Ok(Mutex::new((serde_json::from_slice(&json)?, None)));
    let (file, state) = Mounted::load([path], |contents| read(contents).map(Arc::new))?;
    let watched = state.clone();
    file.watch(move |contents| read(contents).map(|new| *watched.lock() = new.into_inner()));
    Ok(Box::new(move || match &mut *state.lock() {
        (_, Some(kafka)) => Ok(Kafka::clone(kafka)),
        (connection, unconnected) => Ok(unconnected.insert(connect(connection)?).clone()),
    }))
}

fn connect(connection: &Connection) -> Result<Kafka, Error> {
    Ok(Kafka { log: Arc::new(KafkaLog::connect(connection)?), registry: connection.registry()? })
}
