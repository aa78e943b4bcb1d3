//! Finds which partitioners could have written a topic, from both ends of each partition.

use std::collections::HashSet;
use std::ops::ControlFlow;

use weir_plan::Relation;
use weir_types::{Offset, Partition};

use super::{SMALL_BUFFER, read_until};
use crate::partitioner::hashed_part;
use crate::{Log, LogError, Partitioner, Position, Tail};

/// The offsets read at each end of a partition.
const SPAN: i64 = 256;
/// With this many keys, a wrong partitioner fits by chance less than once in four billion times.
const CONVINCING: usize = 32;

pub struct Sample {
    /// The partitioners that place every sampled key where it is. All, if the topic is empty.
    pub fitting: Vec<Partitioner>,
    keys: HashSet<u32>,
}

impl Sample {
    pub fn take(log: &dyn Log, source: &Relation, partitions: u32) -> Result<Self, LogError> {
        let topic = &source.topic.name;
        let starts = log.offsets(topic, partitions, Position::Start)?;
        let ends = log.offsets(topic, partitions, Position::End)?;
        let bounds = || starts.iter().zip(&ends).map(|(start, end)| (start.0, end.0));
        let heads = bounds().map(|(start, end)| (start, end.min(start + SPAN)));
        let tails = bounds().map(|(start, end)| ((start + SPAN).max(end - SPAN), end));

        let mut sample = Self { fitting: Partitioner::ALL.to_vec(), keys: HashSet::new() };
        for ranges in [heads.collect::<Vec<_>>(), tails.collect()] {
            let mut reader = log.reader(SMALL_BUFFER)?;
            let mut unread = Vec::new();
            for ((from, to), p) in ranges.into_iter().zip(0..).filter(|((from, to), _)| from < to) {
                let tail = Tail::open(&mut *reader, topic, Partition(p), Offset(from))?;
                unread.push((tail, Partition(p), Offset(to)));
            }
            read_until(&mut *reader, topic, || {
                for (tail, partition, _) in &mut unread {
                    tail.read(|record| {
                        if let Some(key) = record.key {
                            sample.add(hashed_part(key, source.window), *partition, partitions);
                        }
                        Ok::<_, LogError>(ControlFlow::Continue(()))
                    })?;
                }
                unread.retain(|(tail, _, to)| tail.position() < *to && !tail.is_caught_up());
                Ok(unread.is_empty())
            })?;
        }
        Ok(sample)
    }

    fn add(&mut self, key: &[u8], partition: Partition, partitions: u32) {
        self.fitting.retain(|it| it.partition(key, partitions) == partition);
        self.keys.insert(crc32fast::hash(key));
    }

    /// The partitioner that the sample shows beyond doubt.
    pub fn proven(&self) -> Option<Partitioner> {
        self.fitting.first().copied().filter(|_| self.keys.len() >= CONVINCING)
    }
}
