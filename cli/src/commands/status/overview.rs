//! A line for each resource of a namespace, and for what deleted queries have left behind.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};
use weir_api::{ConditionType, KafkaConnection, Query};
use weir_operator::{Instance, MANAGED_BY};

use super::{or_dash, section};
use crate::cluster::Cluster;
use crate::logging::tell;
use crate::table::visible;

pub struct Overview {
    pub lines: Vec<Line>,
    pub retained: Vec<Retained>,
}

#[derive(Serialize)]
pub struct Line {
    kind: String,
    name: String,
    /// `Ready`, `Pending`, or the reason why it is not ready.
    state: String,
    #[serde(rename = "stalled")]
    pub is_stalled: bool,
    /// Why it is not ready.
    message: Option<String>,
    status: Value,
}

/// A topic or a volume of Weir's that no resource owns.
#[derive(Serialize)]
pub struct Retained {
    kind: &'static str,
    name: String,
    /// A topic's connection, or a volume's size.
    note: String,
}

impl Overview {
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let selector = format!("{}={}", MANAGED_BY.0, MANAGED_BY.1);
        let (queries, connections, claims) = futures::join!(
            cluster.queries(),
            cluster.list::<KafkaConnection>(""),
            cluster.list::<PersistentVolumeClaim>(&selector)
        );
        let (queries, connections) = (queries?, connections?);
        let claims = claims.unwrap_or_else(|error| {
            tell(format_args!("note: retained volumes are not shown: {error:#}"));
            Vec::new()
        });
        let lines = connections.iter().map(Line::of_connection);
        let retained = connections.iter().flat_map(retained_topics);
        Ok(Self {
            lines: lines.chain(queries.iter().map(Line::of_query)).collect(),
            retained: retained.chain(retained_volumes(&claims, &queries)).collect(),
        })
    }

    pub fn sections(&self) -> Vec<String> {
        let header = ["NAME", "KIND", "STATE", "WORKERS", "LAG", "TOPIC"];
        let resources = match self.lines.is_empty() {
            true => "The namespace has no resource of Weir's.\n".to_owned(),
            false => section(header, self.lines.iter().map(Line::cells)),
        };
        let retained = self.retained.iter();
        let retained = retained.map(|it| [it.name.clone(), it.kind.to_owned(), it.note.clone()]);
        vec![resources, self.troubles(), section(["RETAINED", "KIND", "NOTE"], retained)]
    }

    /// One cause, such as a broker that is down, is told once for all that it holds up.
    fn troubles(&self) -> String {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for line in &self.lines {
            let (Some(message), name) = (&line.message, line.name.as_str()) else { continue };
            let resume =
                line.status["incident"].as_str().map(|_| format!(", or run `weir resume {name}`"));
            names.entry(visible(message) + &resume.unwrap_or_default()).or_default().push(name);
        }
        names.iter().map(|(message, names)| format!("{}: {message}\n", names.join(", "))).collect()
    }
}

impl Line {
    pub fn of_query(query: &Query) -> Self {
        let status = query.status.clone().unwrap_or_default();
        let is_current = Some(status.observed_generation) == query.metadata.generation;
        let conditions = if is_current { &status.conditions[..] } else { &[] };
        Self::new(query.kind.to_string(), query.name().to_owned(), conditions, json!(query.status))
    }

    fn of_connection(connection: &KafkaConnection) -> Self {
        let status = connection.status.as_ref();
        let current =
            status.filter(|it| Some(it.observed_generation) == connection.metadata.generation);
        let conditions = current.map_or(&[][..], |it| &it.conditions);
        Self::new("KafkaConnection".to_owned(), connection.name_any(), conditions, json!(status))
    }

    /// `conditions` are empty until the operator has seen the latest spec.
    fn new(kind: String, name: String, conditions: &[Condition], status: Value) -> Self {
        let (state, message) = match ConditionType::Ready.find(conditions) {
            None => ("Pending", Some("the operator has not yet seen its latest spec")),
            Some(_) if ConditionType::Ready.holds(conditions) => ("Ready", None),
            Some(ready) => (&*ready.reason, Some(&*ready.message)),
        };
        let is_stalled = ConditionType::Stalled.holds(conditions);
        let (state, message) = (state.to_owned(), message.map(str::to_owned));
        Self { kind, name, state, is_stalled, message, status }
    }

    fn cells(&self) -> [String; 6] {
        let status = &self.status;
        let workers = status["replicas"].as_u64().filter(|&replicas| replicas > 0);
        [
            self.name.clone(),
            self.kind.clone(),
            format!("{}{}", if self.is_stalled { "Stalled: " } else { "" }, self.state),
            or_dash(workers.map(|replicas| format!("{}/{replicas}", status["readyReplicas"]))),
            or_dash(status["lag"].as_i64()),
            or_dash(status["sink"].as_str()),
        ]
    }
}

fn retained_topics(connection: &KafkaConnection) -> impl Iterator<Item = Retained> {
    let topics = connection.status.iter().flat_map(|status| &status.retained);
    topics.map(|name| Retained {
        kind: "Topic",
        name: name.clone(),
        note: format!("on connection {}", connection.name_any()),
    })
}

fn retained_volumes(claims: &[PersistentVolumeClaim], queries: &[Query]) -> Vec<Retained> {
    let owners: BTreeSet<_> = queries.iter().map(Instance::of_query).collect();
    let retained = |claim: &PersistentVolumeClaim| {
        Instance::owning(&claim.metadata).filter(|owner| !owners.contains(owner))?;
        let size = claim.status.as_ref().and_then(|it| it.capacity.as_ref()?.get("storage"));
        let note = or_dash(size.map(|size| &size.0));
        Some(Retained { kind: "PersistentVolumeClaim", name: claim.name_any(), note })
    };
    claims.iter().filter_map(retained).collect()
}
