//! An HTTP server on loopback, for stand-ins.

use std::net::Ipv4Addr;

use anyhow::Result;
use axum::Router;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

/// It serves until it is dropped.
pub struct StandIn {
    pub url: String,
    _runtime: Runtime,
}

impl StandIn {
    pub fn start(routes: Router) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let url = format!("http://{}", listener.local_addr()?);
        runtime.spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, _runtime: runtime })
    }
}
