//! One workload on several engines. They warm up together, and take turns at each round.

use std::thread::scope;
use std::time::Instant;

use anyhow::{Result, ensure};
use weir_formats::{SchemaKind, SchemaText};
use weir_kafka::KafkaLog;
use weir_runtime::Log;
use weir_tests::{Namespace, Producer};

use crate::answer::Answer;
use crate::data::Data;
use crate::engine::{Engine, Kind, Setup};
use crate::floor::Floor;
use crate::report::{Run, median};
use crate::workloads::{AVRO_SCHEMA, Side, Size, Workload};
use crate::{Options, usage, watch};

pub struct Trial<'a> {
    pub workload: &'a Workload,
    pub kinds: &'a [Kind],
    pub setup: Setup,
    /// Whether to measure the [`Floor`] of Weir's input and output.
    pub has_floor: bool,
    pub options: &'a Options,
}

/// Medians of the rounds.
pub struct Outcome {
    /// In the order of the trial's kinds.
    pub runs: Vec<Result<Run>>,
    /// In CPU seconds.
    pub floor: Option<f64>,
}

/// An engine, which is frozen between its turns, and what they took. One that fails is dropped.
type Entrant = Result<(Engine, Vec<Run>)>;

/// Creates the topic of each side.
pub fn producers(namespace: &Namespace) -> Result<[Producer; 2]> {
    producers_of(namespace, Size::PARTITIONS, "50")
}

pub fn producers_of(namespace: &Namespace, partitions: i32, linger: &str) -> Result<[Producer; 2]> {
    let settings = [("partitioner", "murmur2_random"), ("linger.ms", linger)];
    let producer =
        |side: Side| namespace.topic(side.topic()).create(partitions)?.producer_with(&settings);
    Ok([producer(Side::Left)?, producer(Side::Right)?])
}

/// Lends a namespace, and then deletes its topics, which would burden the disk and the broker.
pub fn in_namespace<T>(work: impl FnOnce(&mut Namespace) -> Result<T>) -> Result<T> {
    let mut namespace = Namespace::new()?;
    let result = work(&mut namespace);
    let log = KafkaLog::connect(&namespace.connection)?;
    let mut topics = log.topics()?.into_iter().filter(|it| it.contains(&namespace.name));
    topics.try_for_each(|topic| log.delete_topic(&topic))?;
    result
}

fn attempt(entrant: &mut Entrant, step: impl FnOnce(&mut Engine, &mut Vec<Run>) -> Result<()>) {
    if let Ok((engine, runs)) = entrant
        && let Err(error) = step(engine, runs)
    {
        *entrant = Err(error);
    }
}

impl Trial<'_> {
    pub fn run(&self) -> Result<Outcome> {
        in_namespace(|namespace| self.run_in(namespace))
    }

    fn run_in(&self, namespace: &mut Namespace) -> Result<Outcome> {
        let schema = SchemaText::new(SchemaKind::Avro, AVRO_SCHEMA.1);
        namespace.registry.schemas.register_as(AVRO_SCHEMA.0, "events", &schema);
        let size = Size { rounds: self.options.rounds.into(), ..self.workload.size };
        let producers = producers_of(namespace, size.partitions, "50")?;
        let flush = || producers.iter().try_for_each(Producer::flush);

        let (mut entrants, mut records) = (Vec::new(), 0);
        let (mut floor, mut floors) = (None::<Floor>, Vec::new());
        let mut data = Data::new(self.options.seed);
        let answer = (self.workload.generate)(&mut data, size, &mut |side, record| {
            producers[side as usize].send(&record)?;
            records += 1;
            let Some(round) = size.round_ending_at(records) else { return Ok(()) };
            flush()?;
            match round {
                0 => entrants = self.warm_up(namespace, records),
                _ => self.take_turns(namespace, &mut entrants, round as usize, records),
            }
            let mut engines = entrants.iter().flatten().map(|(engine, _)| engine);
            if let Some(weir) = engines.find(|it| self.has_floor && it.kind == Kind::Weir)
                && let Some(floor) = floor.replace(Floor::from_here(namespace, &weir.sink)?)
            {
                floors.push(floor.measure(namespace, self.options)?);
            }
            Ok(())
        })?;
        flush()?;

        let namespace = &*namespace;
        scope(|scope| {
            for entrant in &mut entrants {
                let verify =
                    |engine: &mut _, _: &mut _| self.verify(namespace, engine, records, answer);
                scope.spawn(move || attempt(entrant, verify));
            }
        });
        Ok(Outcome {
            runs: entrants.into_iter().map(|it| Ok(Run::of(&it?.1))).collect(),
            floor: (!floors.is_empty()).then(|| median(floors.into_iter())),
        })
    }

    fn warm_up(&self, namespace: &mut Namespace, records: u64) -> Vec<Entrant> {
        let start = |&kind| Engine::start(kind, namespace, self.workload, self.setup, self.options);
        let engines = self.kinds.iter().map(start);
        let mut entrants: Vec<_> = engines.map(|engine| Ok((engine?, Vec::new()))).collect();
        for entrant in &mut entrants {
            attempt(entrant, |engine, _| self.finish(namespace, engine, records).map(drop));
        }
        entrants
    }

    /// Each round, another engine goes first.
    fn take_turns(&self, namespace: &Namespace, all: &mut [Entrant], round: usize, records: u64) {
        for turn in round - 1..round - 1 + all.len() {
            attempt(&mut all[turn % all.len()], |engine, runs| {
                runs.push(self.measure(namespace, engine, records)?);
                Ok(())
            });
        }
    }

    fn measure(&self, namespace: &Namespace, engine: &mut Engine, records: u64) -> Result<Run> {
        let (pid, pids) = (engine.pid, engine.pids()?);
        let each = || pids.iter().map(|&pid| usage::working_cpu(pid)).collect::<Result<Vec<_>>>();
        let (compiler, collector) = (usage::compiler_cpu(pid)?, usage::collector_cpu(pid)?);
        let (before, broker) = (each()?, usage::cpu(self.options.broker_pid)?);
        let start = Instant::now();
        engine.thaw()?;
        let end = self.finish(namespace, engine, records)?;
        let used = each()?.into_iter().zip(before).map(|(after, before)| after - before);
        let run = Run {
            cpu: used.fold(0.0, f64::max),
            broker_cpu: usage::cpu(self.options.broker_pid)? - broker,
            wall: (end - start).as_secs_f64(),
            memory: usage::peak_memory(pid)?,
        };
        // These show whether a peer is warm, and has heap enough.
        eprintln!(
            "{} on {}: {:.0} ns a record, {:.0}% of it collecting garbage; {:.1} s of compiling",
            self.workload.name,
            engine.kind.name(),
            run.cpu * 1e9 / self.workload.size.measured as f64,
            (usage::collector_cpu(pid)? - collector) / run.cpu * 100.0,
            usage::compiler_cpu(pid)? - compiler,
        );
        Ok(run)
    }

    /// Freezes the engine once it is done. Gives the time of its last write.
    fn finish(&self, namespace: &Namespace, engine: &mut Engine, records: u64) -> Result<Instant> {
        // Shuffled rows wait for another commit, and Flink's group runs ahead of its checkpoints.
        let has_more = self.workload.shuffles() || engine.kind == Kind::Flink;
        let span = if has_more { watch::LONG } else { watch::SHORT };
        let end = watch::until_quiet(namespace, engine, records, span)?;
        engine.freeze().map(|()| end)
    }

    /// Compares the output of the warm-up and of every round.
    fn verify(
        &self,
        namespace: &Namespace,
        engine: &mut Engine,
        records: u64,
        answer: Answer,
    ) -> Result<()> {
        engine.thaw()?;
        watch::finish(namespace, engine, records)?;
        engine.freeze()?;
        let output = Answer::read(&engine.sink, self.workload.sink)?;
        ensure!(output == answer, "it wrote {output:?}, and the answer is {answer:?}");
        Ok(())
    }
}
