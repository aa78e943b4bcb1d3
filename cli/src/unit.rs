//! A compiled resource, and how the resources of a catalog stand to each other.

use std::collections::{BTreeMap, BTreeSet};

use weir_api::Query;
use weir_plan::{Plan, Relation, RelationKind, Sink};
use weir_sql::Subject;

/// A resource, or a statement of a script that stands for one.
#[derive(Clone)]
pub struct Unit {
    pub query: Query,
    pub subject: Subject,
}

impl Unit {
    /// Such as `MaterializedTable/revenue`.
    pub fn title(&self) -> String {
        format!("{}/{}", self.query.kind, self.query.name())
    }

    pub fn sources(&self) -> impl Iterator<Item = &Relation> {
        self.subject.plan.iter().flat_map(Plan::sources)
    }

    /// Whether it is an INSERT INTO, whose subject belongs to another unit.
    pub fn inserts(&self) -> bool {
        matches!(self.subject.plan, Some(Plan { sink: Sink::Insert(_), .. }))
    }
}

/// What no two resources can share, though each compiles.
#[derive(Default)]
pub struct Claims {
    titles: BTreeSet<String>,
    /// By topic, its first writer and what that writes.
    topics: BTreeMap<String, (String, RelationKind)>,
}

impl Claims {
    pub fn take(&mut self, unit: &Unit) -> Result<(), String> {
        let title = unit.title();
        if !self.titles.insert(title.clone()) {
            return Err(format!(
                "{title} is given twice, and one would replace the other; rename one"
            ));
        }
        let Some(sink) = unit.subject.plan.as_ref().and_then(|plan| plan.sink.written()) else {
            return Ok(());
        };
        let topic = &sink.topic.name;
        let (writer, kind) = self.topics.entry(topic.clone()).or_insert((title.clone(), sink.kind));
        if *writer != title && [*kind, sink.kind].contains(&RelationKind::Table) {
            return Err(format!(
                "{writer} also writes topic `{topic}`, and a table's topic has one writer; \
                 choose another KAFKA_TOPIC"
            ));
        }
        Ok(())
    }
}

/// Puts each unit after those whose topics it reads or inserts into, and keeps the order otherwise.
pub fn in_order(units: Vec<Unit>) -> Vec<Unit> {
    let mut on_topic = BTreeMap::<_, Vec<_>>::new();
    for (index, unit) in units.iter().enumerate() {
        on_topic.entry(&unit.subject.relation.topic.name).or_default().push(index);
    }
    let needs = |index: usize| {
        let unit = &units[index];
        let target = unit.inserts().then_some(&unit.subject.relation);
        let others = unit.sources().chain(target).filter_map(|it| on_topic.get(&it.topic.name));
        others.flatten().copied()
    };
    let (mut rank, mut seen) = (vec![0; units.len()], vec![false; units.len()]);
    let (mut path, mut ranked): (Vec<_>, _) =
        ((0..units.len()).rev().map(|it| (it, false)).collect(), 0);
    while let Some((index, is_ready)) = path.pop() {
        if is_ready {
            (rank[index], ranked) = (ranked, ranked + 1);
        } else if !std::mem::replace(&mut seen[index], true) {
            path.push((index, true));
            path.extend(needs(index).map(|other| (other, false)));
        }
    }
    let mut units: Vec<_> = rank.into_iter().zip(units).collect();
    units.sort_by_key(|(rank, _)| *rank);
    units.into_iter().map(|(_, unit)| unit).collect()
}
