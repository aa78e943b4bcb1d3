//! Records per CPU-second, on each workload.

use anyhow::{Context, Result};

use crate::report::{self, Run};
use crate::workloads::{self, Workload};
use crate::{Options, trial};

/// The workloads among `names`, which may also have those of `others`; or all, if it is empty.
pub fn chosen(names: &[String], others: &[&str]) -> Result<Vec<Workload>> {
    let mut all = workloads::all();
    if names.is_empty() {
        return Ok(all);
    }
    all.extend(workloads::variations());
    let known = all.iter().map(|workload| workload.name).chain(others.iter().copied());
    let known = known.collect::<Vec<_>>().join(", ");
    let find = |name: &String| all.iter().find(|workload| workload.name == name).cloned();
    let find =
        |name| find(name).with_context(|| format!("no workload `{name}`; there are {known}"));
    names.iter().filter(|name| !others.contains(&name.as_str())).map(find).collect()
}

/// Prints a line for each. Gives their ratios, and the names of those that failed.
pub fn measure(workloads: Vec<Workload>, options: &Options) -> (Vec<f64>, Vec<&'static str>) {
    let (mut ratios, mut failed) = (Vec::new(), Vec::new());
    if workloads.is_empty() {
        return (ratios, failed);
    }
    println!("{}", report::HEADING);
    for mut workload in workloads {
        workload.size = options.records.map_or(workload.size, |n| workload.size.scaled_to(n));
        match medians(&workload, options) {
            Ok(runs) => {
                println!("{}", report::line(workload.name, workload.size.measured, runs));
                ratios.push(report::ratio(runs));
            }
            Err(error) => failed.push(report::failure(workload.name, &error)),
        }
    }
    println!();
    (ratios, failed)
}

fn medians(workload: &Workload, options: &Options) -> Result<[Run; 2]> {
    let rounds = (0..options.rounds).map(|round| trial::trial(workload, round, options));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    Ok([0, 1].map(|engine| Run::median(rounds.iter().map(|runs| runs[engine]))))
}
