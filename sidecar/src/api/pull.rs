//! Answers pull queries on tables: at once if the result is short, and else as a stream.

use std::time::{Duration, Instant};

use axum::http::HeaderName;
use axum::response::Response;
use futures::{StreamExt, TryStreamExt, stream};
use weir_query::{Error, ErrorKind, Page, Pull, Shape};

use super::Caller;
use super::feed::Feed;
use crate::peers::route::fetch;
use crate::running::Member;
use crate::server::{Server, blocking};

/// How many changelog offsets behind the furthest standby was, if any answered.
const LAG_HEADER: HeaderName = HeaderName::from_static("weir-standby-lag");
/// A response is held back until it is this long or this late, so that a failure sets its status.
const HELD_BYTES: usize = 64 << 10;
const HELD_TIME: Duration = Duration::from_secs(1);
/// One that has nothing to show until its end is held for longer.
const SUMMARY_HELD_TIME: Duration = Duration::from_secs(20);
const PROBES_AT_ONCE: usize = 16;

pub async fn answer(caller: &Caller, mut pull: Pull) -> Result<Response, Error> {
    let (server, started) = (&*caller.server, Instant::now());
    // One page is all that most take.
    if pull.is_quick() {
        let page = read_page(server, &mut pull).await;
        pull.advance(page.as_ref());
    }
    if pull.is_done() { whole(caller, pull) } else { Box::pin(hold(caller, pull, started)).await }
}

/// Reads on, until the response is whole or should wait no longer.
async fn hold(caller: &Caller, mut pull: Pull, started: Instant) -> Result<Response, Error> {
    let (server, shape) = (&*caller.server, pull.response().shape());
    let member = pull.summarizes().then(|| server.running.join(None));
    let held_time = match shape {
        // A lone row's status says whether there is one, so it always waits for the answer.
        Shape::Object => Duration::MAX,
        _ if pull.summarizes() => SUMMARY_HELD_TIME,
        _ => HELD_TIME,
    };
    let mut slot = None;
    while !pull.is_done() {
        let (is_full, elapsed) = (pull.response().waiting() >= HELD_BYTES, started.elapsed());
        if slot.is_none() && (is_full || elapsed >= HELD_TIME) {
            slot = Some(server.scans.take()?);
        }
        if is_full || elapsed >= held_time {
            return begin_stream(caller, pull, member, slot).await;
        }
        pull = advance(server, pull, member.as_ref()).await?;
    }
    whole(caller, pull)
}

fn whole(caller: &Caller, mut pull: Pull) -> Result<Response, Error> {
    if let Some(error) = pull.failure() {
        return Err(error.clone());
    }
    let (shape, lag) = (pull.response().shape(), pull.lag());
    let response = match no_row(&mut pull) {
        Some(error) => super::refusal(error),
        None => caller.reply(shape, pull.finish()),
    };
    Ok(with_lag(response, lag))
}

/// The refusal of a query for a lone row that has found none.
fn no_row(pull: &mut Pull) -> Option<Error> {
    let response = pull.response();
    let is_missing = response.shape() == Shape::Object && response.rows() == 0;
    is_missing.then(|| ErrorKind::NotFound.because("no row has this key"))
}

/// The page that it needs next, if any. A failure is kept in it, to be the end of its response.
async fn read_page(server: &Server, pull: &mut Pull) -> Option<Page> {
    let (table, read) = pull.next_read()?;
    let page = fetch(server, table, read).await.map_err(|error| pull.fail(error)).ok()?;
    if page.lag.is_some() {
        server.metrics.standby_reads.inc();
    }
    Some(page)
}

/// Reads a page, or writes more of what was read.
async fn advance(server: &Server, mut pull: Pull, member: Option<&Member>) -> Result<Pull, Error> {
    let page = read_page(server, &mut pull).await;
    if pull.is_quick() {
        pull.advance(page.as_ref());
    } else {
        let advance = move || {
            pull.advance(page.as_ref());
            Ok(pull)
        };
        pull = blocking(advance).await?;
    }
    if let Some(Err(error)) = member.map(|member| member.report(pull.size())) {
        pull.fail(error);
    }
    Ok(pull)
}

/// First makes sure that the remaining partitions can be read. `slot` is held to the end.
async fn begin_stream(
    caller: &Caller,
    mut pull: Pull,
    member: Option<Member>,
    slot: impl Send + 'static,
) -> Result<Response, Error> {
    let (table, lag) = (pull.table().clone(), pull.lag());
    let table = &table;
    let pages = stream::iter(pull.probes())
        .map(|read| async move { fetch(&caller.server, &mut table.clone(), &read).await })
        .buffer_unordered(PROBES_AT_ONCE);
    let lag = pages.try_fold(lag, |lag, page| async move { Ok(page.lag.max(lag)) }).await?;
    // The caller is told of a standby now or never.
    if lag.is_none() {
        pull.refuse_standbys();
    }
    let (feed, response) = caller.clone().feed(pull.response().shape());
    tokio::spawn(async move {
        let last = stream_rest(pull, member, &feed).await;
        drop(slot);
        feed.finish(last.unwrap_or_else(|error| error.to_json().to_string().into()));
    });
    Ok(with_lag(response, lag))
}

/// Gives the end of the response.
async fn stream_rest(
    mut pull: Pull,
    member: Option<Member>,
    feed: &Feed,
) -> Result<Vec<u8>, Error> {
    while !pull.is_done() {
        let chunk = pull.response().take();
        let sent = if chunk.is_empty() { Ok(()) } else { feed.send(chunk).await };
        match sent.and_then(|()| feed.check()) {
            Ok(()) => pull = advance(&feed.caller.server, pull, member.as_ref()).await?,
            Err(error) => pull.fail(error),
        }
    }
    Ok(pull.finish())
}

fn with_lag(mut response: Response, lag: Option<u64>) -> Response {
    if let Some(lag) = lag {
        response.headers_mut().insert(LAG_HEADER, lag.into());
    }
    response
}
