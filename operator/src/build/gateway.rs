//! The Deployment of a connection's gateway.

use k8s_openapi::api::apps::v1::Deployment;
use serde_json::{Value, json};

use super::Owner;
use super::catalog::shard_names;
use super::connection::in_pod;
use super::pod::{Container, Template, read_only};
use crate::defaults::Defaults;
use crate::digest::Digest;
use crate::record::Access;

const CATALOG_DIR: &str = "/etc/weir/catalog";

pub fn gateway(owner: &Owner, access: &Access, defaults: &Defaults) -> Value {
    let (name, gateway) = (&owner.instance.name, &access.spec.gateway);
    let resources = gateway.resources.as_ref().unwrap_or(&defaults.gateway_resources);
    let mut container = Container::http("gateway", access, resources.clone());
    container.args.push(format!("--catalog={CATALOG_DIR}"));
    container.mounts.push(read_only("catalog", CATALOG_DIR));
    // A shard that has never had a resource does not exist.
    let shards = shard_names(owner).map(|it| json!({"configMap": {"name": it, "optional": true}}));
    let catalog = json!({"name": "catalog", "projected": {"sources": Value::from_iter(shards)}});
    // A gateway follows its catalog as it runs, and reads its connection once.
    let annotations = json!({"weir.dev/connection": Digest::of(&in_pod(&access.spec))});
    let template = Template { owner, access, defaults, options: gateway.pod.as_ref() };
    let mut template = template.build(name, annotations, vec![container], vec![catalog]);
    // It stops accepting at SIGTERM, so its Service must have dropped it by then.
    template["spec"]["containers"][0]["lifecycle"] = json!({"preStop": {"sleep": {"seconds": 3}}});
    let spec = json!({
        "replicas": gateway.replicas,
        "revisionHistoryLimit": 1,
        "selector": {"matchLabels": owner.selector()},
        "template": template,
    });
    owner.object::<Deployment>(name, json!({"spec": spec}))
}
