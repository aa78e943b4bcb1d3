//! Makes each row of the sink the state of its key.

use std::ops::{ControlFlow, Range};

use weir_engine::{Seed, Seeds};
use weir_plan::Relation;
use weir_types::Partition;

use super::{Chore, Failure, Host, Task, Turn, Worked};
use crate::Reader;
use crate::tail::Snapshot;

/// The sink is partitioned in its own way, so every worker reads all of it.
pub struct Seeding {
    seeds: Seeds,
    topic: String,
    unread: Range<u32>,
    reading: Option<Snapshot>,
}

impl Seeding {
    pub fn new(host: &Host, sink: &Relation) -> Result<Self, Failure> {
        Ok(Self {
            seeds: Seeds::new(&host.deployment.plan, &*host.registry)?,
            topic: sink.topic.name.clone(),
            unread: 0..host.deployment.sink_partitions,
            reading: None,
        })
    }
}

impl Chore for Seeding {
    fn step(
        &mut self,
        tasks: &mut [Task],
        turn: &mut Turn<'_, '_>,
        reader: &mut dyn Reader,
    ) -> Result<Option<Worked>, Failure> {
        let (host, Self { seeds, topic, unread, reading }) = (turn.host, self);
        let Some(snapshot) = reading.as_mut().filter(|it| !it.is_complete()) else {
            let Some(partition) = unread.next().map(Partition) else { return Ok(None) };
            *reading = Some(Snapshot::open(&*host.log, reader, topic, partition)?);
            return Ok(Some(Worked(true)));
        };
        let any = snapshot.tail.read(|record| {
            let given = seeds.read(&record, &*host.registry, |seed| give(seed, tasks, turn));
            given.map_err(|reason| {
                let (offset, partition) = (record.offset, unread.start - 1);
                Failure::Wait(format!(
                    "`seedFromSink` cannot read offset {offset} of `{topic}` partition {partition}: {reason}"
                ))
            })??;
            Ok::<_, Failure>(ControlFlow::Continue(()))
        })?;
        Ok(Some(Worked(any || snapshot.is_complete())))
    }
}

/// Does nothing if another worker has the key.
fn give(seed: &Seed<'_>, tasks: &mut [Task], turn: &mut Turn<'_, '_>) -> Result<(), Failure> {
    let deployment = &turn.host.deployment;
    let home = deployment.layout(deployment.last_stage()).partition_of(seed.route);
    if let Some(task) = tasks.iter_mut().find(|task| Some(task.id.partition) == home) {
        task.with_engine(turn, None, |engine, _, context, _| engine.seed(seed, context))?;
    }
    Ok(())
}
