//! `/inserts-stream`: a line that names the target, then a row a line, each acknowledged.

use axum::body::{Body, BodyDataStream};
use axum::response::Response;
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::json;
use weir_query::{Error, ErrorKind, Inserter, Shape};

use super::feed::Feed;
use super::{Caller, check_inserts_allowed, check_size, parse_json};
use crate::server::blocking;

#[derive(Deserialize)]
struct Opening {
    target: String,
}

pub async fn stream(caller: Caller, shape: Shape, body: Body) -> Result<Response, Error> {
    let server = caller.server.clone();
    check_inserts_allowed(&server)?;
    let slot = server.inserts.take()?;
    let mut lines = Lines { chunks: body.into_data_stream().fuse(), buffer: BytesMut::new() };
    let Opening { target } = parse_json(&lines.next().await?.unwrap_or_default())?;
    let open = move || server.setup.host.catalog().inserter(&target, (server.setup.connect)()?);
    let inserter = blocking(open).await?;

    let (feed, response) = caller.feed(shape);
    tokio::spawn(async move {
        let mut acks = Acks { in_array: shape != Shape::Delimited, sequence: 0 };
        let failure = insert_all(inserter, lines, &mut acks, &feed).await.err();
        drop(slot);
        feed.finish(acks.finish(failure));
    });
    Ok(response)
}

/// Stops at the first row that fails, so that those which are stored have no gap.
async fn insert_all(
    mut inserter: Inserter,
    mut lines: Lines,
    acks: &mut Acks,
    feed: &Feed,
) -> Result<(), Error> {
    while let Some(line) = lines.next().await? {
        feed.check()?;
        inserter = blocking(move || inserter.object(&line).map(|()| inserter)).await?;
        feed.send(acks.next(json!({"status": "ok"}))).await?;
    }
    Ok(())
}

struct Acks {
    in_array: bool,
    sequence: u64,
}

impl Acks {
    fn next(&mut self, mut ack: serde_json::Value) -> Vec<u8> {
        ack["seq"] = self.sequence.into();
        self.sequence += 1;
        let (before, after) = match (self.in_array, self.sequence) {
            (false, _) => ("", "\n"),
            (true, 1) => ("[", ""),
            (true, _) => (",\n", ""),
        };
        format!("{before}{ack}{after}").into()
    }

    fn finish(mut self, failure: Option<Error>) -> Vec<u8> {
        let last = failure.map(|error| {
            let mut ack = error.to_json();
            ack["status"] = "error".into();
            self.next(ack)
        });
        let end: &[u8] = match (self.in_array, self.sequence) {
            (false, _) => b"",
            (true, 0) => b"[]",
            (true, _) => b"]",
        };
        [&last.unwrap_or_default(), end].concat()
    }
}

struct Lines {
    chunks: futures::stream::Fuse<BodyDataStream>,
    buffer: BytesMut,
}

impl Lines {
    /// The next line that is not blank. The last needs no newline.
    async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let mut searched = 0;
        loop {
            let newline = self.buffer[searched..].iter().position(|&byte| byte == b'\n');
            let end = newline.map_or(self.buffer.len(), |at| searched + at + 1);
            check_size(end)?;
            if newline.is_none()
                && let Some(chunk) = self.chunks.next().await
            {
                searched = end;
                self.buffer
                    .extend_from_slice(&chunk.map_err(|it| ErrorKind::BadRequest.because(it))?);
                continue;
            }
            let line = self.buffer.split_to(end).freeze();
            match (line.trim_ascii().is_empty(), newline) {
                (false, _) => return Ok(Some(line)),
                (true, None) => return Ok(None),
                (true, Some(_)) => searched = 0,
            }
        }
    }
}
