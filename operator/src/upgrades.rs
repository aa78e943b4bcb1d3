//! Lets a few queries at a time replace their pods with those of a new release. If the release is
//! broken, those few keep their turns, and the others run on as they were.

use std::collections::BTreeSet;

use crate::instance::Instance;

/// Marks the StatefulSet of a query that has a turn, for the next operator to find.
pub const UPGRADING_ANNOTATION: &str = "weir.dev/upgrading";

pub struct Upgrades {
    turns: usize,
    holders: BTreeSet<Instance>,
    waiting: BTreeSet<Instance>,
}

impl Upgrades {
    pub fn new(turns: usize, holders: BTreeSet<Instance>) -> Self {
        Self { turns, holders, waiting: BTreeSet::new() }
    }

    /// Whether `query` has a turn now.
    pub fn ask(&mut self, query: &Instance) -> bool {
        let has_turn = self.holders.contains(query) || self.holders.len() < self.turns;
        if has_turn {
            self.waiting.remove(query);
            self.holders.insert(query.clone());
        } else {
            self.waiting.insert(query.clone());
        }
        has_turn
    }

    /// Ends any turn or wait of `query`. Returns the query that should ask again.
    pub fn leave(&mut self, query: &Instance) -> Option<Instance> {
        self.waiting.remove(query);
        self.holders.remove(query).then(|| self.waiting.pop_first())?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_waits_until_one_that_has_a_turn_is_done() {
        let [a, b, c, d] = ["a", "b", "c", "d"]
            .map(|name| Instance { namespace: "shop".into(), name: name.into() });
        let mut upgrades = Upgrades::new(2, [a.clone()].into());
        assert_eq!([&b, &c, &d, &a].map(|it| upgrades.ask(it)), [true, false, false, true]);
        assert_eq!(upgrades.leave(&c), None);
        assert_eq!(upgrades.leave(&a), Some(d.clone()));
        assert!(upgrades.ask(&d) && !upgrades.ask(&c));
    }
}
