//! Orders the changes of resources that read each other, and refuses one that would break another.

use std::collections::BTreeSet;

use weir_plan::{Plan, Relation};
use weir_runtime::{Deployment, QueryId, Request, Shapes, can_read, same_records};

use super::catalog::{Catalog, Entry};
use super::edit::check_record;
use crate::instance::Instance;
use crate::problem::{Problem, Reason};
use crate::record::{Record, inserts, relations, subject};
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

    /// The plan that a query must go on to, since no other is known to read what a source writes next.
    pub fn promised(self, record: &'a Record) -> Option<&'a Plan> {
        self.promised_above(record, &[])
    }

    /// `below` are the readers that led here. A source table reads itself, and topics can form a ring.
    fn promised_above(self, record: &'a Record, below: &[&QueryId]) -> Option<&'a Plan> {
        let (next, running) = (&record.next.as_ref()?.plan, &record.deployment);
        let path = [below, &[&running.query]].concat();
        let is_lost = |source: &Relation| {
            let writer = self.catalog.holders.get(&source.name).and_then(|it| self.record(it));
            let writer = writer.filter(|writer| !path.contains(&&writer.deployment.query));
            strands(writer.and_then(|writer| self.promised_above(writer, &path)), &running.plan)
        };
        (running.is_held() || running.plan.sources().any(is_lost)).then_some(next)
    }

    /// A plan reads what the specs upstream describe, so those must be running first. The exception
    /// is a reader that could not read them with the plan that it has: its writer waits for it.
    pub fn check_sources(self, plan: &Plan, running: Option<&Record>) -> Result<(), Problem> {
        let running = running.map(|record| &record.deployment);
        let is_held = running.is_some_and(Deployment::is_held);
        for source in plan.sources().chain(inserts(plan).then(|| subject(plan))) {
            let Some(holder) = self.catalog.holders.get(&source.name) else { continue };
            let entry = &self.catalog.entries[holder];
            let Ok(wanted) = &entry.subject else { continue };
            let is_written = wanted.plan.as_ref().is_some_and(|it| it.sink.written().is_some());
            let uses_it = |it: &Deployment| relations(&it.plan).any(|it| it.name == source.name);
            let is_there = |writer: &'a Record| match &writer.deployment.announced {
                _ if strands(self.promised(writer), plan) => false,
                // The writer may be switching at this moment.
                Some(next) if is_held => same_records(&next.relation, source),
                _ if same_records(writer.subject(), source) => true,
                // The writer may be waiting for another, which is waiting for this reader.
                _ if writer.plans().any(|it| same_records(subject(it), source)) => {
                    !is_held && running.is_some_and(uses_it)
                }
                _ => !is_held && running.is_some_and(|it| !can_read(&it.plan, source)),
            };
            if is_written
                && same_records(source, &wanted.relation)
                && !self.record(holder).is_some_and(is_there)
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

    /// The spec of each running reader of `new` must go on compiling, to a plan that can take over.
    pub fn check_dependents(self, new: &Relation) -> Result<(), Problem> {
        for (entry, record) in self.that(Role::Reads(new.name.clone())) {
            let running = &record.deployment;
            let is_changed = |old: &Relation| old.name == new.name && !same_records(old, new);
            if running.origin == entry.origin || !running.plan.sources().any(is_changed) {
                continue;
            }
            let (kind, name) = (entry.query.kind, entry.query.name());
            let breaks = |problem: &Problem| {
                Reason::BreaksDependent.because(format_args!(
                    "the edit would break {kind} `{name}` ({problem}); change both, or revert it"
                ))
            };
            let Some(plan) = &entry.subject.as_ref().map_err(breaks)?.plan else { continue };
            check_record(entry, plan, record).as_ref().map_err(breaks)?;
        }
        Ok(())
    }

    /// A writer stops for its readers on the way to `new`. It sets out only if none will keep it
    /// waiting: each that could not read `new` has had a plan that can accepted.
    pub fn check_readers(self, writer: &Deployment, new: &Relation) -> Result<(), Problem> {
        let Some(shapes) = Shapes::of(writer).filter(|it| !same_records(&it.now, new)) else {
            return Ok(());
        };
        for (entry, record) in self.that(Role::Reads(new.name.clone())) {
            let reader = &record.deployment;
            let is_willing = reader.following.is_some()
                && record.next.as_ref().is_some_and(|next| can_read(&next.plan, new));
            let what = match reader.states().any(|state| shapes.threatens(&state.plan, new)) {
                _ if shapes.strands(&reader.plan).is_some() => "to finish with the last change",
                true if entry.query.spec.suspend => "to be resumed",
                true if !is_willing => "to have a plan that reads the new columns",
                _ => continue,
            };
            return Err(Reason::DependentNotDeployed.because(format_args!(
                "waiting for {} `{}` {what}",
                entry.query.kind,
                entry.query.name()
            )));
        }
        Ok(())
    }

    /// The readers that keep `writer` stopped, once it has announced new columns.
    pub fn holding_up(self, writer: &Deployment) -> Vec<String> {
        let Some((shapes, next)) = Shapes::of(writer).zip(writer.announced.as_ref()) else {
            return Vec::new();
        };
        let readers = self.that(Role::Reads(shapes.now.name.clone()));
        let slow = readers.filter(|(_, reader)| shapes.waits_for(&reader.deployment, next));
        slow.map(|(entry, _)| format!("{} `{}`", entry.query.kind, entry.query.name())).collect()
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

    /// Tells `request` of the queries that read its sink or write its sources, counting in those
    /// that are `awaited` back.
    pub fn follow(self, request: &mut Request, awaited: &[(String, QueryId)]) {
        let topics = BTreeSet::from_iter(request.plan.sources().map(|it| it.topic.name.clone()));
        let writers = topics.iter().flat_map(|topic| self.that(Role::Writes(topic.clone())));
        let readers = self.that(Role::Reads(subject(&request.plan).name.clone()));
        request.follow(writers.chain(readers).map(|(_, record)| &record.deployment));
        for (topic, query) in awaited.iter().filter(|(topic, _)| topics.contains(topic)) {
            let writers = request.upstreams.entry(topic.clone()).or_default();
            if let Err(place) = writers.binary_search(query) {
                writers.insert(place, query.clone());
            }
        }
    }
}

/// Whether `reader` could not read what its writer has `promised`.
fn strands(promised: Option<&Plan>, reader: &Plan) -> bool {
    promised.is_some_and(|next| !can_read(reader, subject(next)))
}

#[cfg(test)]
mod tests;
