//! Schema Registry over its HTTP API.

use std::collections::HashMap;
use std::error::Error;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::blocking::Client;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Certificate, Identity, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_formats::{Registered, Registry, RegistryError, SchemaText};
use weir_types::limits;

use crate::Tls;
use crate::connection::read;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const TIMEOUT: Duration = Duration::from_secs(5);

/// Credentials are paths of files, which are read for each request, so they can rotate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RegistrySettings {
    pub url: String,
    pub basic_auth: Option<BasicAuth>,
    pub bearer_token_file: Option<PathBuf>,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BasicAuth {
    pub username_file: PathBuf,
    pub password_file: PathBuf,
}

/// Requests are rare, so it keeps no connection and no thread between them.
pub struct RegistryClient {
    url: Url,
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

type Failure = Box<dyn Error + Send + Sync>;

impl RegistryClient {
    pub fn new(settings: &RegistrySettings) -> Result<Self, RegistryError> {
        let is_usable =
            |url: &Url| matches!(url.scheme(), "http" | "https") && !url.authority().contains('@');
        let url = Url::parse(&settings.url).ok().filter(is_usable).ok_or_else(|| {
            RegistryError::Unavailable(
                "its URL must be http or https, with no credentials in it".into(),
            )
        })?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider();
        // It fails only if the process has a provider already.
        _ = provider.install_default();
        Ok(Self { url, settings: settings.clone(), schemas: Mutex::default() })
    }

    /// Only the registry's own word makes an error final. Anything else may pass.
    fn ask<T: DeserializeOwned>(
        &self,
        path: &[&str],
        schema: Option<&SchemaText>,
        what: &str,
    ) -> Result<T, RegistryError> {
        // The blocking client must not run on a thread of an asynchronous runtime.
        let sent = std::thread::scope(|scope| scope.spawn(|| self.send(path, schema)).join());
        let (status, body) = sent.expect("a request does not panic").map_err(|failure| {
            let causes =
                std::iter::successors(Some(&*failure as &dyn Error), |&error| error.source());
            RegistryError::Unavailable(
                causes.map(ToString::to_string).collect::<Vec<_>>().join(": "),
            )
        })?;
        let unavailable = || {
            RegistryError::Unavailable(format!(
                "{} answered {status}, not with the {what}",
                self.url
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

    fn send(
        &self,
        path: &[&str],
        schema: Option<&SchemaText>,
    ) -> Result<(StatusCode, Vec<u8>), Failure> {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        let client = self.client()?;
        let mut request = match schema {
            Some(schema) => client.post(url).header(CONTENT_TYPE, MEDIA_TYPE).json(schema),
            None => client.get(url),
        };
        if let Some(BasicAuth { username_file, password_file }) = &self.settings.basic_auth {
            request = request.basic_auth(read(username_file)?, Some(read(password_file)?));
        } else if let Some(token_file) = &self.settings.bearer_token_file {
            request = request.bearer_auth(read(token_file)?);
        }
        let response = request.header(ACCEPT, MEDIA_TYPE).timeout(TIMEOUT).send()?;
        let (status, mut body) = (response.status(), Vec::new());
        if response.take(limits::RECORD_BYTES as u64).read_to_end(&mut body)?
            == limits::RECORD_BYTES
        {
            return Err(
                format!("its answer is past the limit of {} bytes", limits::RECORD_BYTES).into()
            );
        }
        Ok((status, body))
    }

    fn client(&self) -> Result<Client, Failure> {
        // A redirect could take the credentials elsewhere.
        let mut builder = Client::builder().redirect(redirect::Policy::none());
        let Tls { ca, certificate, key } = self.settings.tls.clone().unwrap_or_default();
        if let Some(ca) = ca {
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(read(&ca)?.as_bytes())?);
        } else if self.url.scheme() == "http" {
            // Spares loading the system's authorities.
            builder = builder.tls_certs_only([]);
        }
        if let (Some(certificate), Some(key)) = (certificate, key) {
            let pem = format!("{}\n{}", read(&certificate)?, read(&key)?);
            builder = builder.identity(Identity::from_pem(pem.as_bytes())?);
        }
        Ok(builder.build()?)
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
