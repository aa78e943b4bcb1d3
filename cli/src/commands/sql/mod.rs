//! `weir sql`: a shell for the HTTP API.

mod client;
mod entity;
mod printer;
mod prompt;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio::runtime::Runtime;
use weir_sql::Statement;

use self::client::{Client, Refusal};
use self::printer::Style;
use self::prompt::Prompt;
use super::Verdict;
use crate::problem::{Place, Problems};
use crate::text::{STDIN, Text};

#[derive(clap::Args)]
pub struct Options {
    /// Run these statements and exit; without it they come from standard input
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    execute: Option<String>,
    /// A table that fits the terminal, one JSON object a line, or CSV
    #[arg(short, long, default_value = "table", ignore_case = true)]
    output: Style,
    #[command(flatten)]
    server: client::Options,
}

struct Shell {
    runtime: Runtime,
    client: Client,
    style: Style,
}

pub fn run(options: &Options) -> Result<Verdict> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut shell = Shell { runtime, client: Client::new(&options.server)?, style: options.output };
    let script = match &options.execute {
        Some(sql) => Arc::new(Text { name: "--execute".to_owned(), content: sql.clone() }),
        None if io::stdin().is_terminal() => return shell.converse().map(|()| Verdict::Passed),
        None => Text::read(Path::new(STDIN))?,
    };
    match shell.run(&script) {
        Err(error) if error.is::<Refusal>() => {
            writeln!(io::stderr(), "{error}")?;
            Ok(Verdict::Failed)
        }
        outcome => outcome.map(|()| Verdict::Passed),
    }
}

impl Shell {
    fn converse(&mut self) -> Result<()> {
        let mut prompt = Prompt::default();
        prompt.learn(self.interruptibly(self.client.names())?.unwrap_or_default());
        writeln!(
            io::stderr(),
            "End a statement with `;`. Ctrl-C ends a query, and `exit` the shell."
        )?;
        while let Some(content) = prompt.statements()? {
            match self.run(&Arc::new(Text { name: "input".to_owned(), content })) {
                Ok(()) => prompt.learn(
                    self.interruptibly(self.client.names()).ok().flatten().unwrap_or_default(),
                ),
                Err(error) => writeln!(io::stderr(), "{error:#}")?,
            }
        }
        Ok(())
    }

    /// Runs statements until one fails or is interrupted.
    fn run(&mut self, script: &Arc<Text>) -> Result<()> {
        let at_fault = |error: weir_sql::Error| {
            Problems::from(Place::new(script, error.span()).problem(error.message()))
        };
        for statement in weir_sql::parse(&script.content).map_err(at_fault)? {
            let is_remembered = self.client.remember(&statement).map_err(at_fault)?;
            if !is_remembered && self.interruptibly(self.send(&statement))?.is_none() {
                break;
            }
        }
        Ok(())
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
            // A Ctrl-C at the prompt is delivered now, before anything listens for one.
            tokio::task::yield_now().await;
            tokio::select! {
                biased;
                _ = tokio::signal::ctrl_c() => Ok(None),
                outcome = work => outcome.map(Some),
            }
        })
    }
}
