//! The routes: who may call each, and which handler answers.

mod content;
mod feed;
mod inserts;
mod pull;
mod push;
mod select;
mod statements;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, Request, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use weir_query::{Error, ErrorKind, Shape};

pub use self::content::Content;
use crate::peers::tunnel;
use crate::server::{Server, blocking};
use crate::token::Grant;

/// How long a request may take to arrive and for its response to begin.
const DEADLINE: Duration = Duration::from_secs(30);

const DEAD_LETTERS_PATH: &str = "/v1/dead-letters/";

const JSON: &str = "application/json";
const DELIMITED: &str = "application/vnd.ksqlapi.delimited.v1";
const KSQL_JSON: &str = "application/vnd.ksql.v1+json";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Rows,
    QueryStream,
    Query,
    Other(Service),
}

/// A route that takes no query.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Service {
    DeadLetters,
    Ksql,
    CloseQuery,
    InsertsStream,
    Info,
    OpenApi,
    Tunnel,
    Health,
    Metrics,
}

/// A path that ends in a slash is a prefix.
static ROUTES: [(&str, Method, Route); 14] = [
    (select::ROWS_PATH, Method::GET, Route::Rows),
    (DEAD_LETTERS_PATH, Method::GET, Route::Other(Service::DeadLetters)),
    ("/query-stream", Method::POST, Route::QueryStream),
    ("/query", Method::POST, Route::Query),
    ("/ksql", Method::POST, Route::Other(Service::Ksql)),
    ("/close-query", Method::POST, Route::Other(Service::CloseQuery)),
    ("/inserts-stream", Method::POST, Route::Other(Service::InsertsStream)),
    ("/info", Method::GET, Route::Other(Service::Info)),
    ("/openapi.json", Method::GET, Route::Other(Service::OpenApi)),
    (tunnel::PATH, Method::GET, Route::Other(Service::Tunnel)),
    ("/healthcheck", Method::GET, Route::Other(Service::Health)),
    ("/healthz", Method::GET, Route::Other(Service::Health)),
    ("/readyz", Method::GET, Route::Other(Service::Health)),
    ("/metrics", Method::GET, Route::Other(Service::Metrics)),
];

/// A request's caller, as a response that lasts needs to know it.
#[derive(Clone)]
struct Caller {
    server: Arc<Server>,
    grant: Grant,
    version: Version,
}

/// What a request asks, with no more of it than that needs. hyper can use its buffer again once the
/// head is dropped, and must otherwise make another.
enum Asked {
    /// Its path and parameters.
    Rows(String),
    Sql(Shape, Content),
    Other(Service, Box<Request<Content>>),
}

/// `proven` is set once a request shows a token.
pub fn respond(
    server: &Arc<Server>,
    request: Request<Content>,
    proven: &AtomicBool,
) -> impl Future<Output = Result<Response, Infallible>> + use<> {
    let (started, path) = (Instant::now(), request.uri().path());
    let route =
        ROUTES.iter().position(|(it, ..)| path == *it || it.ends_with('/') && path.starts_with(it));
    let (received, server) = (receive(server, route, request, proven), server.clone());
    async move {
        let answer = pin!(async {
            match received? {
                (caller, Asked::Rows(target)) => select::by_key(&caller, &target).await,
                (caller, Asked::Sql(shape, body)) => select::sql(&caller, shape, body).await,
                (caller, Asked::Other(route, it)) => Box::pin(handle(route, caller, *it)).await,
            }
        });
        let response = timeout_at(started + DEADLINE, answer).await.unwrap_or_else(|_| {
            let seconds = DEADLINE.as_secs();
            Err(ErrorKind::Unavailable
                .because(format_args!("the limit of {seconds} seconds has passed")))
        });
        let response = response.unwrap_or_else(refusal);
        server.metrics.count(route, response.status(), started.elapsed());
        Ok(response)
    }
}

/// The paths that name the routes, in order.
pub fn paths() -> impl Iterator<Item = &'static str> {
    ROUTES.iter().map(|(path, ..)| *path)
}

fn receive(
    server: &Arc<Server>,
    route: Option<usize>,
    request: Request<Content>,
    proven: &AtomicBool,
) -> Result<(Caller, Asked), Error> {
    let route = route.map(|index| &ROUTES[index]);
    let is_open = matches!(route, Some((.., Route::Other(Service::Health | Service::Metrics))));
    let grant = if is_open { Grant::OPEN } else { admit(server, &request)? };
    proven.fetch_or(!is_open, Ordering::Relaxed);
    let Some((path, method, route)) = route else {
        return Err(ErrorKind::NotFound.because("no such route; /openapi.json lists them"));
    };
    if request.method() != method {
        return Err(ErrorKind::WrongMethod.because(format_args!("{path} takes only {method}")));
    }
    let caller = Caller { server: server.clone(), grant, version: request.version() };
    let asked = match *route {
        Route::Rows => {
            Asked::Rows(request.uri().path_and_query().map_or(*path, |it| it.as_str()).to_owned())
        }
        Route::QueryStream => Asked::Sql(accepted_shape(&request)?, request.into_body()),
        Route::Query => Asked::Sql(Shape::Tagged, request.into_body()),
        Route::Other(route) => Asked::Other(route, request.into()),
    };
    Ok((caller, asked))
}

fn admit(server: &Server, request: &Request<Content>) -> Result<Grant, Error> {
    match &server.setup.tokens {
        Some(tokens) => tokens.check(request.headers().get(AUTHORIZATION)),
        // Without a token, any web page that the user opens could send statements to this port.
        None if request.headers().contains_key(ORIGIN) => Err(ErrorKind::Forbidden
            .because("a server without a token refuses requests from web pages")),
        None => Ok(Grant::OPEN),
    }
}

async fn handle(
    route: Service,
    caller: Caller,
    request: Request<Content>,
) -> Result<Response, Error> {
    let server = &caller.server;
    Ok(match route {
        Service::DeadLetters => {
            let topic = request.uri().path()[DEAD_LETTERS_PATH.len()..].to_owned();
            let (slot, server) = (server.scans.take()?, caller.server);
            let read = move || {
                let (_slot, kafka) = (slot, (server.setup.connect)()?);
                server.setup.known.catalog().dead_letters(&topic, &*kafka.log)
            };
            Json(blocking(read).await?).into_response()
        }
        Service::Ksql => statements::run(caller.server, request.into_body().json().await?).await?,
        Service::CloseQuery => push::close(server, request.into_body().json().await?)?,
        Service::InsertsStream => {
            inserts::stream(caller, accepted_shape(&request)?, request.into_body()).await?
        }
        Service::Tunnel => {
            tunnel::accept(&server.setup.peers, request.map(drop), caller.grant).await?
        }
        Service::Info => Json(json!({"KsqlServerInfo": {
            "version": env!("CARGO_PKG_VERSION"),
            "kafkaClusterId": "",
            "ksqlServiceId": "weir",
            "serverStatus": "RUNNING",
        }}))
        .into_response(),
        Service::OpenApi => {
            ([(CONTENT_TYPE, JSON)], include_str!("../../openapi.json")).into_response()
        }
        Service::Health => {
            Json(json!({"isHealthy": true, "details": {}, "serverState": "READY"})).into_response()
        }
        Service::Metrics => {
            let text = server.metrics.text().map_err(|error| ErrorKind::Internal.because(error))?;
            ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response()
        }
    })
}

/// The first shape in `Accept` that there is.
fn accepted_shape(request: &Request<Content>) -> Result<Shape, Error> {
    let Some(accept) = request.headers().get(ACCEPT) else { return Ok(Shape::Delimited) };
    let shape = |media: &str| match media.split(';').next()?.trim() {
        DELIMITED | "*/*" | "application/*" => Some(Shape::Delimited),
        JSON => Some(Shape::Array),
        KSQL_JSON => Some(Shape::Tagged),
        _ => None,
    };
    accept.to_str().unwrap_or_default().split(',').find_map(shape).ok_or_else(|| {
        ErrorKind::NotAcceptable.because(format_args!("accept {DELIMITED}, {JSON} or {KSQL_JSON}"))
    })
}

fn check_inserts_allowed(server: &Server) -> Result<(), Error> {
    server.setup.allows_inserts.then_some(()).ok_or_else(|| {
        ErrorKind::Forbidden.because(
            "inserts are off; set `gateway.allowInserts` in the KafkaConnection to allow them",
        )
    })
}

fn in_shape(shape: Shape, body: Body) -> Response {
    let mut response = Response::new(body);
    let media = if shape == Shape::Delimited { DELIMITED } else { JSON };
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media));
    response
}

fn refusal(error: Error) -> Response {
    let mut response = (status(&error), Json(error.to_json())).into_response();
    if error.kind == ErrorKind::Unauthorized {
        let challenge = HeaderValue::from_static(r#"Basic realm="weir""#);
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    response
}

fn status(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.kind.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}
