//! Compiles a query against the catalog, and again if its workers show the catalog to be old.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use axum::response::Response;
use percent_encoding::percent_decode_str;
use weir_query::{Error, ErrorKind, Lookup, Request, Select, Shape};

use super::{Caller, Content, pull, push};
use crate::peers::news;
use crate::server::{Server, blocking};

pub const ROWS_PATH: &str = "/v1/tables/";

/// What `/v1/tables/{name}/rows/{key}` asks for.
struct RowsPath<'a> {
    table: Cow<'a, str>,
    key: Vec<Cow<'a, str>>,
    window_starts: RangeInclusive<i64>,
    max_lag: u64,
}

impl<'a> RowsPath<'a> {
    /// `target` is a path that starts with [`ROWS_PATH`], and perhaps parameters.
    fn parse(target: &'a str) -> Result<Self, Error> {
        let bad = |message: &str| ErrorKind::BadRequest.because(message);
        let decode = |segment| {
            percent_decode_str(segment).decode_utf8().map_err(|_| bad("the path is not UTF-8"))
        };
        let (path, parameters) = target.split_once('?').unwrap_or((target, ""));
        let mut segments = path[ROWS_PATH.len()..].split('/');
        let (Some(table), Some("rows")) = (segments.next(), segments.next()) else {
            return Err(bad("the path is /v1/tables/{name}/rows/{key}"));
        };
        let (mut from, mut to, mut max_lag) = (i64::MIN, i64::MAX, u64::MAX);
        for parameter in parameters.split_terminator('&') {
            let read = match parameter.split_once('=') {
                Some(("from", value)) => value.parse().map(|it| from = it).ok(),
                Some(("to", value)) => value.parse().map(|it| to = it).ok(),
                Some(("maxLag", value)) => value.parse().map(|it| max_lag = it).ok(),
                _ => None,
            };
            read.ok_or_else(|| {
                bad(&format!("`{parameter}`: give `from`, `to` or `maxLag` a whole number"))
            })?;
        }
        let key = segments.map(decode).collect::<Result<_, _>>()?;
        Ok(Self { table: decode(table)?, key, window_starts: from..=to, max_lag })
    }

    fn lookup(&self) -> Lookup<'_, Cow<'a, str>> {
        let (window_starts, max_lag) = (self.window_starts.clone(), self.max_lag);
        Lookup { table: &self.table, key: &self.key, window_starts, max_lag }
    }
}

pub async fn by_key(caller: &Caller, target: &str) -> Result<Response, Error> {
    let path = RowsPath::parse(target)?;
    let (lookup, known) = (path.lookup(), &caller.server.setup.known);
    loop {
        let catalog = known.catalog();
        let pull = match catalog.look_up(&lookup) {
            Ok(pull) => pull,
            Err(_) => {
                let name = catalog.relation(lookup.table)?.name.clone();
                Box::pin(news::refresh(&caller.server, &[name])).await;
                known.catalog().look_up(&lookup)?
            }
        };
        match pull::answer(caller, pull).await {
            Err(error) if error.kind == ErrorKind::Changed => {}
            answer => return answer,
        }
    }
}

/// `/query` and `/query-stream`.
pub async fn sql(caller: &Caller, shape: Shape, body: Content) -> Result<Response, Error> {
    let (server, request) = (&*caller.server, Arc::new(body.json::<Request>().await?));
    loop {
        let select = match compile(server, &request, shape).await {
            // Workers check a pull query's stamp. Nothing would check anything else.
            Ok(Select::Pull(pull)) => Select::Pull(pull),
            _ => Box::pin(compile_afresh(server, &request, shape)).await?,
        };
        match select {
            Select::Push(push) => return Box::pin(push::answer(caller.clone(), push, shape)).await,
            Select::Pull(pull) => match pull::answer(caller, *pull).await {
                Err(error) if error.kind == ErrorKind::Changed => {}
                answer => return answer,
            },
        }
    }
}

async fn compile(server: &Server, request: &Arc<Request>, shape: Shape) -> Result<Select, Error> {
    let catalog = server.setup.known.catalog();
    if request.is_quick() {
        return catalog.select(request, shape);
    }
    let request = request.clone();
    Box::pin(blocking(move || catalog.select(&request, shape))).await
}

async fn compile_afresh(
    server: &Server,
    request: &Arc<Request>,
    shape: Shape,
) -> Result<Select, Error> {
    let parsed = request.clone();
    news::refresh(server, &blocking(move || Ok(parsed.reads())).await?).await;
    compile(server, request, shape).await
}
