//! The queries whose resources have gone and whose workers may still be reading.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use weir_plan::Relation;
use weir_runtime::{Deployment, can_read};

use super::Cache;
use crate::instance::Instance;
use crate::record::Record;

/// Pods that were orphaned, or are a successor's of the same name, would never end.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Leaving(Mutex<BTreeMap<Instance, (Instant, Arc<Record>)>>);

impl Leaving {
    pub fn add(&self, instance: &Instance, record: Arc<Record>) {
        let mut all = self.0.lock();
        all.retain(|_, (since, _)| since.elapsed() < PATIENCE);
        all.entry(instance.clone()).or_insert((Instant::now(), record));
    }

    /// Those that would misread `sink`. A query that is renamed goes on from what they commit.
    pub fn in_the_way_of(&self, sink: &Relation, pods: &Cache<Pod>) -> Vec<Deployment> {
        let mut all = self.0.lock();
        all.retain(|it, (since, _)| since.elapsed() < PATIENCE && has_workers(it, pods));
        let deployments = all.values().map(|(_, record)| &record.deployment);
        deployments.filter(|it| !can_read(&it.plan, sink)).cloned().collect()
    }
}

/// A pod on a lost node lingers past its end, and does not count.
pub fn has_workers(instance: &Instance, pods: &Cache<Pod>) -> bool {
    let runs = |pod: &Arc<Pod>| {
        pod.metadata.deletion_timestamp.as_ref().is_none_or(|end| Timestamp::now() < end.0)
    };
    pods.of(instance).iter().any(runs)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{LARGE, Shop, pod};

    #[test]
    fn a_deleted_reader_is_in_the_way_of_other_columns_until_its_pods_have_gone() {
        let (mut shop, leaving, pods) = (Shop::running(), Leaving::default(), Cache::default());
        let key = (Instance::of_query(shop.query("totals")), "totals-table-0".to_owned());
        leaving.add(&key.0, shop.record("totals").unwrap().clone().into());
        pods.set(&key, Some(pod(&key.1, "new", true).into()));
        let mut in_the_way_of = |sql: &str| {
            let subject = shop.put("large", sql).entry("large").subject.clone().unwrap();
            leaving.in_the_way_of(&subject.relation, &pods).len()
        };
        let renamed = LARGE.replace("amount FROM", "amount AS net FROM");
        assert_eq!([in_the_way_of(LARGE), in_the_way_of(&renamed)], [0, 1]);
        pods.set(&key, None);
        assert_eq!(in_the_way_of(&renamed), 0);
    }
}
