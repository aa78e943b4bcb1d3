//! Keeps warm copies of the state of tasks that other workers run.

use weir_plan::FORMAT_VERSION;

use super::failure::Failure;
use super::progress::Warmth;
use super::restore::Restore;
use super::topics::Topics;
use super::{Host, Worked, seats};
use crate::{Batch, Freshness, Reader};

/// A copy that is no more offsets behind than this can take over without a noticeable pause.
const WARM: u64 = 10_000;

pub struct Standbys {
    copies: Vec<Restore>,
    /// Whether a move waits to hear that they are warm.
    is_awaited: bool,
}

impl Standbys {
    pub fn open(
        host: &Host,
        topics: &mut Topics<'_>,
        reader: &mut dyn Reader,
    ) -> Result<Self, Failure> {
        let tasks = host.deployment.standbys_of(host.ordinal);
        let copies: Vec<_> = tasks
            .map(|task| Restore::begin(task, host, topics, reader))
            .collect::<Result<_, _>>()?;
        Ok(Self { is_awaited: host.deployment.is_moving && !copies.is_empty(), copies })
    }

    pub fn follow(&mut self, host: &Host) -> Result<Worked, Failure> {
        let mut worked = seats::arrange(&mut self.copies, host.budget, host.clock.now()).0;
        let mut batch = Batch::default();
        for copy in &mut self.copies {
            worked |= copy.poll(host, &mut batch)?.0;
            if copy.is_complete() {
                host.monitor.serve(copy.task(), Freshness::Standby { lag: copy.remaining() });
            }
        }
        Ok(Worked(worked))
    }

    /// Whether there is something for [`Self::take_news`].
    pub fn have_news(&self) -> bool {
        self.is_awaited && self.copies.iter().all(|it| it.is_complete() && it.remaining() <= WARM)
    }

    /// What the next commit must say of them.
    pub fn take_news(&mut self, host: &Host) -> Option<Warmth> {
        let (epoch, worker) = (host.deployment.epoch, host.ordinal);
        let news = self.have_news().then_some(Warmth { version: FORMAT_VERSION, epoch, worker });
        self.is_awaited &= news.is_none();
        news
    }

    /// The copies that are not whole yet.
    pub fn restoring(&self) -> impl Iterator<Item = &Restore> {
        self.copies.iter().filter(|copy| !copy.is_complete())
    }
}
