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
/// Past this many unanswered calls, a worker is asked no more.
const LONGEST_LINE: usize = 16_384;
pub const SILENT: &str = "it does not answer";

pub type Answer = Result<Page, Refusal>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// There are others to ask.
    Brief,
    Full,
}

/// No call has a timer of its own. The oldest is timed, from when it became the oldest, so a worker
/// that is busy is not taken to be silent.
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
    /// When it was asked, or when the call before it was answered.
    since: Instant,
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
        let is_suspect = || calls.front().is_some_and(|it| now >= it.since + BRIEF_PATIENCE);
        if let Some((refusal, wanted)) = down {
            *wanted = now;
            drop(reply.send(Err(refusal.clone())));
        } else if calls.len() < LONGEST_LINE && (patience == Patience::Full || !is_suspect()) {
            if calls.is_empty() {
                self.has_calls.notify_one();
            }
            if unsent.is_empty() {
                self.has_unsent.notify_one();
            }
            calls.push_back(Call { since: now, patience, reply: Some(reply) });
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
        let calls = &mut self.state.lock().calls;
        let call = calls.pop_front();
        if let Some(next) = calls.front_mut() {
            next.since = Instant::now();
        }
        call.map(|call| call.reply.map(|reply| reply.send(answer))).is_some()
    }

    /// Waits until no call has been answered for [`PATIENCE`]. Those who have others to ask are
    /// let go before that.
    pub async fn silence(&self) {
        loop {
            let oldest = self.state.lock().calls.front().map(|call| call.since);
            let Some(since) = oldest else {
                self.has_calls.notified().await;
                continue;
            };
            let now = Instant::now();
            if now >= since + PATIENCE {
                return;
            } else if now < since + BRIEF_PATIENCE {
                sleep_until(since + BRIEF_PATIENCE).await;
            } else {
                self.let_brief_calls_go();
                sleep_until((since + PATIENCE).min(now + BRIEF_PATIENCE)).await;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_worker_is_silent_from_its_last_answer_and_not_from_the_question() {
        let line = Line::default();
        let since = Instant::now() - PATIENCE;
        let overdue = [(); 2].map(|()| Call { since, patience: Patience::Full, reply: None });
        line.state.lock().calls.extend(overdue);
        assert!(futures::poll!(Box::pin(line.silence())).is_ready());

        line.answer(Err(Refusal::unable("it is an answer")));
        assert!(futures::poll!(Box::pin(line.silence())).is_pending());
    }
}
