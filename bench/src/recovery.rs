//! The time from a crash to the first new result of every partition, with the volume and without.

use std::time::Instant;

use anyhow::{Result, ensure};
use rdkafka::Message;
use weir_tests::Namespace;

use crate::data::{Data, START, name};
use crate::engine::{Engine, Kind, Setup};
use crate::report::{self, median};
use crate::workloads::{self, Workload};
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
    let kinds = options.engines.iter().copied().filter(|&kind| kind != Kind::Flink);
    report::each_engine(kinds, |kind| {
        let [intact, lost] = trial::in_namespace(|namespace| run(namespace, kind, keys, options))?;
        Ok(format!("{intact:>13.2} | {lost:>11.2}"))
    })
}

/// Each round is a crash that keeps the volume, and then one that loses it.
fn run(namespace: &mut Namespace, kind: Kind, keys: u64, options: &Options) -> Result<[f64; 2]> {
    let mut data = Data::new(options.seed);
    let mut record = |key| {
        let event = data.event(key, START);
        data.record(key, &event)
    };
    let [input, _] = trial::producers(namespace)?;
    input.write((0..keys).map(&mut record))?;
    let workload = Workload { name: "recovery", ..workloads::by_key() };
    let mut engine = Engine::start(kind, namespace, &workload, Setup::default(), options)?;

    let mut seconds = [Vec::new(), Vec::new()];
    for crashes in 0..2 * u64::from(options.rounds) {
        watch::finish(namespace, &mut engine, keys + crashes * PROBES)?;
        engine.kill();
        let is_lost = crashes % 2 == 1;
        if is_lost {
            engine.lose_volume()?;
        }
        input.write((0..PROBES).map(&mut record))?;
        let (results, start) = (latency::follow(&engine.sink)?, Instant::now());
        engine.restart()?;
        let mut awaited: Vec<_> = (0..PROBES).map(name).collect();
        while !awaited.is_empty() {
            let result = latency::next(&results, &mut engine)?;
            let counted = format!(r#"{{"EVENTS":{},"#, crashes + 2);
            let is_right = result.payload().is_some_and(|it| it.starts_with(counted.as_bytes()));
            ensure!(is_right, "it has lost or repeated part of a total");
            awaited.retain(|key| Some(key.as_bytes()) != result.key());
        }
        seconds[usize::from(is_lost)].push(start.elapsed().as_secs_f64());
    }
    Ok(seconds.map(|rounds| median(rounds.into_iter())))
}
