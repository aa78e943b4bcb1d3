//! Runs a case's statements through the compiler, and keeps the topics and queries that they make.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_formats::{MemoryRegistry, Registry};
use weir_plan::{Plan, Relation, Sink};
use weir_runtime::StoredRecord;
use weir_sql::{Effect, Environment, ErrorKind, Session, Statement, Subject};

use crate::record::Codec;
use crate::{Case, Json, RecordSpec, TopicSpec, wire};

/// The partitions of a topic that neither `topics` nor its statement gives a count.
const DEFAULT_PARTITIONS: u32 = 4;

pub(crate) struct Catalog {
    pub session: Session,
    pub cluster: Cluster,
    /// In the order of their statements.
    pub relations: Vec<Relation>,
    /// The persistent queries, in the order of their statements.
    pub plans: Vec<Plan>,
    /// Topics whose schemas are yet to be registered. A case can count on the ids that schemas
    /// get, so each waits for the first statement that mentions its topic.
    unregistered: Vec<TopicSpec>,
}

/// What the compiler is told of the world outside.
#[derive(Default)]
pub(crate) struct Cluster {
    pub registry: Arc<MemoryRegistry>,
    pub partitions: BTreeMap<String, u32>,
}

impl Environment for Cluster {
    fn registry(&self) -> &dyn Registry {
        &*self.registry
    }

    fn partitions(&self, topic: &str) -> Option<u32> {
        self.partitions.get(topic).copied()
    }
}

/// Why a statement did not run.
#[derive(Debug)]
pub(crate) enum Fault {
    /// It was refused for what it means.
    Rejected(String),
    /// Anything else, which no case can expect.
    Failed(String),
}

impl From<weir_sql::Error> for Fault {
    fn from(error: weir_sql::Error) -> Self {
        match error.kind() {
            ErrorKind::NotImplemented | ErrorKind::Unavailable => Self::Failed(error.to_string()),
            _ => Self::Rejected(error.to_string()),
        }
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

impl Catalog {
    /// Creates the case's topics and sets its properties.
    pub fn new(case: &Case) -> Result<Self, String> {
        let mut cluster = Cluster::default();
        for topic in &case.topics {
            cluster.partitions.insert(topic.name.clone(), topic.partitions.unwrap_or(1));
        }
        let mut session = Session::default();
        if let Json::Object(properties) = &case.properties {
            for (name, value) in properties {
                session.set(name, &value.text()).map_err(|error| format!("{name}: {error}"))?;
            }
        }
        Ok(Self {
            session,
            cluster,
            relations: Vec::new(),
            plans: Vec::new(),
            unregistered: case.topics.clone(),
        })
    }

    /// Registers the schemas of the topics whose names pass `is_due`.
    pub fn register(&mut self, is_due: impl Fn(&str) -> bool) -> Result<(), String> {
        self.unregistered.extract_if(.., |topic| is_due(&topic.name)).try_for_each(|topic| {
            wire::register(&topic, &self.cluster.registry)
                .map_err(|error| format!("topic {}: {error}", topic.name))
        })
    }

    /// Takes in a subject of a catalog of resources, with the sources that are private to it.
    pub fn adopt(&mut self, subject: Subject) {
        for source in subject.plan.iter().flat_map(Plan::sources) {
            self.declare(source);
        }
        match &subject.plan {
            Some(plan) => self.start(plan),
            None => self.declare(&subject.relation),
        }
        self.session.declare(subject.relation);
    }

    pub fn execute(&mut self, statement: &Statement) -> Result<Effect, Fault> {
        let text = statement.text().to_lowercase();
        self.register(|topic| text.contains(&topic.to_lowercase()))?;
        let effect = self.session.execute(statement, &self.cluster)?;
        match &effect {
            Effect::Declared(relation) => {
                self.remove(&relation.name);
                self.declare(relation);
                Codec { relation, registry: &self.cluster.registry }.derive_schemas()?;
            }
            Effect::Query(plan) => self.start(plan),
            Effect::Dropped { relation, .. } => self.remove(&relation.name),
            _ => {}
        }
        Ok(effect)
    }

    /// The formats of the first stream or table on a topic.
    pub fn codec(&self, topic: &str) -> Result<Codec<'_>, String> {
        let relation = self.relations.iter().find(|relation| relation.topic.name == topic);
        let relation = relation.ok_or_else(|| {
            let topics: Vec<_> = self.relations.iter().map(|it| it.topic.name.as_str()).collect();
            format!("no stream or table is on topic {topic}; the topics are {}", topics.join(", "))
        })?;
        Ok(Codec { relation, registry: &self.cluster.registry })
    }

    /// Each record in bytes, with its topic.
    pub fn encode<'a>(
        &self,
        inputs: &'a [RecordSpec],
    ) -> Result<Vec<(&'a str, StoredRecord)>, String> {
        let encode = |(input, n): (&'a RecordSpec, usize)| {
            let record = self.codec(&input.topic).and_then(|codec| codec.encode(input));
            Ok((input.topic.as_str(), record.map_err(|error| format!("input {n}: {error}"))?))
        };
        inputs.iter().zip(1..).map(encode).collect()
    }

    fn declare(&mut self, relation: &Relation) {
        let partitions = relation.topic.partitions.unwrap_or(DEFAULT_PARTITIONS);
        self.cluster.partitions.entry(relation.topic.name.clone()).or_insert(partitions);
        if !self.relations.contains(relation) {
            self.relations.push(relation.clone());
        }
    }

    fn start(&mut self, plan: &Plan) {
        if let Sink::Create(sink) | Sink::Materialize(sink) = &plan.sink {
            self.remove(&sink.name);
            self.declare(sink);
        }
        self.plans.push(plan.clone());
    }

    /// Forgets a stream or table, and the query that created it.
    fn remove(&mut self, name: &str) {
        self.relations.retain(|relation| relation.name != name);
        self.plans.retain(
            |plan| !matches!(&plan.sink, Sink::Create(it) | Sink::Materialize(it) if it.name == name),
        );
    }
}
