//! What one partition's reader has been told of the Weir queries that write it, and when that holds.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_types::{Offset, Partition};

use super::senders::{Mark, Senders};
use crate::Tail;

/// Reports that wait for the reader to reach them. Past this many, the newest is replaced.
const PENDING_REPORTS: usize = 64;
const NO_END: Offset = Offset(i64::MAX);

/// What the writers had committed, which holds for a reader once it has passed `ends`.
#[derive(Debug)]
pub struct Report {
    pub marks: Vec<Mark>,
    /// Asked for after the marks were read, so every row that they speak of lies before these.
    pub ends: Vec<Offset>,
}

pub struct Hearsay {
    partition: Partition,
    reports: VecDeque<Arc<Report>>,
    /// The end that the last report spoke of. A record past it shows that a writer has woken.
    reported_end: Offset,
    pub last_record: Offset,
    /// The writers have said more than the newest report holds.
    pub has_news: bool,
    /// Rows have come that no report speaks of.
    has_woken: bool,
}

impl Hearsay {
    pub fn new(partition: Partition) -> Self {
        Self {
            partition,
            reports: VecDeque::new(),
            reported_end: NO_END,
            last_record: Offset(-1),
            has_news: false,
            has_woken: false,
        }
    }

    pub fn awaits_report(&self) -> bool {
        self.has_woken && self.reports.is_empty()
    }

    pub fn add(&mut self, report: Arc<Report>) {
        self.reports.truncate(PENDING_REPORTS);
        self.reports.push_back(report);
    }

    /// Adopts the reports whose rows have all been read. A report's ends can take in rows of a
    /// writer that woke just after its mark, so idleness counts only if nothing newer denies it.
    #[inline]
    pub fn apply(&mut self, tail: &Tail, senders: &mut Senders) {
        let end = |report: &Report| report.ends[self.partition.0 as usize];
        while self.reports.len() > usize::from(self.has_news)
            && let Some(report) = self.reports.pop_front_if(|it| end(it) <= tail.position())
        {
            senders.recount(report.marks.len());
            let newest = self.reports.back().unwrap_or(&report);
            for (n, mark) in report.marks.iter().enumerate() {
                if mark.is_idle() {
                    senders.settle(n);
                }
                let wrote_nothing = |it: &Mark| it.is_idle() && it.time == mark.time;
                senders.hear(n, mark.awake_unless(newest.marks.get(n).is_some_and(wrote_nothing)));
            }
            (self.reported_end, self.has_woken) = (end(&report), false);
        }
        let is_past = tail.has_record() || self.last_record >= self.reported_end;
        if is_past && tail.position() >= self.reported_end {
            senders.wake_all();
            (self.reported_end, self.has_woken) = (NO_END, true);
        }
    }
}
