//! A client that reads the table `totals` through the gateway, without pause.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir_tests::{wait_for_value, wait_until};

use crate::cluster::Cluster;
use crate::load::{Totals, total};

#[derive(Default)]
pub struct Reader {
    answers: AtomicU64,
    is_done: AtomicBool,
}

impl Reader {
    /// Reads the whole table for as long as `meanwhile` takes, and gives the longest time between
    /// two answers. It fails if a request hangs, or if a row is not one that the sink has had.
    pub fn run(cluster: &Cluster, meanwhile: impl FnOnce(&Self) -> Result<()>) -> Result<Duration> {
        let (port, token) = (cluster.forward("service/default-gateway", 8088)?, cluster.token()?);
        let reader = &Self::default();
        let read = move || {
            let (mut seen, mut longest, mut answered) =
                (BTreeSet::new(), Duration::ZERO, None::<Instant>);
            while !reader.is_done.load(Ordering::Relaxed) {
                let Some(rows) = port.pull(&token, "SELECT * FROM totals;")? else { continue };
                // A failure after the response has begun is its last line.
                let Ok(rows) = serde_json::from_value::<Vec<(String, i64, i64)>>(rows.into())
                else {
                    continue;
                };
                ensure!(rows.len() >= 12, "an answer lacks rows: {rows:?}");
                seen.extend(rows.into_iter().map(|(key, orders, amount)| (key, (orders, amount))));
                longest = longest
                    .max(answered.replace(Instant::now()).map_or(longest, |it| it.elapsed()));
                reader.answers.fetch_add(1, Ordering::Relaxed);
            }
            Ok((seen, longest))
        };
        let (seen, longest) = thread::scope(|scope| {
            let client = scope.spawn(read);
            let result = reader
                .is_answered()
                .and_then(|()| meanwhile(reader))
                .and_then(|()| reader.is_answered());
            reader.is_done.store(true, Ordering::Relaxed);
            let read =
                client.join().expect("the client does not panic").context("reading totals")?;
            result.map(|()| read)
        })?;
        wait_for_value("every row that was read has been committed", &Totals::new(), || {
            let records =
                cluster.topic("totals").read()?.into_iter().filter(|it| it.value.is_some());
            let committed = records.map(total).collect::<Result<BTreeSet<_>>>()?;
            Ok(seen.difference(&committed).cloned().collect())
        })?;
        Ok(longest)
    }

    /// Waits for the answer to a request that begins after now.
    pub fn is_answered(&self) -> Result<()> {
        let before = self.answers.load(Ordering::Relaxed);
        wait_until("the reader is answered", || {
            Ok(self.answers.load(Ordering::Relaxed) > before + 1)
        })
    }
}
