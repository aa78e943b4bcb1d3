//! Orders the changes of resources that read each other, and refuses one that would break another.

use std::collections::BTreeSet;

use weir_plan::{FormatKind, Node, Plan, Relation, ScanColumn};
use weir_runtime::{QueryId, Request};

use super::catalog::{Catalog, Entry};
use super::edit::check_record;
use crate::instance::Instance;
use crate::problem::{Problem, Reason};
use crate::record::{Record, inserts, subject};
use crate::records::{Records, Role};

/// What the other resources of a connection want, and what they run.
#[derive(Clone, Copy)]
pub struct Neighbours<'a> {
    pub catalog: &'a Catalog,
    pub records: &'a Records,
}

impl<'a> Neighbours<'a> {
    /// The members whose running plans have the role.
    pub fn that(self, role: Role) -> impl Iterator<Item = (&'a Entry, &'a Record)> {
        let all = self.records.that(role);
        all.filter_map(|(instance, record)| Some((self.catalog.entries.get(instance)?, record)))
    }

    fn record(self, instance: &Instance) -> Option<&'a Record> {
        self.records.get(instance).map(|record| &**record)
    }

    /// A plan reads what the specs upstream describe, so those must be running first.
    pub fn check_sources(self, plan: &Plan, running: Option<&Record>) -> Result<(), Problem> {
        for source in plan.sources().chain(inserts(plan).then(|| subject(plan))) {
            let Some(holder) = self.catalog.holders.get(&source.name) else { continue };
            let entry = &self.catalog.entries[holder];
            let Ok(wanted) = &entry.subject else { continue };
            let is_written = wanted.plan.as_ref().is_some_and(|it| it.sink.written().is_some());
            let is_there = |written: &Relation| {
                same_records(written, source)
                    || running.is_some_and(|running| goes_first(running, plan, written, source))
            };
            if is_written
                && same_records(source, &wanted.relation)
                && !self.record(holder).map(Record::subject).is_some_and(is_there)
            {
                return Err(Reason::SourceNotDeployed.because(format_args!(
                    "waiting for {} `{}` to write {} as its spec describes",
                    entry.query.kind,
                    entry.query.name(),
                    source.name
                )));
            }
        }
        Ok(())
    }

    /// Each running reader of `new` must either read it as it is, or be able to follow. `written`
    /// is what a query writes now.
    pub fn check_dependents(
        self,
        new: &Relation,
        written: Option<&Relation>,
    ) -> Result<(), Problem> {
        let mut waiting = None;
        for (entry, record) in self.that(Role::Reads(new.name.clone())) {
            let (kind, name, running) = (entry.query.kind, entry.query.name(), &record.deployment);
            let is_changed = |old: &Relation| old.name == new.name && !same_records(old, new);
            if running.origin == entry.origin || !running.plan.sources().any(is_changed) {
                continue;
            }
            let breaks = |problem: &Problem| {
                Reason::BreaksDependent.because(format_args!(
                    "the edit would break {kind} `{name}` ({problem}); change both, or revert it"
                ))
            };
            let Some(plan) = &entry.subject.as_ref().map_err(breaks)?.plan else { continue };
            check_record(entry, plan, record).as_ref().map_err(breaks)?;
            if !entry.query.spec.suspend
                && written.is_some_and(|it| goes_first(record, plan, it, new))
            {
                waiting = Some(Reason::DependentNotDeployed.because(format_args!(
                    "waiting for {kind} `{name}` to stop reading a column that the edit drops"
                )));
            }
        }
        waiting.map_or(Ok(()), Err)
    }

    /// The queries that `running` follows and that no resource runs now, each with its topic.
    pub fn departed(self, running: &Record) -> Vec<(String, QueryId)> {
        let mut departed = Vec::new();
        for (topic, followed) in &running.upstreams {
            let writers = self.that(Role::Writes(topic.clone()));
            let present: BTreeSet<_> = writers.map(|(_, it)| &it.deployment.query).collect();
            let gone = followed.iter().filter(|query| !present.contains(query));
            departed.extend(gone.map(|query| (topic.clone(), query.clone())));
        }
        departed
    }

    /// Tells `request` which queries write its sources, counting in those that are `awaited` back.
    pub fn follow(self, request: &mut Request, awaited: &[(String, QueryId)]) {
        let topics = BTreeSet::from_iter(request.plan.sources().map(|it| it.topic.name.clone()));
        let writers = topics.iter().flat_map(|topic| self.that(Role::Writes(topic.clone())));
        request.follow(writers.map(|(_, record)| &record.deployment));
        for (topic, query) in awaited.iter().filter(|(topic, _)| topics.contains(topic)) {
            let writers = request.upstreams.entry(topic.clone()).or_default();
            if let Err(place) = writers.binary_search(query) {
                writers.insert(place, query.clone());
            }
        }
    }
}

/// Whether a reader must take up its `new` plan before its source goes from `written` to `wanted`.
/// Otherwise it would read NULL, for a while, in a column that is dropped.
fn goes_first(reader: &Record, new: &Plan, written: &Relation, wanted: &Relation) -> bool {
    !can_read(&reader.deployment.plan, wanted) && can_read(new, written)
}

/// Whether the records of `relation` have every column that `plan` takes from it.
fn can_read(plan: &Plan, relation: &Relation) -> bool {
    let is_positional =
        matches!(relation.value_format.kind, FormatKind::Delimited | FormatKind::ProtobufNosr);
    plan.root.descendants().into_iter().all(|node| match node {
        Node::Scan(scan) if scan.source.name == relation.name => {
            let has = |column: &ScanColumn| match column {
                ScanColumn::Column(at) => {
                    relation.schema.columns.contains(&scan.source.schema.columns[*at])
                }
                _ => true,
            };
            let is_alike = !is_positional && same_topic(&scan.source, relation);
            same_records(&scan.source, relation) || is_alike && scan.columns.iter().all(has)
        }
        _ => true,
    })
}

fn same_records(a: &Relation, b: &Relation) -> bool {
    same_topic(a, b) && a.schema == b.schema
}

/// Whether the two differ in nothing but their value columns.
fn same_topic(a: &Relation, b: &Relation) -> bool {
    (&a.name, &a.topic.name, a.window) == (&b.name, &b.topic.name, b.window)
        && (a.key_format.kind, a.value_format.kind) == (b.key_format.kind, b.value_format.kind)
        && a.schema.keys().eq(b.schema.keys())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{LARGE, ORDERS, Shop, TOTALS};

    #[test]
    fn a_query_waits_for_its_source_to_exist_and_then_to_run() {
        let mut shop = Shop::default();
        assert_eq!(shop.put("totals", TOTALS).refusal("totals"), Some(Reason::MissingSource));
        shop.put("large", LARGE).put("orders", ORDERS);
        assert_eq!(shop.refusal("totals"), Some(Reason::SourceNotDeployed));
        assert_eq!(shop.start("large").refusal("totals"), None);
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
    fn an_edit_that_a_dependent_cannot_follow_is_refused_although_both_compile() {
        let mut shop = Shop::running();
        shop.put("large", &LARGE.replace("amount FROM", "amount * 2 AS net FROM"));
        shop.put("totals", &TOTALS.replace("SUM(amount)", "SUM(net)"));
        assert!(shop.entry("totals").subject.is_ok());
        assert_eq!(shop.refusal("large"), Some(Reason::BreaksDependent));
    }

    #[test]
    fn a_declaration_may_gain_a_column_and_not_lose_one_that_is_read() {
        let mut shop = Shop::running();
        shop.put("orders", &ORDERS.replace("amount INT", "amount INT, note STRING"));
        assert_eq!(shop.refusal("orders"), None);
        shop.put("orders", &ORDERS.replace(", amount INT", ""));
        assert_eq!(shop.refusal("orders"), Some(Reason::BreaksDependent));
    }

    #[test]
    fn a_column_is_written_before_it_is_read_and_read_no_more_before_it_is_dropped() {
        let mut shop = Shop::default();
        let (narrow, reader) =
            (LARGE.replace("region, ", ""), "CREATE STREAM copied AS SELECT * FROM large;");
        shop.put("orders", ORDERS).put("large", &narrow).put("copy", reader);
        let refusals = |shop: &Shop| ["large", "copy"].map(|name| shop.refusal(name));
        shop.start("large").start("copy").put("large", LARGE);
        assert_eq!(refusals(&shop), [None, Some(Reason::SourceNotDeployed)]);
        shop.start("large").start("copy").put("large", &narrow);
        assert_eq!(refusals(&shop), [Some(Reason::DependentNotDeployed), None]);
        assert_eq!(refusals(shop.start("copy")), [None, None]);
    }

    #[test]
    fn a_dependent_that_is_rebuilt_can_follow_any_edit() {
        let mut shop = Shop::running();
        shop.put("large", &LARGE.replace("amount FROM", "amount * 2 AS net FROM"));
        shop.put("totals", &TOTALS.replace("SUM(amount)", "SUM(net)")).version("totals", 2);
        assert_eq!(shop.refusal("large"), None);
    }

    #[test]
    fn a_source_that_has_gone_is_followed_only_while_it_is_awaited() {
        let mut shop = Shop::running();
        assert_eq!(shop.neighbours().departed(shop.record("totals").unwrap()), []);
        let running = shop.delete("large").record("totals").unwrap().clone();
        let mut request = Request::new(running.deployment.query.clone(), running.running().plan);
        shop.neighbours().follow(&mut request, &shop.neighbours().departed(&running));
        assert!(request.upstreams == running.upstreams && !running.upstreams.is_empty());
        shop.neighbours().follow(&mut request, &[]);
        assert!(request.upstreams.is_empty());
    }
}
