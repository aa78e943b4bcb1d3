//! What the operator does about one resource's change, in a word and in sentences.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use weir_api::{DeletionPolicy, KafkaConnection};
use weir_plan::{Change, Plan, RelationKind};

use crate::unit::Unit;

/// The fields that a running query no longer looks at.
const AT_START: [&str; 3] = ["startFrom", "emitFrom", "seedFromSink"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Unchanged,
    Created,
    Deleted,
    Updated,
    /// Rows of a table that readers have seen are written again.
    Rewritten,
    /// A stream gets new state. What it has written stays.
    Rebuilt,
    Stalled,
}

pub struct Effect {
    pub outcome: Outcome,
    pub details: Vec<String>,
}

impl Outcome {
    fn because(self, detail: impl ToString) -> Effect {
        Effect { outcome: self, details: vec![detail.to_string()] }
    }
}

impl Effect {
    const NONE: Self = Self { outcome: Outcome::Unchanged, details: Vec::new() };

    fn and(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        if self.outcome == Outcome::Unchanged && !self.details.is_empty() {
            self.outcome = Outcome::Updated;
        }
        self
    }
}

pub fn on_connection(old: Option<&KafkaConnection>, new: Option<&KafkaConnection>) -> Effect {
    match (old, new) {
        (None, _) => Outcome::Created.because("its gateway starts"),
        (_, None) => Outcome::Deleted.because("its gateway stops, and its queries run on"),
        (Some(old), Some(new)) if old.spec.topic_prefix != new.spec.topic_prefix => {
            Outcome::Stalled
                .because("topicPrefix is part of each query's identity, and cannot change")
        }
        (Some(old), Some(new)) => {
            let fields = changed_fields(&json!(old.spec), &json!(new.spec));
            Effect::NONE.and(fields.into_iter().map(|name| format!("{name} changes")))
        }
    }
}

pub fn on_unit(old: Option<&Unit>, new: Option<&Unit>) -> Effect {
    let declares = |unit: &Unit| unit.subject.plan.is_none();
    match (old, new) {
        (Some(old), Some(new)) => edit(old, new),
        (Some(old), None) => Outcome::Deleted.because(match old.query.spec.deletion_policy {
            DeletionPolicy::Delete => "the topics and volumes that Weir made for it are DELETED",
            DeletionPolicy::Retain if declares(old) => "its topic stays",
            DeletionPolicy::Retain => "its query stops, and its topics and volumes stay",
        }),
        (None, new) if new.is_some_and(declares) => Outcome::Created.because("a declaration"),
        (None, _) => Outcome::Created.because("a new query starts"),
    }
}

fn edit(old: &Unit, new: &Unit) -> Effect {
    let is_rebuilt = old.query.spec.state_version != new.query.spec.state_version;
    let effect = match (&old.subject.plan, &new.subject.plan) {
        (Some(before), Some(after)) => replan(before, after, is_rebuilt, new.subject.relation.kind),
        (Some(_), None) => Outcome::Stalled
            .because("a query cannot become a declaration; delete the resource first"),
        (None, Some(_)) => Outcome::Updated.because("a new query starts"),
        (None, None) if old.subject == new.subject => Effect::NONE,
        (None, None) => Outcome::Updated.because("the declaration changes"),
    };
    if effect.outcome == Outcome::Stalled {
        return effect;
    }
    let renamed =
        (old.title() != new.title()).then(|| format!("it takes the place of {}", old.title()));
    let (before, after) = (json!(old.query.spec), json!(new.query.spec));
    let fields =
        changed_fields(&before, &after).into_iter().filter(|name| name != "sql").map(|name| {
            let is_idle = AT_START.contains(&&*name) && old.subject.plan.is_some() && !is_rebuilt;
            let note = if is_idle { ", which a query that has started ignores" } else { "" };
            format!("{name} goes from {} to {}{note}", before[&name], after[&name])
        });
    effect.and(renamed.into_iter().chain(fields))
}

fn replan(old: &Plan, new: &Plan, is_rebuilt: bool, kind: RelationKind) -> Effect {
    match (weir_operator::check_edit(old, new, is_rebuilt), kind) {
        (Err(problem), _) => Outcome::Stalled.because(problem),
        (Ok(Change::Same), _) if !is_rebuilt => Effect::NONE,
        (Ok(Change::Compatible), _) if !is_rebuilt => {
            Outcome::Updated.because("the new plan goes on from the same offsets")
        }
        (Ok(Change::Corrects), _) if !is_rebuilt => Outcome::Rewritten
            .because("the rows that differ under the new SQL are rewritten or deleted, from state"),
        (Ok(_), RelationKind::Table) => Outcome::Rewritten.because(
            "new state is built from the sources beside the running query; then the rows that \
             differ are rewritten or deleted",
        ),
        (Ok(_), RelationKind::Stream) => Outcome::Rebuilt.because(
            "new state is built from the sources beside the running query, which then hands over \
             with no gap and no repeat",
        ),
    }
}

fn changed_fields(old: &Value, new: &Value) -> BTreeSet<String> {
    let names = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    names.filter(|&name| old[name] != new[name]).cloned().collect()
}
