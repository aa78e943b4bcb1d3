//! What a query runs now. It is kept in the query's ConfigMap, and outlives edits that are refused.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_api::{KafkaConnectionSpec, SecretKey};
use weir_plan::{Plan, Relation, RelationKind, Sink};
use weir_runtime::{Deployment, QueryId};
use weir_sql::Statement;

use crate::digest::Digest;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// Counts the resource's records, to find the latest among its ConfigMaps.
    pub revision: u64,
    /// The text of the deployment's plan.
    pub sql: String,
    /// The program that a drain or a rebuild is on its way to.
    pub next: Option<Box<Program>>,
    pub access: Access,
    /// Of all that Kafka was asked for. While it stays the same, Kafka is not asked again.
    pub request: Digest,
    /// By topic, the queries that write its sources.
    pub upstreams: BTreeMap<String, Vec<QueryId>>,
    pub deployment: Deployment,
}

/// A plan, and what it was compiled from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    pub sql: String,
    /// A digest of this SQL and that of every resource upstream. While it stays the same, so does the plan.
    pub origin: String,
    pub state_version: u32,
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
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub servers: Vec<String>,
    pub query: QueryId,
    /// The topic that it writes, and what that holds.
    pub sink: Option<(String, RelationKind)>,
}

impl Record {
    /// What follows `previous`, in the same revision, once asking for `program` has given `deployment`.
    pub fn after(
        previous: Option<&Self>,
        program: Program,
        deployment: Deployment,
        access: Access,
        request: Digest,
        upstreams: BTreeMap<String, Vec<QueryId>>,
    ) -> Self {
        let runs = |it: &Program| it.origin == deployment.origin;
        let is_reached = runs(&program) && program.state_version == deployment.requested_version;
        let sql = match previous.filter(|_| !runs(&program)) {
            Some(Self { next: Some(next), .. }) if runs(next) => next.sql.clone(),
            Some(previous) => previous.sql.clone(),
            None => program.sql.clone(),
        };
        let (revision, next) =
            (previous.map_or(0, |it| it.revision), (!is_reached).then(|| program.into()));
        Self { revision, sql, next, access, request, upstreams, deployment }
    }

    /// The program whose rows the sink has.
    pub fn running(&self) -> Program {
        Program {
            sql: self.sql.clone(),
            origin: self.deployment.origin.clone(),
            state_version: self.deployment.requested_version,
            plan: self.deployment.plan.clone(),
        }
    }

    /// The plan that runs, and the one that is to follow it.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        [&self.deployment.plan].into_iter().chain(self.next.iter().map(|next| &next.plan))
    }

    /// Whether it says anything that a reader or a source may be waiting for.
    pub fn is_news_after(&self, old: &Self) -> bool {
        let (a, b) = (&self.deployment, &old.deployment);
        self.plans().ne(old.plans())
            || (&a.eras, &a.announced, &a.following) != (&b.eras, &b.announced, &b.following)
    }

    pub fn subject(&self) -> &Relation {
        subject(&self.deployment.plan)
    }

    /// By name, the ids of the topics that Weir made for what this SQL itself defines. A source
    /// that another resource declares is that resource's, whichever of them made its topic.
    pub fn own_topics(&self) -> BTreeMap<String, String> {
        let statements = weir_sql::parse(&self.sql).unwrap_or_default();
        let defined: Vec<_> = statements.iter().filter_map(Statement::defines).collect();
        let own = relations(&self.deployment.plan).filter(|it| defined.contains(&it.name.as_str()));
        own.filter_map(|relation| self.deployment.created.get_key_value(&relation.topic.name))
            .map(|(topic, id)| (topic.clone(), id.clone()))
            .collect()
    }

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
        Claim::new(&self.access, &self.deployment.query, &self.deployment.plan)
    }
}

impl Access {
    /// Whether the HTTP API is served over TLS.
    pub fn is_secure(&self) -> bool {
        self.spec.gateway.tls.is_some()
    }
}

impl Claim {
    pub fn new(access: &Access, query: &QueryId, plan: &Plan) -> Self {
        let servers = access.spec.bootstrap_servers.clone();
        let sink = plan.sink.written().map(|sink| (sink.topic.name.clone(), sink.kind));
        Self { servers, query: query.clone(), sink }
    }
}

/// The stream or table that a resource's plan defines, or inserts into.
pub fn subject(plan: &Plan) -> &Relation {
    match &plan.sink {
        Sink::Create(relation) | Sink::Insert(relation) | Sink::Materialize(relation) => relation,
        Sink::Caller { .. } => unreachable!("a catalog has no push query"),
    }
}

/// All that a plan reads or writes.
pub fn relations(plan: &Plan) -> impl Iterator<Item = &Relation> {
    plan.sources().chain([subject(plan)])
}

pub fn inserts(plan: &Plan) -> bool {
    matches!(plan.sink, Sink::Insert(_))
}

#[cfg(test)]
mod tests {
    use crate::fixtures::{LARGE, ORDERS, Shop};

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

    #[test]
    fn a_source_is_a_query_s_own_only_if_its_sql_declares_it() {
        let own = |shop: &mut Shop| {
            Vec::from_iter(shop.start("large").record("large").unwrap().own_topics().into_keys())
        };
        assert_eq!(own(Shop::default().put("orders", ORDERS).put("large", LARGE)), ["LARGE"]);
        let both = format!("{ORDERS}{LARGE}");
        assert_eq!(own(Shop::default().put("large", &both)), ["LARGE", "orders"]);
    }
}
