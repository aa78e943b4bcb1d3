//! One input of a task: a partition being read, and what is known of those who write it.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_plan::{Input, KeyWindow, RelationKind, Stage};
use weir_types::{ColumnKind, Offset, Partition, Record, Timestamp};

use super::Host;
use super::failure::Failure;
use super::progress::InputProgress;
use super::resume::Resume;
use super::senders::{Mark, Senders};
use super::topics::Topics;
use super::upstream::Report;
use crate::deploy::moved_keys;
use crate::deployment::has_state;
use crate::partitioner::hashed_part;
use crate::{Incident, IncidentKind, Partitioner, Place, Reader, Tail};

/// Reports that wait for the reader to reach them. Past this many, the newest is replaced.
const PENDING_REPORTS: usize = 64;

pub struct Feed {
    pub topic: String,
    pub topic_id: String,
    pub partition: Partition,
    pub kind: RelationKind,
    pub origin: Origin,
    pub tail: Tail,
    pub senders: Senders,
    /// The event time of the next record, once merging has asked for it.
    pub next_time: Option<Timestamp>,
    /// The position in the last commit.
    pub committed: Option<Offset>,
    reports: VecDeque<Arc<Report>>,
    /// The end that the last report spoke of. A record past it shows that a writer has woken.
    reported_end: Offset,
    last_record: Offset,
    /// The writers have said more than the newest report holds.
    has_news: bool,
    /// Rows have come that no report speaks of.
    has_woken: bool,
    was_caught_up: bool,
}

pub enum Origin {
    Source { reads_headers: bool, check: Option<PlacementCheck> },
    Shuffle,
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
                let writers = deployment.upstreams.get(&source.topic.name).map_or(0, Vec::len);
                let origin = Origin::Source { reads_headers, check };
                (source.topic.name.clone(), origin, Senders::new(writers, &[]))
            }
            Input::Shuffle { from, .. } => {
                let count = deployment.layout(*from).partitions() as usize;
                let known = progress.map_or(&[][..], |progress| &progress.senders);
                let is_current = resume.epoch == deployment.epoch;
                let known: Vec<_> =
                    known.iter().map(|mark| mark.awake_unless(is_current)).collect();
                (deployment.shuffle_topic(*from), Origin::Shuffle, Senders::new(count, &known))
            }
        };
        let topic = topics.get(&name)?;
        if has_state(stage) && topic.partitions() > layout.partitions() {
            let cause = moved_keys(&name, layout.partitions(), topic.partitions());
            return Err(Incident::new(IncidentKind::PartitionsAdded, &cause, cause.clone()).into());
        }
        let from = resume.offset(host, topic, partition, input.kind())?;
        Ok(Self {
            tail: Tail::open(reader, &name, partition, from)?,
            topic_id: topic.id.clone(),
            topic: name,
            partition,
            kind: input.kind(),
            origin,
            senders,
            next_time: None,
            committed: progress.map(|progress| progress.offset),
            reports: VecDeque::new(),
            reported_end: Offset(i64::MAX),
            last_record: Offset(-1),
            has_news: false,
            has_woken: false,
            was_caught_up: false,
        })
    }

    pub fn is_shuffle(&self) -> bool {
        matches!(self.origin, Origin::Shuffle)
    }

    /// Takes what has arrived.
    pub fn fill(&mut self, has_news: bool) -> Result<(), Failure> {
        self.tail.fill()?;
        self.has_news = has_news;
        self.apply_reports();
        Ok(())
    }

    pub fn awaits_report(&self) -> bool {
        self.has_woken && self.reports.is_empty()
    }

    pub fn add_report(&mut self, report: Arc<Report>) {
        self.reports.truncate(PENDING_REPORTS);
        self.reports.push_back(report);
    }

    /// Adopts the reports whose rows have all been read. A report's ends can take in rows of a
    /// writer that woke just after its mark, so idleness counts only if nothing newer denies it.
    #[inline]
    fn apply_reports(&mut self) {
        let end = |report: &Report| report.ends[self.partition.0 as usize];
        while self.reports.len() > usize::from(self.has_news)
            && let Some(report) = self.reports.pop_front_if(|it| end(it) <= self.tail.position())
        {
            if self.senders.marks().len() != report.marks.len() {
                self.senders = Senders::new(report.marks.len(), &[]);
            }
            let newest = self.reports.back().unwrap_or(&report);
            for (n, mark) in report.marks.iter().enumerate() {
                if mark.idle {
                    self.senders.settle(n);
                }
                self.senders.hear(n, mark.awake_unless(newest.marks.get(n) == Some(mark)));
            }
            (self.reported_end, self.has_woken) = (end(&report), false);
        }
        let is_past = self.tail.has_record() || self.last_record >= self.reported_end;
        if is_past && self.tail.position() >= self.reported_end {
            self.senders.wake_all();
            (self.reported_end, self.has_woken) = (Offset(i64::MAX), true);
        }
    }

    /// Moves past the next record, which is at `offset`.
    #[inline]
    pub fn pass(&mut self, offset: Offset) {
        (self.next_time, self.last_record) = (None, offset);
        self.tail.pass(offset);
        self.apply_reports();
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
            topic_id: self.topic_id.clone(),
            offset: self.tail.position(),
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
