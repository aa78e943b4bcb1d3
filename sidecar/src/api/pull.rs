//! Answers pull queries on tables: at once if the result is short, and else as a stream.

use std::time::{Duration, Instant};

use axum::http::{HeaderName, Uri};
use axum::response::Response;
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::percent_decode_str;
use weir_query::{Error, ErrorKind, Lookup, Pull, Shape};

use super::Caller;
use super::feed::Feed;
use crate::server::{Server, blocking};

pub const ROWS_PATH: &str = "/v1/tables/";
/// How many changelog offsets behind the furthest standby was, if any answered.
const LAG_HEADER: HeaderName = HeaderName::from_static("weir-standby-lag");
/// A response is held back until it is this long or this late, so that a failure sets its status.
const HELD_BYTES: usize = 64 << 10;
const HELD_TIME: Duration = Duration::from_secs(1);
const PROBES_AT_ONCE: usize = 16;

/// The query for `/v1/tables/{name}/rows/{key}`.
pub fn by_key(server: &Server, uri: &Uri) -> Result<Pull, Error> {
    let bad = |message| ErrorKind::BadRequest.because(message);
    let segments =
        uri.path()[ROWS_PATH.len()..].split('/').map(|it| percent_decode_str(it).decode_utf8());
    let segments =
        segments.collect::<Result<Vec<_>, _>>().map_err(|_| bad("the path is not UTF-8".into()))?;
    let (table, key) = match segments.as_slice() {
        [table, rows, key @ ..] if rows == "rows" => (table, key),
        _ => return Err(bad("the path is /v1/tables/{name}/rows/{key}".to_owned())),
    };
    let (mut from, mut to, mut max_lag) = (i64::MIN, i64::MAX, u64::MAX);
    for parameter in uri.query().into_iter().flat_map(|query| query.split_terminator('&')) {
        let read = match parameter.split_once('=') {
            Some(("from", value)) => value.parse().map(|it| from = it).ok(),
            Some(("to", value)) => value.parse().map(|it| to = it).ok(),
            Some(("maxLag", value)) => value.parse().map(|it| max_lag = it).ok(),
            _ => None,
        };
        read.ok_or_else(|| {
            bad(format!("`{parameter}`: give `from`, `to` or `maxLag` a whole number"))
        })?;
    }
    server.setup.host.catalog().look_up(Lookup { table, key, window_starts: from..=to, max_lag })
}

pub async fn answer(caller: Caller, mut pull: Pull) -> Result<Response, Error> {
    let (server, started) = (&*caller.server, Instant::now());
    let shape = pull.response().shape();
    // A lone row's status says whether there is one, so it always waits for the answer.
    let is_held = |pull: &mut Pull| {
        shape == Shape::Object
            || pull.response().waiting() < HELD_BYTES && started.elapsed() < HELD_TIME
    };
    while pull.next_read().is_some() && is_held(&mut pull) {
        pull = advance(server, pull).await?;
    }
    if let Some(error) = pull.failure() {
        return Err(error.clone());
    }
    let mut lag = pull.lag();
    let mut response = if pull.next_read().is_some() {
        let slot = server.scans.take()?;
        lag = lag.max(Box::pin(probe(server, &pull)).await?);
        // The caller is told of a standby now or never.
        if lag.is_none() {
            pull.refuse_standbys();
        }
        let (feed, response) = caller.feed(shape);
        tokio::spawn(async move {
            stream_rest(pull, feed).await;
            drop(slot);
        });
        response
    } else if shape == Shape::Object && pull.response().rows() == 0 {
        super::refusal(ErrorKind::NotFound.because("no row has this key"))
    } else {
        caller.reply(shape, pull.finish())
    };
    if let Some(lag) = lag {
        response.headers_mut().insert(LAG_HEADER, lag.into());
    }
    Ok(response)
}

/// Reads a page. A failure of the query is kept in it, to be the end of its response.
async fn advance(server: &Server, mut pull: Pull) -> Result<Pull, Error> {
    let Some(read) = pull.next_read() else { return Ok(pull) };
    let page = server.setup.peers.read(pull.table(), read).await;
    if page.as_ref().is_ok_and(|page| page.lag.is_some()) {
        server.metrics.standby_reads.inc();
    }
    match page {
        Err(error) => pull.fail(error),
        Ok(page) if pull.is_quick() => pull.accept(&page),
        Ok(page) => {
            let accept = move || {
                pull.accept(&page);
                Ok(pull)
            };
            return blocking(accept).await;
        }
    }
    Ok(pull)
}

/// Makes sure that the remaining partitions can be read, and gives the lag of the furthest standby.
async fn probe(server: &Server, pull: &Pull) -> Result<Option<u64>, Error> {
    let table = pull.table();
    let pages = stream::iter(pull.probes())
        .map(|read| async move { server.setup.peers.read(table, &read).await })
        .buffer_unordered(PROBES_AT_ONCE);
    pages.try_fold(None, |lag, page| async move { Ok(page.lag.max(lag)) }).await
}

async fn stream_rest(mut pull: Pull, feed: Feed) {
    while pull.next_read().is_some() {
        let chunk = pull.response().take();
        let sent = if chunk.is_empty() { Ok(()) } else { feed.send(chunk).await };
        if let Err(error) = sent.and_then(|()| feed.check()) {
            pull.fail(error);
        }
        pull = match advance(&feed.caller.server, pull).await {
            Ok(pull) => pull,
            Err(error) => return feed.finish(error.to_json().to_string().into()),
        };
    }
    feed.finish(pull.finish());
}
