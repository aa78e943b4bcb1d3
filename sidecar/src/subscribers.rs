//! The push queries that are running: what closes each, and the memory that they share.

use std::collections::HashMap;

use parking_lot::Mutex;
use weir_query::{Ending, ErrorKind};

pub struct Subscribers {
    /// By id.
    running: Mutex<HashMap<String, Subscriber>>,
    state_limit: usize,
}

#[derive(Default)]
struct Subscriber {
    is_closed: bool,
    state_bytes: usize,
}

impl Subscribers {
    pub fn new(state_limit: usize) -> Self {
        Self { running: Mutex::default(), state_limit }
    }

    pub fn add(&self, id: &str) {
        self.running.lock().insert(id.to_owned(), Subscriber::default());
    }

    pub fn remove(&self, id: &str) {
        self.running.lock().remove(id);
    }

    /// Whether there is such a query.
    pub fn close(&self, id: &str) -> bool {
        self.running.lock().get_mut(id).map(|it| it.is_closed = true).is_some()
    }

    /// Notes a query's size, and says if it must end. When all together have too much state, those
    /// that have more than an even share end.
    pub fn report(&self, id: &str, state_bytes: usize) -> Option<Ending> {
        let mut running = self.running.lock();
        let subscriber = running.get_mut(id)?;
        subscriber.state_bytes = state_bytes;
        if subscriber.is_closed {
            return Some(Ending::Completed);
        }
        let limit = self.state_limit;
        let total = || running.values().map(|it| it.state_bytes).sum::<usize>();
        (state_bytes > limit / running.len() && total() > limit).then(|| {
            Ending::Failed(ErrorKind::TooLarge.because(format_args!(
                "the state of this server's push queries has passed the limit of {limit} bytes; \
                 narrow this one, or make it a table"
            )))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_query_with_more_than_its_share_ends_for_the_total() {
        let subscribers = Subscribers::new(100);
        ["small", "large"].into_iter().for_each(|id| subscribers.add(id));
        assert_eq!(subscribers.report("large", 90), None);
        assert_eq!(subscribers.report("small", 20), None);
        assert!(matches!(subscribers.report("large", 90), Some(Ending::Failed(_))));
        subscribers.remove("large");
        assert_eq!(subscribers.report("small", 100), None);
    }
}
