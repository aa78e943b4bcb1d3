//! `weir sql`: a shell for the HTTP API.

mod client;
mod entity;
mod printer;
mod prompt;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use tokio::runtime::Runtime;
use weir_sql::Statement;

use self::client::Client;
use self::printer::Style;
use self::prompt::{Entry, Prompt};
use super::Verdict;
use crate::cluster;
use crate::problem::{Place, Problems};
use crate::server::{Refusal, Server, first_token};
use crate::text::{STDIN, Text};

const HELP: &str = "\
SHOW STREAMS; SHOW TABLES; SHOW FUNCTIONS; DESCRIBE [FUNCTION] name;
SELECT … FROM name;                     reads what is there now
SELECT … FROM name EMIT CHANGES;        follows it, until Ctrl-C
SET 'auto.offset.reset' = 'earliest';   follows from the first record
Tab completes, Up and Ctrl-R recall, Ctrl-C drops a statement, Ctrl-D leaves.";

#[derive(clap::Args)]
pub struct Options {
    /// Run these statements and exit; without it they come from standard input
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    execute: Option<String>,
    /// A table that fits the terminal, one JSON object a line, or CSV
    #[arg(short, long, default_value = "table", ignore_case = true)]
    output: Style,
    /// The KafkaConnection whose gateway is asked [default: the only one, or `default`]
    #[arg(long, value_name = "NAME")]
    connection: Option<String>,
    /// Ask this address, such as that of `weir run`, in place of a gateway in the cluster
    #[arg(long, env = "WEIR_URL", value_parser = address, conflicts_with_all = ["cluster", "connection"])]
    url: Option<Url>,
    /// A file whose first line is the token, in place of the connection's Secret
    #[arg(long, env = "WEIR_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The certificate authority of an https address, in place of the system's
    #[arg(long, value_name = "FILE", requires = "url")]
    ca: Option<PathBuf>,
    #[command(flatten)]
    cluster: cluster::Options,
}

fn address(text: &str) -> Result<Url> {
    let url = if text.contains("://") { text.parse() } else { format!("http://{text}").parse() };
    let url: Url = url?;
    ensure!(["http", "https"].contains(&url.scheme()), "it must start with http:// or https://");
    Ok(url)
}

struct Shell {
    runtime: Runtime,
    client: Client,
    style: Style,
}

pub fn run(options: &Options) -> Result<Verdict> {
    // A thread of its own closes an interrupted query's connection while this one is at the prompt.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let client = Client::new(runtime.block_on(options.server())?);
    let mut shell = Shell { runtime, client, style: options.output };
    let script = match &options.execute {
        Some(sql) => Text::new("--execute", sql.clone()),
        None if io::stdin().is_terminal() => return shell.converse().map(|()| Verdict::Passed),
        None => Text::read(Path::new(STDIN))?,
    };
    match shell.run(&script) {
        Err(error) if error.is::<Refusal>() => {
            writeln!(io::stderr(), "{error}")?;
            Ok(Verdict::Failed)
        }
        outcome => outcome,
    }
}

impl Options {
    async fn server(&self) -> Result<Server> {
        let token = self.token_file.as_deref().map(Text::read).transpose()?;
        let token = token.and_then(|file| first_token(&file.content));
        if let Some(url) = &self.url {
            let ca = self.ca.as_deref().map(Text::read).transpose()?;
            return Server::at(url.clone(), ca.as_ref().map(|file| &*file.content), token);
        }
        let gateway = async {
            Server::gateway(&self.cluster.connect().await?, self.connection.as_deref(), token).await
        };
        gateway.await.context("cannot find a gateway (for `weir run`, give --url localhost:8088)")
    }
}

impl Shell {
    fn converse(&mut self) -> Result<()> {
        let mut prompt = Prompt::new()?;
        prompt.learn(self.interruptibly(self.client.names())?.unwrap_or_default());
        let server = &self.client.server.name;
        writeln!(io::stderr(), "This is {server}. End a statement with `;`, or type `help`.")?;
        loop {
            let content = match prompt.read()? {
                Entry::Statements(content) => content,
                Entry::Help => {
                    writeln!(io::stderr(), "{HELP}")?;
                    continue;
                }
                Entry::Exit => return Ok(()),
            };
            let statements = weir_sql::parse(&content).unwrap_or_default();
            match self.run(&Text::new("input", content)) {
                // The prompt starts on a line of its own, after the terminal's `^C`.
                Ok(Verdict::Interrupted) => writeln!(io::stderr())?,
                Ok(_) => {}
                Err(error) => writeln!(io::stderr(), "{error:#}")?,
            }
            if statements.iter().any(Statement::is_definition)
                && let Ok(Some(names)) = self.interruptibly(self.client.names())
            {
                prompt.learn(names);
            }
        }
    }

    /// Runs statements until one fails or is interrupted.
    fn run(&mut self, script: &Arc<Text>) -> Result<Verdict> {
        let at_fault = |error: weir_sql::Error| {
            Problems::from(Place::new(script, error.span()).problem(error.message()))
        };
        for statement in weir_sql::parse(&script.content).map_err(at_fault)? {
            let is_remembered = self.client.remember(&statement).map_err(at_fault)?;
            if !is_remembered && self.interruptibly(self.send(&statement))?.is_none() {
                return Ok(Verdict::Interrupted);
            }
        }
        Ok(Verdict::Passed)
    }

    async fn send(&self, statement: &Statement) -> Result<()> {
        if statement.is_select() {
            return self.client.select(statement.text(), self.style).await;
        }
        let entities = self.client.execute(statement.text()).await?;
        entities.iter().try_for_each(|entity| entity::print(entity, self.style))
    }

    /// None after Ctrl-C, which drops the request and so ends its query.
    fn interruptibly<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = tokio::signal::ctrl_c() => Ok(None),
                outcome = work => outcome.map(Some),
            }
        })
    }
}
