//! Prints the figures of pull queries, in Markdown.

use crate::report::median;

/// In queries, seconds and MiB.
#[derive(Clone, Copy)]
pub struct Reading {
    pub name: &'static str,
    pub rate: f64,
    /// For each second of all that the route's processes did.
    pub per_cpu: f64,
    /// For each second more than the engine takes when nobody reads.
    pub per_added_cpu: f64,
    pub p50: f64,
    pub p99: f64,
    pub memory: f64,
}

const HEADING: &str = "\
Thousands of pull queries by key, during ingest. Each ratio is to the peer.

| read from               | per CPU-second | ratio | less ingest | ratio | per second | p50 ms | p99 ms | peak MiB |
| ----------------------- | -------------: | ----: | ----------: | ----: | ---------: | -----: | -----: | -------: |";

impl Reading {
    /// Of each figure of each route by itself.
    pub fn medians(rounds: &[Vec<Self>]) -> Vec<Self> {
        let of = |route: usize| {
            let median =
                |figure: fn(Self) -> f64| median(rounds.iter().map(|it| figure(it[route])));
            Self {
                name: rounds[0][route].name,
                rate: median(|it| it.rate),
                per_cpu: median(|it| it.per_cpu),
                per_added_cpu: median(|it| it.per_added_cpu),
                p50: median(|it| it.p50),
                p99: median(|it| it.p99),
                memory: median(|it| it.memory),
            }
        };
        (0..rounds[0].len()).map(of).collect()
    }
}

/// Gives the ratio of Weir's first route.
pub fn print(weir: &[Reading], peers: &[Reading]) -> f64 {
    let best = |figure: fn(&Reading) -> f64| peers.iter().map(figure).fold(0.0, f64::max);
    let (per_cpu, per_added_cpu) = (best(|it| it.per_cpu), best(|it| it.per_added_cpu));
    println!("{HEADING}");
    for it in weir.iter().chain(peers) {
        println!(
            "| {:<23} | {:>14.1} | {:>5.2} | {:>11.1} | {:>5.2} | {:>10.1} | {:>6.2} | {:>6.2} | {:>8.0} |",
            it.name,
            it.per_cpu / 1000.0,
            it.per_cpu / per_cpu,
            it.per_added_cpu / 1000.0,
            it.per_added_cpu / per_added_cpu,
            it.rate / 1000.0,
            it.p50 * 1000.0,
            it.p99 * 1000.0,
            it.memory,
        );
    }
    println!();
    weir[0].per_cpu / per_cpu
}
