//! Keeps two resources from being one query in Kafka, or from writing one table's topic.

use weir_plan::RelationKind;

use crate::instance::Instance;
use crate::problem::{Problem, Reason};
use crate::record::Claim;

/// Why `wanted` cannot be granted while `holder` has `held`.
pub fn conflict(wanted: &Claim, holder: &Instance, held: &Claim) -> Option<Problem> {
    if !wanted.servers.iter().any(|server| held.servers.contains(server)) {
        return None;
    }
    let Instance { namespace, name } = holder;
    let holder = format_args!("the workers `{name}` in namespace `{namespace}`");
    if wanted.query == held.query {
        return Some(Reason::NameConflict.because(format_args!(
            "{holder} already run {}; choose another name, or delete their resource",
            held.query
        )));
    }
    let ((topic, kind), theirs) = (wanted.sink.as_ref()?, held.sink.as_ref()?);
    let is_table = [*kind, theirs.1].contains(&RelationKind::Table);
    (is_table && *topic == theirs.0).then(|| {
        Reason::TopicConflict.because(format_args!(
            "{holder} already write topic `{topic}`, and a table's topic has one writer; choose another KAFKA_TOPIC"
        ))
    })
}

#[cfg(test)]
mod tests {
    use weir_runtime::QueryId;

    use super::*;
    use crate::fixtures::Shop;

    #[test]
    fn only_streams_share_a_topic_and_only_other_clusters_share_a_name() {
        let shop = Shop::running();
        let holder = Instance { namespace: "shop".into(), name: "holder".into() };
        for (name, elsewhere) in [("large", None), ("totals", Some(Reason::TopicConflict))] {
            let held = shop.record(name).unwrap().claim();
            let reason = |wanted| conflict(&wanted, &holder, &held).map(|problem| problem.reason);
            assert_eq!(reason(held.clone()), Some(Reason::NameConflict));
            assert_eq!(
                reason(Claim { query: QueryId::new("", "b", name), ..held.clone() }),
                elsewhere
            );
            assert_eq!(reason(Claim { servers: vec!["other:9092".into()], ..held.clone() }), None);
        }
    }
}
