//! Lets only a few tasks at a time fetch a backlog that comes in large batches.
//!
//! Kafka hands over a producer's batch whole, however little is asked for, and a parsed batch can
//! take megabytes. So a task whose input is heavy, or has not been heard from yet, needs a seat to
//! fetch. The others drop what they hold and wait their turn.

use weir_types::Timestamp;

use super::Worked;
use crate::{Budget, Load, Tail};

/// The batch of librdkafka's producers, which is the largest that brokers take by default.
const SEAT_BYTES: usize = 1 << 20;
const FEWEST_SEATS: usize = 4;
/// In milliseconds, from the first records. Each turn that ends wastes about a batch.
const TURN: i64 = 1_000;
/// How long a partition that does not answer may keep others waiting.
const TRIAL: i64 = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Seat {
    /// It holds little, and fetches freely.
    #[default]
    Unneeded,
    Awaited {
        since: Timestamp,
    },
    /// Until its inputs show whether they are heavy.
    OnTrial {
        since: Timestamp,
    },
    Taken {
        since: Timestamp,
    },
}

/// Inputs that are of use only together, and so share a seat.
pub trait Sitter {
    fn seat(&mut self) -> &mut Seat;

    fn tails(&mut self) -> impl Iterator<Item = &mut Tail>;
}

pub fn count(budget: Budget) -> usize {
    (budget.reader / SEAT_BYTES).max(FEWEST_SEATS)
}

/// Call it before each round of fetching. It has worked if it has seated one that was waiting.
pub fn arrange(sitters: &mut [impl Sitter], budget: Budget, now: Timestamp) -> Worked {
    let seats = count(budget);
    if sitters.len() <= seats && sitters.iter_mut().all(|it| *it.seat() == Seat::Unneeded) {
        return Worked(false);
    }
    let (mut free, mut line) = (seats, Vec::new());
    for (n, sitter) in sitters.iter_mut().enumerate() {
        *sitter.seat() = reconsider(sitter, now);
        match *sitter.seat() {
            Seat::Unneeded => {}
            Seat::Awaited { since } => line.push((since, n)),
            Seat::OnTrial { .. } | Seat::Taken { .. } => free = free.saturating_sub(1),
        }
    }
    line.sort_unstable();
    let mut has_woken = false;
    for (place, (_, n)) in line.into_iter().enumerate() {
        let sitter = &mut sitters[n];
        if place < free {
            *sitter.seat() = Seat::OnTrial { since: now };
            sitter.tails().for_each(|tail| has_woken |= tail.wake());
        } else {
            sitter.tails().filter(|tail| !tail.is_caught_up()).for_each(Tail::rest);
        }
    }
    Worked(has_woken)
}

fn reconsider(sitter: &mut impl Sitter, now: Timestamp) -> Seat {
    let is_behind = sitter.tails().any(|tail| !tail.is_caught_up());
    let loads = sitter.tails().filter(|tail| !tail.is_caught_up()).map(|tail| tail.load());
    match (loads.max().unwrap_or(Load::Light), *sitter.seat()) {
        (_, seat @ Seat::Awaited { .. }) => seat,
        // The end of a large batch looks light, and the next is on its way.
        (_, seat @ Seat::Taken { since }) if is_behind && now < since.plus(TURN) => seat,
        (Load::Light, _) => Seat::Unneeded,
        (Load::Heavy, Seat::OnTrial { .. }) => Seat::Taken { since: now },
        (Load::Unknown, seat @ Seat::OnTrial { since }) if now < since.plus(TRIAL) => seat,
        _ => Seat::Awaited { since: now },
    }
}

#[cfg(test)]
mod tests {
    use weir_types::{Header, Offset, Partition, Record};

    use super::*;
    use crate::{Cursor, Fetched, LogError, Reader};

    /// A partition that has one record after another, and is as heavy as it is told to be.
    #[derive(Clone)]
    struct Endless {
        load: Load,
        next: Offset,
        has_fetched: bool,
    }

    impl Reader for Endless {
        fn open(&mut self, _: &str, _: Partition, _: Offset) -> Result<Box<dyn Cursor>, LogError> {
            Ok(Box::new(self.clone()))
        }

        fn wait(&mut self, _: std::time::Duration) {}
    }

    impl Cursor for Endless {
        fn fetch(&mut self) -> Result<Fetched, LogError> {
            (self.next, self.has_fetched) = (self.next.next(), true);
            Ok(Fetched { records: 1, ..Fetched::default() })
        }

        fn record(&self, _: usize) -> Record<'_> {
            Record { offset: Offset(self.next.0 - 1), ..Record::default() }
        }

        fn headers(&self, _: usize) -> Vec<Header> {
            Vec::new()
        }

        fn load(&self) -> Load {
            if self.has_fetched { self.load } else { Load::Unknown }
        }

        fn release(&mut self, next: Offset) {
            (self.next, self.has_fetched) = (next, false);
        }
    }

    impl Sitter for (Seat, Tail) {
        fn seat(&mut self) -> &mut Seat {
            &mut self.0
        }

        fn tails(&mut self) -> impl Iterator<Item = &mut Tail> {
            std::iter::once(&mut self.1)
        }
    }

    /// For each of 200 rounds, which of 20 tasks held a record. Each reads in every other round.
    fn rounds(load: Load) -> Vec<Vec<usize>> {
        let mut reader = Endless { load, next: Offset(0), has_fetched: false };
        let mut open = || Tail::open(&mut reader, "", Partition(0), Offset(0)).unwrap();
        let mut tasks: Vec<_> = (0..20).map(|_| (Seat::default(), open())).collect();
        let round = |n: i64| {
            arrange(&mut tasks, Budget { reader: 0, ..Budget::default() }, Timestamp(100 * n));
            let holds = |(task, (_, tail)): (usize, &mut (Seat, Tail))| {
                tail.fill().unwrap();
                let offset = tail.peek()?.offset;
                assert_eq!(offset, tail.position(), "a record was skipped or repeated");
                if n % 2 == 0 {
                    tail.pass(offset);
                }
                Some(task)
            };
            tasks.iter_mut().enumerate().filter_map(holds).collect()
        };
        (0..200).map(round).collect()
    }

    #[test]
    fn heavy_inputs_take_turns() {
        let rounds = rounds(Load::Heavy);
        assert!(rounds.iter().all(|holders| holders.len() == FEWEST_SEATS));
        for lately in rounds.chunks(100) {
            assert!((0..20).all(|task| lately.iter().any(|holders| holders.contains(&task))));
        }
    }

    #[test]
    fn light_inputs_soon_all_fetch_at_once() {
        assert!(rounds(Load::Light)[5..].iter().all(|holders| holders.len() == 20));
    }
}
