//! Schema Registry over its HTTP API.

use std::collections::HashMap;
use std::path::PathBuf;

use parking_lot::Mutex;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_formats::{Registered, Registry, RegistryError, SchemaText};

use crate::connection::read;
use crate::http::{Failure, Server};
use crate::{Login, Tls};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";

/// Credentials are paths of files, which are read for each request, so they can rotate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RegistrySettings {
    pub url: String,
    pub basic_auth: Option<Login>,
    pub bearer_token_file: Option<PathBuf>,
    pub tls: Option<Tls>,
}

pub struct RegistryClient {
    server: Server,
    settings: RegistrySettings,
    /// An id never changes its schema.
    schemas: Mutex<HashMap<u32, SchemaText>>,
}

/// The body of the registry's own errors, which a proxy in front of it does not send.
#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
    message: String,
}

impl RegistryClient {
    pub fn new(settings: &RegistrySettings) -> Result<Self, RegistryError> {
        let server = Server::new(&settings.url, settings.tls.as_ref());
        let server = server.map_err(RegistryError::Unavailable)?;
        Ok(Self { server, settings: settings.clone(), schemas: Mutex::default() })
    }

    /// Only the registry's own word makes an error final. Anything else may pass.
    fn ask<T: DeserializeOwned>(
        &self,
        path: &[&str],
        schema: Option<&SchemaText>,
        what: &str,
    ) -> Result<T, RegistryError> {
        let answer = self.server.ask(|client| self.request(client, path, schema));
        let (status, body) = answer.map_err(RegistryError::Unavailable)?;
        let unavailable = || {
            RegistryError::Unavailable(format!(
                "{} answered {status}, not with the {what}",
                self.server.url
            ))
        };
        match (status.as_u16(), serde_json::from_slice(&body)) {
            (200, _) => serde_json::from_slice(&body).map_err(|_| unavailable()),
            (401 | 403, _) => Err(RegistryError::Denied(format!("{status} for the {what}"))),
            (404, Ok(Refusal { error_code: 40401..=40403, .. })) => {
                Err(RegistryError::NotFound(what.into()))
            }
            (409 | 422, Ok(Refusal { message, .. })) if schema.is_some() => {
                Err(RegistryError::Incompatible(format!(
                    "Schema Registry refused the {what}: {message}"
                )))
            }
            _ => Err(unavailable()),
        }
    }

    fn request(
        &self,
        client: &Client,
        path: &[&str],
        schema: Option<&SchemaText>,
    ) -> Result<RequestBuilder, Failure> {
        let mut url = self.server.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        let mut request = match schema {
            Some(schema) => client.post(url).header(CONTENT_TYPE, MEDIA_TYPE).json(schema),
            None => client.get(url),
        };
        if let Some(Login { username, password_file }) = &self.settings.basic_auth {
            request = request.basic_auth(username.read()?, Some(read(password_file)?));
        } else if let Some(token_file) = &self.settings.bearer_token_file {
            request = request.bearer_auth(read(token_file)?);
        }
        Ok(request.header(ACCEPT, MEDIA_TYPE))
    }
}

impl Registry for RegistryClient {
    fn by_id(&self, id: u32) -> Result<SchemaText, RegistryError> {
        if let Some(schema) = self.schemas.lock().get(&id) {
            return Ok(schema.clone());
        }
        let what = format!("schema with id {id}");
        let schema: SchemaText = self.ask(&["schemas", "ids", &id.to_string()], None, &what)?;
        self.schemas.lock().insert(id, schema.clone());
        Ok(schema)
    }

    fn version(&self, subject: &str, version: Option<i32>) -> Result<Registered, RegistryError> {
        let version = version.map_or("latest".into(), |version| version.to_string());
        let what = format!("subject `{subject}` (version {version})");
        self.ask(&["subjects", subject, "versions", &version], None, &what)
    }

    fn register(&self, subject: &str, schema: &SchemaText) -> Result<u32, RegistryError> {
        #[derive(Deserialize)]
        struct Answer {
            id: u32,
        }
        let what = format!("schema for subject `{subject}`");
        let Answer { id } = self.ask(&["subjects", subject, "versions"], Some(schema), &what)?;
        Ok(id)
    }
}

#[cfg(test)]
mod tests;
