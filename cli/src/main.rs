//! The `weir` command: what a user runs, and what every pod runs.

mod cluster;
mod commands;
mod compile;
mod kafka;
mod logging;
mod problem;
mod project;
mod registry;
mod schema;
mod server;
mod table;
mod text;
mod unit;
mod yaml;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    Sources, Verdict, check, compare, diff, explain, graph, import, resume, run, sql, status, test,
};
use crate::logging::{Logging, tell};
use crate::problem::Problems;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Streaming SQL on Kafka, run as Kubernetes resources.
#[derive(Parser)]
#[command(name = "weir", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: Logging,
}

#[derive(Subcommand)]
enum Command {
    /// Run resources or SQL scripts in this process, on files or on Kafka
    Run(run::Options),
    /// Run case files
    Test(test::Options),
    /// Find the errors in resources or SQL scripts, with no cluster
    Check(Sources),
    /// Show the columns, topic and plan of each stream and table
    Explain(Sources),
    /// Show what a change would do, and fail if it would stall a query
    Diff(diff::Options),
    /// Draw which streams and tables feed which
    Graph(graph::Options),
    /// Send SQL to a gateway or to `weir run`, from a prompt or a script
    Sql(sql::Options),
    /// Show the health and lag of the queries in a cluster
    Status(status::Options),
    /// Accept the incident that has stalled a query
    Resume(resume::Options),
    /// Turn a ksqlDB script, or what a ksqlDB server runs, into resources
    Import(Box<import::Options>),
    /// Show the differences between two topics, and fail if there are any
    Compare(compare::Options),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
    /// What the operator's pod runs
    Operator(Box<weir_operator::Options>),
    /// What a worker's container runs
    Worker(weir_worker::Options),
    /// What a sidecar's or a gateway's container runs
    Sidecar(weir_sidecar::Options),
}

impl Arguments {
    /// kubectl runs a plugin under the plugin's file name, which its help should not show.
    fn read() -> Self {
        let program = std::env::args_os().next().unwrap_or_default();
        let is_plugin = Path::new(&program).ends_with("kubectl-weir");
        let command = Self::command().bin_name(if is_plugin { "kubectl weir" } else { "weir" });
        Self::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
    }
}

/// Exits with 1 if the user's files or queries are at fault, and 2 if the command could not run.
fn main() -> ExitCode {
    let Arguments { command, logging } = Arguments::read();
    let in_pod = matches!(command, Command::Operator(_) | Command::Worker(_) | Command::Sidecar(_));
    let started = logging.start(if in_pod { "info" } else { "warn" });
    let is_logged = in_pod && started.is_ok();
    let error = match started.and_then(|()| dispatch(command)) {
        Ok(Verdict::Passed) => return ExitCode::SUCCESS,
        Ok(Verdict::Failed) => return ExitCode::FAILURE,
        // What a shell reports for a process that SIGINT has ended.
        Ok(Verdict::Interrupted) => return ExitCode::from(130),
        Err(error) => error,
    };
    if is_logged {
        tracing::error!("{error:#}");
    } else if error.is::<Problems>() {
        tell(error);
        return ExitCode::FAILURE;
    } else if error
        .downcast_ref::<io::Error>()
        .is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
    {
        // What a shell reports for a process that SIGPIPE has ended.
        return ExitCode::from(141);
    } else {
        tell(format_args!("error: {error:#}"));
    }
    ExitCode::from(2)
}

fn dispatch(command: Command) -> Result<Verdict> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    // It fails only if the process has a provider already.
    _ = provider.install_default();
    match command {
        Command::Run(options) => return run::run(&options),
        Command::Test(options) => return test::run(&options),
        Command::Check(options) => return check::run(&options),
        Command::Explain(options) => explain::run(&options)?,
        Command::Diff(options) => return diff::run(&options),
        Command::Graph(options) => graph::run(&options)?,
        Command::Sql(options) => return sql::run(&options),
        Command::Status(options) => return status::run(&options),
        Command::Resume(options) => return resume::run(&options),
        Command::Import(options) => return import::run(&options),
        Command::Compare(options) => return compare::run(&options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "weir", &mut script);
            io::stdout().write_all(&script)?;
        }
        Command::Operator(options) => weir_operator::run(*options)?,
        Command::Worker(options) => weir_worker::run(options)?,
        Command::Sidecar(options) => weir_sidecar::run(options)?,
    }
    Ok(Verdict::Passed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_of_every_command_are_consistent() {
        Arguments::command().debug_assert();
    }
}
