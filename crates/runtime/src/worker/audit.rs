//! Checks that a sender which said it was idle has had no input since.
//!
//! An idle task commits nothing, so one that has crashed looks the same. But its inputs grow, and
//! it counts as idle again only once it says that it has read as much as they were seen to hold.

use std::collections::BTreeMap;

use weir_plan::{Input, StageId};
use weir_types::{Offset, Partition, Timestamp};

use super::Host;
use super::failure::Failure;
use super::feed::Origin;
use super::task::Task;
use super::upstream::Upstreams;
use crate::clock::has_passed;
use crate::{Log, LogError, Mode, Position};

/// The longest, in milliseconds, that time can move on without a sender that has crashed.
const INTERVAL: i64 = 1_000;

pub struct Audit {
    at: Timestamp,
    /// Whether the last one could take in the queries upstream.
    was_whole: bool,
}

impl Audit {
    pub const DUE: Self = Self { at: Timestamp::MIN, was_whole: false };

    /// Looks at the senders' inputs, if time may be about to move and the last look is not recent.
    pub fn run(
        &mut self,
        host: &Host,
        tasks: &mut [Task],
        upstreams: &Upstreams,
    ) -> Result<(), Failure> {
        let (deployment, now) = (&host.deployment, host.clock.now());
        let is_stale =
            has_passed(INTERVAL, self.at, now) || self.was_whole != upstreams.are_known();
        if !is_stale || deployment.mode != Mode::Live {
            return Ok(());
        }
        let has_input = tasks.iter().flat_map(|it| &it.feeds).any(|feed| feed.tail.has_record());
        if !has_input && !upstreams.has_news() && deployment.settings.idle_timeout.is_none() {
            return Ok(());
        }
        *self = Self { at: now, was_whole: upstreams.are_known() };

        let mut ends = Ends { log: &*host.log, known: BTreeMap::new() };
        let mut by_topic = BTreeMap::new();
        for feed in tasks.iter_mut().flat_map(|task| &mut task.feeds) {
            if !by_topic.contains_key(&feed.topic) {
                let senders = match feed.origin {
                    // A lone worker's senders cannot crash without their readers.
                    Origin::Shuffle(_) if deployment.workers == 1 => Vec::new(),
                    Origin::Shuffle(from) => inputs_of(host, from),
                    Origin::Source { .. } => upstreams.inputs_of(host, &feed.topic)?,
                };
                let sums = senders.iter().map(|(partition, topics)| ends.sum(topics, *partition));
                by_topic.insert(feed.topic.clone(), sums.collect::<Result<Vec<_>, _>>()?);
            }
            feed.senders.expect(&by_topic[&feed.topic]);
        }
        Ok(())
    }
}

/// For each sender, the partition and the topics that it reads.
pub type Inputs = Vec<(Partition, Vec<String>)>;

fn inputs_of(host: &Host, stage: StageId) -> Inputs {
    let deployment = &host.deployment;
    let topic = |input: &Input<'_>| match input {
        Input::Source(scan) => scan.source.topic.name.clone(),
        Input::Shuffle { from, .. } => deployment.shuffle_topic(*from),
    };
    let topics: Vec<_> = deployment.plan.stages()[stage.index()].inputs.iter().map(topic).collect();
    (0..deployment.layout(stage).partitions()).map(|p| (Partition(p), topics.clone())).collect()
}

/// Asked for once a topic.
struct Ends<'a> {
    log: &'a dyn Log,
    known: BTreeMap<String, Vec<Offset>>,
}

impl Ends<'_> {
    /// What does not exist counts as empty.
    fn sum(&mut self, topics: &[String], partition: Partition) -> Result<u64, LogError> {
        let mut sum = 0;
        for name in topics {
            if !self.known.contains_key(name) {
                let topic = self.log.topic(name)?;
                let ends = topic.map(|it| self.log.offsets(name, it.partitions, Position::End));
                self.known.insert(name.clone(), ends.transpose()?.unwrap_or_default());
            }
            sum += self.known[name].get(partition.0 as usize).map_or(0, |end| end.0 as u64);
        }
        Ok(sum)
    }
}
