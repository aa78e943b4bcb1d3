//! One round of one workload: both engines warm up, then each is measured alone on the same input.

use std::time::Instant;

use anyhow::{Result, ensure};
use weir_formats::{SchemaKind, SchemaText};
use weir_tests::{Namespace, Producer};

use crate::answer::Answer;
use crate::data::Data;
use crate::engine::Engine;
use crate::report::Run;
use crate::workloads::{AVRO_SCHEMA, Side, Workload};
use crate::{Options, PARTITIONS, usage, watch};

/// Weir's run and its peer's. They take turns at going first.
pub fn trial(workload: &Workload, round: u32, options: &Options) -> Result<[Run; 2]> {
    let mut namespace = Namespace::new()?;
    let schema = SchemaText::new(SchemaKind::Avro, AVRO_SCHEMA.1);
    namespace.registry.schemas.register_as(AVRO_SCHEMA.0, "events", &schema);
    let (mut engines, answer) = load(&mut namespace, workload, options)?;

    let mut runs = [Run::default(); 2];
    for turn in [round, round + 1].map(|turn| turn as usize % 2) {
        let engine = &mut engines[turn];
        runs[turn] = measure(&namespace, engine, workload, options)?;
        let output = Answer::read(&engine.sink, workload.sink)?;
        ensure!(output == answer, "{} wrote {output:?}, and the answer is {answer:?}", engine.name);
    }
    Ok(runs)
}

/// Creates the topic of each side.
pub fn producers(namespace: &Namespace) -> Result<[Producer; 2]> {
    let settings = [("partitioner", "murmur2_random"), ("linger.ms", "50")];
    let producer =
        |side: Side| namespace.topic(side.topic()).create(PARTITIONS)?.producer_with(&settings);
    Ok([producer(Side::Left)?, producer(Side::Right)?])
}

/// Writes all the input. The engines come back frozen, having processed just the warm-up.
fn load(
    namespace: &mut Namespace,
    workload: &Workload,
    options: &Options,
) -> Result<(Vec<Engine>, Answer)> {
    let producers = producers(namespace)?;
    let flush = || producers.iter().try_for_each(Producer::flush);

    let (size, mut sent, mut engines) = (workload.size, 0, Vec::new());
    let answer = (workload.generate)(&mut Data::new(options.seed), size, &mut |side, record| {
        if sent == size.warm_up {
            flush()?;
            engines.push(Engine::weir(namespace, workload, options)?);
            engines.push(Engine::streams(namespace, workload, options, None)?);
            for engine in &mut engines {
                watch::finish(namespace, engine, sent)?;
            }
            engines.iter().try_for_each(Engine::freeze)?;
        }
        sent += 1;
        producers[side as usize].send(&record)
    })?;
    flush()?;
    Ok((engines, answer))
}

/// Leaves the engine frozen, so that its output is all from the time that was counted.
fn measure(
    namespace: &Namespace,
    engine: &mut Engine,
    workload: &Workload,
    options: &Options,
) -> Result<Run> {
    let pid = engine.pid;
    let cpu = || anyhow::Ok((usage::working_cpu(pid)?, usage::cpu(options.broker_pid)?));
    let (before, start) = (cpu()?, Instant::now());
    engine.thaw()?;
    let end = watch::finish(namespace, engine, workload.size.total())?;
    engine.freeze()?;
    let after = cpu()?;
    Ok(Run {
        cpu: after.0 - before.0,
        broker_cpu: after.1 - before.1,
        wall: (end - start).as_secs_f64(),
        memory: usage::peak_memory(pid)?,
    })
}
