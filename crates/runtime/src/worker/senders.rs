//! How far the tasks that feed an input have got in event time.

use serde::{Deserialize, Serialize};
use weir_types::Timestamp;

/// What a task says of its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// Rows that it writes later are no older than this, unless they are out of order.
    pub time: Timestamp,
    /// It had reached the end of all its inputs.
    pub idle: bool,
}

impl Mark {
    /// Silence is not idleness: a task that has said nothing may yet write any time.
    pub const SILENT: Self = Self { time: Timestamp::MIN, idle: false };

    /// Idleness lapses with its epoch: the task may be restoring elsewhere while input arrives.
    pub fn awake_unless(self, is_current: bool) -> Self {
        Self { idle: self.idle && is_current, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Senders {
    marks: Vec<Mark>,
    /// Those that have not been idle yet, and so may still be in their first backlog.
    unsettled: Vec<usize>,
    frontier: Timestamp,
}

impl Senders {
    /// `count` senders, of which the first have said `known`.
    pub fn new(count: usize, known: &[Mark]) -> Self {
        let mut senders = Self {
            marks: vec![Mark::SILENT; count],
            unsettled: (0..count).collect(),
            frontier: if count == 0 { Timestamp::MAX } else { Timestamp::MIN },
        };
        known.iter().enumerate().for_each(|(sender, mark)| senders.hear(sender, *mark));
        senders
    }

    #[inline]
    pub fn hear(&mut self, sender: usize, mark: Mark) {
        let Some(known) = self.marks.get_mut(sender) else { return };
        let before = *known;
        *known = Mark { time: before.time.max(mark.time), idle: mark.idle };
        if mark.idle {
            self.settle(sender);
        }
        if self.marks[sender] != before && (before.idle || before.time == self.frontier) {
            self.recompute();
        }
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
        self.marks
            .iter_mut()
            .for_each(|mark| *mark = Mark { time: mark.time.max(reached), idle: false });
        self.recompute();
    }

    fn recompute(&mut self) {
        let active = self.marks.iter().filter(|mark| !mark.idle);
        self.frontier = active.map(|mark| mark.time).min().unwrap_or(Timestamp::MAX);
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

    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: i64, idle: bool) -> Mark {
        Mark { time: Timestamp(time), idle }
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
