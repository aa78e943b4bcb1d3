//! Asks a ksqlDB server to list things. It sends nothing that changes the server.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::blocking::RequestBuilder;
use reqwest::{Certificate, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::text::Text;

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[group(id = "client")]
pub struct Options {
    /// Read what this ksqlDB server runs, in place of scripts
    #[arg(long, value_name = "URL")]
    server: Option<Url>,
    /// A file whose first line is USER:PASSWORD, or a bearer token
    #[arg(long, value_name = "FILE", requires = "server")]
    credentials_file: Option<PathBuf>,
    /// The certificate authority of an https server, in place of the system's
    #[arg(long, value_name = "FILE", requires = "server")]
    ca: Option<PathBuf>,
}

pub struct Client {
    http: reqwest::blocking::Client,
    url: Url,
    credentials: Option<String>,
}

impl Options {
    pub fn client(&self) -> Result<Option<Client>> {
        let Some(url) = self.server.clone() else { return Ok(None) };
        let http = reqwest::blocking::Client::builder().no_proxy().timeout(TIMEOUT);
        let http = match (&self.ca, url.scheme()) {
            (Some(ca), _) => http
                .tls_certs_only(Certificate::from_pem_bundle(Text::read(ca)?.content.as_bytes())?),
            (None, "http") => http.tls_certs_only([]),
            (None, "https") => http,
            _ => bail!("--server takes an address such as http://ksqldb:8088"),
        };
        let file = self.credentials_file.as_deref().map(Text::read).transpose()?;
        let credentials =
            file.map(|it| it.content.lines().next().unwrap_or_default().trim().into());
        Ok(Some(Client { http: http.build()?, url, credentials }))
    }
}

impl Client {
    /// Without any credentials that the URL has.
    pub fn address(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn service_id(&self) -> Result<String> {
        let info = self.send(self.http.get(self.route("info")))?;
        self.field(&info["KsqlServerInfo"], "ksqlServiceId", "/info")
    }

    /// A field of the entity that answers `SHOW what`.
    pub fn show<T: DeserializeOwned>(&self, what: &str, field: &str) -> Result<T> {
        let statement = format!("SHOW {what};");
        let body = json!({"ksql": statement, "streamsProperties": {}});
        let entities = self.send(self.http.post(self.route("ksql")).json(&body))?;
        self.field(&entities[0], field, &statement)
    }

    /// A proxy may serve the API below a path.
    fn route(&self, name: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{name}", self.url.path().trim_end_matches('/')));
        url
    }

    fn field<T: DeserializeOwned>(&self, entity: &Value, name: &str, asked: &str) -> Result<T> {
        T::deserialize(&entity[name]).with_context(|| {
            format!("{} does not answer {asked} as ksqlDB does, in `{name}`", self.address())
        })
    }

    fn send(&self, request: RequestBuilder) -> Result<Value> {
        let request = match self.credentials.as_deref().map(|it| (it, it.split_once(':'))) {
            Some((_, Some((user, password)))) => request.basic_auth(user, Some(password)),
            Some((token, None)) => request.bearer_auth(token),
            None => request,
        };
        let address = self.address();
        let response = request.header("Accept", "application/vnd.ksql.v1+json").send();
        let response = response.map_err(reqwest::Error::without_url);
        let response = response.with_context(|| format!("no answer from {address}"))?;
        let status = response.status();
        match (status, response.json::<Value>().map_err(reqwest::Error::without_url)) {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                bail!("{address} answered {status}; give valid credentials with --credentials-file")
            }
            (_, body) if status.is_success() => {
                body.with_context(|| format!("{address} sent no JSON"))
            }
            (_, body) => {
                let body = body.unwrap_or_default();
                let reason = body["message"].as_str().unwrap_or("it gave no reason");
                bail!("{address} answered {status}: {}", reason.replace(char::is_control, " "))
            }
        }
    }
}
