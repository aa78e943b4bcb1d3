//! Runs each query that reads topics on a thread of its own, for as long as it is being read.

use std::thread;

use axum::response::Response;
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use weir_query::{Ending, Error, ErrorKind, Push, Shape, Subscription};

use super::Caller;
use super::feed::Feed;
use crate::listen::STACK_BYTES;
use crate::server::Server;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Close {
    query_id: String,
}

pub async fn answer(caller: Caller, push: Box<Push>, shape: Shape) -> Result<Response, Error> {
    let server = caller.server.clone();
    let slot = server.pushes.take()?;
    let (feed, response) = caller.feed(shape);
    let (started, has_started) = oneshot::channel();
    let runtime = Handle::current();
    let run = move || {
        server.metrics.push_queries.inc();
        let state_limit = server.setup.limits.state_bytes;
        let last = match (server.setup.connect)().and_then(|kafka| push.start(kafka, state_limit)) {
            Ok(mut subscription) => {
                drop(started.send(Ok(())));
                let ending = follow(&mut subscription, &feed, &runtime);
                Ok(subscription.finish(&ending))
            }
            Err(error) => Err((started, error)),
        };
        // A client that learns of the end finds the slot free.
        server.metrics.push_queries.dec();
        drop(slot);
        match last {
            Ok(last) => feed.finish(last),
            Err((started, error)) => drop(started.send(Err(error))),
        }
    };
    let thread = thread::Builder::new().name("push".into()).stack_size(STACK_BYTES).spawn(run);
    thread.map_err(|error| ErrorKind::Unavailable.because(error))?;
    has_started.await.map_err(|error| ErrorKind::Internal.because(error))??;
    Ok(response)
}

fn follow(subscription: &mut Subscription, feed: &Feed, runtime: &Handle) -> Ending {
    let member = feed.caller.server.running.join(Some(subscription.id.clone()));
    loop {
        let mut sent = Ok(());
        let ending = subscription.step(&mut |chunk| {
            if sent.is_ok() {
                sent = runtime.block_on(feed.send(chunk));
            }
        });
        match (sent.and_then(|()| feed.check()).and(member.report(subscription.size())), ending) {
            (Err(error), _) => return Ending::Failed(error),
            (Ok(()), Some(ending)) => return ending,
            (Ok(()), None) if member.is_closed() => return Ending::Completed,
            (Ok(()), None) => subscription.wait(),
        }
    }
}

pub fn close(server: &Server, Close { query_id }: Close) -> Result<Response, Error> {
    server.running.close(&query_id).then(Response::default).ok_or_else(|| {
        ErrorKind::BadRequest.because(format_args!(
            "no push query `{query_id}` runs on this server; closing its connection also ends a query"
        ))
    })
}
