//! A stand-in for Schema Registry, written from its published HTTP API. It checks no compatibility.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use serde_json::json;
use weir_formats::{MemoryRegistry, Registry as _, RegistryError, SchemaText};

use crate::StandIn;

/// It serves until it is dropped.
pub struct Registry {
    pub url: String,
    pub schemas: Arc<MemoryRegistry>,
    is_down: Arc<AtomicBool>,
    _server: StandIn,
}

type Schemas = State<Arc<MemoryRegistry>>;

impl Registry {
    pub fn start() -> Result<Self> {
        let schemas = Arc::<MemoryRegistry>::default();
        let is_down = Arc::<AtomicBool>::default();
        let routes = Router::new()
            .route("/schemas/ids/{id}", get(by_id))
            .route("/subjects/{subject}/versions", post(register))
            .route("/subjects/{subject}/versions/{version}", get(version))
            .layer(from_fn_with_state(is_down.clone(), unless_down))
            .with_state(schemas.clone());
        let server = StandIn::start(routes)?;
        Ok(Self { url: server.url.clone(), schemas, is_down, _server: server })
    }

    /// While it is down, it answers every request as a proxy in front of a dead server does.
    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::Relaxed);
    }
}

async fn unless_down(is_down: State<Arc<AtomicBool>>, request: Request, next: Next) -> Response {
    if is_down.load(Ordering::Relaxed) {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    next.run(request).await
}

async fn by_id(schemas: Schemas, Path(id): Path<u32>) -> Response {
    respond(schemas.by_id(id), 40403)
}

async fn version(schemas: Schemas, Path((subject, version)): Path<(String, String)>) -> Response {
    respond(schemas.version(&subject, version.parse().ok()), 40401)
}

async fn register(schemas: Schemas, subject: Path<String>, schema: Json<SchemaText>) -> Response {
    respond(schemas.register(&subject, &schema).map(|id| json!({ "id": id })), 40401)
}

fn respond(result: Result<impl Serialize, RegistryError>, not_found: u32) -> Response {
    match result {
        Ok(body) => Json(body).into_response(),
        Err(error) => {
            let body = json!({ "error_code": not_found, "message": error.to_string() });
            (StatusCode::NOT_FOUND, Json(body)).into_response()
        }
    }
}
