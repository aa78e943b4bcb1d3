//! Records per CPU-second, on each workload.

use std::fs;

use anyhow::{Context, Result};

use crate::engine::Setup;
use crate::report::{self, Line};
use crate::trial::{Outcome, Trial};
use crate::workloads::{self, Workload};
use crate::{Options, chart};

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

/// Prints a line for each, and draws the chart. Gives their ratios, and the names of those that
/// lack a figure.
pub fn measure(
    workloads: Vec<Workload>,
    options: &Options,
) -> Result<(Vec<f64>, Vec<&'static str>)> {
    let (mut lines, mut failed) = (Vec::new(), Vec::new());
    if workloads.is_empty() {
        return Ok((Vec::new(), failed));
    }
    println!("{}", report::heading(&options.engines));
    for mut workload in workloads {
        workload.size = options.records.map_or(workload.size, |n| workload.size.scaled_to(n));
        let (kinds, setup) = (&options.engines, Setup::default());
        let trial = Trial { workload: &workload, kinds, setup, has_floor: true, options };
        let Some(Outcome { runs, floor }) = report::figure(workload.name, trial.run()) else {
            failed.push(workload.name);
            continue;
        };
        let runs = kinds.iter().zip(runs).map(|(&kind, run)| {
            (kind, report::figure(&format!("{} on {}", workload.name, kind.name()), run))
        });
        let (workload, records) = (workload.name, workload.size.measured);
        let line = Line { workload, records, runs: runs.collect(), floor };
        failed.extend(line.runs.iter().any(|(_, run)| run.is_none()).then_some(workload));
        println!("{line}");
        lines.push(line);
    }
    println!();
    if let Some(path) = &options.chart {
        let written = fs::write(path, chart::draw(&options.engines, &lines));
        written.with_context(|| format!("writing {}", path.display()))?;
    }
    Ok((lines.iter().filter_map(Line::speed_ratio).collect(), failed))
}
