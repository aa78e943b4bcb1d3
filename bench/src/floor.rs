//! What it costs only to consume a workload's input and produce its output, with no query between.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use weir_kafka::KafkaLog;
use weir_runtime::{Budget, Log, LogError, Position, Tail, UNSTAMPED};
use weir_tests::{Namespace, Topic};
use weir_types::{Offset, Partition, Record};

use crate::usage;
use crate::workloads::Side;

/// Where each topic ended after the warm-up.
#[derive(Default)]
pub struct Floor {
    inputs: Vec<(String, Vec<Offset>)>,
    output: (String, Vec<Offset>),
}

fn ends(log: &KafkaLog, topic: &str) -> Result<(String, Vec<Offset>)> {
    let partitions = log.topic(topic)?.context("a topic is gone")?.partitions;
    Ok((topic.to_owned(), log.offsets(topic, partitions, Position::End)?))
}

impl Floor {
    pub fn from_here(namespace: &Namespace, sink: &Topic) -> Result<Self> {
        let log = KafkaLog::connect(&namespace.connection)?;
        let inputs = Side::BOTH.iter().map(|side| ends(&log, &namespace.topic(side.topic()).name));
        Ok(Self { inputs: inputs.collect::<Result<_>>()?, output: ends(&log, &sink.name)? })
    }

    /// The CPU seconds that this process takes for it, through the client that a worker has.
    pub fn measure(&self, namespace: &Namespace) -> Result<f64> {
        let (log, mut output) = (KafkaLog::connect(&namespace.connection)?, Vec::new());
        read(&log, std::slice::from_ref(&self.output), |partition, record| {
            output.push((partition, record.key.map(Vec::from), record.value.map(Vec::from)));
        })?;
        let copy = namespace.topic("floor").create(self.output.1.len() as i32)?;
        let mut writer = log.writer(&copy.name, Budget::default().writer)?;
        let to = writer.destination(&copy.name)?;

        let before = usage::cpu(std::process::id())?;
        read(&log, &self.inputs, |_, _| {})?;
        let mut committed = Instant::now();
        for batch in output.chunks(500) {
            for (partition, key, value) in batch {
                let record = Record { key: key.as_deref(), value: value.as_deref(), ..UNSTAMPED };
                writer.send(to, *partition, record);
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

/// Reads each topic from its offsets to its end.
fn read(
    log: &KafkaLog,
    topics: &[(String, Vec<Offset>)],
    mut visit: impl FnMut(Partition, Record<'_>),
) -> Result<()> {
    let mut reader = log.reader(Budget::default().reader / topics[0].1.len())?;
    let mut tails = Vec::new();
    for (topic, starts) in topics {
        for ((start, end), p) in starts.iter().zip(ends(log, topic)?.1).zip((0..).map(Partition)) {
            tails.push((Tail::open(&mut *reader, topic, p, *start)?, p, end));
        }
    }
    while !tails.is_empty() {
        let mut any = false;
        for (tail, partition, _) in &mut tails {
            any |= tail.read(|record| {
                visit(*partition, record);
                Ok::<_, LogError>(ControlFlow::Continue(()))
            })?;
        }
        tails.retain(|(tail, _, end)| tail.position() < *end);
        if !any {
            reader.wait(Duration::from_millis(100));
        }
    }
    Ok(())
}
