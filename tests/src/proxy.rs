//! A TCP proxy on loopback, which a test can make fail as a network does.

use std::net::SocketAddr;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use crate::own_address;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Open,
    /// Nothing passes. What was sent arrives late, if the flow opens again.
    Held,
    /// Requests pass and replies do not, so that a client cannot tell what has been done.
    OneWay,
}

/// It serves until it is dropped.
pub struct Proxy {
    pub address: SocketAddr,
    flow: watch::Sender<Flow>,
    cuts: watch::Sender<()>,
    _server: Runtime,
}

impl Proxy {
    pub fn to(target: SocketAddr) -> Result<Self> {
        let server = Builder::new_multi_thread().worker_threads(1).enable_io().build()?;
        let address = own_address()?;
        let listener = server.block_on(TcpListener::bind(address))?;
        let (flow, cuts) = (watch::Sender::new(Flow::Open), watch::Sender::new(()));
        let (flows, all_cuts) = (flow.subscribe(), cuts.clone());
        server.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (flow, mut cuts) = (flows.clone(), all_cuts.subscribe());
                tokio::spawn(async move {
                    tokio::select! {
                        _ = relay(client, target, flow) => {}
                        _ = cuts.changed() => {}
                    }
                });
            }
        });
        Ok(Self { address, flow, cuts, _server: server })
    }

    pub fn set(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }

    /// Closes every connection, and drops what it holds of them.
    pub fn cut(&self) {
        self.cuts.send_replace(());
    }
}

async fn relay(
    mut client: TcpStream,
    target: SocketAddr,
    flow: watch::Receiver<Flow>,
) -> Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    tokio::select! {
        ended = pass(from_client, to_server, flow.clone(), |it| *it != Flow::Held) => ended,
        ended = pass(from_server, to_client, flow, |it| *it == Flow::Open) => ended,
    }
}

async fn pass(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut flow: watch::Receiver<Flow>,
    may_pass: fn(&Flow) -> bool,
) -> Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let count @ 1.. = from.read(&mut buffer).await? {
        flow.wait_for(may_pass).await?;
        to.write_all(&buffer[..count]).await?;
    }
    Ok(())
}
