//! A request's body, read within its limit.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use hyper::body::{Body, Incoming};
use serde::de::DeserializeOwned;
use weir_query::{Error, ErrorKind};

/// The largest request, or line of an insert stream.
const REQUEST_BYTES: usize = 1 << 20;
/// How long the unwanted rest of a body is read for.
const LINGER: Duration = Duration::from_secs(2);
/// A body that is sent from a file may start with it.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Content {
    /// Absent once it has all arrived.
    rest: Option<Incoming>,
    buffer: BytesMut,
}

impl Content {
    pub fn new(body: Incoming) -> Self {
        Self { rest: Some(body).filter(|body| !body.is_end_stream()), buffer: BytesMut::new() }
    }

    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T, Error> {
        while self.fill().await? {
            check_size(self.buffer.len())?;
        }
        parse_json(&self.buffer)
    }

    /// The next line that is not blank. The last needs no newline.
    pub async fn line(&mut self) -> Result<Option<Bytes>, Error> {
        let mut searched = 0;
        loop {
            let newline = self.buffer[searched..].iter().position(|&byte| byte == b'\n');
            let end = newline.map_or(self.buffer.len(), |at| searched + at + 1);
            check_size(end)?;
            if newline.is_none() && self.fill().await? {
                searched = end;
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

    /// Adds to the buffer, unless there is no more.
    async fn fill(&mut self) -> Result<bool, Error> {
        let Some(body) = &mut self.rest else { return Ok(false) };
        match next_chunk(body).await {
            Some(chunk) => {
                self.buffer
                    .extend_from_slice(&chunk.map_err(|it| ErrorKind::BadRequest.because(it))?);
            }
            None => self.rest = None,
        }
        Ok(self.rest.is_some())
    }
}

/// A client that is refused while it is still writing would see a reset in place of the reason.
impl Drop for Content {
    fn drop(&mut self) {
        if let Some(mut body) = self.rest.take() {
            let discard = async move { while let Some(Ok(_)) = next_chunk(&mut body).await {} };
            tokio::spawn(tokio::time::timeout(LINGER, discard));
        }
    }
}

async fn next_chunk(body: &mut Incoming) -> Option<hyper::Result<Bytes>> {
    let frame = std::future::poll_fn(|cx| std::pin::Pin::new(&mut *body).poll_frame(cx)).await?;
    Some(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    serde_json::from_slice(bytes).map_err(|error| {
        ErrorKind::BadRequest.because(format_args!("the request is not the JSON expected: {error}"))
    })
}

fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > REQUEST_BYTES {
        let limit = REQUEST_BYTES >> 20;
        return Err(ErrorKind::TooLarge
            .because(format_args!("the request passes the limit of {limit} MiB")));
    }
    Ok(())
}
