//! `/inserts-stream`: a line that names the target, then a row a line, each acknowledged.

use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use weir_query::{Error, Inserter, Shape};

use super::content::{Content, parse_json};
use super::feed::Feed;
use super::{Caller, check_inserts_allowed};
use crate::server::blocking;

#[derive(Deserialize)]
struct Opening {
    target: String,
}

pub async fn stream(caller: Caller, shape: Shape, mut lines: Content) -> Result<Response, Error> {
    let server = caller.server.clone();
    check_inserts_allowed(&server)?;
    let slot = server.inserts.take()?;
    let Opening { target } = parse_json(&lines.line().await?.unwrap_or_default())?;
    let open = move || server.setup.known.catalog().inserter(&target, (server.setup.connect)()?);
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
    mut lines: Content,
    acks: &mut Acks,
    feed: &Feed,
) -> Result<(), Error> {
    while let Some(line) = lines.line().await? {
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
