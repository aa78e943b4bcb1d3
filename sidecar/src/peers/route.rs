//! Fetches a page from the worker that owns its partition, or else from one that has a copy.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep};
use weir_query::{Error, ErrorKind, Page, Read, Reader, Refusal, Table, Workers};
use weir_runtime::Ordinal;

use super::Lane;
use super::line::{Answer, Patience, SILENT};
use crate::server::Server;

/// How long a worker that is about to serve a partition is waited for, and how often it is asked.
const HANDOVER: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(25);

/// `table` becomes a later epoch's, if a worker tells of one under which `read` means the same.
pub async fn fetch(server: &Server, table: &mut Arc<Table>, read: &Read) -> Result<Page, Error> {
    let answer = ask(server, table, read, table.owner(read.partition), Patience::Brief).await;
    match answer {
        Some(Ok(page)) => Ok(page),
        _ => Box::pin(insist(server, table, read, answer)).await,
    }
}

/// `None` if the worker is silent.
async fn ask(
    server: &Server,
    table: &Table,
    read: &Read,
    ordinal: Ordinal,
    patience: Patience,
) -> Option<Answer> {
    match &table.workers {
        Workers::Pods(pods) => {
            let lane = if read.is_lookup() { Lane::Lookups } else { Lane::Scans };
            let link = server.setup.peers.link(pods, ordinal, lane);
            link.ask(table.stamp, Some(read), patience).await
        }
        Workers::InProcess(monitors) => {
            tokio::task::yield_now().await;
            Some(Reader::default().read(monitors, table.stamp, read))
        }
    }
}

/// Goes on from an `answer` of the owner that is no page.
async fn insist(
    server: &Server,
    table: &mut Arc<Table>,
    read: &Read,
    answer: Option<Answer>,
) -> Result<Page, Error> {
    let (mut deadline, mut first) = (None, Some(answer));
    loop {
        let mut round = Round { server, table, read, refusals: BTreeMap::new() };
        let is_worth_waiting = match round.ask(first.take()).await {
            Some(Outcome::Page(page)) => return Ok(page),
            Some(Outcome::Later(later)) if later.stamp.agrees_with(table.stamp) => {
                *table = later;
                continue;
            }
            Some(Outcome::Later(_)) => {
                return Err(ErrorKind::Changed.because(format_args!(
                    "`{}` changed while it was being read; send the query again",
                    table.name()
                )));
            }
            None => round.is_worth_repeating(),
        };
        let now = Instant::now();
        if !is_worth_waiting || now > *deadline.get_or_insert(now + HANDOVER) {
            return Err(round.failure());
        }
        sleep(PAUSE).await;
    }
}

/// One attempt at each worker that may help.
struct Round<'a> {
    server: &'a Server,
    table: &'a Table,
    read: &'a Read,
    refusals: BTreeMap<Ordinal, Refusal>,
}

enum Outcome {
    Page(Page),
    /// The table, as it is now known to be.
    Later(Arc<Table>),
}

impl Round<'_> {
    /// `first` is the answer of the owner, if that has been asked already.
    async fn ask(&mut self, mut first: Option<Option<Answer>>) -> Option<Outcome> {
        let Self { server, table, read, .. } = *self;
        let ask = |ordinal, patience| async move {
            (ordinal, ask(server, table, read, ordinal, patience).await)
        };

        let mut silent = Vec::new();
        for keeper in table.keepers(read.partition) {
            let answer = match first.take() {
                Some(answer) => answer,
                None => ask(keeper, Patience::Brief).await.1,
            };
            silent.extend(answer.is_none().then_some(keeper));
            if let Some(outcome) = self.hear(keeper, answer) {
                return Some(outcome);
            }
        }
        // The keepers may have been scaled away, which any worker that is left can tell.
        let others = table.ordinals().filter(|it| !self.refusals.contains_key(it));
        let others = others.map(|it| (it, Patience::Brief));
        let mut answers: FuturesUnordered<_> = others
            .chain(silent.into_iter().map(|it| (it, Patience::Full)))
            .map(|(ordinal, patience)| ask(ordinal, patience))
            .collect();
        while let Some((ordinal, answer)) = answers.next().await {
            if let Some(outcome) = self.hear(ordinal, answer) {
                return Some(outcome);
            }
        }
        None
    }

    fn hear(&mut self, ordinal: Ordinal, answer: Option<Answer>) -> Option<Outcome> {
        let refusal = match answer {
            Some(Ok(page)) => return Some(Outcome::Page(page)),
            Some(Err(refusal)) => refusal,
            None => Refusal::unable(SILENT),
        };
        if let Refusal::Outdated(news) = &refusal {
            let known = &self.server.setup.known;
            known.learn((**news).clone());
            let latest = known.catalog().table(self.table.name()).ok();
            if let Some(later) = latest.filter(|it| it.stamp != self.table.stamp) {
                return Some(Outcome::Later(later));
            }
        }
        self.refusals.insert(ordinal, refusal);
        None
    }

    /// What the workers that should have the partition have said.
    fn keepers(&self) -> impl Iterator<Item = (Ordinal, &Refusal)> {
        let keepers = self.table.keepers(self.read.partition);
        keepers.filter_map(|keeper| Some((keeper, self.refusals.get(&keeper)?)))
    }

    fn is_worth_repeating(&self) -> bool {
        self.keepers().any(|(_, refusal)| matches!(refusal, Refusal::NotYet(_)))
    }

    fn failure(&self) -> Error {
        let reason = |(ordinal, it): (_, &Refusal)| format!("worker {ordinal}: {}", it.reason());
        ErrorKind::Unavailable.because(format_args!(
            "partition {} of `{}` cannot be read now; {}",
            self.read.partition,
            self.table.name(),
            self.keepers().map(reason).collect::<Vec<_>>().join("; ")
        ))
    }
}
