//! One module for each command that works on a user's files or cluster.

pub mod check;
pub mod diff;
pub mod explain;
pub mod graph;
pub mod resume;
pub mod run;
pub mod sql;
pub mod status;
pub mod test;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use weir_formats::{MemoryRegistry, Registry};
use weir_kafka::RegistryClient;
use weir_sql::Environment;

use crate::compile::Catalog;
use crate::kafka;
use crate::project::Project;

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

/// The files of a command that needs no cluster.
#[derive(clap::Args)]
pub struct Sources {
    /// Resources in YAML, .sql scripts, folders of them, or - for YAML on standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    schemas: Schemas,
}

impl Sources {
    fn compile(&self) -> Result<Vec<Catalog>> {
        Ok(Catalog::all(&Project::load(&self.paths)?, &self.schemas.world()?)?)
    }
}

#[derive(clap::Args)]
pub struct Schemas {
    /// The Schema Registry that columns are inferred from
    #[arg(long, value_name = "URL")]
    schema_registry: Option<String>,
}

impl Schemas {
    fn world(&self) -> Result<Offline> {
        Ok(Offline(match &self.schema_registry {
            Some(url) => Arc::new(RegistryClient::new(&kafka::registry_at(url))?),
            None => Arc::new(MemoryRegistry::default()),
        }))
    }
}

/// A registry, and no knowledge of topics.
struct Offline(Arc<dyn Registry>);

impl Environment for Offline {
    fn registry(&self) -> &dyn Registry {
        &*self.0
    }

    fn partitions(&self, _topic: &str) -> Option<u32> {
        None
    }
}
