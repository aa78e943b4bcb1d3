//! Chooses between the plan that the spec compiles to and the one that is running.

use weir_plan::{Change, Plan, Relation};
use weir_runtime::Deployment;

use super::catalog::Entry;
use super::neighbours::Neighbours;
use super::request::identity;
use crate::problem::{Problem, Reason};
use crate::record::{Program, Record, inserts, subject};

#[derive(Debug, PartialEq)]
pub enum Choice {
    /// The subject is a topic that Weir only reads.
    Declare(Relation),
    Run(Program),
}

/// Refuses a plan that cannot take over from `old`. With another `stateVersion`, it `rebuilds`.
pub fn check_edit(old: &Plan, new: &Plan, rebuilds: bool) -> Result<Change, Problem> {
    let (before, after) = (&subject(old).name, &subject(new).name);
    match weir_plan::compare(old, new) {
        _ if before != after => Err(impossible(&format!("{before} is renamed to {after}"))),
        Change::Impossible(reason) => Err(impossible(&reason)),
        Change::Incompatible(reason) if !rebuilds => Err(Problem::needs_rebuild(&reason)),
        change => Ok(change),
    }
}

/// The same, for a resource whose spec compiles to `plan` while it runs `record`.
pub fn check_record(entry: &Entry, plan: &Plan, record: &Record) -> Result<Change, Problem> {
    let running = &record.deployment;
    let id = |plan| identity(&entry.query, "", plan);
    if inserts(plan) && id(plan) != id(&running.plan) {
        return Err(Reason::IncompatibleEdit.because(format_args!(
            "an INSERT is known by its target and by its QUERY_ID or else its sources, so {} would be a new query; revert the edit, or make it a new resource",
            id(plan)
        )));
    }
    let mut plan = plan.clone();
    plan.repartition(&|source| running.repartitioned.contains(&source.name));
    check_edit(&running.plan, &plan, entry.state_version() != running.requested_version)
}

fn impossible(reason: &str) -> Problem {
    Reason::IncompatibleEdit.because(format_args!(
        "the query cannot hand over to this one: {reason}; revert the edit, or make it a new resource whose subject has a new name and topic"
    ))
}

/// What the resource should be now.
pub fn choose(
    entry: &Entry,
    record: Option<&Record>,
    neighbours: Neighbours<'_>,
) -> Result<Choice, Problem> {
    let (sql, origin) = (entry.query.spec.sql.clone(), entry.origin.clone());
    let state_version = entry.state_version();
    // Nobody has edited anything. A newer compiler, or a newer registered schema, changes nothing.
    let is_asked = |it: &Program| it.origin == origin && it.state_version == state_version;
    if let Some(stored) = fallbacks(entry, record, neighbours).into_iter().find(is_asked) {
        return Ok(Choice::Run(Program { sql, ..stored }));
    }
    let compiled = entry.subject.as_ref().map_err(Problem::clone)?;
    let Some(plan) = &compiled.plan else {
        if record.is_some() {
            return Err(impossible("it has become a declaration"));
        }
        neighbours.check_dependents(&compiled.relation)?;
        return Ok(Choice::Declare(compiled.relation.clone()));
    };
    if let Some(record) = record {
        check_record(entry, plan, record)?;
    }
    neighbours.check_dependents(&compiled.relation)?;
    if let Some(record) = record {
        neighbours.check_readers(&record.deployment, &compiled.relation)?;
    }
    neighbours.check_sources(plan, record)?;
    Ok(Choice::Run(Program { sql, origin, state_version, plan: plan.clone() }))
}

/// What to run while the spec's plan is refused, best first. A slip in the SQL does not cancel a
/// rebuild that is under way, and putting `stateVersion` back does.
pub fn fallbacks(
    entry: &Entry,
    record: Option<&Record>,
    neighbours: Neighbours<'_>,
) -> Vec<Program> {
    let Some(record @ Record { deployment, next, .. }) = record else { return Vec::new() };
    let next = next.as_deref().cloned();
    if neighbours.promised(record).is_some() {
        return Vec::from_iter(next);
    }
    let next = next.filter(|next| {
        next.state_version == entry.state_version()
            && neighbours.check_readers(deployment, subject(&next.plan)).is_ok()
    });
    next.into_iter().chain([record.running()]).collect()
}

/// The same, for a resource that has yet to run the query which Kafka has `recorded`.
pub fn inherited(entry: &Entry, recorded: &Deployment) -> Program {
    let rebuild = recorded.rebuild.as_deref();
    let state = rebuild.filter(|it| it.requested_version == entry.state_version());
    let Deployment { origin, requested_version, plan, .. } = state.unwrap_or(recorded).clone();
    // Kafka has no SQL, and the spec's at least defines the same subject.
    let mut sql = entry.query.spec.sql.clone();
    if origin != entry.origin {
        sql.insert_str(0, "-- The plan of an earlier version of this SQL runs in its place.\n");
    }
    Program { sql, origin, state_version: requested_version, plan }
}

/// Whether the unedited SQL would now give other columns than those that are pinned in the plan.
pub fn has_newer_schema(entry: &Entry, Record { deployment, .. }: &Record) -> bool {
    let compiled = entry.subject.as_ref().ok().and_then(|subject| subject.plan.as_ref());
    let differs = |(new, old): (&Relation, &Relation)| new.schema != old.schema;
    entry.origin == deployment.origin
        && compiled.is_some_and(|plan| plan.sources().zip(deployment.plan.sources()).any(differs))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{LARGE, Shop, TOTALS};

    fn keeps_its_plan(shop: &Shop, name: &str) -> bool {
        let running = &shop.record(name).unwrap().deployment.plan;
        matches!(shop.choose(name), Ok(Choice::Run(program)) if program.plan == *running)
    }

    #[test]
    fn a_compiler_that_plans_unedited_sql_differently_or_refuses_it_changes_nothing() {
        let mut shop = Shop::running();
        let other = shop.entry("large").subject.clone();
        for subject in [other, Err(Reason::InvalidSql.because("no longer allowed"))] {
            let totals =
                shop.catalog.entries.values_mut().find(|entry| entry.query.name() == "totals");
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
    fn an_older_resource_cannot_be_edited_into_a_name_that_is_taken() {
        let mut shop = Shop::running();
        shop.put("copy", "CREATE STREAM copied AS SELECT * FROM orders;").start("copy");
        shop.put("large", &LARGE.replace("large", "copied"));
        assert_eq!(shop.refusal("large"), Some(Reason::NameConflict));
        assert!(keeps_its_plan(&shop, "copy"));
    }

    #[test]
    fn an_edit_that_state_cannot_follow_needs_another_state_version() {
        let mut shop = Shop::running();
        shop.put("totals", &TOTALS.replace("(amount)", "(-amount)"));
        assert_eq!(shop.refusal("totals"), Some(Reason::NeedsRebuild));
        assert_eq!(shop.version("totals", 2).refusal("totals"), None);
    }

    #[test]
    fn no_state_version_lets_a_query_become_another_thing() {
        let declaration = "CREATE TABLE totals (region STRING PRIMARY KEY, amount INT) \
            WITH (kafka_topic='TOTALS', value_format='JSON');";
        let moved = TOTALS.replace("totals AS", "totals WITH (kafka_topic='other') AS");
        for sql in [&TOTALS.replace("totals", "sums"), &moved, declaration] {
            let refusal = Shop::running().put("totals", sql).version("totals", 2).refusal("totals");
            assert_eq!(refusal, Some(Reason::IncompatibleEdit), "{sql}");
        }
    }

    #[test]
    fn a_rebuild_outlasts_a_slip_in_the_sql_and_ends_with_its_state_version() {
        let mut shop = Shop::running();
        shop.put("totals", &TOTALS.replace("(amount)", "(-amount)")).version("totals", 2);
        let versions = |shop: &Shop| {
            let programs =
                fallbacks(shop.entry("totals"), shop.record("totals"), shop.neighbours());
            Vec::from_iter(programs.iter().map(|program| program.state_version))
        };
        assert_eq!(versions(shop.start("totals").put("totals", "CREATE TABLE oops")), [2, 1]);
        assert_eq!(versions(shop.version("totals", 1)), [1]);
    }

    #[test]
    fn a_renamed_resource_cannot_break_a_dependent() {
        let mut shop = Shop::running();
        shop.delete("large").put("renamed", &LARGE.replace(", amount FROM", " FROM"));
        assert_eq!(shop.refusal("renamed"), Some(Reason::BreaksDependent));
        assert_eq!(shop.put("renamed", LARGE).refusal("renamed"), None);
    }

    #[test]
    fn a_renamed_resource_inherits_the_recorded_plan_and_a_rebuild_that_it_still_asks_for() {
        let (mut shop, edited) = (Shop::running(), TOTALS.replace("(amount)", "(-amount)"));
        shop.put("totals", &edited).version("totals", 2).start("totals");
        let record = shop.record("totals").unwrap().clone();
        shop.delete("totals").put("renamed", &edited);
        let program = inherited(shop.entry("renamed"), &record.deployment);
        assert_eq!(Program { sql: TOTALS.into(), ..program }, record.running());
        let program = inherited(shop.version("renamed", 2).entry("renamed"), &record.deployment);
        assert_eq!(Some(Box::new(program)), record.next);
    }
}
