//! The CustomResourceDefinitions, with what the derives cannot say.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{KafkaConnection, MaterializedTable, StreamQuery};

/// Fields whose types are Kubernetes' own. Their inner descriptions would be most of a CRD.
const BORROWED: [&str; 5] =
    ["affinity", "tolerations", "topologySpreadConstraints", "imagePullSecrets", "conditions"];

/// The three definitions, as manifests.
pub fn crds() -> [Value; 3] {
    let query_columns = [
        condition("Processing", "Processing", "status", 0),
        json!({"name": "Workers", "type": "integer", "jsonPath": ".status.readyReplicas"}),
        json!({"name": "Lag", "type": "integer", "jsonPath": ".status.lag"}),
        json!({"name": "Topic", "type": "string", "jsonPath": ".status.sink", "priority": 1}),
    ];
    let endpoint = json!({"name": "Endpoint", "type": "string", "jsonPath": ".status.endpoint"});
    [
        finish(KafkaConnection::crd(), &[endpoint]),
        finish(StreamQuery::crd(), &query_columns),
        finish(MaterializedTable::crd(), &query_columns),
    ]
}

fn finish(crd: CustomResourceDefinition, columns: &[Value]) -> Value {
    let first =
        [condition("Ready", "Ready", "status", 0), condition("Reason", "Ready", "reason", 0)];
    let last = [
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        condition("Message", "Ready", "message", 1),
    ];
    let mut crd = json!(crd);
    let version = &mut crd["spec"]["versions"][0];
    version["additionalPrinterColumns"] = [&first, columns, &last].concat().into();
    let schema = &mut version["schema"]["openAPIV3Schema"];
    // Without this, tools that follow kstatus take a resource that has no status yet for healthy.
    schema["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    shorten(schema, false);
    crd
}

fn condition(column: &str, condition: &str, field: &str, priority: u8) -> Value {
    let path = format!(".status.conditions[?(@.type==\"{condition}\")].{field}");
    json!({"name": column, "type": "string", "jsonPath": path, "priority": priority})
}

fn shorten(schema: &mut Value, borrowed: bool) {
    for (key, value) in schema.as_object_mut().into_iter().flatten() {
        let inner: Vec<(bool, &mut Value)> = match (key.as_str(), value) {
            ("properties", Value::Object(fields)) => fields
                .iter_mut()
                .map(|(name, field)| (BORROWED.contains(&&**name), field))
                .collect(),
            ("items", item) => vec![(false, item)],
            ("additionalProperties", item) => {
                forget_description(item);
                vec![(false, item)]
            }
            _ => vec![],
        };
        for (starts_borrowing, inner) in inner {
            if borrowed {
                forget_description(inner);
            }
            shorten(inner, borrowed || starts_borrowing);
        }
    }
}

fn forget_description(schema: &mut Value) {
    schema.as_object_mut().map(|schema| schema.shift_remove("description"));
}
