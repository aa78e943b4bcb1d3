//! The running queries, each fault that strikes them, and the care that Kubernetes would take.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use weir_kafka::Connection;
use weir_runtime::{Activity, Deployment, Ordinal, Refusal, Request, Status};
use weir_tests::*;

use super::load::{Load, QUERIES, SOURCES};
use super::volume;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    /// The worker is frozen, replaced, and resumed beside its replacement.
    Zombie,
    Rescale,
    /// Every connection is closed.
    Cut,
    /// Requests reach the broker and replies are lost, so commits have no known outcome.
    LostReplies,
    /// Nothing passes for a while, and then all of it arrives late.
    Delay,
    LostVolume,
    /// The volume goes back to how it was at the first fault of this kind.
    StaleVolume,
    DamagedVolume,
    FullDisk,
    BrokerRestart,
    /// As `Zombie`, but only once its transaction has timed out.
    LongFreeze,
}

pub const QUICK: [Fault; 10] = {
    use Fault::*;
    [
        Kill,
        Zombie,
        Rescale,
        Cut,
        LostReplies,
        Delay,
        LostVolume,
        StaleVolume,
        DamagedVolume,
        FullDisk,
    ]
};
pub const SLOW: [Fault; 2] = [Fault::BrokerRestart, Fault::LongFreeze];

/// A transaction's timeout, and time for the broker to notice.
const PAST_THE_TIMEOUT: Duration = Duration::from_secs(33);
const NOTICE_TIMEOUTS: &str = "transaction.abort.timed.out.transaction.cleanup.interval.ms=1000";

pub struct Storm {
    dice: fastrand::Rng,
    queries: Vec<(Request, Query)>,
    load: Option<Load>,
    namespace: Namespace,
    proxy: Proxy,
    broker: Broker,
    backups: TempDir,
}

/// A query, and one of its workers.
type Victim = (usize, usize);

impl Storm {
    pub fn new(dice: fastrand::Rng) -> Result<Self> {
        let (broker, bound) = (Broker::new()?, own_address()?);
        let proxy = Proxy::to(bound)?;
        let listener =
            Listener { name: "PROXIED", protocol: "PLAINTEXT", bound, advertised: proxy.address };
        let mut namespace = Namespace::on(broker.start_with(&[listener], NOTICE_TIMEOUTS)?)?;
        namespace.connect(Connection::plain(&proxy.address.to_string()))?;
        let load = Some(Load::start(&namespace)?);
        let mut queries = Vec::new();
        for (n, sql) in QUERIES.iter().enumerate() {
            let request =
                namespace.plan(&format!("{} {sql}", if n == 0 { SOURCES } else { "" }))?;
            let request = Request { standbys: 1, ..request };
            let query = namespace.start(&request)?;
            queries.push((request, query));
        }
        Ok(Self { dice, queries, load, namespace, proxy, broker, backups: TempDir::new()? })
    }

    pub fn strike(&mut self, fault: Fault) -> Result<()> {
        self.await_running()?;
        let n = self.dice.usize(..self.queries.len());
        let victim = (n, self.dice.usize(..self.queries[n].1.workers.len()));
        self.stir(300);
        match fault {
            Fault::Kill => self.worker(victim).start(),
            Fault::Zombie => self.freeze(victim, Duration::ZERO),
            Fault::LongFreeze => self.freeze(victim, PAST_THE_TIMEOUT),
            Fault::Rescale => self.rescale(n),
            Fault::Cut | Fault::LostReplies | Fault::Delay => {
                self.disturb(fault);
                Ok(())
            }
            Fault::LostVolume => {
                let worker = self.worker(victim);
                worker.kill();
                fs::remove_dir_all(worker.volume())?;
                worker.start()
            }
            Fault::StaleVolume => self.turn_back(victim),
            Fault::DamagedVolume => {
                check_exit(self.worker(victim).terminate()?)?;
                volume::damage(&self.worker(victim).volume(), &mut self.dice)?;
                self.worker(victim).start()
            }
            Fault::FullDisk => self.fill_disk(victim),
            Fault::BrokerRestart => {
                // Kafka 4.4 drops the markers of a transaction that ends while a partition has no
                // leader. So a lone broker is never killed, and ends none while it shuts down.
                self.proxy.set(Flow::Held);
                sleep(Duration::from_secs(1));
                self.broker.stop()?;
                self.proxy.cut();
                self.proxy.set(Flow::Open);
                let has_dropped = self.broker.log().contains("Couldn't find leader endpoint");
                ensure!(!has_dropped, "the broker has dropped a transaction's markers");
                self.broker.start()
            }
        }
    }

    /// Stops the load, and gives its topic.
    pub fn calm(&mut self) -> Result<Topic> {
        self.await_running()?;
        self.load.take().context("the load has been stopped")?.stop()
    }

    /// Lets every worker read to its end, and stops it.
    pub fn finish(&mut self) -> Result<()> {
        self.await_all("every worker has read all", |status| status.lag() == 0)?;
        let mut workers = self.queries.iter_mut().flat_map(|(_, query)| &mut query.workers);
        workers.try_for_each(|worker| check_exit(worker.terminate()?))
    }

    pub fn sinks(&self) -> Vec<Topic> {
        self.queries.iter().map(|(_, query)| query.sink.clone()).collect()
    }

    /// Restarts each worker that has exited. It gives the statuses, if all run their latest epoch.
    pub fn supervise(&mut self) -> Result<Option<Vec<Status>>> {
        let mut statuses = Vec::new();
        for (_, Query { deployment, workers, .. }) in &mut self.queries {
            for worker in workers {
                if let Some(exit) = worker.exit_status()? {
                    check_exit(exit)?;
                    worker.start()?;
                }
                let runs =
                    |it: &Status| it.activity == Activity::Running && it.epoch == deployment.epoch;
                statuses.push(worker.status().ok().flatten().filter(runs));
            }
        }
        Ok(statuses.into_iter().collect())
    }

    fn await_all(&mut self, what: &str, holds: impl Fn(&Status) -> bool) -> Result<()> {
        wait_until(what, || Ok(self.supervise()?.is_some_and(|all| all.iter().all(&holds))))
    }

    fn await_running(&mut self) -> Result<()> {
        self.await_all("every worker runs", |_| true)
    }

    fn worker(&mut self, (query, ordinal): Victim) -> &mut Worker {
        &mut self.queries[query].1.workers[ordinal]
    }

    /// Sends a burst, and lets up to so many milliseconds pass, so that a fault falls anywhere.
    fn stir(&mut self, millis: u64) {
        self.load.iter().for_each(Load::burst);
        sleep(Duration::from_millis(self.dice.u64(..millis)));
    }

    fn disturb(&mut self, fault: Fault) {
        if !matches!(fault, Fault::Cut) {
            self.proxy.set(if matches!(fault, Fault::Delay) { Flow::Held } else { Flow::OneWay });
            self.stir(3_000);
        }
        if !matches!(fault, Fault::Delay) {
            self.proxy.cut();
        }
        self.proxy.set(Flow::Open);
    }

    fn new_worker(&self, deployment: &Deployment, ordinal: usize) -> Result<Worker> {
        Worker::new(&self.namespace.connection, deployment, Ordinal(ordinal as u32))
    }

    fn freeze(&mut self, victim: Victim, alone_for: Duration) -> Result<()> {
        let replacement = self.new_worker(&self.queries[victim.0].1.deployment, victim.1)?;
        let mut zombie = std::mem::replace(self.worker(victim), replacement);
        zombie.signal("STOP")?;
        sleep(alone_for);
        self.worker(victim).start()?;
        self.await_running()?;
        self.stir(300);
        zombie.signal("CONT")?;
        // It may fence its replacement first, which is then restarted.
        let exit =
            wait_for("the zombie exits", || self.supervise().and_then(|_| zombie.exit_status()))?;
        check_exit(exit)
    }

    /// The workers that stay learn of the new epoch from Kafka, and those that go run on a while.
    fn rescale(&mut self, n: usize) -> Result<()> {
        let request = &mut self.queries[n].0;
        request.workers = (request.workers + self.dice.u32(..2)) % 3 + 1;
        let request = request.clone();
        wait_until("the query is rescaled", || {
            let deployment = match self.namespace.deploy(&request) {
                Err(Refusal::Log(_)) => return Ok(false),
                deployed => deployed?,
            };
            for ordinal in self.queries[n].1.workers.len()..deployment.workers as usize {
                let worker = self.new_worker(&deployment, ordinal)?;
                self.queries[n].1.workers.push(worker);
                self.worker((n, ordinal)).start()?;
            }
            let query = &mut self.queries[n].1;
            let leaving = query.workers.split_off(deployment.workers as usize);
            query.deployment = deployment;
            self.await_running()?;
            drop(leaving);
            Ok(self.queries[n].1.deployment.transition().is_none())
        })
    }

    fn turn_back(&mut self, victim: Victim) -> Result<()> {
        let backup = self.backups.path().join(format!("{victim:?}"));
        if !backup.exists() {
            check_exit(self.worker(victim).terminate()?)?;
            volume::copy(&self.worker(victim).volume(), &backup)?;
            self.worker(victim).start()?;
            self.await_all("every worker commits", |status| status.totals.commits > 1)?;
        }
        let worker = self.worker(victim);
        worker.kill();
        volume::copy(&backup, &worker.volume())?;
        worker.start()
    }

    /// The worker cannot write its state out, then starts on the full disk, and then has room.
    fn fill_disk(&mut self, victim: Victim) -> Result<()> {
        let Some(disk) = optional("a full disk", SmallDisk::new(64 << 20))? else { return Ok(()) };
        let (own, moved) = (self.worker(victim).volume(), disk.path.join("volume"));
        check_exit(self.worker(victim).terminate()?)?;
        volume::copy(&own, &moved)?;
        fs::remove_dir_all(&own)?;
        std::os::unix::fs::symlink(&moved, &own)?;
        self.worker(victim).start()?;
        self.await_all("every worker commits", |status| status.totals.commits > 1)?;

        disk.fill()?;
        self.stir(300);
        let worker = self.worker(victim);
        check_exit(worker.terminate()?)?;
        disk.fill()?;
        worker.start()?;
        wait_until("the worker runs or gives up", || {
            Ok(worker.status().map_or(true, |it| it.is_some_and(|it| it.totals.commits > 0)))
        })?;
        check_exit(worker.terminate()?)?;
        volume::copy(&moved, &own)?;
        worker.start()
    }
}

/// A worker may give up, but never panics or crashes.
fn check_exit(exit: std::process::ExitStatus) -> Result<()> {
    ensure!(matches!(exit.code(), Some(0..=2)), "a worker ended with {exit}");
    Ok(())
}
