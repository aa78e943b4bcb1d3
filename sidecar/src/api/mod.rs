//! The routes: who may call each, and which handler answers.

mod content;
mod feed;
mod inserts;
mod pull;
mod push;
mod select;
mod statements;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Body;
use axum::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, Request, StatusCode, Version};
use axum::response::{IntoResponse, Response};
use serde_json::json;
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
    DeadLetters,
    QueryStream,
    Query,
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
    (DEAD_LETTERS_PATH, Method::GET, Route::DeadLetters),
    ("/query-stream", Method::POST, Route::QueryStream),
    ("/query", Method::POST, Route::Query),
    ("/ksql", Method::POST, Route::Ksql),
    ("/close-query", Method::POST, Route::CloseQuery),
    ("/inserts-stream", Method::POST, Route::InsertsStream),
    ("/info", Method::GET, Route::Info),
    ("/openapi.json", Method::GET, Route::OpenApi),
    (tunnel::PATH, Method::GET, Route::Tunnel),
    ("/healthcheck", Method::GET, Route::Health),
    ("/healthz", Method::GET, Route::Health),
    ("/readyz", Method::GET, Route::Health),
    ("/metrics", Method::GET, Route::Metrics),
];

/// A request's caller, as a response that lasts needs to know it.
#[derive(Clone)]
struct Caller {
    server: Arc<Server>,
    grant: Grant,
    version: Version,
}

/// `proven` is set once a request shows a token.
pub async fn respond(
    server: Arc<Server>,
    request: Request<Content>,
    proven: Arc<AtomicBool>,
) -> Response {
    let started = Instant::now();
    let path = request.uri().path();
    let route =
        ROUTES.iter().find(|(it, ..)| path == *it || it.ends_with('/') && path.starts_with(it));
    let answer = async {
        let is_open = matches!(route, Some((.., Route::Health | Route::Metrics)));
        let grant = if is_open { Grant::OPEN } else { admit(&server, &request)? };
        proven.fetch_or(!is_open, Ordering::Relaxed);
        let Some((path, method, route)) = route else {
            return Err(ErrorKind::NotFound.because("no such route; /openapi.json lists them"));
        };
        if request.method() != method {
            return Err(ErrorKind::WrongMethod.because(format_args!("{path} takes only {method}")));
        }
        let caller = Caller { server: server.clone(), grant, version: request.version() };
        handle(*route, caller, request).await
    };
    let response = tokio::time::timeout(DEADLINE, answer).await.unwrap_or_else(|_| {
        let seconds = DEADLINE.as_secs();
        Err(ErrorKind::Unavailable
            .because(format_args!("the limit of {seconds} seconds has passed")))
    });
    let response = response.unwrap_or_else(refusal);
    let name = route.map_or("other", |(path, ..)| path);
    server.metrics.requests.with_label_values(&[name, response.status().as_str()]).inc();
    server.metrics.seconds.with_label_values(&[name]).observe(started.elapsed().as_secs_f64());
    response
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
    route: Route,
    caller: Caller,
    request: Request<Content>,
) -> Result<Response, Error> {
    let server = &caller.server;
    Ok(match route {
        Route::Rows => select::by_key(caller, request.uri()).await?,
        Route::DeadLetters => {
            let topic = request.uri().path()[DEAD_LETTERS_PATH.len()..].to_owned();
            let (slot, server) = (server.scans.take()?, caller.server);
            let read = move || {
                let (_slot, kafka) = (slot, (server.setup.connect)()?);
                server.setup.known.catalog().dead_letters(&topic, &*kafka.log)
            };
            Json(blocking(read).await?).into_response()
        }
        Route::QueryStream => {
            select::sql(caller, accepted_shape(&request)?, request.into_body()).await?
        }
        Route::Query => select::sql(caller, Shape::Tagged, request.into_body()).await?,
        Route::Ksql => statements::run(caller.server, request.into_body().json().await?).await?,
        Route::CloseQuery => push::close(server, request.into_body().json().await?)?,
        Route::InsertsStream => {
            Box::pin(inserts::stream(caller, accepted_shape(&request)?, request.into_body()))
                .await?
        }
        Route::Tunnel => {
            tunnel::accept(&server.setup.peers, request.map(drop), caller.grant).await?
        }
        Route::Info => Json(json!({"KsqlServerInfo": {
            "version": env!("CARGO_PKG_VERSION"),
            "kafkaClusterId": "",
            "ksqlServiceId": "weir",
            "serverStatus": "RUNNING",
        }}))
        .into_response(),
        Route::OpenApi => {
            ([(CONTENT_TYPE, JSON)], include_str!("../../openapi.json")).into_response()
        }
        Route::Health => {
            Json(json!({"isHealthy": true, "details": {}, "serverState": "READY"})).into_response()
        }
        Route::Metrics => {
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
