//! Cuts the objects that the operator has made down to what it looks at, since it keeps them all.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, PodStatus};
use kube::Resource;
use kube::core::ObjectMeta;

use crate::decide::rollout::REVISION_LABEL;
use crate::upgrades::UPGRADING_ANNOTATION;

/// Enough to tell whether it has changed, and to delete it.
pub fn to_version<K: Resource + Default>(mut object: K) -> Option<K> {
    let metadata = std::mem::take(object.meta_mut());
    let mut bare = K::default();
    *bare.meta_mut() = ObjectMeta { labels: None, annotations: None, ..metadata };
    Some(bare)
}

pub fn stateful_set(mut set: StatefulSet) -> Option<StatefulSet> {
    let spec = set.spec.as_mut()?;
    (spec.template, spec.selector, set.metadata.labels) = Default::default();
    keep(&mut set.metadata.annotations, UPGRADING_ANNOTATION);
    Some(set)
}

pub fn volume(mut claim: PersistentVolumeClaim) -> Option<PersistentVolumeClaim> {
    (claim.metadata.labels, claim.metadata.annotations) = (None, None);
    Some(claim)
}

pub fn pod(Pod { mut metadata, status, .. }: Pod) -> Option<Pod> {
    keep(&mut metadata.labels, REVISION_LABEL);
    let PodStatus { pod_ip, conditions, mut container_statuses, .. } = status.unwrap_or_default();
    for container in container_statuses.iter_mut().flatten() {
        (container.resources, container.allocated_resources, container.volume_mounts) =
            (None, None, None);
    }
    let status = PodStatus { pod_ip, conditions, container_statuses, ..PodStatus::default() };
    Some(Pod { metadata, spec: None, status: Some(status) })
}

/// Drops every other label or annotation.
pub fn keep(all: &mut Option<BTreeMap<String, String>>, name: &str) {
    *all = all.as_mut().and_then(|all| all.remove_entry(name)).map(|entry| [entry].into());
}
