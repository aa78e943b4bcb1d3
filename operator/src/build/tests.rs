//! Snapshots of each object. A change to a pod's template restarts every such pod on upgrade.

use insta::assert_yaml_snapshot;
use serde_json::{Value, json};

use super::stateful_set::stateful_set;
use super::{Owner, catalog, config_map, connection, gateway, network_policy, service};
use crate::fixtures::{self, Shop, defaults, from};

/// The ConfigMap's name follows the form of a connection, which is not what is tested here.
fn workers(name: &str, mut spec: Value, existing: Option<Value>) -> Value {
    let shop = Shop::running();
    let (owner, record) = (Owner::query(&shop.entry(name).query), shop.record(name).unwrap());
    spec["sql"] = "".into();
    let set = stateful_set(&owner, &from(spec), record, &defaults(), existing.map(from).as_ref());
    set.to_string().replace(&config_map::name(&owner, record), "CONFIG").parse().unwrap()
}

#[test]
fn the_stateful_set_of_a_table() {
    let pod = json!({"labels": {"team": "a", "app.kubernetes.io/instance": "b"}, "nodeSelector": {"disk": "ssd"}});
    assert_yaml_snapshot!(workers("totals", json!({"pod": pod}), None));
}

#[test]
fn a_query_without_state_claims_no_volume() {
    assert_eq!(workers("large", json!({}), None)["spec"]["volumeClaimTemplates"], Value::Null);
}

#[test]
fn a_claim_template_never_changes() {
    let first = workers("totals", json!({"storage": {"storageClassName": "fast"}}), None);
    assert_eq!(workers("totals", json!({"storage": {"size": "1Ti"}}), Some(first.clone())), first);
}

#[test]
fn a_config_map_keeps_its_record() {
    let shop = Shop::running();
    let (owner, record) = (Owner::query(shop.query("totals")), shop.record("totals").unwrap());
    let stored = config_map::record(&from(config_map::config_map(&owner, record)));
    assert_eq!(&stored.unwrap().unwrap(), record);
}

#[test]
fn pods_change_with_the_connection_and_not_with_the_epoch() {
    let shop = Shop::running();
    let (query, mut record) = (shop.query("totals"), shop.record("totals").unwrap().clone());
    let template = |record: &_| {
        let set = stateful_set(&Owner::query(query), &query.spec, record, &defaults(), None);
        set["spec"]["template"].clone()
    };
    let before = template(&record);
    record.deployment.epoch.0 += 1;
    record.deployment.workers += 1;
    assert_eq!(template(&record), before);
    record.access.spec.bootstrap_servers.clear();
    assert_ne!(template(&record), before);
}

#[test]
fn the_gateway() {
    let (owner, access) = fixtures::connection();
    assert_yaml_snapshot!(gateway::gateway(&owner, &access, &defaults()));
}

#[test]
fn the_headless_service() {
    let owner = Owner::query(&fixtures::query("large", ""));
    assert_yaml_snapshot!(service::headless(&owner, &fixtures::connection().1));
}

#[test]
fn the_network_policy() {
    let (owner, mut defaults) = (fixtures::connection().0, defaults());
    assert_eq!(network_policy::network_policy(&owner, &defaults), None);
    let operator = json!({"namespaceSelector": {"matchLabels": {"name": "weir-system"}}});
    defaults.ingress = from(json!({"status": [operator], "http": []}));
    assert_yaml_snapshot!(network_policy::network_policy(&owner, &defaults));
}

#[test]
fn the_connection_names_files_in_place_of_credentials() {
    assert_yaml_snapshot!(connection::in_pod(&fixtures::connection().1.spec));
}

fn catalog_maps(shop: &Shop) -> Vec<Value> {
    let owner = fixtures::connection().0;
    catalog::shards(&owner, &shop.catalog, &shop.records)
        .iter()
        .map(|it| it.config_map(&owner))
        .collect()
}

#[test]
fn the_catalog_lists_what_runs_while_an_edit_is_refused() {
    let mut shop = Shop::running();
    let before = catalog_maps(&shop);
    let file = before.iter().find_map(|map| map["data"]["totals-table.json"].as_str());
    let entry: Value = file.unwrap().parse().unwrap();
    assert_eq!(entry["peers"], "totals-table-{ordinal}.totals-table.shop.svc:8088");
    assert_eq!(catalog_maps(shop.put("totals", "CREATE TABLE oops")), before);
}

#[test]
fn a_catalog_of_several_mebibytes_fits_its_config_maps() {
    let (mut shop, note) = (Shop::default(), "note ".repeat(10_000));
    for number in 0..50 {
        let sql = fixtures::ORDERS.replace("orders", &format!("orders_{number}"));
        shop.put(&format!("orders-{number}"), &format!("-- {note}\n{sql}"));
    }
    let sizes: Vec<_> = catalog_maps(&shop).iter().map(|map| map.to_string().len()).collect();
    assert!(sizes.iter().sum::<usize>() > 2 << 20 && sizes.iter().all(|&size| size < 1 << 20));
}
