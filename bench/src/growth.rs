//! How Weir's cost changes with the size of a job, and with the workers that share it.

use anyhow::Result;

use crate::Options;
use crate::engine::{Kind, Setup};
use crate::trial::Trial;
use crate::workloads::{self, Size, Workload};

pub fn measure(options: &Options) -> Result<Vec<f64>> {
    let mut base = workloads::by_key();
    base.size = Size { keys: 10_000, ..base.size.scaled_to(options.records.unwrap_or(500_000)) };
    let Size { measured, keys, partitions, .. } = base.size;
    let larger = [
        ("input", Size { measured: measured * 10, ..base.size }),
        ("keys", Size { keys: keys * 10, ..base.size }),
        ("partitions", Size { partitions: partitions * 10, ..base.size }),
    ];
    let usual = cost(&base, 1, options)?;
    println!(
        "`aggregate` on {measured} records, {keys} keys and {partitions} partitions takes {usual:.0} ns a record.\n"
    );
    println!("| ten times the | ns a record | ratio |");
    println!("| ------------- | ----------: | ----: |");
    for (what, size) in larger {
        let cost = cost(&Workload { size, ..base.clone() }, 1, options)?;
        println!("| {what:<13} | {cost:>11.0} | {:>5.2} |", cost / usual);
    }

    println!("\nThe throughput of two workers against one, if each has the same CPU budget.\n");
    println!("| workload      | ratio |");
    println!("| ------------- | ----: |");
    for mut workload in [workloads::project(), workloads::by_key(), workloads::shuffle()] {
        workload.size = options.records.map_or(workload.size, |n| workload.size.scaled_to(n));
        let ratio = cost(&workload, 1, options)? / cost(&workload, 2, options)?;
        println!("| {:<13} | {ratio:>5.2} |", workload.name);
    }
    println!();
    Ok(Vec::new())
}

/// The CPU nanoseconds that the busiest worker takes for each record of the query.
fn cost(workload: &Workload, workers: u32, options: &Options) -> Result<f64> {
    let setup = Setup { workers, ..Setup::default() };
    // With no JIT to wait for, the warm-up need only fill the state.
    let size = Size { warm_up: workload.size.warm_up / 3, ..workload.size };
    let workload = &Workload { size, ..workload.clone() };
    let trial = Trial { workload, kinds: &[Kind::Weir], setup, has_floor: false, options };
    Ok(trial.run()?.runs.remove(0)?.cpu * 1e9 / size.measured as f64)
}
