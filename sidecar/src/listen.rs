//! Accepts connections, and speaks HTTP/1.1 or HTTP/2 on each.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};

use crate::api;
use crate::server::Server;

const CONNECTIONS: u32 = 4096;
const STREAMS_PER_CONNECTION: u32 = 256;
/// What is held for a client that is slow to read or quick to write, for each request.
const BUFFER_BYTES: usize = 64 << 10;
/// How long a connection may last without showing a token.
const UNPROVEN: Duration = Duration::from_secs(30);
/// How long a connection is silent before its other end is checked for.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// How long requests are given to finish, once the server or their connection is closing.
const FAREWELL: Duration = Duration::from_secs(3);
/// SQL is compiled by recursion, to a limited depth.
pub const STACK_BYTES: usize = 8 << 20;

/// One thread serves all connections: requests that arrive together then share system calls.
pub fn runtime() -> io::Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(64).thread_stack_size(STACK_BYTES).build()
}

/// Serves until `stop` is done.
pub async fn serve(
    listener: std::net::TcpListener,
    server: Arc<Server>,
    stop: impl Future,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let room = Arc::new(Semaphore::new(CONNECTIONS as usize));
    let accept = async {
        while let Ok(place) = room.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let server = server.clone();
                    tokio::spawn(async move {
                        if let Err(error) = open(stream, server).await {
                            tracing::debug!("a connection failed: {error}");
                        }
                        drop(place);
                    });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    tokio::select! {
        () = accept => {}
        _ = stop => {}
    }
    drop(listener);
    server.stopping.send_replace(true);
    drop(timeout(FAREWELL, room.acquire_many(CONNECTIONS)).await);
    Ok(())
}

pub fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let keep_alive = TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(KEEP_ALIVE / 6);
    SockRef::from(stream).set_tcp_keepalive(&keep_alive)
}

async fn open(stream: TcpStream, server: Arc<Server>) -> io::Result<()> {
    tune(&stream)?;
    match &server.setup.tls {
        Some(tls) => speak(timeout(UNPROVEN, tls.acceptor.accept(stream)).await??, server).await,
        None => speak(stream, server).await,
    }
}

async fn speak(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    server: Arc<Server>,
) -> io::Result<()> {
    let proven = Arc::new(AtomicBool::new(server.setup.tokens.is_none()));
    let service = service_fn(|request: hyper::Request<_>| {
        api::respond(&server, request.map(api::Content::new), &proven)
    });
    let mut builder = Builder::new(TokioExecutor::new());
    // Most responses are short, and copying one costs less than a gathering write.
    builder.http1().max_buf_size(BUFFER_BYTES).writev(false).auto_date_header(false);
    (builder.http2().timer(TokioTimer::new()))
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .max_send_buf_size(BUFFER_BYTES)
        .initial_stream_window_size(BUFFER_BYTES as u32);
    let mut connection =
        pin!(builder.serve_connection_with_upgrades(TokioIo::new(stream), service));

    let (close, closing) = oneshot::channel();
    tokio::spawn(watch(server.clone(), proven.clone(), close));
    tokio::select! {
        biased;
        ended = connection.as_mut() => return ended.map_err(io::Error::other),
        _ = closing => {}
    }
    connection.as_mut().graceful_shutdown();
    timeout(FAREWELL, connection).await?.map_err(io::Error::other)
}

/// Drops `close` when a connection is to close. As a task of its own, it costs requests nothing.
async fn watch(server: Arc<Server>, proven: Arc<AtomicBool>, mut close: oneshot::Sender<()>) {
    let unproven = async {
        sleep(UNPROVEN).await;
        if proven.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    };
    let mut stopping = server.stopping.subscribe();
    tokio::select! {
        () = unproven => {}
        _ = stopping.wait_for(|stopping| *stopping) => {}
        () = close.closed() => {}
    }
}
