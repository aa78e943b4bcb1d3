//! The time from a crash to the first new result of every partition, with the volume and without.

use std::time::Instant;

use anyhow::{Result, ensure};
use rdkafka::Message;
use weir_tests::{Namespace, PATIENCE};

use crate::data::{Data, START, name};
use crate::engine::{Engine, Kind, Setup};
use crate::report::median;
use crate::workloads::{self, Size};
use crate::{Options, latency, trial, watch};

const KEYS: u64 = 3_000_000;
/// Enough keys that every partition has one.
const PROBES: u64 = 100;

/// Flink restores from checkpoints, which a job manager that has crashed with it cannot find.
pub fn measure(options: &Options) -> Result<Vec<f64>> {
    let keys = options.records.unwrap_or(KEYS);
    println!(
        "Seconds from starting again after `kill -9` to new results, with totals of {keys} keys.\n"
    );
    println!("| engine        | volume intact | volume lost |");
    println!("| ------------- | ------------: | ----------: |");
    for &kind in options.engines.iter().filter(|&&kind| kind != Kind::Flink) {
        let rounds = (0..options.rounds).map(|_| run(kind, keys, options));
        let rounds = rounds.collect::<Result<Vec<_>>>()?;
        let [intact, lost] = [0, 1].map(|n| median(rounds.iter().map(|it| it[n])));
        println!("| {:<13} | {intact:>13.2} | {lost:>11.2} |", kind.name());
    }
    println!();
    Ok(Vec::new())
}

fn run(kind: Kind, keys: u64, options: &Options) -> Result<[f64; 2]> {
    let (mut namespace, mut data) = (Namespace::new()?, Data::new(options.seed));
    let mut record = |key| {
        let event = data.event(key, START);
        data.record(key, &event)
    };
    let [input, _] = trial::producers_of(&namespace, Size::PARTITIONS, "50")?;
    input.write((0..keys).map(&mut record))?;
    let (workload, setup) = (workloads::by_key(), Setup::default());
    let mut engine = Engine::start(kind, &mut namespace, &workload, setup, options)?;

    let mut seconds = [0.0; 2];
    for (crashes, seconds) in (0..).zip(&mut seconds) {
        watch::finish(&namespace, &mut engine, keys + crashes * PROBES)?;
        engine.kill();
        if crashes == 1 {
            engine.lose_volume()?;
        }
        input.write((0..PROBES).map(&mut record))?;
        let (results, start) = (latency::follow(&engine.sink)?, Instant::now());
        engine.restart()?;
        let mut awaited: Vec<_> = (0..PROBES).map(name).collect();
        while !awaited.is_empty() {
            let Some(result) = results.poll(PATIENCE).transpose()? else {
                engine.check_alive()?;
                continue;
            };
            let counted = format!(r#"{{"EVENTS":{},"#, crashes + 2);
            let is_right = result.payload().is_some_and(|it| it.starts_with(counted.as_bytes()));
            ensure!(is_right, "{} has lost or repeated part of a total", kind.name());
            awaited.retain(|key| Some(key.as_bytes()) != result.key());
        }
        *seconds = start.elapsed().as_secs_f64();
    }
    Ok(seconds)
}
