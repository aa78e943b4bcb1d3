//! Tells when engines have finished their input, by what the broker has and by their CPU.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use weir_tests::{Namespace, PATIENCE};

use crate::engine::Engine;
use crate::usage;
use crate::workloads::Side;

/// Longer than the commit interval, so an engine with anything left would show it within this.
const QUIET: Duration = Duration::from_millis(1500);
/// The CPU seconds that an idle engine stays under in that time.
const IDLE_CPU: f64 = 0.15;

/// Waits until the engine has committed `records` of input, writes no more and is idle.
/// Returns the time of its last write.
pub fn finish(namespace: &Namespace, engine: &mut Engine, records: u64) -> Result<Instant> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", &namespace.broker)
        .set("group.id", &engine.group)
        .set("enable.auto.commit", "false")
        .set("isolation.level", "read_uncommitted")
        .create()?;
    let mut inputs = TopicPartitionList::new();
    for side in Side::BOTH {
        let name = namespace.topic(side.topic()).name;
        let partitions =
            consumer.fetch_metadata(Some(&name), PATIENCE)?.topics()[0].partitions().len();
        inputs.add_partition_range(&name, 0, partitions as i32 - 1);
    }
    let (mut progress, mut progressed) = (0, Instant::now());
    let (mut cpu, mut worked) = (0.0, Instant::now());
    loop {
        sleep(Duration::from_millis(100));
        engine.check_alive()?;
        let committed = sum(consumer.committed_offsets(inputs.clone(), PATIENCE)?);
        let now = written(&consumer, namespace)?;
        if now != progress {
            (progress, progressed) = (now, Instant::now());
        }
        let used = engine.pids()?.into_iter().map(usage::working_cpu).sum::<Result<f64>>()?;
        if used > cpu + IDLE_CPU {
            (cpu, worked) = (used, Instant::now());
        }
        // One that commits often is never that idle.
        let is_quiet =
            progressed.max(worked).elapsed() > QUIET || progressed.elapsed() > 10 * QUIET;
        if committed == records && is_quiet {
            return Ok(progressed);
        }
        let name = engine.kind.name();
        ensure!(progressed.elapsed() < PATIENCE, "{name} is stuck at {committed} of {records}");
    }
}

/// The sum of the end offsets of the namespace's topics, which include each engine's own.
fn written(consumer: &BaseConsumer, namespace: &Namespace) -> Result<u64> {
    let mut ends = TopicPartitionList::new();
    let metadata = consumer.fetch_metadata(None, PATIENCE)?;
    for topic in metadata.topics().iter().filter(|it| it.name().contains(&namespace.name)) {
        for partition in topic.partitions() {
            ends.add_partition_offset(topic.name(), partition.id(), Offset::End)?;
        }
    }
    // A topic that an engine has just created may have no leader yet.
    Ok(consumer.offsets_for_times(ends, PATIENCE).map_or(0, sum))
}

fn sum(offsets: TopicPartitionList) -> u64 {
    let known = |offset| if let Offset::Offset(offset) = offset { offset as u64 } else { 0 };
    offsets.elements().iter().map(|element| known(element.offset())).sum()
}
