//! Finds the topics that deleted queries have left in Kafka.

use std::collections::BTreeSet;

use weir_runtime::QueryId;

/// A status is no place for a longer list.
const MOST: usize = 100;

/// Those of `topics`, all under a namespace's `prefix`, that belong to none of the `live` queries.
pub fn retained<'a>(
    prefix: &QueryId,
    topics: &BTreeSet<String>,
    live: impl Iterator<Item = &'a QueryId>,
) -> Vec<String> {
    let name =
        |text: &'_ str| Some(text.strip_prefix(prefix.as_str())?.split('.').next()?.to_owned());
    let live: BTreeSet<_> = live.filter_map(|query| name(query.as_str())).collect();
    let left = topics.iter().filter(|topic| name(topic).is_some_and(|it| !live.contains(&it)));
    left.take(MOST).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_is_retained_unless_its_own_query_is_there() {
        let id = |namespace, name| QueryId::new("", namespace, name);
        let topics = ["A", "AB", "B"].map(|name| id("shop", name).epoch_topic());
        let live = [id("shop", "A"), id("other", "B")];
        assert_eq!(retained(&id("shop", ""), &topics.clone().into(), live.iter()), topics[1..]);
    }
}
