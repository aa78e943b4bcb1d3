//! How far the tasks that feed an input have got in event time.

use serde::{Deserialize, Serialize};
use weir_types::Timestamp;

/// What a task says of its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// Rows that it writes later are no older than this, unless they are out of order.
    pub time: Timestamp,
    /// Set if it had reached the end of all its inputs, to the sum of their offsets.
    pub idle_at: Option<u64>,
    /// It has done all that the epoch's mode asks.
    pub finished: bool,
}

impl Mark {
    /// Silence is not idleness: a task that has said nothing may yet write any time.
    pub const SILENT: Self = Self::at(Timestamp::MIN);

    /// That of a task which is at work.
    pub const fn at(time: Timestamp) -> Self {
        Self { time, idle_at: None, finished: false }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.idle_at.is_some()
    }

    /// Only time outlasts an epoch: the task may be restoring elsewhere while input arrives.
    pub fn awake_unless(self, is_current: bool) -> Self {
        if is_current { self } else { Self::at(self.time) }
    }
}

#[derive(Clone, Debug)]
pub struct Senders {
    marks: Vec<Mark>,
    /// Those that have not been idle yet, and so may still be in their first backlog.
    unsettled: Vec<usize>,
    /// How much each must say that it has read, to be believed idle.
    owed: Vec<u64>,
    frontier: Timestamp,
}

impl Senders {
    /// `count` senders, of which the first have said `known`.
    pub fn new(count: usize, known: &[Mark]) -> Self {
        let mut senders = Self {
            marks: vec![Mark::SILENT; count],
            unsettled: (0..count).collect(),
            owed: Vec::new(),
            frontier: if count == 0 { Timestamp::MAX } else { Timestamp::MIN },
        };
        known.iter().enumerate().for_each(|(sender, mark)| senders.hear(sender, *mark));
        senders
    }

    /// Starts afresh if there are not `count` of them.
    pub fn recount(&mut self, count: usize) {
        if count != self.marks.len() {
            *self = Self { owed: std::mem::take(&mut self.owed), ..Self::new(count, &[]) };
        }
    }

    #[inline]
    pub fn hear(&mut self, sender: usize, mark: Mark) {
        let Some(known) = self.marks.get_mut(sender) else { return };
        let before = *known;
        *known = Mark { time: before.time.max(mark.time), ..mark };
        if mark.is_idle() {
            self.settle(sender);
        }
        if self.marks[sender] != before && (before.is_idle() || before.time == self.frontier) {
            self.recompute();
        }
    }

    /// Notes how much each sender's inputs hold. One that has yet to read what they held before is
    /// asked for no more, or it might never be seen to catch up.
    pub fn expect(&mut self, holds: &[u64]) {
        self.owed.resize(holds.len(), 0);
        for (sender, &holds) in holds.iter().enumerate() {
            let owed = self.owed[sender];
            if owed == 0 || holds < owed || self.is_idle(sender) {
                self.owed[sender] = holds;
            }
        }
        self.recompute();
    }

    fn is_idle(&self, sender: usize) -> bool {
        let idle_at = self.marks.get(sender).and_then(|mark| mark.idle_at);
        idle_at.is_some_and(|read| self.owed.get(sender).is_none_or(|&owed| read >= owed))
    }

    /// Notes that a sender has got through its first backlog.
    pub fn settle(&mut self, sender: usize) {
        self.unsettled.retain(|&other| other != sender);
    }

    /// Rows have come from senders unknown, so none can be taken to be idle.
    /// Time stays where it had got to.
    pub fn wake_all(&mut self) {
        let latest = self.marks.iter().map(|mark| mark.time).max().unwrap_or(Timestamp::MIN);
        let reached = self.frontier.min(latest);
        self.marks.iter_mut().for_each(|mark| *mark = Mark::at(mark.time.max(reached)));
        self.recompute();
    }

    fn recompute(&mut self) {
        let active = (0..self.marks.len()).filter(|&sender| !self.is_idle(sender));
        self.frontier =
            active.map(|sender| self.marks[sender].time).min().unwrap_or(Timestamp::MAX);
    }

    /// The time of the slowest sender that is not idle, or the end of time if all are.
    #[inline]
    pub fn frontier(&self) -> Timestamp {
        self.frontier
    }

    pub fn are_idle(&self) -> bool {
        self.frontier == Timestamp::MAX
    }

    pub fn have_settled(&self) -> bool {
        self.unsettled.is_empty()
    }

    pub fn have_finished(&self) -> bool {
        self.marks.iter().all(|mark| mark.finished)
    }

    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: i64, idle: bool) -> Mark {
        Mark { idle_at: idle.then_some(0), ..Mark::at(Timestamp(time)) }
    }

    #[test]
    fn the_frontier_follows_the_slowest_sender_that_is_not_idle() {
        let mut senders = Senders::new(2, &[]);
        senders.hear(0, at(900, false));
        assert_eq!(senders.frontier(), Timestamp::MIN, "silence holds it back");
        senders.hear(1, at(20, false));
        assert_eq!(senders.frontier(), Timestamp(20));
        senders.hear(1, at(30, true));
        assert_eq!(senders.frontier(), Timestamp(900));
        assert!(!senders.have_settled());
        senders.hear(0, at(900, true));
        assert!(senders.are_idle() && senders.have_settled());
        senders.hear(1, at(10, false));
        assert_eq!(senders.frontier(), Timestamp(30), "a sender's time never goes back");
    }

    #[test]
    fn waking_keeps_the_time_that_was_reached() {
        let mut senders = Senders::new(3, &[at(50, false), at(90, false), at(i64::MIN, true)]);
        senders.wake_all();
        assert_eq!(senders.frontier(), Timestamp(50));
        let mut senders = Senders::new(2, &[at(50, true), at(90, true)]);
        senders.wake_all();
        assert_eq!(senders.frontier(), Timestamp(90));
    }
}
