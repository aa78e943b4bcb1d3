//! Answers lookups by key straight from an HTTP/1.1 connection, for as long as nothing else comes.
//!
//! A lookup is so little work that a general server's share would be a third of its cost. This takes
//! only what is plainly one, and leaves the connection to that server at the first doubt.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use axum::http::StatusCode;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt};
use weir_query::{ErrorKind, Pull, Shape};

use super::pull::{LAG_HEADER, no_row, read_page};
use super::select::{ROWS_PATH, RowsPath};
use super::{JSON, admit, status};
use crate::server::Server;

const HEADERS: usize = 32;
/// Each of these gives a request a body, or changes what becomes of its connection.
const SPECIAL: [&str; 5] =
    ["content-length", "transfer-encoding", "connection", "upgrade", "expect"];
/// What a connection keeps of the room that a large row took.
const KEPT_BYTES: usize = 4 << 10;

/// Says whether the connection has a request for the general server, of which it has taken nothing.
/// It ends between requests once `closing` is done. `proven` is set once a request shows a token.
pub async fn serve(
    stream: &mut (impl AsyncBufRead + AsyncWrite + Unpin),
    server: &Server,
    proven: &AtomicBool,
    mut closing: Pin<&mut impl Future>,
) -> io::Result<bool> {
    let (mut out, mut date) = (Vec::new(), Date::now());
    loop {
        let received = tokio::select! {
            biased;
            received = stream.fill_buf() => received?,
            _ = closing.as_mut() => return Ok(false),
        };
        let started = Instant::now();
        let Some((length, mut pull)) = recognize(received, server) else {
            return Ok(!received.is_empty());
        };
        proven.store(true, Ordering::Relaxed);
        while let Some(page) = read_page(server, &mut pull).await {
            pull.advance(Some(&page));
        }
        let lag = pull.lag();
        let (status, body) = match pull.failure().cloned().or_else(|| no_row(&mut pull)) {
            None => (StatusCode::OK, pull.finish()),
            Some(error) if error.kind == ErrorKind::Changed => return Ok(true),
            Some(error) => (status(&error), error.to_json().to_string().into()),
        };
        stream.consume(length);
        server.metrics.count(ROWS_PATH, status, started);

        write_head(status, body.len(), lag, date.at(started), &mut out)?;
        out.extend(body);
        stream.write_all(&out).await?;
        stream.flush().await?;
        out.clear();
        out.shrink_to(KEPT_BYTES);
    }
}

/// The length and the query of a whole request for a lone row, if it may be served.
fn recognize(received: &[u8], server: &Server) -> Option<(usize, Pull)> {
    received.strip_prefix(b"GET ")?.strip_prefix(ROWS_PATH.as_bytes())?;
    let mut headers = [httparse::EMPTY_HEADER; HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = request.parse(received).ok()? else { return None };
    let target = request.path.filter(|it| request.version == Some(1) && !it.contains('#'))?;
    let (mut authorization, mut has_origin) = (None, false);
    for httparse::Header { name, value } in request.headers.iter() {
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        if is("authorization") {
            authorization.get_or_insert(*value);
        } else if is("origin") {
            has_origin = true;
        } else if SPECIAL.into_iter().any(is)
            && !(is("connection") && value.eq_ignore_ascii_case(b"keep-alive"))
        {
            return None;
        }
    }
    admit(server, authorization, has_origin).ok()?;
    let path = RowsPath::parse(target).ok()?;
    let mut pull = server.setup.known.catalog().look_up(&path.lookup()).ok()?;
    (pull.response().shape() == Shape::Object).then_some((length, pull))
}

fn write_head(
    status: StatusCode,
    length: usize,
    lag: Option<u64>,
    date: &str,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let (reason, mut digits) = (status.canonical_reason().unwrap_or_default(), itoa::Buffer::new());
    let status_line = ["HTTP/1.1 ", status.as_str(), " ", reason];
    let headers = [
        "\r\ncontent-type: ",
        JSON,
        "\r\ncontent-length: ",
        digits.format(length),
        "\r\ndate: ",
        date,
    ];
    status_line.iter().chain(&headers).for_each(|part| out.extend_from_slice(part.as_bytes()));
    if let Some(lag) = lag {
        write!(out, "\r\n{LAG_HEADER}: {lag}")?;
    }
    out.extend_from_slice(b"\r\n\r\n");
    Ok(())
}

/// The header's text, which is made once a second.
struct Date(Instant, String);

impl Date {
    fn now() -> Self {
        Self(Instant::now(), httpdate::fmt_http_date(SystemTime::now()))
    }

    fn at(&mut self, now: Instant) -> &str {
        if now - self.0 > Duration::from_secs(1) {
            *self = Self::now();
        }
        &self.1
    }
}
