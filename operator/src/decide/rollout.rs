//! Chooses the pods to replace. The StatefulSet never does, since it would wait on a broken one.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use weir_runtime::Epoch;

use super::health::is_ready;
use crate::build::stateful_set::EPOCH_ANNOTATION;

/// The revision that new pods get, once the controller has seen the latest template.
pub fn revision(set: &StatefulSet) -> Option<&str> {
    let status = set.status.as_ref().filter(|it| it.observed_generation == set.metadata.generation);
    status?.update_revision.as_deref()
}

pub fn has_revision(pod: &Pod, revision: &str) -> bool {
    pod.labels().get("controller-revision-hash").is_some_and(|label| label == revision)
}

pub fn has_epoch(pod: &Pod, epoch: Epoch) -> bool {
    pod.annotations().get(EPOCH_ANNOTATION) == Some(&epoch.to_string())
}

/// Outdated pods that do no work go at once. The others go one at a time, while all are ready.
pub fn to_replace<'a>(
    pods: &[&'a Pod],
    workers: u32,
    revision: &str,
    epoch: Epoch,
) -> Vec<&'a Pod> {
    let staying = pods.iter().copied().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    let outdated = staying.clone().filter(|pod| !has_revision(pod, revision));
    let works = |pod: &&Pod| is_ready(pod) && has_epoch(pod, epoch);
    if staying.filter(works).count() == pods.len().max(workers as usize) {
        return outdated.take(1).collect();
    }
    outdated.filter(|pod| !works(pod)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::pod;

    fn replaced(pods: [(&str, u8, bool); 3]) -> String {
        let named = pods.iter().zip(["a", "b", "c"]);
        let pods: Vec<_> = named.map(|(it, name)| pod(name, it.0, it.1, it.2)).collect();
        let chosen = to_replace(&Vec::from_iter(&pods), 3, "new", Epoch(2));
        chosen.into_iter().map(ResourceExt::name_any).collect()
    }

    #[test]
    fn fenced_pods_are_all_replaced_at_once() {
        assert_eq!(replaced([("old", 1, true); 3]), "abc");
    }

    #[test]
    fn working_pods_are_replaced_one_at_a_time() {
        assert_eq!(replaced([("old", 2, true); 3]), "a");
        assert_eq!(replaced([("new", 2, false), ("old", 2, true), ("old", 2, true)]), "");
        assert_eq!(replaced([("new", 2, true), ("old", 2, true), ("old", 2, true)]), "b");
        assert_eq!(replaced([("new", 2, true); 3]), "");
    }

    #[test]
    fn a_broken_pod_does_not_hold_up_its_own_repair() {
        assert_eq!(replaced([("old", 2, true), ("old", 2, false), ("old", 2, true)]), "b");
    }
}
