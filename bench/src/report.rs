//! Prints the table, in Markdown.

use std::fmt::{self, Display, Formatter};

use anyhow::{Result, ensure};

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

/// One workload's figures.
pub struct Line {
    pub workload: &'static str,
    /// In each round.
    pub records: u64,
    /// An engine that failed has no run.
    pub runs: Vec<(Kind, Option<Run>)>,
    /// In CPU seconds.
    pub floor: Option<f64>,
}

pub fn heading(engines: &[Kind]) -> String {
    let names: Vec<_> = engines.iter().map(|kind| kind.name()).collect();
    format!(
        "Each cell is {}. A ratio says how many times better Weir is than the better peer.

| workload      |   records | thousand records per CPU-second | ratio | floor |             wall s |    broker CPU s |          peak MiB | ratio |
| ------------- | --------: | ------------------------------: | ----: | ----: | -----------------: | --------------: | ----------------: | ----: |",
        names.join(" / ")
    )
}

impl Run {
    /// The median of each time by itself, and the most memory.
    pub fn of(rounds: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| median(rounds.iter().map(figure));
        Self {
            cpu: median(|run| run.cpu),
            broker_cpu: median(|run| run.broker_cpu),
            wall: median(|run| run.wall),
            memory: rounds.iter().map(|run| run.memory).fold(0.0, f64::max),
        }
    }
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut all: Vec<_> = figures.collect();
    all.sort_by(f64::total_cmp);
    all[(all.len() - 1) / 2].midpoint(all[all.len() / 2])
}

/// Says why there is no figure, if there is none.
pub fn figure<T>(name: &str, result: Result<T>) -> Option<T> {
    result.inspect_err(|error| eprintln!("{name} failed: {error:#}")).ok()
}

/// Prints the line of each engine that `cells` succeeds for. There are no ratios to sum up.
pub fn each_engine(
    kinds: impl Iterator<Item = Kind>,
    cells: impl Fn(Kind) -> Result<String>,
) -> Result<Vec<f64>> {
    let mut failed = Vec::new();
    for kind in kinds {
        match figure(kind.name(), cells(kind)) {
            Some(cells) => println!("| {:<13} | {cells} |", kind.name()),
            None => failed.push(kind.name()),
        }
    }
    println!();
    ensure!(failed.is_empty(), "there is no figure for {}", failed.join(" or "));
    Ok(Vec::new())
}

impl Line {
    /// Thousands of records per CPU-second.
    pub fn rate(&self, cpu: f64) -> f64 {
        self.records as f64 / cpu / 1000.0
    }

    pub fn speed_ratio(&self) -> Option<f64> {
        self.ratio(|run| run.cpu)
    }

    /// The least that a peer took, over what Weir took.
    fn ratio(&self, cost: fn(Run) -> f64) -> Option<f64> {
        let least = |of_weir| {
            let runs = self.runs.iter().filter(|(kind, _)| (*kind == Kind::Weir) == of_weir);
            runs.filter_map(|(_, run)| run.map(cost)).reduce(f64::min)
        };
        Some(least(false)? / least(true)?)
    }
}

impl Display for Line {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let text = |digits, figure: Option<f64>| {
            figure.map_or("-".to_owned(), |figure| format!("{figure:.digits$}"))
        };
        let cell = |digits, figure: &dyn Fn(Run) -> f64| {
            let each = self.runs.iter().map(|(_, run)| text(digits, run.map(figure)));
            each.collect::<Vec<_>>().join(" / ")
        };
        write!(
            out,
            "| {:<13} | {:>9} | {:>31} | {:>5} | {:>5} | {:>18} | {:>15} | {:>17} | {:>5} |",
            self.workload,
            self.records,
            cell(0, &|run| self.rate(run.cpu)),
            text(2, self.speed_ratio()),
            text(0, self.floor.map(|cpu| self.rate(cpu))),
            cell(1, &|run| run.wall),
            cell(1, &|run| run.broker_cpu),
            cell(0, &|run| run.memory),
            text(1, self.ratio(|run| run.memory)),
        )
    }
}

pub fn summary(ratios: &[f64]) -> String {
    let worst = ratios.iter().copied().fold(f64::INFINITY, f64::min);
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    format!("worst ratio {worst:.2}, geometric mean {mean:.2}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the CPU seconds and the memory of Weir, Kafka Streams and Flink.
    fn cells(runs: [Option<(f64, f64)>; 3]) -> Vec<String> {
        let runs = runs.map(|it| it.map(|(cpu, memory)| Run { cpu, memory, ..Run::default() }));
        let runs = [Kind::Weir, Kind::Streams, Kind::Flink].into_iter().zip(runs).collect();
        let line = Line { workload: "filter", records: 90_000, runs, floor: None }.to_string();
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        [3, 4, 9].map(|n| cells[n].to_owned()).into()
    }

    #[test]
    fn the_summary_gives_the_least_ratio_and_the_geometric_mean() {
        assert_eq!(summary(&[8.0, 2.0]), "worst ratio 2.00, geometric mean 4.00");
    }

    #[test]
    fn ratios_are_against_the_faster_peer_and_the_leaner_one() {
        let runs = [(2.0, 10.0), (9.0, 40.0), (5.0, 70.0)].map(Some);
        assert_eq!(cells(runs), ["45 / 10 / 18", "2.50", "4.0"]);
    }

    #[test]
    fn an_engine_that_fails_leaves_the_figures_of_the_others() {
        let (fast, slow) = (Some((2.0, 10.0)), Some((9.0, 40.0)));
        assert_eq!(cells([fast, slow, None]), ["45 / 10 / -", "4.50", "4.0"]);
        assert_eq!(cells([None, slow, fast]), ["- / 10 / 45", "-", "-"]);
    }

    #[test]
    fn a_time_ignores_an_outlier_and_memory_does_not() {
        let run = Run::of(&[9.0, 1.0, 2.0].map(|n| Run { cpu: n, memory: n, ..Run::default() }));
        assert_eq!((run.cpu, run.memory), (2.0, 9.0));
    }
}
