//! Reaches a worker in another pod: an HTTP request to its sidecar, upgraded to its read socket.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use axum::body::Body;
use axum::http::header::{AUTHORIZATION, CONNECTION, HOST, UPGRADE};
use axum::http::{Request, Response, StatusCode};
use axum::response::IntoResponse;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use weir_query::{Error, ErrorKind};

use super::Peers;
use crate::tls::Tls;
use crate::token::{Grant, Tokens};

pub const PATH: &str = "/internal/rows";
const PROTOCOL: &str = "weir-rows";

/// What one server shows another.
#[derive(Clone, Default)]
pub struct Dialer {
    pub tokens: Option<Arc<Tokens>>,
    pub tls: Option<Tls>,
}

pub async fn to_worker(socket: PathBuf) -> anyhow::Result<UnixStream> {
    UnixStream::connect(socket).await.context("it is not running")
}

impl Dialer {
    /// Tries each token, since pods see a change of the Secret at different times.
    pub async fn dial(self, address: String) -> anyhow::Result<TokioIo<Upgraded>> {
        for token in self.tokens.iter().flat_map(|tokens| tokens.accepted()) {
            let stream = TcpStream::connect(&address).await.context("its pod cannot be reached")?;
            crate::listen::tune(&stream)?;
            let request = Request::get(PATH)
                .header(HOST, &address)
                .header(AUTHORIZATION, format!("Bearer {token}"))
                .header(CONNECTION, "upgrade")
                .header(UPGRADE, PROTOCOL)
                .body(Body::empty())?;
            let response = match &self.tls {
                None => send(stream, request).await?,
                Some(tls) => {
                    let name = ServerName::from(stream.peer_addr()?.ip());
                    let stream = tls.connector.connect(name, stream).await;
                    send(stream.context("its pod serves another certificate")?, request).await?
                }
            };
            match response.status() {
                StatusCode::SWITCHING_PROTOCOLS => {
                    return Ok(TokioIo::new(hyper::upgrade::on(response).await?));
                }
                StatusCode::UNAUTHORIZED => {}
                StatusCode::SERVICE_UNAVAILABLE => bail!("it is not running"),
                status => bail!("its sidecar answers {status}"),
            }
        }
        bail!("its sidecar has another token")
    }
}

async fn send(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Body>,
) -> hyper::Result<Response<hyper::body::Incoming>> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    sender.send_request(request).await
}

/// Joins the caller to this pod's worker, for as long as its token is accepted.
pub async fn accept(
    peers: &Peers,
    request: Request<()>,
    grant: Grant,
) -> Result<Response<Body>, Error> {
    let wanted = request.headers().get(UPGRADE).is_some_and(|it| it == PROTOCOL);
    let Some((_, socket)) = peers.local.as_ref().filter(|_| wanted) else {
        return Err(
            ErrorKind::NotFound.because("only a worker's sidecar serves this, to its peers")
        );
    };
    let slot = peers.tunnels.take()?;
    let worker = to_worker(socket.clone()).await;
    let mut worker =
        worker.map_err(|_| ErrorKind::Unavailable.because("the worker is not running"))?;
    tokio::spawn(async move {
        let Ok(peer) = hyper::upgrade::on(request).await else { return };
        let mut peer = TokioIo::new(peer);
        tokio::select! {
            _ = tokio::io::copy_bidirectional(&mut peer, &mut worker) => {}
            () = grant.revoked() => {}
        }
        drop(slot);
    });
    let headers = [(CONNECTION, "upgrade"), (UPGRADE, PROTOCOL)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
}
