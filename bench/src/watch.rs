//! Tells when an engine has finished its input, by what the broker has and by its CPU.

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
pub const LONG: Duration = Duration::from_millis(1500);
/// Enough for an engine that has nothing left but what its background threads do.
pub const SHORT: Duration = Duration::from_millis(300);
/// The share of a core that an idle engine stays under.
const IDLE: f64 = 0.2;
/// After its last write, for one that is never that idle.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

/// Waits until the engine has committed `records` of input, and all that follows from them.
pub fn finish(namespace: &Namespace, engine: &mut Engine, records: u64) -> Result<Instant> {
    until_quiet(namespace, engine, records, LONG)
}

/// Waits until the engine has committed `records` of input, and has then written nothing and been
/// idle for `span`. Returns the time of its last write.
pub fn until_quiet(
    namespace: &Namespace,
    engine: &mut Engine,
    records: u64,
    span: Duration,
) -> Result<Instant> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", &namespace.broker)
        .set("group.id", &engine.group)
        .set("enable.auto.commit", "false")
        .set("isolation.level", "read_uncommitted")
        .create()?;
    let inputs = partitions(&consumer, |name| {
        Side::BOTH.iter().any(|side| name == namespace.topic(side.topic()).name)
    })?;
    let (mut progress, mut progressed) = ((0, 0), Instant::now());
    let (mut cpu, mut worked) = (0.0, Instant::now());
    loop {
        sleep(Duration::from_millis(100));
        engine.check_alive()?;
        let committed = sum(consumer.committed_offsets(inputs.clone(), PATIENCE)?);
        let is_read = committed == records;
        let now = (committed, if is_read { written(&consumer, namespace)? } else { 0 });
        if now != progress {
            (progress, progressed) = (now, Instant::now());
        }
        if is_read {
            let used = engine.pids()?.into_iter().map(usage::working_cpu).sum::<Result<f64>>()?;
            if used > cpu + IDLE * span.as_secs_f64() {
                (cpu, worked) = (used, Instant::now());
            }
            if progressed.max(worked).elapsed() > span || progressed.elapsed() > LONGEST_WAIT {
                return Ok(progressed);
            }
        }
        ensure!(progressed.elapsed() < PATIENCE, "it is stuck at {committed} of {records}");
    }
}

/// The sum of the end offsets of the namespace's topics, which include each engine's own.
fn written(consumer: &BaseConsumer, namespace: &Namespace) -> Result<u64> {
    let mut ends = partitions(consumer, |name| name.contains(&namespace.name))?;
    ends.set_all_offsets(Offset::End)?;
    // A topic that an engine has just created may have no leader yet.
    Ok(consumer.offsets_for_times(ends, PATIENCE).map_or(0, sum))
}

fn partitions(consumer: &BaseConsumer, of: impl Fn(&str) -> bool) -> Result<TopicPartitionList> {
    let (metadata, mut all) = (consumer.fetch_metadata(None, PATIENCE)?, TopicPartitionList::new());
    for topic in metadata.topics().iter().filter(|topic| of(topic.name())) {
        topic.partitions().iter().for_each(|it| _ = all.add_partition(topic.name(), it.id()));
    }
    Ok(all)
}

fn sum(offsets: TopicPartitionList) -> u64 {
    let known = |offset| if let Offset::Offset(offset) = offset { offset as u64 } else { 0 };
    offsets.elements().iter().map(|element| known(element.offset())).sum()
}
