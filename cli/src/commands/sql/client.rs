//! Sends statements to the HTTP API, with the settings and variables that came before them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{Certificate, Response, Url};
use serde_json::{Value, json};
use weir_cases::Json;
use weir_formats::NoRegistry;
use weir_sql::{Session, Statement};

use super::printer::{Printer, Style};
use crate::commands::Offline;
use crate::text::Text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(id = "server")]
pub struct Options {
    /// The address of `weir run`, a gateway or a sidecar
    #[arg(long, env = "WEIR_URL", default_value = "http://127.0.0.1:8088")]
    url: Url,
    /// A file whose first line is the token
    #[arg(long, env = "WEIR_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The certificate authority of an https address, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

/// What the server said against a statement.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0["message"].as_str().unwrap_or("the server gave no reason").replace(char::is_control, " "))]
pub struct Refusal(Value);

pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: Option<String>,
    /// The server keeps nothing between requests.
    session: Session,
}

impl Client {
    pub fn new(options: &Options) -> Result<Self> {
        let mut http = reqwest::Client::builder().no_proxy().connect_timeout(CONNECT_TIMEOUT);
        if let Some(ca) = &options.ca {
            http = http
                .tls_certs_only(Certificate::from_pem_bundle(Text::read(ca)?.content.as_bytes())?);
        } else if options.url.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        let token = options.token_file.as_deref().map(Text::read).transpose()?;
        let token =
            token.map(|file| file.content.lines().next().unwrap_or_default().trim().to_owned());
        Ok(Self {
            http: http.build()?,
            url: options.url.clone(),
            token,
            session: Session::default(),
        })
    }

    /// Runs a statement here if it only sets something, and returns whether it did.
    pub fn remember(&mut self, statement: &Statement) -> Result<bool, weir_sql::Error> {
        let verb = statement.text().split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let is_setting = matches!(&*verb.to_uppercase(), "SET" | "UNSET" | "DEFINE" | "UNDEFINE");
        if is_setting {
            self.session.execute(statement, &Offline(std::sync::Arc::new(NoRegistry)))?;
        }
        Ok(is_setting)
    }

    /// The entities that answer a statement other than SELECT.
    pub async fn execute(&self, sql: &str) -> Result<Vec<Value>> {
        Ok(self.post("/ksql", sql).await?.json().await?)
    }

    /// Prints rows as they arrive.
    pub async fn select(&self, sql: &str, style: Style) -> Result<()> {
        let mut response = self.post("/query-stream", sql).await?;
        let (mut pending, mut printer) = (Vec::new(), None);
        while let Some(chunk) = response.chunk().await.context("the answer broke off")? {
            let whole = chunk
                .iter()
                .rposition(|&byte| byte == b'\n')
                .map_or(0, |at| pending.len() + at + 1);
            pending.extend_from_slice(&chunk);
            let (mut rows, mut refusal) = (Vec::new(), None);
            for element in
                serde_json::Deserializer::from_slice(&pending[..whole]).into_iter::<Json>()
            {
                match element? {
                    Json::Array(row) => rows.push(row),
                    other => match other.get("columnNames") {
                        Some(Json::Array(names)) => {
                            printer = Some(Printer::new(style, names.iter().map(Json::text)))
                        }
                        _ => {
                            refusal = other
                                .get("message")
                                .map(|it| Refusal(json!({"message": it.text()})))
                        }
                    },
                }
            }
            pending.drain(..whole);
            printer.iter_mut().try_for_each(|printer| printer.print(&rows))?;
            refusal.map_or(Ok(()), Err)?;
        }
        printer.context("the answer has no header")?.finish()
    }

    /// The names of streams, tables, their columns, and functions.
    pub async fn names(&self) -> Result<Vec<String>> {
        fn gather(value: &Value, names: &mut Vec<String>) {
            names.extend(value["name"].as_str().map(str::to_owned));
            let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
            fields.chain(value.as_array().into_iter().flatten()).for_each(|it| gather(it, names));
        }
        let mut names = Vec::new();
        let entities = self.execute("DESCRIBE STREAMS; DESCRIBE TABLES; SHOW FUNCTIONS;").await?;
        gather(&entities.into(), &mut names);
        Ok(names)
    }

    async fn post(&self, path: &str, sql: &str) -> Result<Response> {
        let body = json!({
            "sql": sql, "properties": self.session.properties(), "sessionVariables": self.session.variables()
        });
        let mut request = self.http.post(self.url.join(path)?).json(&body);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let address = self.url.origin().ascii_serialization();
        let response = request.send().await.map_err(reqwest::Error::without_url).with_context(|| {
            format!("no answer from {address}; start `weir run`, forward a gateway's port, or give --url")
        })?;
        match response.status() {
            status if status.is_success() => Ok(response),
            reqwest::StatusCode::UNAUTHORIZED => {
                anyhow::bail!("{address} needs a valid token; give --token-file")
            }
            status => Err(Refusal(
                response.json().await.with_context(|| format!("{address} answered {status}"))?,
            )
            .into()),
        }
    }
}
