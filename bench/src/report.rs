//! Prints the table, in Markdown.

use crate::engine::Kind;

/// In seconds, and MiB.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    /// Of the busiest process.
    pub cpu: f64,
    pub broker_cpu: f64,
    pub wall: f64,
    pub memory: f64,
}

pub fn heading(engines: &[Kind]) -> String {
    let names: Vec<_> = engines.iter().map(|kind| kind.name()).collect();
    format!(
        "Each cell is {}. The ratio is of records per CPU-second, against the faster peer.

| workload      |   records | thousand records per CPU-second | floor | ratio |             wall s |    broker CPU s |          peak MiB |
| ------------- | --------: | ------------------------------: | ----: | ----: | -----------------: | --------------: | ----------------: |",
        names.join(" / ")
    )
}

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

/// Of Weir's run, which is the first, if there is another.
pub fn ratio(runs: &[Run]) -> Option<f64> {
    runs[1..].iter().map(|peer| peer.cpu / runs[0].cpu).reduce(f64::min)
}

pub fn line(workload: &str, records: u64, runs: &[Run], floor: f64) -> String {
    let cell = |digits: usize, figure: &dyn Fn(Run) -> f64| {
        runs.iter().map(|&run| format!("{:.digits$}", figure(run))).collect::<Vec<_>>().join(" / ")
    };
    let rate = |cpu| records as f64 / cpu / 1000.0;
    format!(
        "| {workload:<13} | {records:>9} | {:>31} | {:>5.0} | {:>5} | {:>18} | {:>15} | {:>17} |",
        cell(0, &|run| rate(run.cpu)),
        rate(floor),
        ratio(runs).map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
        cell(1, &|run| run.wall),
        cell(1, &|run| run.broker_cpu),
        cell(0, &|run| run.memory),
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
    fn the_ratio_is_against_the_faster_peer() {
        let runs = [2.0, 9.0, 5.0].map(|cpu| Run { cpu, ..Run::default() });
        assert_eq!((ratio(&runs), ratio(&runs[..1])), (Some(2.5), None));
    }

    #[test]
    fn a_median_ignores_an_outlier() {
        let runs = [9.0, 1.0, 2.0].map(|cpu| Run { cpu, ..Run::default() });
        assert_eq!(Run::median(runs.into_iter()).cpu, 2.0);
    }
}
