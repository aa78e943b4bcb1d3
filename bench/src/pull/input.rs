//! The records that arrive while a table is read, and every row that a key has had.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir_tests::Producer;

use crate::Options;
use crate::data::{Data, START};
use crate::workloads::Totals;

/// Records a second.
const RATE: u64 = 10_000;
/// An answer must have every record that was sent this many seconds ago.
const STALE: u64 = 10;
const TICK: Duration = Duration::from_millis(10);

pub struct Input {
    pub keys: u64,
    rate: u64,
    history: Mutex<History>,
    random: Mutex<fastrand::Rng>,
    is_stopped: AtomicBool,
}

struct History {
    data: Data,
    sent: u64,
    /// By key, the number of each of its records, and its row after that record.
    rows: Vec<Vec<(u64, Totals)>>,
}

impl Input {
    /// `RECORDS` replaces the rate, and the keys scale with it.
    pub fn new(keys: u64, options: &Options) -> Self {
        let rate = options.records.unwrap_or(RATE);
        Self::at(rate, keys * rate / RATE, options.seed)
    }

    fn at(rate: u64, keys: u64, seed: u64) -> Self {
        let rows = vec![Vec::new(); keys as usize];
        let history = Mutex::new(History { data: Data::new(seed), sent: 0, rows });
        let random = Mutex::new(fastrand::Rng::with_seed(seed));
        Self { keys, rate, history, random, is_stopped: AtomicBool::new(false) }
    }

    pub fn fork_random(&self) -> fastrand::Rng {
        self.random.lock().expect("nothing panics while it holds the lock").fork()
    }

    /// Gives each key two records, and says how many that is.
    pub fn load(&self, producer: &Producer) -> Result<u64> {
        producer.write((0..2 * self.keys).map(|n| self.history().next(n % self.keys)))?;
        Ok(self.history().sent)
    }

    /// Sends records at the rate, until it is stopped.
    pub fn ingest(&self, producer: &Producer) -> Result<()> {
        let (started, mut sent) = (Instant::now(), 0);
        while !self.is_stopped.load(Ordering::Relaxed) {
            sleep(TICK);
            let due = (started.elapsed().as_secs_f64() * self.rate as f64) as u64;
            for _ in std::mem::replace(&mut sent, due)..due {
                let mut history = self.history();
                let key = history.data.key(self.keys);
                let record = history.next(key);
                drop(history);
                producer.send(&record)?;
            }
        }
        producer.flush()
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }

    /// The row that `key` had after so many records, unless that is not a row that may be served.
    pub fn row(&self, key: u64, events: usize) -> Result<Totals> {
        let history = self.history();
        let rows = &history.rows[key as usize];
        let row = events.checked_sub(1).and_then(|last| rows.get(last));
        let is_stale = rows.get(events).is_some_and(|(n, _)| n + STALE * self.rate < history.sent);
        ensure!(!is_stale, "it lacks a record that was sent {STALE} seconds ago");
        Ok(row.context("the key never had that many records")?.1)
    }

    fn history(&self) -> std::sync::MutexGuard<'_, History> {
        self.history.lock().expect("nothing panics while it holds the lock")
    }
}

impl History {
    fn next(&mut self, key: u64) -> weir_tests::Record {
        let event = self.data.event(self.sent, START + self.sent as i64);
        let rows = &mut self.rows[key as usize];
        let mut totals = rows.last().map(|(_, totals)| *totals).unwrap_or_default();
        totals.add(&event);
        rows.push((self.sent, totals));
        self.sent += 1;
        self.data.record(key, &event)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_may_be_served_from_when_it_is_made_until_it_is_stale() {
        let input = Input::at(1, 2, 1);
        let send = |key, times| (0..times).for_each(|_| drop(input.history().next(key)));
        let served = || (0..4).filter(|&events| input.row(0, events).is_ok()).collect::<Vec<_>>();
        send(0, 2);
        assert_eq!(served(), [1, 2]);
        send(1, STALE);
        assert_eq!(served(), [2]);
    }
}
