//! Prints the table, in Markdown.

/// In seconds, and MiB.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    pub cpu: f64,
    pub broker_cpu: f64,
    pub wall: f64,
    pub memory: f64,
}

pub const HEADING: &str = "\
Each pair is Weir / Kafka Streams, which is the only peer. The ratio is of records per CPU-second.

| workload      |   records | thousand records per CPU-second | ratio |   wall s | broker CPU s |  peak MiB |
| ------------- | --------: | ------------------------------: | ----: | -------: | -----------: | --------: |";

impl Run {
    /// Of each figure by itself.
    pub fn median(runs: impl Iterator<Item = Self> + Clone) -> Self {
        let median = |figure: fn(Self) -> f64| median(runs.clone().map(figure));
        Self {
            cpu: median(|run| run.cpu),
            broker_cpu: median(|run| run.broker_cpu),
            wall: median(|run| run.wall),
            memory: median(|run| run.memory),
        }
    }
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut all: Vec<_> = figures.collect();
    all.sort_by(f64::total_cmp);
    all[(all.len() - 1) / 2].midpoint(all[all.len() / 2])
}

/// Says why there is no figure, and gives the name back.
pub fn failure<'a>(name: &'a str, error: &anyhow::Error) -> &'a str {
    eprintln!("{name} failed: {error:#}");
    name
}

pub fn ratio([weir, peer]: [Run; 2]) -> f64 {
    peer.cpu / weir.cpu
}

pub fn line(workload: &str, records: u64, runs: [Run; 2]) -> String {
    let pair = |digits: usize, figure: &dyn Fn(Run) -> f64| {
        runs.map(|run| format!("{:.digits$}", figure(run))).join(" / ")
    };
    format!(
        "| {workload:<13} | {records:>9} | {:>31} | {:>5.2} | {:>8} | {:>12} | {:>9} |",
        pair(0, &|run| records as f64 / run.cpu / 1000.0),
        ratio(runs),
        pair(1, &|run| run.wall),
        pair(1, &|run| run.broker_cpu),
        pair(0, &|run| run.memory),
    )
}

pub fn summary(ratios: &[f64]) -> String {
    let worst = ratios.iter().copied().fold(f64::INFINITY, f64::min);
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    format!("worst ratio {worst:.2}, geometric mean {mean:.2}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summary_gives_the_least_ratio_and_the_geometric_mean() {
        assert_eq!(summary(&[8.0, 2.0]), "worst ratio 2.00, geometric mean 4.00");
    }

    #[test]
    fn a_median_ignores_an_outlier() {
        let runs = [9.0, 1.0, 2.0].map(|cpu| Run { cpu, ..Run::default() });
        assert_eq!(Run::median(runs.into_iter()).cpu, 2.0);
    }
}
