//! One module for each command that works on a user's files or cluster.

pub mod check;
pub mod compare;
pub mod diff;
pub mod explain;
pub mod graph;
pub mod import;
pub mod resume;
pub mod run;
pub mod sql;
pub mod status;
pub mod test;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::compile::Catalog;
use crate::project::Project;
use crate::registry::Schemas;

/// The column that marks a row as the deletion of its key.
const DELETED: &str = "_DELETED";

/// How a command that met no error came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    /// Ctrl-C ended it early.
    Interrupted,
}

impl Verdict {
    fn of(passed: bool) -> Self {
        if passed { Self::Passed } else { Self::Failed }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Style {
    Text,
    Json,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Text for people, or one JSON object a line
    #[arg(short, long, default_value = "text", ignore_case = true)]
    output: Style,
}

impl Output {
    fn is_json(self) -> bool {
        self.output == Style::Json
    }

    fn print(
        self,
        text: impl FnOnce() -> String,
        json: impl FnOnce() -> serde_json::Value,
    ) -> io::Result<()> {
        writeln!(io::stdout(), "{}", if self.is_json() { json().to_string() } else { text() })
    }
}

/// The options of a command that reads files and reports on them.
#[derive(clap::Args)]
pub struct Sources {
    /// Resources in YAML, .sql scripts, folders of them, or - for YAML on standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    schemas: Schemas,
    #[command(flatten)]
    output: Output,
}

impl Sources {
    fn compile(&self) -> Result<Vec<Catalog>> {
        self.schemas.compile(&Project::load(&self.paths)?)
    }
}
