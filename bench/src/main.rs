//! Measures Weir beside Kafka Streams and Flink on a real broker. docs/performance.md gives the method.

mod answer;
mod chart;
mod data;
mod engine;
mod floor;
mod growth;
mod idle;
mod latency;
mod pull;
mod recovery;
mod report;
mod throughput;
mod trial;
mod usage;
mod watch;
mod workloads;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};

use crate::engine::Kind;

/// A worker's, so that the floor has no slower one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What outlives one collection is state or a buffer, which is cheaper to promote than to copy again.
const JVM: &str = "-XX:+UseSerialGC -XX:MaxTenuringThreshold=1 -XX:+UseTransparentHugePages";

/// scripts/bench.sh starts the broker, and gives the last two.
#[derive(Parser)]
struct Options {
    /// Varies values, the order of fields, the lengths of text, and key skew.
    #[arg(long, env = "SEED", default_value_t = 1)]
    seed: u64,
    /// The workloads to run, with commas between them.
    #[arg(long, env = "WORKLOAD", value_delimiter = ',')]
    workload: Vec<String>,
    /// The engines to run, with commas between them.
    #[arg(long, env = "ENGINES", value_delimiter = ',', default_value = "weir,streams,flink")]
    engines: Vec<Kind>,
    /// How many runs each figure is the median of.
    #[arg(long, env = "ROUNDS", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// The records of each round, in place of each workload's own number. Its warm-up scales with it.
    #[arg(long, env = "RECORDS", value_parser = value_parser!(u64).range(1000..))]
    records: Option<u64>,
    /// How long each way of reading is measured for, in `pull`.
    #[arg(long, env = "PULL_SECONDS", default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    pull_seconds: u32,
    /// How many connections read at once, in `pull`.
    #[arg(long, env = "CONNECTIONS", default_value_t = 64, value_parser = value_parser!(u32).range(1..))]
    connections: u32,
    /// The worker's memory limit, in MiB. The default gives its state 200 MiB of caches, as the peer has.
    #[arg(long, env = "WEIR_MIB", default_value_t = 528)]
    weir_memory: u64,
    /// The options of Kafka Streams' JVM, which may replace the size of its heap.
    #[arg(long, env = "STREAMS_JVM", default_value = JVM)]
    streams_jvm: String,
    /// The same of Flink's.
    #[arg(long, env = "FLINK_JVM", default_value = JVM)]
    flink_jvm: String,
    /// Where to draw the throughput, as SVG.
    #[arg(long, env = "CHART")]
    chart: Option<PathBuf>,
    /// The folder that has each peer's jars and classes in a folder of its own.
    #[arg(long)]
    peers: PathBuf,
    #[arg(long)]
    broker_pid: u32,
}

/// Prints its figures, and gives the ratios that the last line sums up.
type Measure = fn(&Options) -> Result<Vec<f64>>;

/// The measures other than throughput, each of which `WORKLOAD` can name.
const MEASURES: [(&str, Measure); 6] = [
    ("latency", latency::measure),
    ("recovery", recovery::measure),
    ("growth", growth::measure),
    ("pull", pull::measure),
    ("scan", pull::scan::measure),
    ("idle", idle::measure),
];

fn main() -> Result<()> {
    let options = Options::parse();
    let names = &options.workload;
    let workloads = throughput::chosen(names, &MEASURES.map(|(name, _)| name))?;
    let (mut ratios, mut failed) = throughput::measure(workloads, &options)?;
    for (name, measure) in MEASURES {
        if names.is_empty() || names.iter().any(|it| it == name) {
            match report::figure(name, measure(&options)) {
                // Ratios of unlike things are not averaged together.
                Some(own) if ratios.is_empty() => ratios = own,
                Some(_) => {}
                None => failed.push(name),
            }
        }
    }
    if !ratios.is_empty() {
        println!("{}", report::summary(&ratios));
    }
    ensure!(failed.is_empty(), "a figure is missing from {}", failed.join(", "));
    Ok(())
}
