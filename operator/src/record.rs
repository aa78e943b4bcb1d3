//! What a query runs now. It is kept in the query's ConfigMap, and outlives edits that are refused.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_api::{KafkaConnectionSpec, SecretKey};
use weir_plan::{Plan, Relation, Sink};
use weir_runtime::{Deployment, QueryId};

use crate::digest::Digest;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// Counts the resource's records, to find the latest among its ConfigMaps.
    pub revision: u64,
    pub program: Program,
    pub access: Access,
    /// Of all that Kafka was asked for. While it stays the same, Kafka is not asked again.
    pub request: Digest,
    /// By topic, the queries that write its sources.
    pub upstreams: BTreeMap<String, Vec<QueryId>>,
    pub deployment: Deployment,
}

/// A plan as it was compiled, and what from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub sql: String,
    /// Of this SQL and that of every resource upstream. While it stays the same, so does the plan.
    pub lineage: Digest,
    pub plan: Plan,
}

/// How pods reach Kafka, with references in place of credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Access {
    pub spec: KafkaConnectionSpec,
    /// Changes when a credential does.
    pub credentials: Digest,
    pub token: SecretKey,
}

/// What a query takes for itself in a Kafka cluster.
#[derive(Clone, Debug)]
pub struct Claim {
    pub servers: Vec<String>,
    pub query: QueryId,
    pub sink: Option<Relation>,
}

impl Record {
    /// The next record, if `current` guards the HTTP API differently. That needs nothing of Kafka,
    /// so it reaches a query that is stalled.
    pub fn guarded_as(&self, current: &Access) -> Option<Self> {
        let mut access = self.access.clone();
        (access.token, access.spec.gateway) = (current.token.clone(), current.spec.gateway.clone());
        (access != self.access).then(|| Self {
            revision: self.revision + 1,
            access,
            ..self.clone()
        })
    }

    pub fn claim(&self) -> Claim {
        Claim::new(&self.access, &self.deployment.query, &self.program.plan)
    }
}

impl Claim {
    pub fn new(access: &Access, query: &QueryId, plan: &Plan) -> Self {
        let servers = access.spec.bootstrap_servers.clone();
        Self { servers, query: query.clone(), sink: plan.sink.written().cloned() }
    }
}

/// The stream or table that a resource's plan defines, or inserts into.
pub fn subject(plan: &Plan) -> &Relation {
    match &plan.sink {
        Sink::Create(relation) | Sink::Insert(relation) | Sink::Materialize(relation) => relation,
        Sink::Caller { .. } => unreachable!("a catalog has no push query"),
    }
}

pub fn inserts(plan: &Plan) -> bool {
    matches!(plan.sink, Sink::Insert(_))
}

#[cfg(test)]
mod tests {
    use crate::fixtures::Shop;

    #[test]
    fn a_new_token_is_taken_without_the_rest_of_the_connection() {
        let record = Shop::running().record("totals").unwrap().clone();
        let mut current = record.access.clone();
        current.spec.bootstrap_servers.clear();
        assert_eq!(record.guarded_as(&current), None);
        current.token.secret_name = "new".into();
        let access = record.guarded_as(&current).unwrap().access;
        assert_eq!((access.token, access.spec), (current.token, record.access.spec));
    }
}
