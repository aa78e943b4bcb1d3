//! Names the drafts, and keeps those that compile together as the operator compiles them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use weir_api::{Query, QueryKind, QuerySpec};
use weir_plan::RelationKind;
use weir_sql::{Environment, ErrorKind};

use super::draft::Draft;
use super::report::Report;
use super::start::Choice;
use crate::unit::{Claims, Unit};

/// A StatefulSet's name can have 52 characters, and a number may have to be added.
const LONGEST_NAME: usize = 47;

pub struct Resource {
    pub name: String,
    pub draft: Draft,
    /// It has a `QUERY_ID` that ksqlDB knows too.
    pub has_own_id: bool,
    pub start: Choice,
}

impl Resource {
    pub fn kind(&self) -> QueryKind {
        match self.draft.relation.kind {
            RelationKind::Stream => QueryKind::StreamQuery,
            RelationKind::Table => QueryKind::MaterializedTable,
        }
    }

    fn query(&self) -> Query {
        let spec = QuerySpec::new(self.draft.script());
        let mut query =
            Query { kind: self.kind(), metadata: Default::default(), spec, status: None };
        query.metadata.name = Some(self.name.clone());
        query
    }
}

pub fn assemble(
    drafts: Vec<Draft>,
    world: &dyn Environment,
    report: &mut Report,
) -> Result<Vec<Resource>> {
    let mut taken = BTreeSet::new();
    let resource = |draft: Draft| Resource {
        name: distinct(stem(&draft), &mut taken),
        has_own_id: draft.sql.property("QUERY_ID").is_some(),
        start: Choice::default(),
        draft,
    };
    let mut resources: Vec<_> = drafts.into_iter().map(resource).collect();
    tell_inserts_apart(&mut resources);
    // One that is left out can take with it those that read it.
    while drop_refused(&mut resources, world, report)? {}
    Ok(resources)
}

/// Moves each topic that a query writes.
pub fn shadow(resources: &mut [Resource], prefix: &str) {
    let writers = resources.iter().filter(|it| it.draft.writer().is_some());
    let written: BTreeSet<_> = writers.map(|it| it.draft.relation.topic.name.clone()).collect();
    for Resource { draft, .. } in resources {
        let pinned = draft.pinned.iter_mut().map(|it| &mut it.topic.name);
        pinned.filter(|topic| written.contains(*topic)).for_each(|it| it.insert_str(0, prefix));
        let topic = &draft.relation.topic.name;
        if written.contains(topic) && !draft.inserts() {
            draft.sql.set_property("KAFKA_TOPIC", &format!("{prefix}{topic}"));
        }
    }
}

fn stem(draft: &Draft) -> String {
    let subject = &draft.relation.name;
    let sources = draft.plan.iter().flat_map(|plan| plan.sources()).map(|it| it.name.as_str());
    let text = match draft.inserts() {
        true => format!("{subject} from {}", sources.collect::<Vec<_>>().join(" ")),
        false => subject.clone(),
    };
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-").to_lowercase();
    name.truncate(LONGEST_NAME);
    match name.trim_end_matches('-') {
        "" => "unnamed".to_owned(),
        name => name.to_owned(),
    }
}

fn distinct(stem: String, taken: &mut BTreeSet<String>) -> String {
    let mut name = stem.clone();
    for number in 2.. {
        if taken.insert(name.clone()) {
            break;
        }
        name = format!("{stem}-{number}");
    }
    name
}

/// INSERTs with one target and the same sources would be one query in Kafka.
fn tell_inserts_apart(resources: &mut [Resource]) {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for resource in resources.iter_mut().filter(|it| it.draft.inserts() && !it.has_own_id) {
        let Draft { relation, sources, .. } = &resource.draft;
        let names: Vec<_> = sources.iter().map(|source| source.name.clone()).collect();
        alike.entry((relation.name.clone(), names)).or_default().push(resource);
    }
    for Resource { name, draft, .. } in alike.into_values().filter(|it| it.len() > 1).flatten() {
        draft.sql.set_property("QUERY_ID", &name.to_uppercase().replace('-', "_"));
    }
}

/// Returns whether there were any.
fn drop_refused(
    resources: &mut Vec<Resource>,
    world: &dyn Environment,
    report: &mut Report,
) -> Result<bool> {
    let queries: Vec<_> = resources.iter().map(Resource::query).collect();
    let subjects = weir_operator::compile(&queries.iter().collect::<Vec<_>>(), world);
    let (mut claims, count) = (Claims::default(), resources.len());
    let verdicts = std::mem::take(resources).into_iter().zip(queries).zip(subjects);
    for ((resource, query), subject) in verdicts {
        let (origin, what) = (&resource.draft.origin, resource.draft.title());
        match subject.map(|subject| claims.take(&Unit { query, subject })) {
            Ok(Ok(())) => resources.push(resource),
            Ok(Err(conflict)) => report.lose(origin, &what, &conflict),
            Err(weir_operator::Problem { sql: Some(error), .. }) => {
                ensure!(*error.kind() != ErrorKind::Unavailable, "{origin}: {}", error.message());
                report.refuse(origin, &what, &error);
            }
            Err(problem) => report.lose(origin, &what, &problem.to_string()),
        }
    }
    Ok(resources.len() < count)
}
