//! Pull queries go on being answered, and rightly, while their table is scaled, edited and rebuilt.
//!
//! No server's files are brought up to date, so all that they learn, they learn from workers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use weir_runtime::{Deployment, Ordinal, Request};
use weir_tests::{Server, Worker, wait_for, wait_for_value};

use super::pods::{Pods, TOTALS, Totals, lines, payment};

const PAYERS: i64 = 12;
/// How long a server waits for a worker that is beginning an epoch.
const HANDOVER: Duration = Duration::from_secs(5);

/// Each payer has paid its own number.
fn paid(workers: u32) -> Result<(Pods, Vec<Server>, Server)> {
    let pods = Pods::new(workers, 0)?;
    pods.payments.write((0..PAYERS).map(|n| payment(n, n)))?;
    let (sidecars, gateway) = (pods.sidecars()?, pods.gateway()?);
    (0..PAYERS).try_for_each(|n| gateway.wait_for_total(&n.to_string(), n))?;
    Ok((pods, sidecars, gateway))
}

/// Deploys as the operator does, until nothing is left to be done.
fn settle(pods: &Pods, request: &Request) -> Result<Deployment> {
    wait_for("the change is made", || {
        Ok(Some(pods.namespace.deploy(request)?).filter(|it| it.transition().is_none()))
    })
}

fn edited(pods: &mut Pods, from: &str, to: &str) -> Result<Request> {
    let sql = TOTALS.replace("CREATE", "CREATE OR REPLACE").replace(from, to);
    Ok(Request { workers: pods.request.workers, ..pods.namespace.plan(&sql)? })
}

/// Reads every payer's total without pause while `change` is made. Each must be its number times
/// one of `factors`, and only a worker that a busy machine holds up may cause a refusal.
fn read_during(
    servers: &[&Server],
    factors: &[i64],
    change: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let is_over = AtomicBool::new(false);
    let read = |server: &Server| {
        for n in (0..PAYERS).cycle().take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let started = Instant::now();
            let row: Value = server.row(&n.to_string())?.json()?;
            let is_silent = row["message"].to_string().contains("does not answer");
            let is_slow = row["error_code"] == 50300 && started.elapsed() >= HANDOVER;
            ensure!(
                is_silent || is_slow || factors.iter().any(|it| row["TOTAL"] == n * it),
                "{n}: {row}"
            );
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let readers: Vec<_> = servers.iter().map(|it| scope.spawn(|| read(it))).collect();
        let changed = change();
        is_over.store(true, Ordering::Relaxed);
        readers.into_iter().try_for_each(|reader| reader.join().unwrap()).and(changed)
    })
}

#[test]
fn servers_find_the_new_owners_after_scaling_up_and_down() -> Result<()> {
    let (pods, sidecars, gateway) = paid(1)?;
    let pay_again = |times: i64, servers: &[&Server]| {
        pods.payments.write((0..PAYERS).map(|n| payment(n, n)))?;
        let has_all = |server: &&Server| {
            (0..PAYERS).try_for_each(|n| server.wait_for_total(&n.to_string(), times * n))
        };
        servers.iter().try_for_each(has_all)
    };
    read_during(&[&gateway, &sidecars[0]], &[1, 2, 3], || {
        let larger = Request { workers: 2, ..pods.request.clone() };
        let deployment = pods.namespace.deploy(&larger)?;
        let mut worker = Worker::new(&pods.namespace.connection, &deployment, Ordinal(1))?;
        let sidecar = pods.servers.sidecar(&worker, 1)?;
        worker.start()?;
        settle(&pods, &larger)?;
        pay_again(2, &[&gateway, &sidecars[0], &sidecar])?;
        settle(&pods, &pods.request)?;
        pay_again(3, &[&gateway, &sidecars[0], &sidecar])
    })
}

#[test]
fn a_gateway_that_last_knew_of_a_pod_that_is_gone_asks_those_that_are_left() -> Result<()> {
    let (mut pods, mut sidecars, gateway) = paid(2)?;
    let (payer, _) = pods.payer_of(1)?;
    settle(&pods, &Request { workers: 1, ..pods.request.clone() })?;
    sidecars.pop();
    pods.query.workers.pop();
    gateway.wait_for_total(&payer, payer.parse()?)
}

#[test]
fn a_new_column_is_served_as_soon_as_the_workers_have_it() -> Result<()> {
    let (mut pods, sidecars, gateway) = paid(2)?;
    let doubled = edited(&mut pods, "payer, SUM", "payer, 2 * SUM(amount) AS twice, SUM")?;
    read_during(&[&sidecars[0]], &[1], || {
        settle(&pods, &doubled)?;
        let expected = json!({"PAYER": "3", "TWICE": 6, "TOTAL": 3, "NOTE": null});
        wait_for_value("the column is there", &expected, || Ok(sidecars[0].row("3")?.json()?))
    })?;
    let sum = json!([PAYERS * (PAYERS - 1)]);
    for server in [&gateway, &sidecars[1]] {
        wait_for_value("a query can name it", &Some(sum.clone()), || {
            Ok(lines(server.sql("/query-stream", "SELECT SUM(twice) FROM totals;")?).nth(1))
        })?;
    }
    Ok(())
}

#[test]
fn the_old_rows_are_served_until_a_rebuild_hands_over() -> Result<()> {
    let (mut pods, sidecars, gateway) = paid(2)?;
    let tenfold = edited(&mut pods, "SUM(amount)", "SUM(10 * amount)")?;
    read_during(&[&gateway, &sidecars[1]], &[1, 10], || {
        settle(&pods, &Request { state_version: 2, ..tenfold })?;
        (0..PAYERS).try_for_each(|n| gateway.wait_for_total(&n.to_string(), 10 * n))
    })
}
