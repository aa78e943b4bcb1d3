//! Runs the real commit loop through seeded crashes, zombies, lost volumes and rescaling, and
//! checks the sink against an answer worked out from the input. `WEIR_SEEDS=0..9` picks the seeds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value as Json, json};
use weir_formats::NoRegistry;
use weir_runtime::*;

use crate::faults::{Bug, Faulty, Process};
use crate::world::World;

const EVENTS: i64 = 60;
const USERS: i64 = 7;
const SOURCES: &str = "
    CREATE STREAM events (user STRING KEY, id INT, region STRING) WITH (kafka_topic='events', value_format='JSON');
    CREATE TABLE users (user STRING PRIMARY KEY, level INT) WITH (kafka_topic='users', value_format='JSON');";

#[derive(Clone, Copy)]
enum Workload {
    /// An aggregate behind a shuffle, on input that goes on arriving.
    Totals,
    /// A backfill through a shuffle with no grace, where a sender that got ahead would lose rows.
    Windows,
    /// A stream's backlog against a table that is newer.
    Join,
}

impl Workload {
    fn sql(self) -> &'static str {
        match self {
            Self::Totals => {
                "CREATE TABLE out AS SELECT region, SUM(id) AS n FROM events GROUP BY region;"
            }
            Self::Windows => {
                "CREATE TABLE out AS SELECT region, SUM(id) AS n FROM events
                 WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY region;"
            }
            Self::Join => {
                "CREATE STREAM out AS SELECT e.user, id + level AS n FROM events e JOIN users u ON e.user = u.user;"
            }
        }
    }

    /// By key, a table's final `N`, or a stream's every `N` in order.
    fn expected(self) -> BTreeMap<Vec<u8>, Vec<i64>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for id in 0..EVENTS {
            let (user, region) = (user(id).into_bytes(), region(id).into_bytes());
            let window = (time(id) / 10_000 * 10_000).to_be_bytes();
            match self {
                Self::Totals => all.entry(region).or_insert(vec![0])[0] += id,
                Self::Windows => {
                    all.entry([&region[..], &window].concat()).or_insert(vec![0])[0] += id
                }
                Self::Join => all.entry(user).or_default().push(id + 1_000 * (id % USERS)),
            }
        }
        all
    }

    fn actual(self, log: &MemoryLog) -> BTreeMap<Vec<u8>, Vec<i64>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for record in log.records("OUT") {
            let row: Json = serde_json::from_slice(&record.value.unwrap()).unwrap();
            let values = all.entry(record.key.unwrap()).or_default();
            if !matches!(self, Self::Join) {
                values.clear();
            }
            values.push(row["N"].as_i64().unwrap());
        }
        all
    }
}

fn user(id: i64) -> String {
    format!("user-{}", id % USERS)
}

fn region(id: i64) -> String {
    format!("region-{}", id % 5)
}

fn time(id: i64) -> i64 {
    1_000 * (id + 1)
}

struct Pod {
    worker: Worker,
    process: Arc<Process>,
}

struct Simulation {
    world: World,
    dice: fastrand::Rng,
    bug: Option<Bug>,
    stormy: Arc<AtomicBool>,
    request: Request,
    /// What the operator last handed to the pods.
    published: Arc<Deployment>,
    pods: BTreeMap<u32, Pod>,
    zombies: Vec<Pod>,
    volumes: BTreeMap<u32, Arc<MemoryStore>>,
    backups: BTreeMap<u32, MemoryStore>,
    produced: i64,
}

impl Simulation {
    fn run(seed: u64, requests: &[Request], bug: Option<Bug>) -> Result<(), String> {
        let workload = [Workload::Totals, Workload::Windows, Workload::Join][seed as usize % 3];
        let world = World::with_topics(&[("events", 3), ("users", 3)]);
        let request = requests[seed as usize % 3].clone();
        let mut this = Self {
            published: Arc::new(deploy(&world.log, &request).unwrap()),
            world,
            dice: fastrand::Rng::with_seed(seed),
            bug,
            stormy: Arc::new(AtomicBool::new(true)),
            request,
            pods: BTreeMap::new(),
            zombies: Vec::new(),
            volumes: BTreeMap::new(),
            backups: BTreeMap::new(),
            produced: 0,
        };
        for n in 0..USERS {
            this.world.send("users", &user(n), json!({"level": 1_000 * n}), time(EVENTS) + n);
        }
        this.produce(if matches!(workload, Workload::Windows) { EVENTS } else { EVENTS / 3 });
        (0..120).for_each(|_| this.act());

        this.stormy.store(false, Ordering::Relaxed);
        this.produce(EVENTS);
        this.operate();
        this.finish()?;
        let (actual, expected) = (workload.actual(&this.world.log), workload.expected());
        if actual == expected { Ok(()) } else { Err(format!("{actual:?} is not {expected:?}")) }
    }

    fn produce(&mut self, count: i64) {
        for id in self.produced..EVENTS.min(self.produced + count) {
            self.world.send("events", &user(id), json!({"id": id, "region": region(id)}), time(id));
            self.produced += 1;
        }
    }

    fn act(&mut self) {
        let ordinal = self.dice.u32(..self.published.workers);
        match self.dice.u32(..100) {
            0..10 => self.produce(3),
            10..25 => self.world.clock.advance(self.dice.i64(..).rem_euclid(400)),
            25 => self.world.clock.advance(20_000),
            26..29 => {
                (self.request.workers, self.request.standbys) =
                    (self.dice.u32(1..4), self.dice.u32(..2));
                self.operate();
            }
            29..32 => self.abandon(ordinal),
            32 => drop((self.pods.remove(&ordinal), self.volumes.remove(&ordinal))),
            33..36 => {
                self.backups.extend(self.volumes.get(&ordinal).map(|it| (ordinal, (**it).clone())))
            }
            36 => {
                self.pods.remove(&ordinal);
                self.volumes
                    .extend(self.backups.get(&ordinal).map(|it| (ordinal, Arc::new(it.clone()))));
            }
            37..50 if !self.zombies.is_empty() => {
                let n = self.dice.usize(..self.zombies.len());
                if self.zombies[n].step().is_none() {
                    self.zombies.swap_remove(n);
                }
            }
            _ => (0..3).for_each(|_| _ = self.step(ordinal)),
        }
    }

    fn process(&mut self) -> Arc<Process> {
        Process::new(&self.world.log, self.dice.u64(..), self.bug, &self.stormy)
    }

    /// Deploys, perhaps freezing part-way while a second operator deploys something else.
    fn operate(&mut self) {
        let process = self.process();
        if self.dice.bool() {
            let (rival, mut request) = (Faulty(self.process(), ()), self.request.clone());
            request.workers = self.dice.u32(1..4);
            process.freeze_for(move || drop(deploy(&rival, &request)));
        }
        if let Ok(deployment) = deploy(&Faulty(process, ()), &self.request)
            && deployment != *self.published
        {
            self.published = Arc::new(deployment);
            (0..3).for_each(|ordinal| self.abandon(ordinal));
        }
    }

    /// Replaces a pod whose node has gone quiet. It may come back, with its own copy of the volume.
    fn abandon(&mut self, ordinal: u32) {
        self.zombies.extend(self.pods.remove(&ordinal));
        if let Some(volume) = self.volumes.get_mut(&ordinal) {
            *volume = Arc::new((**volume).clone());
        }
    }

    fn step(&mut self, ordinal: u32) -> Option<Step> {
        if !self.pods.contains_key(&ordinal) {
            let process = self.process();
            let services = Services {
                log: Arc::new(Faulty(process.clone(), ())),
                store: Arc::new(Faulty(
                    process.clone(),
                    self.volumes.entry(ordinal).or_default().clone(),
                )),
                clock: self.world.clock.clone(),
                registry: Arc::new(NoRegistry),
                budget: Budget { cache: self.dice.usize(..4_000), ..Budget::default() },
            };
            let worker = Worker::new(self.published.clone(), Ordinal(ordinal), services);
            self.pods.insert(ordinal, Pod { worker, process });
        }
        let step = self.pods.get_mut(&ordinal)?.step();
        if step.is_none() {
            self.pods.remove(&ordinal);
        }
        step
    }

    /// Lets the zombies run on for a while, and then the pods until they are idle.
    fn finish(&mut self) -> Result<(), String> {
        for round in 0..500 {
            self.zombies.retain_mut(|zombie| round < 3 && zombie.step().is_some());
            if round == 3 {
                // A zombie of this epoch may have fenced an idle pod, or left a transaction open.
                self.pods.clear();
            }
            self.world.clock.advance(1_000);
            let busy =
                (0..self.published.workers).filter(|&n| self.step(n) != Some(Step::Idle)).count();
            if busy == 0 && round > 3 {
                return Ok(());
            }
        }
        let statuses: Vec<_> =
            self.pods.values().map(|pod| pod.worker.monitor().status()).collect();
        Err(format!("it never settled: {statuses:?}"))
    }
}

impl Pod {
    /// `None` once the process has ended.
    fn step(&mut self) -> Option<Step> {
        self.worker.step().ok().filter(|_| !self.process.is_dead())
    }
}

fn failures(seeds: Range<u64>, bug: Option<Bug>) -> impl Iterator<Item = (u64, String)> {
    let request = |workload: Workload| World::request(&format!("{SOURCES} {}", workload.sql()));
    let requests = [Workload::Totals, Workload::Windows, Workload::Join].map(request);
    seeds.filter_map(move |seed| Some((seed, Simulation::run(seed, &requests, bug).err()?)))
}

#[test]
fn nothing_is_lost_or_repeated_whatever_fails() {
    let seeds = std::env::var("WEIR_SEEDS").unwrap_or("0..500".to_owned());
    let (first, end) = seeds.split_once("..").expect("WEIR_SEEDS is a range, such as 0..100");
    assert_eq!(failures(first.parse().unwrap()..end.parse().unwrap(), None).next(), None);
}

#[test]
fn it_would_find_a_store_written_before_the_commit() {
    assert!(failures(0..500, Some(Bug::StoreBeforeCommit)).any(|(_, why)| why.contains("is not")));
}

#[test]
fn it_would_find_workers_that_are_not_fenced() {
    assert!(failures(0..500, Some(Bug::NoFencing)).any(|(_, why)| why.contains("is not")));
}
