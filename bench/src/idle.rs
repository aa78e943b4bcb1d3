//! The memory of a pod that has nothing to do: a table's worker and its sidecar.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use weir_tests::{Namespace, Servers, wait_until};

use crate::data::{Data, START, name};
use crate::engine::Engine;
use crate::{Options, trial, usage, watch, workloads};

const ROWS: u64 = 100;
const REST: Duration = Duration::from_secs(5);

/// The pod has committed a few rows, and has been asked for one.
pub fn measure(options: &Options) -> Result<Vec<f64>> {
    let (mut namespace, mut data) = (Namespace::new()?, Data::new(options.seed));
    let [left, _] = trial::producers(&namespace)?;
    left.write((0..ROWS).map(|key| {
        let event = data.event(key, START);
        data.record(key, &event)
    }))?;
    let mut engine = Engine::weir(&mut namespace, &workloads::by_key(), options)?;
    watch::finish(&namespace, &mut engine, ROWS)?;
    let query = engine.query()?;
    let servers = Servers::new(&namespace, &query.deployment)?;
    let sidecar = servers.sidecar(&query.workers[0], 0)?;
    let row = format!("/v1/tables/RESULTS/rows/{}", name(0));
    wait_until("a row is served", || Ok(sidecar.get(&row).send()?.status() == 200))?;
    sleep(REST);

    let pids = [engine.pid, sidecar.process.id()];
    let sum = |name| pids.map(|pid| usage::memory(pid, "smaps_rollup", name)).into_iter().sum();
    let [own, all]: [Result<f64>; 2] = ["Anonymous:", "Pss:"].map(sum);
    println!(
        "An idle worker and sidecar hold {:.1} MiB of their own, and {:.1} MiB with the code that they share.\n",
        own?, all?
    );
    Ok(Vec::new())
}
