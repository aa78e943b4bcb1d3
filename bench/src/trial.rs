//! One round of one workload: the engines warm up, then each is measured alone on the same input.

use std::time::Instant;

use anyhow::{Result, ensure};
use weir_formats::{SchemaKind, SchemaText};
use weir_tests::{Namespace, Producer};

use crate::answer::Answer;
use crate::data::Data;
use crate::engine::{Engine, Kind, Setup};
use crate::floor::Floor;
use crate::report::Run;
use crate::workloads::{AVRO_SCHEMA, Side, Size, Workload};
use crate::{Options, usage, watch};

/// Engines that have processed just the warm-up and are frozen, with the rest of the input waiting.
pub struct Trial {
    pub namespace: Namespace,
    pub engines: Vec<Engine>,
    /// Of the input and Weir's output after the warm-up.
    pub floor: Floor,
    answer: Answer,
    records: u64,
}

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

impl Trial {
    pub fn new(
        workload: &Workload,
        kinds: &[Kind],
        setup: Setup,
        options: &Options,
    ) -> Result<Self> {
        let mut namespace = Namespace::new()?;
        let schema = SchemaText::new(SchemaKind::Avro, AVRO_SCHEMA.1);
        namespace.registry.schemas.register_as(AVRO_SCHEMA.0, "events", &schema);
        let producers = producers_of(&namespace, workload.size.partitions, "50")?;
        let flush = || producers.iter().try_for_each(Producer::flush);

        let (size, mut records) = (workload.size, 0);
        let (mut engines, mut floor) = (Vec::new(), Floor::default());
        let answer =
            (workload.generate)(&mut Data::new(options.seed), size, &mut |side, record| {
                if records == size.warm_up {
                    flush()?;
                    for &kind in kinds {
                        engines.push(Engine::start(
                            kind,
                            &mut namespace,
                            workload,
                            setup,
                            options,
                        )?);
                    }
                    for engine in &mut engines {
                        watch::finish(&namespace, engine, records)?;
                    }
                    engines.iter().try_for_each(Engine::freeze)?;
                    floor = Floor::from_here(&namespace, &engines[0].sink)?;
                }
                records += 1;
                producers[side as usize].send(&record)
            })?;
        flush()?;
        Ok(Self { namespace, engines, floor, answer, records })
    }

    /// Leaves the engine frozen, so that its output is all from the time that was counted.
    pub fn measure(&mut self, n: usize, workload: &Workload, options: &Options) -> Result<Run> {
        let engine = &mut self.engines[n];
        let pids = engine.pids()?;
        let each = || pids.iter().map(|&pid| usage::working_cpu(pid)).collect::<Result<Vec<_>>>();
        let (before, broker, start) = (each()?, usage::cpu(options.broker_pid)?, Instant::now());
        engine.thaw()?;
        let end = watch::finish(&self.namespace, engine, self.records)?;
        engine.freeze()?;
        let used = each()?.into_iter().zip(before).map(|(after, before)| after - before);
        let run = Run {
            cpu: used.fold(0.0, f64::max),
            broker_cpu: usage::cpu(options.broker_pid)? - broker,
            wall: (end - start).as_secs_f64(),
            memory: usage::peak_memory(engine.pid)?,
        };
        let (output, answer) = (Answer::read(&engine.sink, workload.sink)?, self.answer);
        let name = engine.kind.name();
        ensure!(output == answer, "{name} wrote {output:?}, and the answer is {answer:?}");
        Ok(run)
    }
}
