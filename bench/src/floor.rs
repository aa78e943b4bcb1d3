//! What it costs only to consume a workload's input and produce its output, with no query between.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use weir_kafka::KafkaLog;
use weir_runtime::{Log, LogError, Position, Reader, Tail, UNSTAMPED};
use weir_tests::{Namespace, Topic};
use weir_types::{Offset, Partition, Record};

use crate::workloads::Side;
use crate::{Options, usage};

/// A worker's reader and writer each have this fraction of its memory.
const QUEUE_SHARE: usize = 128;

/// Where each topic ended before a round.
pub struct Floor {
    inputs: Vec<Mark>,
    output: Mark,
}

struct Mark {
    topic: String,
    ends: Vec<Offset>,
}

/// What has been written to a partition since a mark.
struct Stretch<'a> {
    topic: &'a str,
    partition: Partition,
    start: Offset,
    end: Offset,
}

impl Mark {
    fn new(log: &KafkaLog, topic: &str) -> Result<Self> {
        let partitions = log.topic(topic)?.context("a topic is gone")?.partitions;
        Ok(Self { topic: topic.to_owned(), ends: log.offsets(topic, partitions, Position::End)? })
    }

    fn since(&self, log: &KafkaLog) -> Result<Vec<Stretch<'_>>> {
        let (topic, now) = (&self.topic, Self::new(log, &self.topic)?);
        let all = self.ends.iter().zip(now.ends).zip((0..).map(Partition));
        let all = all.map(|((&start, end), partition)| Stretch { topic, partition, start, end });
        Ok(all.filter(|it| it.start < it.end).collect())
    }
}

impl Floor {
    pub fn from_here(namespace: &Namespace, sink: &Topic) -> Result<Self> {
        let log = KafkaLog::connect(&namespace.connection)?;
        let inputs = Side::BOTH.map(|side| Mark::new(&log, &namespace.topic(side.topic()).name));
        let inputs = inputs.into_iter().collect::<Result<_>>()?;
        Ok(Self { inputs, output: Mark::new(&log, &sink.name)? })
    }

    /// The CPU seconds that this process takes for it, with the clients and buffers of a worker.
    pub fn measure(&self, namespace: &Namespace, options: &Options) -> Result<f64> {
        let (log, mut output) = (KafkaLog::connect(&namespace.connection)?, Vec::new());
        let queue = (options.weir_memory << 20) as usize / QUEUE_SHARE;
        read(&mut *log.reader(queue)?, &self.output.since(&log)?, |partition, record| {
            let (key, value) = (record.key.map(Vec::from), record.value.map(Vec::from));
            output.push((partition, key, value, record.timestamp));
        })?;
        let inputs = self.inputs.iter().map(|mark| mark.since(&log)).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<_> = inputs.into_iter().flatten().collect();
        let copy = namespace.topic(&format!("floor-{:08x}", fastrand::u32(..)));
        let copy = copy.create(self.output.ends.len() as i32)?;
        let mut reader = log.reader(queue / inputs.len())?;
        let mut writer = log.writer(&copy.name, queue)?;
        let to = writer.destination(&copy.name)?;

        let before = usage::cpu(std::process::id())?;
        read(&mut *reader, &inputs, |_, _| {})?;
        let mut committed = Instant::now();
        for batch in output.chunks(512) {
            for &(partition, ref key, ref value, timestamp) in batch {
                let (key, value) = (key.as_deref(), value.as_deref());
                writer.send(to, partition, Record { key, value, timestamp, ..UNSTAMPED });
            }
            writer.poll()?;
            if committed.elapsed() > Duration::from_secs(1) {
                writer.commit()?;
                committed = Instant::now();
            }
        }
        writer.commit()?;
        Ok(usage::cpu(std::process::id())? - before)
    }
}

fn read(
    reader: &mut dyn Reader,
    stretches: &[Stretch<'_>],
    mut visit: impl FnMut(Partition, Record<'_>),
) -> Result<()> {
    let mut tails = Vec::new();
    for it in stretches {
        tails.push((Tail::open(reader, it.topic, it.partition, it.start)?, it));
    }
    while !tails.is_empty() {
        let mut any = false;
        for (tail, stretch) in &mut tails {
            any |= tail.read(|record| {
                visit(stretch.partition, record);
                Ok::<_, LogError>(ControlFlow::Continue(()))
            })?;
        }
        tails.retain(|(tail, stretch)| tail.position() < stretch.end);
        if !any {
            reader.wait(Duration::from_millis(100));
        }
    }
    Ok(())
}
