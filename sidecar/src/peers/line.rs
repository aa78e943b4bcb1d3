//! The questions that one worker has yet to answer, in order, and how long it has been silent.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep_until};
use weir_query::{Page, Read, Refusal, Stamp, frame};

/// How long a worker has to connect, or to answer, before it is taken to be down.
pub const PATIENCE: Duration = Duration::from_secs(3);
const BRIEF_PATIENCE: Duration = Duration::from_millis(750);
/// How many turns of the event loop a question may wait for others.
const GATHERING_TURNS: usize = 4;
pub const SILENT: &str = "it does not answer";

pub type Answer = Result<Page, Refusal>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// There are others to ask.
    Brief,
    Full,
}

/// No call has a timer of its own, since the oldest says all that there is to know. It also bounds
/// the line: none is longer than the calls of [`PATIENCE`].
#[derive(Default)]
pub struct Line {
    state: Mutex<State>,
    has_unsent: Notify,
    has_calls: Notify,
}

#[derive(Default)]
struct State {
    calls: VecDeque<Call>,
    /// The questions of the last calls, each after its length.
    unsent: Vec<u8>,
    /// Why the worker is down, if it is, and when it was last wanted.
    down: Option<(Refusal, Instant)>,
}

struct Call {
    asked: Instant,
    patience: Patience,
    /// Absent once its caller has been let go.
    reply: Option<oneshot::Sender<Answer>>,
}

impl Line {
    /// Gives nothing if the worker is silent.
    pub fn ask(
        &self,
        stamp: Stamp,
        read: Option<&Read>,
        patience: Patience,
    ) -> oneshot::Receiver<Answer> {
        let ((reply, answer), now) = (oneshot::channel(), Instant::now());
        let State { calls, unsent, down } = &mut *self.state.lock();
        let is_suspect = || calls.front().is_some_and(|it| now >= it.asked + BRIEF_PATIENCE);
        if let Some((refusal, wanted)) = down {
            *wanted = now;
            drop(reply.send(Err(refusal.clone())));
        } else if patience == Patience::Full || !is_suspect() {
            if calls.is_empty() {
                self.has_calls.notify_one();
            }
            if unsent.is_empty() {
                self.has_unsent.notify_one();
            }
            calls.push_back(Call { asked: now, patience, reply: Some(reply) });
            frame(unsent, |out| stamp.question(read, out));
        }
        answer
    }

    /// Waits until there are questions to send.
    pub async fn wanted(&self) {
        while self.state.lock().unsent.is_empty() {
            self.has_unsent.notified().await;
        }
    }

    /// Puts them in place of what `batch` has, after the requests that have already arrived have
    /// added theirs: waking the worker costs as much as many lookups.
    pub async fn take_questions(&self, batch: &mut Vec<u8>) {
        self.wanted().await;
        let waiting = || self.state.lock().unsent.len();
        for _ in 0..GATHERING_TURNS {
            let before = waiting();
            tokio::task::yield_now().await;
            if waiting() == before {
                break;
            }
        }
        batch.clear();
        batch.shrink_to(64 << 10);
        std::mem::swap(batch, &mut self.state.lock().unsent);
    }

    /// Answers the oldest call, and says whether there was one.
    pub fn answer(&self, answer: Answer) -> bool {
        let call = self.state.lock().calls.pop_front();
        call.map(|call| call.reply.map(|reply| reply.send(answer))).is_some()
    }

    /// Waits until a call has gone unanswered for [`PATIENCE`]. Those who have others to ask are
    /// let go before that.
    pub async fn silence(&self) {
        loop {
            let oldest = self.state.lock().calls.front().map(|call| call.asked);
            let Some(asked) = oldest else {
                self.has_calls.notified().await;
                continue;
            };
            let now = Instant::now();
            if now >= asked + PATIENCE {
                return;
            } else if now < asked + BRIEF_PATIENCE {
                sleep_until(asked + BRIEF_PATIENCE).await;
            } else {
                self.let_brief_calls_go();
                sleep_until((asked + PATIENCE).min(now + BRIEF_PATIENCE)).await;
            }
        }
    }

    fn let_brief_calls_go(&self) {
        let calls = &mut self.state.lock().calls;
        calls.iter_mut().filter(|it| it.patience == Patience::Brief).for_each(|it| it.reply = None);
    }

    /// Refuses the calls so far.
    pub fn refuse(&self, refusal: &Refusal) {
        let State { calls, unsent, .. } = &mut *self.state.lock();
        unsent.clear();
        for reply in calls.drain(..).filter_map(|call| call.reply) {
            drop(reply.send(Err(refusal.clone())));
        }
    }

    /// Also refuses those to come, so that they can turn to a standby at once. Gives how long it
    /// is since the last.
    pub fn close(&self, refusal: Refusal) -> Duration {
        let mut state = self.state.lock();
        let wanted = state.down.take().map_or_else(Instant::now, |(_, wanted)| wanted);
        state.down = Some((refusal.clone(), wanted));
        drop(state);
        self.refuse(&refusal);
        wanted.elapsed()
    }

    pub fn reopen(&self) {
        self.state.lock().down = None;
    }
}
