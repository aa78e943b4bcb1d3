//! Makes each row of the sink the state of its key.

use std::ops::{ControlFlow, Range};

use weir_engine::{Seed, Seeds};
use weir_plan::Relation;
use weir_types::Partition;

use super::paging::Paging;
use super::{Chore, Failure, Host, Task, Turn, Worked};
use crate::partitioner::hashed_part;
use crate::tail::Snapshot;
use crate::{Incident, IncidentKind, Partitioner, Reader};

/// The sink is partitioned in its own way, so every worker reads all of it.
pub struct Seeding {
    /// A warm-up may have counted keys that the sink's writer never did.
    clearing: Paging,
    seeds: Seeds,
    sink: Relation,
    unread: Range<u32>,
    reading: Option<(Partition, Snapshot)>,
    pass: Pass,
}

/// A sink that has gained partitions has older rows of a key in another partition than its latest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    All { saw_misplaced: bool },
    InPlace,
}

impl Seeding {
    pub fn new(host: &Host, sink: &Relation) -> Result<Self, Failure> {
        Ok(Self {
            clearing: Paging::default(),
            seeds: Seeds::new(&host.deployment.plan, &*host.registry)?,
            sink: sink.clone(),
            unread: 0..host.deployment.sink_partitions,
            reading: None,
            pass: Pass::All { saw_misplaced: false },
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
        let (host, Self { clearing, seeds, sink, unread, reading, pass }) = (turn.host, self);
        let cleared = clearing.next(tasks, turn, |_, page, context| {
            page.entries.iter().for_each(|(key, _)| context.output.state(key, None));
            Ok(())
        })?;
        if cleared.is_some() {
            return Ok(cleared);
        }
        let (topic, partitions) = (&sink.topic.name, host.deployment.sink_partitions);
        let Some((partition, snapshot)) = reading.as_mut().filter(|it| !it.1.is_complete()) else {
            if Range::is_empty(unread) && *pass == (Pass::All { saw_misplaced: true }) {
                (*unread, *pass) = (0..partitions, Pass::InPlace);
            }
            let Some(partition) = unread.next().map(Partition) else { return Ok(None) };
            *reading = Some((partition, Snapshot::open(&*host.log, reader, topic, partition)?));
            return Ok(Some(Worked(true)));
        };
        let any = snapshot.tail.read(|record| {
            let key = hashed_part(record.key.unwrap_or_default(), sink.window);
            if Partitioner::Murmur2.partition(key, partitions) != *partition {
                let Pass::All { saw_misplaced } = pass else { return Ok(ControlFlow::Continue(())) };
                *saw_misplaced = true;
            }
            match seeds.read(&record, &*host.registry, |seed| give(seed, tasks, turn))? {
                Ok(given) => given?,
                Err(reason) => {
                    let place = format!("offset {} of `{topic}` partition {partition}", record.offset);
                    let message = format!(
                        "`seedFromSink` cannot read {place}: {reason}; edit the query to match the sink; accepting passes over this record"
                    );
                    let incident = Incident::new(IncidentKind::BadRecord, place, message);
                    incident.unless_in(&host.deployment.accepted)?;
                }
            }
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
