//! `weir import`.

mod conformance;
mod scripts;
mod server;
mod starts;

use serde::Deserialize;
use serde_json::Value;

use crate::program::{Folder, Outcome};

const TAPS: &str = "CREATE STREAM taps (gate STRING KEY, fare INT) WITH (kafka_topic='taps', value_format='JSON');";

fn import(script: &str, options: &str) -> Outcome {
    Folder::with(&[("a.sql", script)]).weir(&format!("import a.sql {options}"))
}

/// As another reader of YAML than Weir's own finds them.
fn documents(outcome: &Outcome) -> Vec<Value> {
    let all =
        serde_yaml::Deserializer::from_str(&outcome.out).map(|it| Value::deserialize(it).unwrap());
    all.filter(|document| !document.is_null()).collect()
}

/// Each resource's name and spec, once `weir check` has passed them.
#[track_caller]
fn resources(outcome: &Outcome) -> Vec<(String, Value)> {
    Folder::with(&[("all.yaml", &outcome.out)]).weir("check all.yaml").expect(0, "no problems");
    let named =
        |it: Value| (it["metadata"]["name"].as_str().unwrap().to_owned(), it["spec"].clone());
    documents(outcome).into_iter().map(named).collect()
}

#[track_caller]
fn names(outcome: &Outcome) -> Vec<String> {
    resources(outcome).into_iter().map(|(name, _)| name).collect()
}

#[track_caller]
fn spec(outcome: &Outcome, name: &str) -> Value {
    let found = documents(outcome).into_iter().find(|it| it["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in:\n{}{}", outcome.out, outcome.err))["spec"].clone()
}

#[track_caller]
fn sql(outcome: &Outcome, name: &str) -> String {
    spec(outcome, name)["sql"].as_str().unwrap().to_owned()
}
