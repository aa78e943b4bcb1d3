//! Records per CPU-second, on each workload.

use anyhow::{Context, Result};

use crate::Options;
use crate::engine::Setup;
use crate::report::{self, Run};
use crate::trial::Trial;
use crate::workloads::{self, Workload};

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
    println!("{}", report::heading(&options.engines));
    for mut workload in workloads {
        workload.size = options.records.map_or(workload.size, |n| workload.size.scaled_to(n));
        match medians(&workload, options) {
            Ok((runs, floor)) => {
                println!("{}", report::line(workload.name, workload.size.measured, &runs, floor));
                ratios.extend(report::ratio(&runs));
            }
            Err(error) => failed.push(report::failure(workload.name, &error)),
        }
    }
    println!();
    (ratios, failed)
}

/// Each engine's run, and the floor's CPU seconds. The engines take turns at going first.
fn medians(workload: &Workload, options: &Options) -> Result<(Vec<Run>, f64)> {
    let count = options.engines.len();
    let (mut runs, mut floors) = (vec![Vec::new(); count], Vec::new());
    for round in 0..options.rounds as usize {
        let mut trial = Trial::new(workload, &options.engines, Setup::default(), options)?;
        for engine in (round..round + count).map(|turn| turn % count) {
            runs[engine].push(trial.measure(engine, workload, options)?);
        }
        floors.push(trial.floor.measure(&trial.namespace)?);
    }
    let runs = runs.into_iter().map(|runs| Run::median(runs.into_iter()));
    Ok((runs.collect(), report::median(floors.into_iter())))
}
