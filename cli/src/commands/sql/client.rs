//! Sends statements to the HTTP API, with the settings and variables that came before them.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use reqwest::Response;
use serde::Deserialize;
use serde_json::{Value, json};
use weir_formats::NoRegistry;
use weir_sql::{Session, Statement};

use super::printer::{Printer, Row, Style};
use crate::registry::Offline;
use crate::server::{Refusal, Server};

pub struct Client {
    pub server: Server,
    /// The server keeps nothing between requests.
    session: Session,
}

/// A line of the answer to `/query`, the one shape that shows a table's deletions.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Element {
    Header { schema: String },
    Row(Row),
    ErrorMessage { message: String },
    FinalMessage(serde::de::IgnoredAny),
    ContinuationToken(serde::de::IgnoredAny),
}

impl Client {
    pub fn new(server: Server) -> Self {
        Self { server, session: Session::default() }
    }

    /// Runs a statement here if it only sets something, and returns whether it did.
    pub fn remember(&mut self, statement: &Statement) -> Result<bool, weir_sql::Error> {
        let verb = statement.text().split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let is_setting = matches!(&*verb.to_uppercase(), "SET" | "UNSET" | "DEFINE" | "UNDEFINE");
        if is_setting {
            self.session.execute(statement, &Offline(Arc::new(NoRegistry)))?;
        }
        Ok(is_setting)
    }

    /// The entities that answer a statement other than SELECT.
    pub async fn execute(&self, sql: &str) -> Result<Vec<Value>> {
        Ok(self.post("/ksql", sql).await?.json().await?)
    }

    /// Prints rows as they arrive.
    pub async fn select(&self, sql: &str, style: Style) -> Result<()> {
        let mut response = self.post("/query", sql).await?;
        let (mut pending, mut printer) = (Vec::new(), None);
        loop {
            let Ok(Some(chunk)) = response.chunk().await else {
                bail!("the answer of {} broke off", self.server.name)
            };
            let last_break = chunk.iter().rposition(|&byte| byte == b'\n');
            let whole = last_break.map_or(0, |at| pending.len() + at + 1);
            pending.extend_from_slice(&chunk);
            let (mut rows, mut ending) = (Vec::new(), None);
            for line in str::from_utf8(&pending[..whole])?.lines() {
                // The lines are one array of objects.
                match line.trim_matches(['[', ',', ']']) {
                    "" => {}
                    object => match serde_json::from_str(object)? {
                        Element::Header { schema } => {
                            let columns = weir_sql::parse_columns(&schema)?.columns;
                            let names = columns.into_iter().map(|column| column.name);
                            printer = Some(Printer::new(style, names));
                        }
                        Element::Row(row) => rows.push(row),
                        Element::ErrorMessage { message } => ending = Some(Err(Refusal(message))),
                        Element::FinalMessage(_) | Element::ContinuationToken(_) => {}
                    },
                }
                ending = ending.or(line.ends_with(']').then_some(Ok(())));
            }
            pending.drain(..whole);
            printer.iter_mut().try_for_each(|printer| printer.print(&rows))?;
            if let Some(ending) = ending {
                ending?;
                return printer.context("the answer has no header")?.finish();
            }
        }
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
        let (properties, variables) = (self.session.properties(), self.session.variables());
        let body = json!({"sql": sql, "properties": properties, "sessionVariables": variables});
        self.server.request(path, Some(&body)).await
    }
}
