//! The ConfigMap that tells a gateway what exists, and which pods serve each table.

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};
use weir_query::Entry;

use super::Owner;
use super::connection::in_pod;
use crate::decide::edit::Neighbours;
use crate::instance::Instance;
use crate::record::{Access, Record, subject};

/// It lists what runs, so pull queries go on while an edit is refused.
pub fn catalog(owner: &Owner, access: &Access, members: Neighbours<'_>) -> Value {
    let entries = members.members().filter_map(|(entry, record)| {
        Some(match record {
            Some(Record { program, deployment, .. }) => Entry {
                relation: subject(&program.plan).clone(),
                sql: program.sql.clone(),
                read_only: program.plan.sink.written().is_none(),
                deployment: Some(deployment.clone().into()),
                peers: Some(Instance::of_query(&entry.query).peers()),
            },
            None => {
                let declared =
                    entry.subject.as_ref().ok().filter(|subject| subject.plan.is_none())?;
                let (relation, sql) = (declared.relation.clone(), entry.query.spec.sql.clone());
                Entry {
                    relation,
                    sql,
                    read_only: declared.read_only,
                    deployment: None,
                    peers: None,
                }
            }
        })
    });
    let data = json!({
        "catalog.json": json!(Vec::from_iter(entries)).to_string(),
        "connection.json": json!(in_pod(&access.spec)).to_string(),
    });
    owner.object::<ConfigMap>(&owner.instance.name, json!({"data": data}))
}
