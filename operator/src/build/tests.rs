//! Snapshots of each object. A change to a pod's template restarts every such pod on upgrade.

use insta::assert_yaml_snapshot;
use serde_json::{Value, json};

use super::stateful_set::stateful_set;
use super::{Owner, catalog, config_map, connection, gateway, service};
use crate::fixtures::{self, Shop, defaults, from};

/// The ConfigMap's name follows the stored format of plans, which is not what is tested here.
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
fn a_config_map_keeps_its_record_and_is_named_by_what_pods_read() {
    let shop = Shop::running();
    let owner = Owner::query(&shop.entry("totals").query);
    let mut record = shop.record("totals").unwrap().clone();
    let stored = config_map::record(&from(config_map::config_map(&owner, &record)));
    assert_eq!(stored.unwrap().unwrap(), record);

    let name = config_map::name(&owner, &record);
    record.program.sql.push_str("-- Note.");
    assert_eq!(config_map::name(&owner, &record), name);
    record.deployment.epoch.0 += 1;
    assert_ne!(config_map::name(&owner, &record), name);
}

#[test]
fn the_gateway() {
    let (owner, access) = fixtures::connection();
    assert_yaml_snapshot!(gateway::gateway(&owner, &access, &defaults()));
}

#[test]
fn the_headless_service() {
    assert_yaml_snapshot!(service::headless(&Owner::query(&fixtures::query("large", ""))));
}

#[test]
fn the_connection_names_files_in_place_of_credentials() {
    assert_yaml_snapshot!(connection::in_pod(&fixtures::connection().1.spec));
}

#[test]
fn the_catalog_lists_what_runs_while_an_edit_is_refused() {
    let ((owner, access), mut shop) = (fixtures::connection(), Shop::running());
    let before = catalog::catalog(&owner, &access, shop.neighbours());
    let entries: Value = before["data"]["catalog.json"].as_str().unwrap().parse().unwrap();
    assert_eq!(entries[2]["peers"], "totals-table-{ordinal}.totals-table.shop.svc:8088");
    shop.put("totals", "CREATE TABLE oops");
    assert_eq!(catalog::catalog(&owner, &access, shop.neighbours()), before);
}
