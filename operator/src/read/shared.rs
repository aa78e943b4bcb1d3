//! One answer to a costly question, for all who ask it at about the same time.

use std::time::Instant;

use tokio::sync::Mutex;

/// The last answer, and when the question was put.
pub struct Shared<T>(Mutex<Option<(Instant, T)>>);

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Shared<T> {
    /// An answer that was asked for after `time`. If there is none, `ask` gives it.
    pub async fn after(&self, time: Instant, ask: impl Future<Output = T>) -> T {
        match &mut *self.0.lock().await {
            Some((asked, answer)) if *asked > time => answer.clone(),
            last => last.insert((Instant::now(), ask.await)).1.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn those_who_wait_together_share_an_answer_and_a_later_one_gets_its_own() {
        let (shared, asked) = (Shared::default(), Cell::new(0));
        let ask = async || {
            tokio::task::yield_now().await;
            asked.replace(asked.get() + 1)
        };
        let before = Instant::now() - Duration::from_millis(1);
        assert_eq!(join_all((0..500).map(|_| shared.after(before, ask()))).await, [0; 500]);
        assert_eq!(shared.after(Instant::now(), ask()).await, 1);
    }
}
