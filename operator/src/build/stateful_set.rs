//! The StatefulSet of a query's workers, each with its sidecar.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde_json::{Value, json};
use weir_api::{QuerySpec, Resources, Storage};

use super::pod::{CONFIG_DIR, Container, Template};
use super::{Owner, config_map};
use crate::defaults::Defaults;
use crate::digest::Digest;
use crate::instance::STATUS_PORT;
use crate::record::Record;

pub const RELEASE_ANNOTATION: &str = "weir.dev/release";
const SOCKET_DIR: &str = "/run/weir";
const STATE_DIR: &str = "/var/lib/weir";

/// The claim template of `existing` is kept, since it cannot change. The pod template is the same
/// in every epoch.
pub fn stateful_set(
    owner: &Owner,
    spec: &QuerySpec,
    record: &Record,
    defaults: &Defaults,
    existing: Option<&StatefulSet>,
) -> Value {
    let deployment = &record.deployment;
    let volume = match existing {
        Some(existing) => claimed(existing),
        None => deployment.has_state().then(|| storage(spec, defaults)),
    };
    let mut volumes = vec![json!({"name": "socket", "emptyDir": {}})];
    volumes.extend(volume.is_none().then(|| json!({"name": "state", "emptyDir": {}})));
    let claims = volume.map(|Storage { size, storage_class_name }| {
        json!([{
            "metadata": {"name": "state"},
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": storage_class_name,
                "resources": {"requests": {"storage": size}},
            },
        }])
    });

    let resources = spec.resources.as_ref().unwrap_or(&defaults.worker_resources);
    let mut sidecar =
        Container::http("sidecar", &record.access, defaults.sidecar_resources.clone());
    sidecar.args.push(format!("--peers={}", owner.instance.peers()));
    let containers = [worker(resources), sidecar].map(|mut container| {
        container.args.push(format!("--deployment={CONFIG_DIR}/deployment.json"));
        container.args.push(format!("--socket={SOCKET_DIR}/read.sock"));
        container.mounts.push(json!({"name": "socket", "mountPath": SOCKET_DIR}));
        let index = json!({"fieldPath": "metadata.labels['apps.kubernetes.io/pod-index']"});
        container.env.push(json!({"name": "WEIR_ORDINAL", "valueFrom": {"fieldRef": index}}));
        container
    });
    let annotations = json!({
        RELEASE_ANNOTATION: release(defaults),
        "kubectl.kubernetes.io/default-container": "worker",
    });
    let template = Template { owner, access: &record.access, defaults, options: spec.pod.as_ref() };
    let config = config_map::name(owner, record);
    let name = &owner.instance.name;
    let spec = json!({
        "serviceName": name,
        "replicas": if spec.suspend { 0 } else { deployment.workers },
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "revisionHistoryLimit": 1,
        "selector": {"matchLabels": owner.selector()},
        "template": template.build(&config, annotations, containers.into(), volumes),
        "volumeClaimTemplates": claims,
    });
    owner.object::<StatefulSet>(name, json!({"spec": spec}))
}

/// A digest of what the chart, and not the resource, settles about the pods.
pub fn release(defaults: &Defaults) -> Digest {
    let Defaults { image, image_pull_policy, log_format, pod, .. } = defaults;
    let resources = [&defaults.worker_resources, &defaults.sidecar_resources];
    Digest::of(&(image, image_pull_policy, log_format, pod, resources))
}

/// Whether the query has come to keep state, which `set` has no volumes for.
pub fn lacks_volumes(set: &StatefulSet, record: &Record) -> bool {
    claimed(set).is_none() && record.deployment.has_state()
}

fn storage(spec: &QuerySpec, defaults: &Defaults) -> Storage {
    spec.storage.clone().unwrap_or_default().or(defaults.storage.clone())
}

pub fn requested_size(claim: &PersistentVolumeClaimSpec) -> Option<&Quantity> {
    claim.resources.as_ref()?.requests.as_ref()?.get("storage")
}

fn claimed(set: &StatefulSet) -> Option<Storage> {
    let claim = set.spec.as_ref()?.volume_claim_templates.as_ref()?.first()?.spec.as_ref()?;
    let storage_class_name = claim.storage_class_name.clone();
    Some(Storage { size: requested_size(claim).cloned(), storage_class_name })
}

fn worker(resources: &Resources) -> Container {
    // Without a limit, `limits.memory` would be all that the node has.
    let budgets = [("limits.memory", &resources.limits), ("requests.memory", &resources.requests)];
    let budget =
        budgets.iter().find(|(_, it)| it.as_ref().is_some_and(|it| it.contains_key("memory")));
    let memory = budget.map(|(field, _)| {
        json!({"name": "WEIR_MEMORY", "valueFrom": {"resourceFieldRef": {"resource": field}}})
    });
    Container {
        name: "worker",
        args: vec!["worker".to_owned(), format!("--state={STATE_DIR}/state")],
        port: ("status", STATUS_PORT),
        resources: resources.clone(),
        env: memory.into_iter().collect(),
        mounts: vec![json!({"name": "state", "mountPath": STATE_DIR})],
    }
}
