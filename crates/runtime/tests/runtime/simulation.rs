//! Runs the real commit loop through seeded crashes, zombies, lost volumes, rescaling and edits, and
//! checks the sink against an answer worked out from the input. `WEIR_SEEDS=0..9` picks the seeds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use weir_formats::NoRegistry;
use weir_runtime::*;

use crate::faults::{Bug, Faulty, Process};
use crate::workloads::{EVENTS, Workload, send_event, send_users};
use crate::world::World;

struct Pod {
    runner: Runner,
    process: Arc<Process>,
}

struct Simulation<'a> {
    world: World,
    dice: fastrand::Rng,
    bug: Option<Bug>,
    stormy: Arc<AtomicBool>,
    /// The plans that edits choose among, if the seed makes any, and the one that is wanted.
    edits: &'a [Request],
    edit: usize,
    request: Request,
    /// What the operator last handed to the pods.
    published: Arc<Deployment>,
    pods: BTreeMap<u32, Pod>,
    zombies: Vec<Pod>,
    volumes: BTreeMap<u32, Arc<MemoryStore>>,
    backups: BTreeMap<u32, MemoryStore>,
    produced: i64,
}

impl<'a> Simulation<'a> {
    fn run(
        seed: u64,
        (workload, requests): &'a (Workload, Vec<Request>),
        bug: Option<Bug>,
    ) -> Result<(), String> {
        let world = World::with_topics(&[("events", 3), ("users", 3)]);
        let mut dice = fastrand::Rng::with_seed(seed);
        let mut this = Self {
            published: Arc::new(deploy(&world.log, &requests[0]).unwrap()),
            world,
            edits: if dice.bool() { requests } else { &[] },
            dice,
            bug,
            stormy: Arc::new(AtomicBool::new(true)),
            edit: 0,
            request: requests[0].clone(),
            pods: BTreeMap::new(),
            zombies: Vec::new(),
            volumes: BTreeMap::new(),
            backups: BTreeMap::new(),
            produced: 0,
        };
        send_users(&this.world);
        this.produce(if matches!(workload, Workload::Windows) { EVENTS } else { EVENTS / 3 });
        // Faults come in spells, so that a change gets far enough to be hit at each of its steps.
        for _ in 0..3 {
            (0..30).for_each(|_| this.act());
            if !this.edits.is_empty() {
                this.calm(this.dice.clone().usize(..12));
            }
        }

        this.stormy.store(false, Ordering::Relaxed);
        this.produce(EVENTS);
        this.finish()?;
        let (actual, expected) = (workload.actual(&this.world.log)?, workload.expected(this.edit));
        if actual == expected { Ok(()) } else { Err(format!("{actual:?} is not {expected:?}")) }
    }

    fn produce(&mut self, count: i64) {
        let end = EVENTS.min(self.produced + count);
        (self.produced..end).for_each(|id| send_event(&self.world, id));
        self.produced = end;
    }

    fn act(&mut self) {
        let ordinal = self.dice.u32(..self.published.workers);
        match self.dice.u32(..100) {
            0..10 => self.produce(2),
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
            37..40 if !self.edits.is_empty() => self.change(),
            40..44 if self.published.transition().is_some() => self.operate(),
            44..55 if !self.zombies.is_empty() => {
                let n = self.dice.usize(..self.zombies.len());
                if self.zombies[n].step().is_none() {
                    self.zombies.swap_remove(n);
                }
            }
            _ => (0..3).for_each(|_| _ = self.step(ordinal)),
        }
    }

    /// Edits the query, or only asks for a rebuild.
    fn change(&mut self) {
        self.edit = self.dice.usize(..self.edits.len());
        self.request.plan = self.edits[self.edit].plan.clone();
        self.request.state_version = self.dice.u32(1..3);
        self.operate();
    }

    /// Some rounds in which nothing fails.
    fn calm(&mut self, rounds: usize) {
        self.stormy.store(false, Ordering::Relaxed);
        for _ in 0..rounds {
            self.produce(1);
            self.round();
        }
        self.stormy.store(true, Ordering::Relaxed);
    }

    /// Gives the operator and each pod a turn. Returns whether there is nothing left to do.
    fn round(&mut self) -> bool {
        if self.published.transition().is_some() {
            self.operate();
        }
        self.world.clock.advance(1_000);
        let steps = (0..self.published.workers).map(|n| {
            (0..4).map(|_| self.step(n)).find(|step| *step != Some(Step::Worked)).flatten()
        });
        steps.filter(|step| *step != Some(Step::Idle)).count() == 0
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
        match deploy(&Faulty(process, ()), &self.request) {
            Ok(deployment) => self.published = Arc::new(deployment),
            Err(Refusal::NeedsRebuild(_)) => {
                self.request.state_version += 2;
                self.operate();
            }
            Err(_) => {}
        }
        self.zombies.extend(self.pods.split_off(&self.published.workers).into_values());
    }

    /// Replaces a pod whose node has gone quiet. It may come back.
    fn abandon(&mut self, ordinal: u32) {
        self.zombies.extend(self.pods.remove(&ordinal));
    }

    fn step(&mut self, ordinal: u32) -> Option<Step> {
        if !self.pods.contains_key(&ordinal) {
            let process = self.process();
            // A zombie keeps its own copy of the volume.
            let volume = self.volumes.entry(ordinal).or_default();
            *volume = Arc::new((**volume).clone());
            let services = Services {
                log: Arc::new(Faulty(process.clone(), ())),
                store: Arc::new(Faulty(process.clone(), volume.clone())),
                clock: self.world.clock.clone(),
                registry: Arc::new(NoRegistry),
                budget: Budget { cache: self.dice.usize(..4_000), ..Budget::default() },
            };
            let runner = Runner::new(self.published.clone(), Ordinal(ordinal), services);
            self.pods.insert(ordinal, Pod { runner, process });
        }
        let step = self.pods.get_mut(&ordinal)?.step();
        if step.is_none() {
            self.pods.remove(&ordinal);
        }
        step
    }

    /// Lets the zombies run on for a while, and then the pods until they are idle.
    fn finish(&mut self) -> Result<(), String> {
        for _ in 0..3 {
            self.zombies.retain_mut(|zombie| zombie.step().is_some());
            self.round();
        }
        // A zombie of this epoch may have fenced an idle pod, or left a transaction open.
        self.operate();
        self.pods.clear();
        if (0..200).any(|_| self.round()) {
            return Ok(());
        }
        let statuses = self.pods.values().map(|pod| pod.runner.monitors().current().status());
        Err(format!(
            "it never settled in {:?}: {:?}",
            self.published.mode,
            Vec::from_iter(statuses)
        ))
    }
}

impl Pod {
    /// `None` once the process has ended.
    fn step(&mut self) -> Option<Step> {
        self.runner.step().ok().filter(|_| !self.process.is_dead())
    }
}

fn failures(seeds: Range<u64>, bug: Option<Bug>) -> impl Iterator<Item = (u64, String)> {
    let workloads = Workload::ALL.map(|workload| (workload, workload.requests()));
    seeds.filter_map(move |seed| {
        let workload = &workloads[seed as usize % workloads.len()];
        Some((seed, Simulation::run(seed, workload, bug).err()?))
    })
}

#[test]
fn nothing_is_lost_or_repeated_whatever_fails() {
    let seeds = std::env::var("WEIR_SEEDS").unwrap_or("0..2000".to_owned());
    let (first, end) = seeds.split_once("..").expect("WEIR_SEEDS is a range, such as 0..100");
    let (first, end): (u64, u64) = (first.parse().unwrap(), end.parse().unwrap());
    let share = (end - first).div_ceil(thread::available_parallelism().unwrap().get() as u64);
    thread::scope(|scope| {
        for from in (first..end).step_by(share as usize) {
            scope.spawn(move || {
                assert_eq!(failures(from..end.min(from + share), None).next(), None)
            });
        }
    });
}

#[test]
fn it_would_find_a_store_written_before_the_commit() {
    assert!(failures(0..500, Some(Bug::StoreBeforeCommit)).any(|(_, why)| why.contains("is not")));
}

#[test]
fn it_would_find_workers_that_are_not_fenced() {
    assert!(failures(0..500, Some(Bug::NoFencing)).any(|(_, why)| why.contains("is not")));
}
