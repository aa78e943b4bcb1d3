//! Co-partitioning: makes sure that equal keys meet in each stage that needs them to.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use weir_plan::{Node, Plan, Relation, RelationKind, Stage};

use super::sample::Sample;
use super::{CoPartitioning, Refusal, Request, topics};
use crate::{Deployment, Log, LogError, Partitioner, TopicInfo};

const FIX: &str = "or set `coPartitioning: Repartition` for Weir to shuffle the rows";

pub struct Placement<'a> {
    pub log: &'a dyn Log,
    /// Of each source, by topic.
    topics: BTreeMap<String, TopicInfo>,
    /// By name, the id of each source and sink that it has created.
    pub created: RefCell<BTreeMap<String, String>>,
}

impl<'a> Placement<'a> {
    /// The request's sources must exist. Those that only `previous` reads may be gone.
    pub fn new(
        log: &'a dyn Log,
        request: &Request,
        previous: Option<&Deployment>,
    ) -> Result<Self, Refusal> {
        let mut this = Self { log, topics: BTreeMap::new(), created: RefCell::default() };
        for source in request.plan.sources() {
            let topic = this.note(source, topics::source(log, source)?);
            this.topics.insert(source.topic.name.clone(), topic);
        }
        for source in previous.iter().flat_map(|it| it.plan.sources()) {
            let name = &source.topic.name;
            if !this.topics.contains_key(name) {
                this.topics.extend(log.topic(name)?.map(|topic| (name.clone(), topic)));
            }
        }
        Ok(this)
    }

    /// The partitions of a plan's sink, which has `default` of them if it is new.
    pub fn sink(&self, plan: &Plan, default: u32) -> Result<u32, LogError> {
        let Some(sink) = plan.sink.written() else { return Ok(0) };
        Ok(self.note(sink, topics::sink(self.log, plan, sink, default)?).partitions)
    }

    fn note(&self, relation: &Relation, (topic, is_new): (TopicInfo, bool)) -> TopicInfo {
        let created = is_new.then(|| (relation.topic.name.clone(), topic.id.clone()));
        self.created.borrow_mut().extend(created);
        topic
    }

    /// Whether all of a stage's sources exist.
    pub fn knows(&self, stage: &Stage<'_>) -> bool {
        stage.sources().all(|source| self.topics.contains_key(&source.topic.name))
    }

    pub fn count(&self, source: &Relation) -> u32 {
        self.topics[&source.topic.name].partitions
    }

    pub fn id(&self, source: &str) -> String {
        self.topics[source].id.clone()
    }

    /// Whether a source's topic is the one with this id.
    pub fn has(&self, source: &str, id: &str) -> bool {
        self.topics.get(source).is_some_and(|topic| topic.id == id)
    }

    fn sample(&self, source: &Relation) -> Result<Sample, LogError> {
        Sample::take(self.log, source, self.count(source))
    }

    /// The names of the sources that cannot be shown to be in place.
    pub fn misplaced(&self, plan: &Plan) -> Result<BTreeSet<String>, LogError> {
        let mut moved = BTreeSet::new();
        for stage in plan.stages().iter().filter(|stage| stage.is_keyed()) {
            let mut sources: Vec<_> = stage.sources().collect();
            if sources.iter().all(|source| self.count(source) == 1) {
                continue;
            }
            // The first that is shown to be in place stays, and a table is the dearer to move.
            sources.sort_by_key(|source| source.kind != RelationKind::Table);
            let mut stays = None;
            for source in sources {
                let place = self.sample(source)?.proven().map(|by| (by, self.count(source)));
                if place.is_none() || *stays.get_or_insert(place) != place {
                    moved.insert(source.name.clone());
                }
            }
        }
        Ok(moved)
    }

    /// The partitions of a stage's sources, if it has any. Where keys must meet, they must agree.
    pub fn partitions(&self, stage: &Stage<'_>) -> Result<Option<u32>, Refusal> {
        let Some(first) = stage.anchor().filter(|_| stage.is_keyed()) else {
            return Ok(stage.sources().map(|source| self.count(source)).max());
        };
        match stage.sources().find(|other| self.count(other) != self.count(first)) {
            None => Ok(Some(self.count(first))),
            Some(other) => Err(Refusal::NotCoPartitioned(format!(
                "{} has {} partitions and {} has {}, so equal keys would not meet; give both topics the same number of partitions, {FIX}",
                describe(first),
                self.count(first),
                describe(other),
                self.count(other),
            ))),
        }
    }

    /// What places a stage's keys, where that matters and can be checked.
    /// State has been placed by `previous`, if it is set.
    pub fn partitioner(
        &self,
        stage: &Stage<'_>,
        mode: CoPartitioning,
        previous: Option<Partitioner>,
    ) -> Result<Option<Partitioner>, Refusal> {
        let Some(anchor) = stage.sources().find(|source| self.count(source) > 1) else {
            return Ok(Some(Partitioner::Murmur2));
        };
        let broadcasts = stage.nodes().iter().filter(|it| matches!(it, Node::Lookup(_))).count();
        let shuffled_in = stage.sources().count() + broadcasts < stage.inputs.len();
        if !stage.is_keyed() || (mode == CoPartitioning::Trust && !shuffled_in) {
            return Ok(None);
        }
        let samples = stage.sources().map(|source| Ok((source, self.sample(source)?)));
        let samples = samples.collect::<Result<Vec<_>, LogError>>()?;
        // Rows that a shuffle has delivered cannot be placed again, so its partitioner is final.
        let others = Partitioner::ALL.into_iter().filter(|_| previous.is_none() || !shuffled_in);
        let fits = |by: &Partitioner| samples.iter().all(|(_, it)| it.fitting.contains(by));
        if let Some(partitioner) = previous.into_iter().chain(others).find(fits) {
            return Ok(Some(partitioner));
        }
        let facts = samples.iter().map(|(source, sample)| {
            format!("{} is partitioned by {}", describe(source), Partitioner::list(&sample.fitting))
        });
        let mut facts: Vec<_> = facts.collect();
        if let Some(previous) = previous.filter(|_| shuffled_in) {
            facts.push(format!("rows have been shuffled to {} by {previous}", anchor.name));
        }
        Err(Refusal::NotCoPartitioned(format!(
            "{}, so equal keys may not meet; write with one partitioner (in librdkafka, `partitioner=murmur2_random`), {FIX}",
            facts.join(" and ")
        )))
    }
}

fn describe(source: &Relation) -> String {
    format!("{} (topic `{}`)", source.name, source.topic.name)
}
