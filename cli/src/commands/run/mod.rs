//! `weir run`: every query of a project in one process, with the HTTP API.

mod backend;
mod cell;
mod http;
mod input;
mod meter;
mod pipeline;
mod query;
mod results;
mod rows;

use std::io::{self, IsTerminal};
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use weir_runtime::{Clock, SystemClock};

use self::backend::Backend;
use self::input::Feed;
use self::meter::Meter;
use self::pipeline::Pipeline;
use self::query::Progress;
use self::results::Results;
use super::{Output, Verdict};
use crate::compile::Catalog;
use crate::logging::tell;
use crate::project::Project;

/// How long the queries rest when none has anything to do.
const REST: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Options {
    /// Resources in YAML, .sql scripts, or folders of them; without any, the catalog starts empty
    #[arg(short, long = "filename", alias = "file", value_name = "PATH", num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    inputs: input::Options,
    #[command(flatten)]
    backend: backend::Options,
    /// Where the HTTP API listens. It asks for no token; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8088")]
    listen: SocketAddr,
    /// Exit once all input is processed, and serve no HTTP
    #[arg(long, conflicts_with = "listen")]
    exit: bool,
    /// Print the results of these streams and tables only
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    show: Vec<String>,
    /// Print no results
    #[arg(short, long, conflicts_with = "show")]
    quiet: bool,
    #[command(flatten)]
    output: Output,
}

/// What other threads ask of the one that runs the queries.
enum Event {
    /// A live input has ended.
    InputEnded(Result<()>),
    /// A statement from the HTTP API, and where its outcome goes.
    Define(String, Sender<Result<(), String>>),
    Failed(anyhow::Error),
    Interrupted,
}

pub fn run(options: &Options) -> Result<Verdict> {
    let from_stdin = options.files.iter().chain(options.inputs.paths());
    ensure!(
        from_stdin.filter(|path| *path == crate::text::STDIN).count() <= 1,
        "standard input can be read only once"
    );
    let project =
        if options.files.is_empty() { Project::default() } else { Project::load(&options.files)? };
    let backend = Backend::open(&options.backend)?;
    let catalog = Catalog::only(&project, &backend)?;
    for unit in catalog.units.iter().filter(|unit| unit.query.spec.suspend) {
        tell(format_args!("{} is suspended, and does not run", unit.title()));
    }
    let mut results = Results::new(options, &catalog, &backend)?;
    let listener = (!options.exit).then(|| TcpListener::bind(options.listen)).transpose();
    let listener = listener.with_context(|| {
        format!("cannot listen on {}; choose another address with --listen", options.listen)
    })?;

    // Files are in the log before a query starts, so that their rows are merged by time.
    backend.declare(&catalog)?;
    let feeds = options.inputs.feeds(&catalog, &backend)?;
    let (live, files): (Vec<_>, Vec<_>) = feeds.into_iter().partition(Feed::is_live);
    let started = SystemClock.now();
    files.into_iter().try_for_each(|feed| feed.load(|| started))?;

    let (events, inbox) = mpsc::channel();
    forward_signals(events.clone())?;
    let mut pipeline = Pipeline::new(backend, &catalog, &options.backend);
    pipeline.apply(catalog, &mut results)?;
    let open_inputs = live.len();
    for feed in live {
        let events = events.clone();
        thread::spawn(move || events.send(Event::InputEnded(feed.load(|| SystemClock.now()))));
    }
    if let Some(listener) = listener {
        let address = listener.local_addr()?;
        tell(format_args!("serving on http://{address}"));
        tell(format_args!("`weir sql --url {address}` opens a shell"));
        http::serve(listener, &pipeline, events.clone());
    }

    let outcome = drive(&mut pipeline, &mut results, &inbox, open_inputs, options);
    let closed = pipeline.close();
    outcome.and_then(|verdict| closed.map(|()| verdict))
}

/// Steps the queries and prints their results, until it is time to stop.
fn drive(
    pipeline: &mut Pipeline,
    results: &mut Results,
    inbox: &Receiver<Event>,
    mut open_inputs: usize,
    options: &Options,
) -> Result<Verdict> {
    let (mut rest, mut is_announced) = (Duration::ZERO, false);
    // Results on the terminal show progress themselves, and a live input has no end to show.
    let is_silent = options.quiet || !io::stdout().is_terminal();
    let mut meter = (is_silent && open_inputs == 0).then(Meter::new).transpose()?;
    loop {
        match inbox.recv_timeout(rest) {
            Ok(Event::InputEnded(outcome)) => outcome.map(|()| open_inputs -= 1)?,
            Ok(Event::Define(statement, reply)) => {
                let outcome = pipeline.define(&statement, results);
                // The caller may have gone.
                reply.send(outcome.map_err(|error| format!("{error:#}"))).ok();
            }
            Ok(Event::Failed(error)) => return Err(error),
            Ok(Event::Interrupted) if options.exit => return Ok(Verdict::Interrupted),
            Ok(Event::Interrupted) => return Ok(Verdict::Passed),
            Err(_) => {}
        }
        let progress = pipeline.step(results)?;
        meter.iter_mut().for_each(|meter| meter.update(pipeline));
        let printed = results.print()?;
        rest = if printed || progress >= Progress::Busy { Duration::ZERO } else { REST };

        let may_be_done = progress == Progress::Idle && open_inputs == 0 && !is_announced;
        if may_be_done && pipeline.has_read_all()? && results.has_printed_all()? {
            let next = if options.exit { "" } else { "; Ctrl-C stops the queries" };
            meter = None;
            tell(format_args!("all input is processed: {}{next}", meter::summary(pipeline)));
            if options.exit {
                return Ok(Verdict::Passed);
            }
            is_announced = true;
        }
    }
}

/// Makes Ctrl-C and SIGTERM stop the queries in good order. A second one stops the process at once.
fn forward_signals(events: Sender<Event>) -> Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let guard = runtime.enter();
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    drop(guard);
    thread::spawn(move || {
        let mut next = || {
            runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            });
        };
        next();
        events.send(Event::Interrupted).ok();
        next();
        std::process::exit(130);
    });
    Ok(())
}
