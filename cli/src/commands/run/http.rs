//! The HTTP API of a run, which takes DDL too.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;

use parking_lot::Mutex;
use weir_query::Catalog;

use super::Event;
use super::pipeline::Pipeline;

/// The catalog that requests see, which is replaced whole after each change.
pub type Published = Arc<Mutex<Arc<Catalog>>>;

struct Host {
    catalog: Published,
    events: Sender<Event>,
}

pub(super) fn serve(listener: TcpListener, pipeline: &Pipeline, events: Sender<Event>) {
    let host = Arc::new(Host { catalog: pipeline.published.clone(), events: events.clone() });
    let backend = pipeline.backend.clone();
    thread::spawn(move || {
        weir_sidecar::embed(listener, backend.log, backend.registry, host)
            .or_else(|error| events.send(Event::Failed(error)))
    });
}

impl weir_sidecar::Host for Host {
    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.lock().clone()
    }

    fn define(&self, statement: &str) -> Result<(), String> {
        let (reply, outcome) = mpsc::channel();
        // If the queries have stopped, the reply's sender is dropped with the event.
        self.events.send(Event::Define(statement.to_owned(), reply)).ok();
        outcome.recv().unwrap_or_else(|_| Err("weir run is stopping".to_owned()))
    }
}
