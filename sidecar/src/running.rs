//! The queries that last: what closes each, and the memory that they share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use weir_query::{Error, ErrorKind};

pub struct Running {
    queries: Mutex<Queries>,
    state_limit: usize,
}

#[derive(Default)]
struct Queries {
    joined: u64,
    by_number: HashMap<u64, Query>,
}

struct Query {
    /// What closes it, until it is closed.
    id: Option<String>,
    state_bytes: usize,
}

/// A query's place among them, which it leaves when this is dropped.
pub struct Member {
    running: Arc<Running>,
    number: u64,
}

impl Running {
    pub fn new(state_limit: usize) -> Arc<Self> {
        Arc::new(Self { queries: Mutex::default(), state_limit })
    }

    /// Without an id, nobody can close it.
    pub fn join(self: &Arc<Self>, id: Option<String>) -> Member {
        let queries = &mut *self.queries.lock();
        queries.joined += 1;
        queries.by_number.insert(queries.joined, Query { id, state_bytes: 0 });
        Member { running: self.clone(), number: queries.joined }
    }

    /// Whether there is such a query.
    pub fn close(&self, id: &str) -> bool {
        let queries = &mut self.queries.lock().by_number;
        queries.values_mut().any(|query| query.id.take_if(|it| it == id).is_some())
    }
}

impl Member {
    /// For a query that has an id.
    pub fn is_closed(&self) -> bool {
        self.running.queries.lock().by_number[&self.number].id.is_none()
    }

    /// Notes the query's size. When all together have too much state, those that have more than an
    /// even share must end.
    pub fn report(&self, state_bytes: usize) -> Result<(), Error> {
        let queries = &mut self.running.queries.lock().by_number;
        queries.entry(self.number).and_modify(|query| query.state_bytes = state_bytes);
        let limit = self.running.state_limit;
        let total = || queries.values().map(|it| it.state_bytes).sum::<usize>();
        if state_bytes > limit / queries.len() && total() > limit {
            return Err(ErrorKind::TooLarge.because(format_args!(
                "the state of this server's queries has passed the limit of {limit} bytes; \
                 narrow this one, or make it a table"
            )));
        }
        Ok(())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.running.queries.lock().by_number.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_query_with_more_than_its_share_ends_for_the_total() {
        let running = Running::new(100);
        let [small, large] = [(); 2].map(|()| running.join(None));
        assert!(large.report(90).is_ok());
        assert!(small.report(20).is_ok());
        assert!(large.report(90).is_err());
        drop(large);
        assert!(small.report(100).is_ok());
    }
}
