//! A response that is written as it is read, with little held in between.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::Version;
use axum::response::Response;
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use tokio::sync::mpsc::error::SendTimeoutError;
use tokio::sync::{mpsc, oneshot};
use weir_query::{Error, ErrorKind, Shape};

use super::{Caller, in_shape};

pub struct Feed {
    pub caller: Caller,
    chunks: mpsc::Sender<Vec<u8>>,
    /// Apart from the chunks, so that there is room for it when they are not being read.
    last: oneshot::Sender<Vec<u8>>,
}

impl Caller {
    /// A response that is whole already.
    pub fn reply(&self, shape: Shape, text: Vec<u8>) -> Response {
        if self.wants_lines(shape) {
            return self.stream(shape, stream::iter([text]));
        }
        in_shape(shape, text.into())
    }

    pub fn feed(self, shape: Shape) -> (Feed, Response) {
        let (chunks, mut receiver) = mpsc::channel(1);
        let (last, ending) = oneshot::channel();
        let ending = stream::once(ending).map(Result::unwrap_or_default);
        let response =
            self.stream(shape, stream::poll_fn(move |cx| receiver.poll_recv(cx)).chain(ending));
        (Feed { caller: self, chunks, last }, response)
    }

    /// Some clients parse each HTTP/2 frame as one JSON value.
    fn wants_lines(&self, shape: Shape) -> bool {
        shape == Shape::Delimited && self.version == Version::HTTP_2
    }

    fn stream(
        &self,
        shape: Shape,
        chunks: impl Stream<Item = Vec<u8>> + Send + 'static,
    ) -> Response {
        let by_line = self.wants_lines(shape);
        let frames = chunks.flat_map(move |chunk| {
            let mut rest = Bytes::from(chunk);
            stream::iter(std::iter::from_fn(move || {
                let newline = || rest.iter().position(|&byte| byte == b'\n');
                let end = by_line.then(newline).flatten().map_or(rest.len(), |at| at + 1);
                (end > 0).then(|| Ok::<_, Infallible>(rest.split_to(end)))
            }))
        });
        in_shape(shape, Body::from_stream(frames))
    }
}

impl Feed {
    /// Says why the response must end, if it must.
    pub fn check(&self) -> Result<(), Error> {
        if self.chunks.is_closed() {
            Err(gone())
        } else if self.caller.grant.is_revoked() {
            Err(ErrorKind::Unauthorized.because("the token has been revoked"))
        } else if *self.caller.server.stopping.borrow() {
            Err(ErrorKind::Unavailable.because("the server is stopping; send the request again"))
        } else {
            Ok(())
        }
    }

    /// Waits until the client has room for `chunk`.
    pub async fn send(&self, chunk: Vec<u8>) -> Result<(), Error> {
        let server = &self.caller.server;
        let patience = server.setup.limits.slow_reader();
        self.chunks.send_timeout(chunk, patience).await.map_err(|error| match error {
            SendTimeoutError::Closed(_) => gone(),
            SendTimeoutError::Timeout(_) => {
                server.metrics.slow_readers.inc();
                ErrorKind::TooSlow.because(format_args!(
                    "the response went unread for the limit of {} seconds; read faster, or ask for less",
                    patience.as_secs()
                ))
            }
        })
    }

    pub fn finish(self, last: Vec<u8>) {
        drop(self.last.send(last));
    }
}

fn gone() -> Error {
    ErrorKind::BadRequest.because("the client has gone")
}
