//! The log, on standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct Logging {
    /// How log lines are written
    #[arg(
        long,
        global = true,
        env = "WEIR_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: Format,
    /// What is logged, such as `debug` or `warn,weir_kafka=debug` [default: info in pods, else warn]
    #[arg(long, global = true, env = "WEIR_LOG", value_name = "FILTER")]
    log: Option<String>,
}

/// Writes a line for whoever runs the command, whatever the log's filter.
pub fn tell(line: impl Display) {
    // With standard error closed there is nobody left to tell.
    writeln!(io::stderr(), "{line}").ok();
}

impl Logging {
    pub fn start(&self, default: &str) -> anyhow::Result<()> {
        let filter = EnvFilter::try_new(self.log.as_deref().unwrap_or(default))
            .map_err(|error| anyhow::anyhow!("--log: {error}"))?;
        let logger = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(io::stderr)
            .log_internal_errors(false);
        match self.log_format {
            Format::Text => logger.with_ansi(io::stderr().is_terminal()).init(),
            Format::Json => logger.json().flatten_event(true).init(),
        }
        Ok(())
    }
}
