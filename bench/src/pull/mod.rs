//! Pull queries by key over HTTP, while records arrive: queries per CPU-second, and their latency.

mod client;
mod input;
pub mod scan;
mod table;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use weir_tests::{Namespace, Server, Servers, own_address};

use self::client::{Route, Style};
use self::input::Input;
use self::table::Reading;
use crate::engine::{Engine, Kind, Setup};
use crate::workloads::{Workload, by_key};
use crate::{Options, trial, usage, watch};

/// An engine that has begun to process, and the routes by which it can be read.
struct Contender {
    engine: Engine,
    routes: Vec<Route>,
    /// How long it is read before anything is measured.
    warm_up: Duration,
    servers: Vec<Server>,
    _files: Option<Servers>,
}

type Start = fn(&mut Namespace, &Options) -> Result<Contender>;

/// Weir's first route is compared with the best of each peer's.
const CONTENDERS: [Start; 2] = [weir, streams];
const KEYS: u64 = 100_000;
/// How long each route is read before it is measured.
const SETTLING: Duration = Duration::from_secs(1);

pub fn measure(options: &Options) -> Result<Vec<f64>> {
    let mut rounds = CONTENDERS.map(|_| Vec::new());
    for round in 0..options.rounds as usize {
        for turn in (0..CONTENDERS.len()).map(|turn| (turn + round) % CONTENDERS.len()) {
            let input = Input::new(KEYS, options);
            rounds[turn].push(trial(CONTENDERS[turn], &input, options, read)?);
        }
    }
    let [weir, peers @ ..] = rounds.map(|rounds| Reading::medians(&rounds));
    Ok(vec![table::print(&weir, &peers.concat())])
}

fn weir(namespace: &mut Namespace, options: &Options) -> Result<Contender> {
    let engine = Engine::weir(namespace, &by_key(), options)?;
    let query = engine.query()?;
    let files = Servers::new(namespace, &query.deployment)?;
    let servers = vec![files.sidecar(&query.workers[0], 0)?, files.gateway()?];
    let route = |name, style, chain: &[Server]| Route {
        name,
        style,
        address: chain[chain.len() - 1].address.clone(),
        pids: chain.iter().map(|server| server.process.id()).chain([engine.pid]).collect(),
    };
    let routes = vec![
        route("Weir's sidecar", Style::Path, &servers[..1]),
        route("Weir's sidecar, by SQL", Style::Sql, &servers[..1]),
        route("Weir's gateway", Style::Path, &servers),
    ];
    Ok(Contender { engine, routes, warm_up: SETTLING, servers, _files: Some(files) })
}

fn streams(namespace: &mut Namespace, options: &Options) -> Result<Contender> {
    let (address, workload) = (own_address()?, Workload { name: "pull", ..by_key() });
    let engine = Engine::start(
        Kind::Streams,
        namespace,
        &workload,
        Setup { serve: Some(address), ..Setup::default() },
        options,
    )?;
    let routes = vec![Route {
        name: "Kafka Streams and Netty",
        style: Style::Path,
        address: address.to_string(),
        pids: vec![engine.pid],
    }];
    let warm_up = 2 * Duration::from_secs(options.pull_seconds.into());
    Ok(Contender { engine, routes, warm_up, servers: Vec::new(), _files: None })
}

/// One engine, alone on topics of its own, which is read while more of `input` arrives.
fn trial<T>(
    start: Start,
    input: &Input,
    options: &Options,
    read: fn(&Contender, &Input, &Options) -> Result<T>,
) -> Result<T> {
    let mut namespace = Namespace::new()?;
    let [producer, _] = trial::producers(&namespace)?;
    let loaded = input.load(&producer)?;
    let mut contender = start(&mut namespace, options)?;
    watch::finish(&namespace, &mut contender.engine, loaded)?;
    std::thread::scope(|scope| {
        let ingest = scope.spawn(|| input.ingest(&producer));
        let readings = read(&contender, input, options);
        input.stop();
        ingest.join().expect("it does not panic").and(readings)
    })
}

fn read(contender: &Contender, input: &Input, options: &Options) -> Result<Vec<Reading>> {
    let span = Duration::from_secs(options.pull_seconds.into());
    let read_for = |route, span| client::read(route, input, span, options);
    read_for(&contender.routes[0], contender.warm_up)?;
    let ((), ingest_cores) = cores(&[contender.engine.pid], || {
        sleep(span);
        Ok(())
    })?;
    let measure = |route: &Route| {
        client::read(route, input, SETTLING, options)?;
        let (timings, cores) = cores(&route.pids, || client::read(route, input, span, options))?;
        let rate = timings.len() as f64 / span.as_secs_f64();
        Ok(Reading {
            name: route.name,
            rate,
            per_cpu: rate / cores,
            per_added_cpu: rate / (cores - ingest_cores),
            p50: timings[timings.len() / 2].as_secs_f64(),
            p99: timings[timings.len() * 99 / 100].as_secs_f64(),
            memory: route.pids.iter().copied().map(usage::peak_memory).sum::<Result<_>>()?,
        })
    };
    contender.routes.iter().map(measure).collect()
}

/// How many cores the processes keep busy during `work`.
fn cores<T>(pids: &[u32], work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let cpu = || pids.iter().copied().map(usage::working_cpu).sum::<Result<f64>>();
    let (before, started) = (cpu()?, Instant::now());
    let result = work()?;
    Ok((result, (cpu()? - before) / started.elapsed().as_secs_f64()))
}
