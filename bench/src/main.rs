//! Measures Weir beside Kafka Streams on a real broker. docs/performance.md gives the method.

mod answer;
mod data;
mod engine;
mod report;
mod trial;
mod usage;
mod watch;
mod workloads;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};

use report::Run;
use workloads::Workload;

const PARTITIONS: i32 = 8;

/// scripts/bench.sh starts the broker, and gives the last two.
#[derive(Parser)]
struct Options {
    /// Varies values, the order of fields, the lengths of text, and key skew.
    #[arg(long, env = "SEED", default_value_t = 1)]
    seed: u64,
    /// The workloads to run, with commas between them.
    #[arg(long, env = "WORKLOAD", value_delimiter = ',')]
    workload: Vec<String>,
    /// How many runs each figure is the median of.
    #[arg(long, env = "ROUNDS", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// The records to measure, in place of each workload's own number. Its warm-up scales with it.
    #[arg(long, env = "RECORDS", value_parser = value_parser!(u64).range(1000..))]
    records: Option<u64>,
    /// The worker's memory limit, in MiB. The default gives its state 200 MiB of caches, as the peer has.
    #[arg(long, env = "WEIR_MIB", default_value_t = 432)]
    weir_memory: u64,
    /// The options of the peer's JVM, which may replace the size of its heap.
    #[arg(long, env = "STREAMS_JVM", default_value = "-XX:+UseSerialGC")]
    streams_jvm: String,
    /// The folder with the peer's jars and classes.
    #[arg(long)]
    streams: String,
    #[arg(long)]
    broker_pid: u32,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let workloads = chosen(&options.workload)?;
    println!("{}", report::HEADING);
    let (mut ratios, mut failed) = (Vec::new(), Vec::new());
    for mut workload in workloads {
        workload.size = options.records.map_or(workload.size, |n| workload.size.scaled_to(n));
        match medians(&workload, &options) {
            Ok(runs) => {
                println!("{}", report::line(workload.name, workload.size.measured, runs));
                ratios.push(report::ratio(runs));
            }
            Err(error) => {
                eprintln!("{} failed: {error:#}", workload.name);
                failed.push(workload.name);
            }
        }
    }
    ensure!(failed.is_empty(), "no figure for {}", failed.join(", "));
    println!("\n{}", report::summary(&ratios));
    Ok(())
}

fn chosen(names: &[String]) -> Result<Vec<Workload>> {
    let mut all = workloads::all();
    if names.is_empty() {
        return Ok(all);
    }
    all.extend(workloads::variations());
    let known = all.iter().map(|workload| workload.name).collect::<Vec<_>>().join(", ");
    let find = |name: &String| all.iter().find(|workload| workload.name == name).cloned();
    let find =
        |name| find(name).with_context(|| format!("no workload `{name}`; there are {known}"));
    names.iter().map(find).collect()
}

fn medians(workload: &Workload, options: &Options) -> Result<[Run; 2]> {
    let rounds = (0..options.rounds).map(|round| trial::trial(workload, round, options));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    Ok([0, 1].map(|engine| Run::median(rounds.iter().map(|runs| runs[engine]))))
}
