//! Chooses the pods to replace. The StatefulSet never does, since it would wait on a broken one.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::health::is_ready;
use crate::build::stateful_set::RELEASE_ANNOTATION;
use crate::digest::Digest;

pub const REVISION_LABEL: &str = "controller-revision-hash";

/// The revision that new pods get, once the controller has seen the latest template.
pub fn revision(set: &StatefulSet) -> Option<&str> {
    let status = set.status.as_ref().filter(|it| it.observed_generation == set.metadata.generation);
    status?.update_revision.as_deref()
}

pub fn has_revision(pod: &Pod, revision: &str) -> bool {
    pod.labels().get(REVISION_LABEL).is_some_and(|label| label == revision)
}

/// Whether replacing the pod would put a new release in the place of one that works.
pub fn is_upgrade(pod: &Pod, release: &Digest) -> bool {
    works(pod) && pod.annotations().get(RELEASE_ANNOTATION) != Some(&release.to_string())
}

/// Whether there is nothing left to replace, or to wait for.
pub fn is_done(pods: &[&Pod], workers: u32, revision: &str) -> bool {
    pods.len() == workers as usize
        && pods.iter().all(|pod| works(pod) && has_revision(pod, revision))
}

/// Outdated pods that do no work go at once. The others go one at a time, while all are ready.
pub fn to_replace<'a>(pods: &[&'a Pod], workers: u32, revision: &str) -> Vec<&'a Pod> {
    let staying = pods.iter().copied().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    let outdated = staying.filter(|pod| !has_revision(pod, revision));
    if pods.len() >= workers as usize && pods.iter().all(|pod| works(pod)) {
        return outdated.take(1).collect();
    }
    outdated.filter(|pod| !works(pod)).collect()
}

fn works(pod: &Pod) -> bool {
    is_ready(pod) && pod.metadata.deletion_timestamp.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::pod;

    fn replaced(pods: [(&str, bool); 3]) -> String {
        let named = pods.iter().zip(["a", "b", "c"]);
        let pods: Vec<_> = named.map(|(it, name)| pod(name, it.0, it.1)).collect();
        let chosen = to_replace(&Vec::from_iter(&pods), 3, "new");
        chosen.into_iter().map(ResourceExt::name_any).collect()
    }

    #[test]
    fn working_pods_are_replaced_one_at_a_time() {
        assert_eq!(replaced([("old", true); 3]), "a");
        assert_eq!(replaced([("new", false), ("old", true), ("old", true)]), "");
        assert_eq!(replaced([("new", true), ("old", true), ("old", true)]), "b");
        assert_eq!(replaced([("new", true); 3]), "");
    }

    #[test]
    fn a_broken_pod_does_not_hold_up_its_own_repair() {
        assert_eq!(replaced([("old", true), ("old", false), ("old", true)]), "b");
    }
}
