//! `/ksql`: every statement but a query.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use weir_query::{Catalog, Error, ErrorKind, Kafka, Request, Surroundings};

use super::{check_inserts_allowed, status};
use crate::server::{Server, blocking};

pub async fn run(server: Arc<Server>, request: Request) -> Result<Response, Error> {
    Ok(match blocking(move || Ok(weir_query::run_statements(&request, &*server))).await? {
        Ok(entities) => Json(entities).into_response(),
        Err(failure) => (status(&failure.error), Json(failure.to_json())).into_response(),
    })
}

impl Surroundings for Server {
    fn catalog(&self) -> Arc<Catalog> {
        self.setup.known.catalog()
    }

    fn kafka(&self) -> Result<Kafka, Error> {
        (self.setup.connect)()
    }

    fn define(&self, statement: &str) -> Result<(), Error> {
        let defined = self.setup.known.host.define(statement);
        defined.map_err(|reason| ErrorKind::BadStatement.because(reason))
    }

    fn check_inserts_allowed(&self) -> Result<(), Error> {
        check_inserts_allowed(self)
    }
}
