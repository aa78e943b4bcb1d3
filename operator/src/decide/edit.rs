//! Chooses between the plan that the spec compiles to and the one that is running.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_plan::{Change, Plan, Relation};
use weir_runtime::Request;

use super::catalog::{Catalog, Entry};
use crate::instance::Instance;
use crate::problem::{Problem, Reason};
use crate::record::{Program, Record, inserts, subject};

/// What the other resources of a connection want, and what they run.
#[derive(Clone, Copy)]
pub struct Neighbours<'a> {
    pub catalog: &'a Catalog,
    pub records: &'a BTreeMap<Instance, Arc<Record>>,
}

#[derive(Debug, PartialEq)]
pub enum Choice {
    /// The subject is a topic that Weir only reads.
    Declare(Relation),
    Run(Program),
}

/// Refuses to replace `old` with a plan that cannot go on from its state.
pub fn check_edit(old: &Plan, new: &Plan) -> Result<Change, Problem> {
    let (before, after) = (&subject(old).name, &subject(new).name);
    match weir_plan::compare(old, new) {
        _ if before != after => Err(incompatible(&format!("{before} is renamed to {after}"))),
        Change::Incompatible(reason) => Err(incompatible(&reason)),
        change => Ok(change),
    }
}

fn incompatible(reason: &str) -> Problem {
    Reason::IncompatibleEdit.because(format_args!(
        "the query cannot go on from its state: {reason}; revert the edit, or make it a new resource whose subject has a new name and topic"
    ))
}

/// What the resource should be now. After an error, `running` stays as it is.
pub fn choose(
    entry: &Entry,
    running: Option<&Program>,
    neighbours: Neighbours<'_>,
) -> Result<Choice, Problem> {
    // Nobody has edited anything. A newer compiler, or a newer registered schema, changes nothing.
    if let Some(running) = running.filter(|running| running.lineage == entry.lineage) {
        return Ok(Choice::Run(running.clone()));
    }
    let compiled = entry.subject.as_ref().map_err(Problem::clone)?;
    let Some(plan) = &compiled.plan else {
        return match running {
            Some(_) => Err(incompatible("it has become a declaration")),
            None => neighbours
                .check_dependents(&compiled.relation)
                .map(|()| Choice::Declare(compiled.relation.clone())),
        };
    };
    let plan = match running.map(|old| (&old.plan, check_edit(&old.plan, plan))) {
        Some((old, Ok(Change::Same))) => old,
        Some((_, Err(problem))) => return Err(problem),
        Some((_, Ok(_))) => {
            neighbours.check_dependents(&compiled.relation)?;
            neighbours.check_sources(plan)?
        }
        None => neighbours.check_sources(plan)?,
    };
    let (sql, lineage) = (entry.query.spec.sql.clone(), entry.lineage.clone());
    Ok(Choice::Run(Program { sql, lineage, plan: plan.clone() }))
}

/// Whether the unedited SQL would now give other columns than those that are pinned in the plan.
pub fn has_newer_schema(entry: &Entry, running: &Program) -> bool {
    let compiled = entry.subject.as_ref().ok().and_then(|subject| subject.plan.as_ref());
    let differs = |(new, old): (&Relation, &Relation)| new.schema != old.schema;
    entry.lineage == running.lineage
        && compiled.is_some_and(|plan| plan.sources().zip(running.plan.sources()).any(differs))
}

impl<'a> Neighbours<'a> {
    /// Each member of the catalog, with its record if it has one.
    pub fn members(self) -> impl Iterator<Item = (&'a Entry, Option<&'a Record>)> {
        let record = move |instance| self.records.get(instance).map(Arc::as_ref);
        self.catalog.iter().map(move |(instance, entry)| (entry, record(instance)))
    }

    /// A plan reads what the specs upstream describe, so those must be running first.
    fn check_sources(self, plan: &Plan) -> Result<&Plan, Problem> {
        let needed: Vec<_> = plan.sources().chain(inserts(plan).then(|| subject(plan))).collect();
        for (entry, record) in self.members() {
            let Ok(wanted) = &entry.subject else { continue };
            let is_written = wanted
                .plan
                .as_ref()
                .is_some_and(|plan| plan.sink.written().is_some() && !inserts(plan));
            let is_needed = needed.iter().any(|source| same_records(source, &wanted.relation));
            let runs = |it: &Record| same_records(subject(&it.program.plan), &wanted.relation);
            if is_written && is_needed && !record.is_some_and(runs) {
                return Err(Reason::SourceNotDeployed.because(format_args!(
                    "waiting for {} `{}` to write {} as its spec describes",
                    entry.query.kind,
                    entry.query.name(),
                    wanted.relation.name
                )));
            }
        }
        Ok(plan)
    }

    /// Each running reader of `new` must either read it as it is, or be able to follow.
    fn check_dependents(self, new: &Relation) -> Result<(), Problem> {
        for (entry, record) in self.members() {
            let Some(Record { program, .. }) = record else { continue };
            let is_changed = |old: &Relation| old.name == new.name && !same_records(old, new);
            if program.lineage == entry.lineage || !program.plan.sources().any(is_changed) {
                continue;
            }
            let problem = match &entry.subject {
                Ok(subject) => {
                    subject.plan.as_ref().and_then(|plan| check_edit(&program.plan, plan).err())
                }
                Err(problem) => Some(problem.clone()),
            };
            if let Some(problem) = problem {
                return Err(Reason::BreaksDependent.because(format_args!(
                    "the edit would break {} `{}` ({problem}); change both, or revert it",
                    entry.query.kind,
                    entry.query.name(),
                )));
            }
        }
        Ok(())
    }

    /// Tells `request` which queries write its sources. While a source is deleted or being
    /// renamed, a running plan keeps those that it had, so it neither restarts nor loses their time.
    pub fn follow(self, entry: &Entry, running: Option<&Record>, request: &mut Request) {
        let is_unsettled = entry.subject.is_err() || self.check_sources(&request.plan).is_err();
        match running.filter(|it| is_unsettled && it.program.plan == request.plan) {
            Some(running) => request.upstreams = running.upstreams.clone(),
            None => request.follow(self.members().filter_map(|(_, it)| Some(&it?.deployment))),
        }
    }
}

fn same_records(a: &Relation, b: &Relation) -> bool {
    (&a.name, &a.topic.name, &a.schema, a.window) == (&b.name, &b.topic.name, &b.schema, b.window)
        && (a.key_format.kind, a.value_format.kind) == (b.key_format.kind, b.value_format.kind)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{LARGE, ORDERS, Shop, TOTALS};

    fn refusal(shop: &Shop, name: &str) -> Option<Reason> {
        shop.choose(name).err().map(|problem| problem.reason)
    }

    fn keeps_its_plan(shop: &Shop, name: &str) -> bool {
        let running = &shop.record(name).unwrap().program.plan;
        matches!(shop.choose(name), Ok(Choice::Run(program)) if program.plan == *running)
    }

    #[test]
    fn a_query_waits_for_its_source_to_exist_and_then_to_run() {
        let mut shop = Shop::default();
        assert_eq!(refusal(shop.put("totals", TOTALS), "totals"), Some(Reason::MissingSource));
        shop.put("large", LARGE).put("orders", ORDERS);
        assert_eq!(refusal(&shop, "totals"), Some(Reason::SourceNotDeployed));
        assert_eq!(refusal(shop.start("large"), "totals"), None);
    }

    #[test]
    fn a_compiler_that_plans_unedited_sql_differently_or_refuses_it_changes_nothing() {
        let mut shop = Shop::running();
        let other = shop.entry("large").subject.clone();
        for subject in [other, Err(Reason::InvalidSql.because("no longer allowed"))] {
            let totals = shop.catalog.values_mut().find(|entry| entry.query.name() == "totals");
            totals.unwrap().subject = subject;
            assert!(keeps_its_plan(&shop, "totals"));
        }
    }

    #[test]
    fn comments_and_spacing_keep_the_plan() {
        let mut shop = Shop::running();
        shop.put("large", &format!("-- Note.\n{}", LARGE.replace(' ', "  ")));
        assert!(keeps_its_plan(&shop, "large") && keeps_its_plan(&shop, "totals"));
    }

    #[test]
    fn a_stream_takes_a_new_filter() {
        let mut shop = Shop::running();
        shop.put("large", &LARGE.replace("> 9", "> 99"));
        assert!(shop.choose("large").is_ok() && !keeps_its_plan(&shop, "large"));
    }

    #[test]
    fn an_edit_that_state_cannot_follow_is_refused() {
        let declaration = "CREATE TABLE totals (region STRING PRIMARY KEY, amount INT) \
            WITH (kafka_topic='TOTALS', value_format='JSON');";
        let (summed, renamed) =
            (TOTALS.replace("(amount)", "(-amount)"), TOTALS.replace("totals", "sums"));
        for sql in [&summed, &renamed, declaration] {
            let refusal = refusal(Shop::running().put("totals", sql), "totals");
            assert_eq!(refusal, Some(Reason::IncompatibleEdit), "{sql}");
        }
    }

    #[test]
    fn an_edit_that_breaks_a_dependent_is_refused_by_its_name() {
        let mut shop = Shop::running();
        let problem = shop
            .put("large", &LARGE.replace(", amount FROM", " FROM"))
            .choose("large")
            .unwrap_err();
        assert_eq!(problem.reason, Reason::BreaksDependent);
        assert!(problem.message.contains("MaterializedTable `totals`"), "{problem}");
    }

    #[test]
    fn an_older_resource_cannot_be_edited_into_a_name_that_is_taken() {
        let mut shop = Shop::running();
        shop.put("copy", "CREATE STREAM copied AS SELECT * FROM orders;").start("copy");
        shop.put("large", &LARGE.replace("large", "copied"));
        assert_eq!(refusal(&shop, "large"), Some(Reason::NameConflict));
        assert!(keeps_its_plan(&shop, "copy"));
    }

    #[test]
    fn an_edit_that_a_dependent_cannot_follow_is_refused_although_both_compile() {
        let mut shop = Shop::running();
        shop.put("large", &LARGE.replace("amount FROM", "amount * 2 AS net FROM"));
        shop.put("totals", &TOTALS.replace("SUM(amount)", "SUM(net)"));
        assert!(shop.entry("totals").subject.is_ok());
        assert_eq!(refusal(&shop, "large"), Some(Reason::BreaksDependent));
    }

    #[test]
    fn a_declaration_may_gain_a_column_and_not_lose_one_that_is_read() {
        let mut shop = Shop::running();
        shop.put("orders", &ORDERS.replace("amount INT", "amount INT, note STRING"));
        assert_eq!(refusal(&shop, "orders"), None);
        shop.put("orders", &ORDERS.replace(", amount INT", ""));
        assert_eq!(refusal(&shop, "orders"), Some(Reason::BreaksDependent));
    }

    #[test]
    fn a_query_keeps_its_upstreams_while_its_source_is_renamed() {
        let mut shop = Shop::running();
        let large = Instance::of_query(&shop.entry("large").query);
        shop.records.remove(&large);
        let running = shop.record("totals").unwrap();
        let mut request =
            Request::new(running.deployment.query.clone(), running.program.plan.clone());
        shop.neighbours().follow(shop.entry("totals"), Some(running), &mut request);
        assert_eq!(Vec::from_iter(request.upstreams.keys()), ["LARGE"]);
    }
}
