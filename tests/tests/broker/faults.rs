//! Runs three queries under load through seeded faults, on a broker of their own, and checks their
//! sinks with an independent client. `SEED` and `FAULTS` choose the run.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use tempfile::TempDir;
use weir_runtime::{Activity, Ordinal, Request};
use weir_tests::{Namespace, Query, Record, Worker, signal, wait_until};

const USERS: u64 = 50;
const REGIONS: u64 = 7;
/// Produced before each fault, and again after it.
const BURST: u64 = 1_000;

const SOURCES: &str = "
    CREATE STREAM events (user STRING KEY, id BIGINT, region STRING)
      WITH (kafka_topic='{ns}.events', value_format='JSON');
    CREATE TABLE users (user STRING PRIMARY KEY, level INT)
      WITH (kafka_topic='{ns}.users', value_format='JSON');";
const QUERIES: [&str; 3] = [
    "CREATE TABLE totals WITH (kafka_topic='{ns}.totals') AS
       SELECT region, COUNT(*) AS n FROM events GROUP BY region;",
    "CREATE TABLE minutes WITH (kafka_topic='{ns}.minutes') AS
       SELECT user, COUNT(*) AS n FROM events WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY user;",
    "CREATE STREAM joined WITH (kafka_topic='{ns}.joined') AS
       SELECT e.user, id, level FROM events e JOIN users u ON e.user = u.user;",
];

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Terminate,
    /// The worker is frozen, replaced, and resumed beside its replacement.
    Zombie,
    LostVolume,
    /// The volume goes back to how it was at an earlier fault of this kind.
    StaleVolume,
    DamagedVolume,
    Rescale,
    BrokerRestart,
}

/// A short run takes the first ones.
const FAULTS: [Fault; 8] = [
    Fault::Kill,
    Fault::Zombie,
    Fault::Rescale,
    Fault::LostVolume,
    Fault::Terminate,
    Fault::StaleVolume,
    Fault::DamagedVolume,
    Fault::BrokerRestart,
];

struct Broker(TempDir);

impl Broker {
    fn stop(&self) -> Result<()> {
        let pid: u32 = fs::read_to_string(self.0.path().join("pid"))?.trim().parse()?;
        signal(pid, "TERM")?;
        let has_ended = || fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty();
        wait_until("the broker stops", || Ok(has_ended()))
    }

    fn run(&self, verb: &str) -> Result<String> {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/kafka.sh");
        let output = Command::new(script).arg(verb).arg(self.0.path()).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        _ = self.run("down");
    }
}

struct Storm {
    queries: Vec<(Request, Query)>,
    namespace: Namespace,
    broker: Broker,
    backups: TempDir,
    dice: fastrand::Rng,
    produced: u64,
}

impl Storm {
    fn new(seed: u64) -> Result<Self> {
        let broker = Broker(TempDir::new()?);
        let mut namespace = Namespace::on(broker.run("up")?)?;
        namespace.topic("events").create(4)?;
        namespace.topic("users").create(4)?;
        let users =
            (0..USERS).map(|n| Record::json(format!("user-{n}"), json!({ "level": n })).at(1));
        namespace.topic("users").write(users)?;
        let mut queries = Vec::new();
        for (n, sql) in QUERIES.iter().enumerate() {
            let mut request =
                namespace.plan(&format!("{} {sql}", if n == 0 { SOURCES } else { "" }))?;
            request.standbys = 1;
            let query = namespace.start(&request)?;
            queries.push((request, query));
        }
        let (backups, dice) = (TempDir::new()?, fastrand::Rng::with_seed(seed));
        Ok(Self { queries, namespace, broker, backups, dice, produced: 0 })
    }

    fn produce(&mut self) -> Result<()> {
        let event = |id: u64| {
            let value = json!({ "id": id, "region": format!("region-{}", id % REGIONS) });
            Record::json(format!("user-{}", id % USERS), value).at(time(id))
        };
        self.namespace.topic("events").write((self.produced..self.produced + BURST).map(event))?;
        self.produced += BURST;
        Ok(())
    }

    fn strike(&mut self, fault: Fault) -> Result<()> {
        let n = self.dice.usize(..self.queries.len());
        let (request, query) = &mut self.queries[n];
        let ordinal = self.dice.usize(..query.workers.len());
        let worker = &mut query.workers[ordinal];
        let files = worker.volume().join("rocksdb");
        match fault {
            Fault::Kill => worker.start()?,
            Fault::Terminate | Fault::StaleVolume | Fault::DamagedVolume => {
                worker.signal("TERM")?;
                wait_until("the worker stops", || Ok(worker.exit_status()?.is_some()))?;
                let backup = self.backups.path().join(format!("{n}-{ordinal}"));
                match fault {
                    Fault::StaleVolume if backup.exists() => copy_files(&backup, &files)?,
                    Fault::StaleVolume => copy_files(&files, &backup)?,
                    Fault::DamagedVolume => damage(&files, &mut self.dice)?,
                    _ => {}
                }
                worker.start()?;
            }
            Fault::LostVolume => {
                worker.kill();
                fs::remove_dir_all(worker.volume())?;
                worker.start()?;
            }
            Fault::Zombie => {
                let connection = self.namespace.connection.clone();
                let replacement =
                    Worker::new(&connection, &query.deployment, Ordinal(ordinal as u32))?;
                let zombie = std::mem::replace(worker, replacement);
                zombie.signal("STOP")?;
                worker.start()?;
                self.await_running()?;
                zombie.signal("CONT")?;
                self.produce()?;
                self.await_running()?;
                // The zombie may have fenced its replacement, and died with a transaction open.
                drop(zombie);
                self.queries[n].1.workers[ordinal].start()?;
            }
            Fault::Rescale => {
                request.workers = request.workers % 3 + 1;
                // The old workers run on until the new ones do.
                let old = std::mem::replace(query, self.namespace.start(request)?);
                self.await_running()?;
                drop(old);
            }
            Fault::BrokerRestart => {
                // A lone Kafka 4.4 broker that is killed while it ends a transaction can come back
                // without writing its markers, and then nobody can read past it. So commits are
                // held still while the broker stops, and it stops cleanly.
                let signal_all = |name| {
                    let mut workers = self.queries.iter().flat_map(|(_, query)| &query.workers);
                    workers.try_for_each(|worker| worker.signal(name))
                };
                signal_all("STOP")?;
                self.broker.stop()?;
                signal_all("CONT")?;
                self.broker.run("up")?;
            }
        }
        Ok(())
    }

    /// Restarts each worker that has exited, as Kubernetes would.
    fn keep_running(&mut self) -> Result<bool> {
        let mut all_run = true;
        for worker in self.queries.iter_mut().flat_map(|(_, query)| &mut query.workers) {
            let status = worker.status();
            if status.is_err() {
                worker.start()?;
            }
            all_run &= status.ok().flatten().is_some_and(|it| it.activity == Activity::Running);
        }
        Ok(all_run)
    }

    fn await_running(&mut self) -> Result<()> {
        wait_until("every worker runs", || self.keep_running())
    }

    /// How many input records the sinks lack, and how many they have too often.
    fn audit(&self) -> Result<(u64, u64)> {
        let mut balance = BTreeMap::<(usize, Vec<u8>), i64>::new();
        for id in 0..self.produced {
            let window = (time(id) / 60_000 * 60_000).to_be_bytes();
            let keys = [
                format!("region-{}", id % REGIONS).into_bytes(),
                [format!("user-{}", id % USERS).as_bytes(), &window].concat(),
                json!({ "ID": id, "LEVEL": id % USERS }).to_string().into_bytes(),
            ];
            keys.into_iter().enumerate().for_each(|entry| *balance.entry(entry).or_default() -= 1);
        }
        for (n, (_, query)) in self.queries[..2].iter().enumerate() {
            for row in query.sink.rows()? {
                let count = row.value_json()?["N"].as_i64().unwrap_or(0);
                *balance.entry((n, row.key.unwrap_or_default())).or_default() += count;
            }
        }
        for record in self.queries[2].1.sink.read()? {
            *balance.entry((2, record.value.unwrap_or_default())).or_default() += 1;
        }
        let sum = |sign: i64| balance.values().map(|n| (n * sign).max(0) as u64).sum();
        Ok((sum(-1), sum(1)))
    }
}

fn time(id: u64) -> i64 {
    1_000_000 + 100 * id as i64
}

fn copy_files(from: &Path, to: &Path) -> Result<()> {
    _ = fs::remove_dir_all(to);
    fs::create_dir(to)?;
    for file in fs::read_dir(from)? {
        let file = file?;
        fs::copy(file.path(), to.join(file.file_name()))?;
    }
    Ok(())
}

/// Flips a byte of each file of data.
fn damage(folder: &Path, dice: &mut fastrand::Rng) -> Result<()> {
    for file in fs::read_dir(folder)? {
        let path = file?.path();
        if path.extension().is_some_and(|extension| extension == "sst") {
            let mut bytes = fs::read(&path)?;
            let at = dice.usize(..bytes.len());
            bytes[at] ^= 0xff;
            fs::write(path, bytes)?;
        }
    }
    Ok(())
}

#[test]
fn no_record_is_lost_or_duplicated_under_faults() -> Result<()> {
    let setting = |name, default| std::env::var(name).map_or(Ok(default), |text| text.parse());
    let (seed, count) = (setting("SEED", 1)?, setting("FAULTS", 7)?);
    let mut storm = Storm::new(seed)?;
    let mut round = FAULTS[..FAULTS.len().min(count as usize)].to_vec();
    for n in 0..count as usize {
        if n % round.len() == 0 {
            storm.dice.shuffle(&mut round);
        }
        storm.await_running()?;
        storm.produce()?;
        let fault = round[n % round.len()];
        println!("fault {}: {fault:?}", n + 1);
        storm.strike(fault)?;
        storm.produce()?;
    }
    let mut outcome = (0, 0);
    let settled = wait_until("the sinks have every record", || {
        storm.keep_running()?;
        outcome = storm.audit()?;
        Ok(outcome.0 == 0)
    });
    println!("{count} faults, {} lost, {} duplicated", outcome.0, outcome.1);
    settled?;
    ensure!(outcome.1 == 0, "records were duplicated");
    Ok(())
}
