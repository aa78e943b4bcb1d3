//! One input of a task: a partition being read, and what is known of those who write it.

use weir_plan::{Input, KeyWindow, RelationKind, Stage, StageId};
use weir_types::{ColumnKind, Offset, Partition, Record, Timestamp};

use super::Host;
use super::failure::Failure;
use super::hearsay::Hearsay;
use super::progress::InputProgress;
use super::resume::Resume;
use super::senders::{Mark, Senders};
use super::topics::Topics;
use crate::mode::drives;
use crate::partitioner::hashed_part;
use crate::{Incident, IncidentKind, LogError, Mode, Partitioner, Place, Reader, Tail};

pub struct Feed {
    pub topic: String,
    pub topic_id: String,
    pub partition: Partition,
    pub kind: RelationKind,
    pub origin: Origin,
    /// Its topic has fewer partitions than its stage has tasks, or is gone and no longer needed.
    pub is_absent: bool,
    pub tail: Tail,
    /// Where the next row starts in a shuffle's next record, once part of that has been read.
    pub within: Option<usize>,
    pub senders: Senders,
    /// The event time of the next record, once merging has asked for it.
    pub next_time: Option<Timestamp>,
    /// Where it ends in this epoch, if it does.
    pub bound: Option<Bound>,
    /// The event time of the first record past the bound, once there is one.
    pub held_at: Option<Timestamp>,
    /// The position in the last commit.
    pub committed: Option<Offset>,
    pub hearsay: Hearsay,
    was_caught_up: bool,
}

pub enum Origin {
    Source {
        reads_headers: bool,
        check: Option<PlacementCheck>,
    },
    /// The one that this stage writes.
    Shuffle(StageId),
}

#[derive(Clone, Copy)]
pub enum Bound {
    Before(Offset),
    /// Where its senders have finished.
    Senders,
}

pub struct PlacementCheck {
    partitioner: Partitioner,
    partitions: u32,
    window: Option<KeyWindow>,
}

impl Feed {
    pub fn open(
        host: &Host,
        (stage, input): (&Stage<'_>, &Input<'_>),
        partition: Partition,
        resume: Resume<'_>,
        topics: &mut Topics<'_>,
        reader: &mut dyn Reader,
    ) -> Result<Self, Failure> {
        let (deployment, progress) = (&host.deployment, resume.progress);
        let layout = deployment.layout(stage.id);
        let is_absent = match input {
            Input::Source(scan) => {
                let name = &scan.source.topic.name;
                // A state that is being replaced need not wait for a source that has been deleted.
                let is_draining = matches!(deployment.mode, Mode::Draining { .. });
                partition.0 >= deployment.source_partitions[name]
                    || (is_draining && topics.find(name)?.is_none())
            }
            Input::Shuffle { .. } => false,
        };
        let (name, origin, senders) = match input {
            Input::Source(scan) => {
                let source = &scan.source;
                let is_header =
                    |kind: &_| matches!(kind, ColumnKind::Headers | ColumnKind::Header(_));
                let reads_headers = source.schema.columns.iter().any(|it| is_header(&it.kind));
                let partitions = layout.partitions();
                let check = (layout.partitioner.filter(|_| partitions > 1)).map(|partitioner| {
                    PlacementCheck { partitioner, partitions, window: source.window }
                });
                let writers = deployment.upstreams.get(&source.topic.name).filter(|_| !is_absent);
                let writers = writers.map_or(0, Vec::len);
                let origin = Origin::Source { reads_headers, check };
                (source.topic.name.clone(), origin, Senders::new(writers, &[]))
            }
            Input::Shuffle { from, .. } => {
                let count = deployment.layout(*from).partitions() as usize;
                let known = progress.map_or(&[][..], |progress| &progress.senders);
                let is_current = resume.epoch == deployment.epoch;
                let known: Vec<_> =
                    known.iter().map(|mark| mark.awake_unless(is_current)).collect();
                (
                    deployment.shuffle_topic(*from),
                    Origin::Shuffle(*from),
                    Senders::new(count, &known),
                )
            }
        };
        let until = deployment.mode.until().filter(|_| drives(&deployment.plan, input));
        let bound = until.map(|until| match origin {
            Origin::Source { .. } => {
                let offset = until.get(&name).and_then(|it| it.get(partition.0 as usize));
                Bound::Before(offset.copied().filter(|_| !is_absent).unwrap_or(Offset(0)))
            }
            Origin::Shuffle(_) => Bound::Senders,
        });
        let (tail, topic_id) = match (is_absent, progress) {
            (true, Some(progress)) => (Tail::absent(progress.offset), progress.topic_id.clone()),
            (true, None) => {
                let id = topics.find(&name)?.map(|topic| topic.id.clone());
                (Tail::absent(Offset(0)), id.unwrap_or_default())
            }
            (false, _) => {
                let topic = topics.get(&name)?;
                let from = resume.offset(host, topic, partition, input.kind())?;
                let tail = Tail::open(reader, &name, partition, from)?;
                (tail.ending_at(topic.end(partition)?), topic.id.clone())
            }
        };
        let same = progress.filter(|it| it.offset == tail.position() && it.topic_id == topic_id);
        Ok(Self {
            within: same.and_then(|progress| progress.within),
            tail,
            is_absent,
            topic_id,
            topic: name,
            partition,
            kind: input.kind(),
            origin,
            senders,
            next_time: None,
            bound,
            held_at: None,
            committed: progress.map(|progress| progress.offset),
            hearsay: Hearsay::new(partition),
            was_caught_up: false,
        })
    }

    pub fn is_shuffle(&self) -> bool {
        matches!(self.origin, Origin::Shuffle(_))
    }

    /// Takes what has arrived.
    pub fn fill(&mut self) -> Result<(), LogError> {
        // The record that it was the time of may have been dropped, to be fetched again.
        self.next_time = self.next_time.filter(|_| self.tail.has_record());
        self.tail.fill().map(drop)
    }

    /// Takes up the reports that hold by now. With `has_news`, a newer one is on its way.
    pub fn listen(&mut self, has_news: bool) {
        self.hearsay.has_news = has_news;
        self.hearsay.apply(&self.tail, &mut self.senders);
    }

    /// Moves to a row `within` the next record, which is at `offset`, or else past that record.
    /// Returns whether the batch has more.
    #[inline]
    pub fn pass(&mut self, offset: Offset, within: Option<usize>) -> bool {
        (self.next_time, self.within) = (None, within);
        if within.is_none() {
            self.hearsay.last_record = offset;
            self.tail.pass(offset);
            self.hearsay.apply(&self.tail, &mut self.senders);
        }
        self.tail.has_record()
    }

    /// Whether it has a bound, and all before that has been read.
    pub fn is_spent(&self) -> bool {
        self.bound.is_some_and(|bound| match bound {
            Bound::Before(end) => {
                self.held_at.is_some() || (self.tail.is_caught_up() && self.tail.position() >= end)
            }
            Bound::Senders => self.senders.have_finished(),
        })
    }

    /// The time that its unread rows are no older than, unless they are out of order.
    #[inline]
    pub fn frontier(&self) -> Timestamp {
        self.senders.frontier().min(self.held_at.unwrap_or(Timestamp::MAX))
    }

    /// Whether there is nothing to read, and its writers have nothing to write.
    pub fn is_idle(&self) -> bool {
        self.tail.is_caught_up() && self.senders.are_idle()
    }

    /// Whether all that there was at the first start has been read.
    pub fn has_read_backlog(&mut self) -> bool {
        self.was_caught_up |= self.tail.is_caught_up() && self.senders.have_settled();
        self.was_caught_up
    }

    pub fn place(&self) -> Place {
        Place { topic: self.topic.clone(), partition: self.partition, offset: self.tail.position() }
    }

    pub fn committed_place(&self) -> Option<Place> {
        Some(Place { offset: self.committed?, ..self.place() })
    }

    pub fn progress(&self) -> InputProgress {
        let senders: &[Mark] = if self.is_shuffle() { self.senders.marks() } else { &[] };
        InputProgress {
            topic: self.topic.clone(),
            topic_id: self.topic_id.clone(),
            offset: self.tail.position(),
            within: self.within,
            senders: senders.to_vec(),
        }
    }

    /// Refuses a record whose key belongs in another partition.
    #[inline]
    pub fn check_placement(&self, record: &Record<'_>) -> Result<(), Incident> {
        let (Origin::Source { check: Some(check), .. }, Some(key)) = (&self.origin, record.key)
        else {
            return Ok(());
        };
        let key = hashed_part(key, check.window);
        if check.partitioner.partition(key, check.partitions) == self.partition {
            return Ok(());
        }
        let place =
            format!("offset {} of `{}` partition {}", record.offset, self.topic, self.partition);
        let message = format!(
            "the record at {place} was placed by {}, but this query's keys are placed by {}, so equal keys may not meet; write with one partitioner, or set `coPartitioning: Repartition`; accepting processes this record where it is",
            Partitioner::list(&Partitioner::placing(key, self.partition, check.partitions)),
            check.partitioner,
        );
        Err(Incident::new(IncidentKind::MisplacedRecord, place, message))
    }
}
