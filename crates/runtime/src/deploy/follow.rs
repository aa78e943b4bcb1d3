//! The reader's side of a change of columns: each record of a source goes to a plan that can read it.
//!
//! The old plan stops when a writer announces columns that it cannot read, and then reads on to
//! where the old ones end. The new plan takes over no earlier than the last record that it cannot read.

use std::collections::BTreeSet;

use weir_plan::{Plan, Relation, RelationKind};
use weir_types::Offset;

use super::first::{drivers, locate};
use super::placement::Placement;
use super::reports::Reports;
use super::switch::is_any_before;
use super::{Refusal, Request, Start, history, rebuild};
use crate::shape::{can_read, extends, is_read_by_name, scans};
use crate::{
    Deployment, Era, Following, Incident, IncidentKind, LogError, Mode, Offsets, Position, Shapes,
};

/// A query on its way from the plan of `previous` to `wanted`, which may be the same.
pub struct Follower<'a> {
    pub previous: &'a Deployment,
    pub wanted: &'a Plan,
    pub rebuilds: bool,
    /// Its state can process nothing more.
    pub is_displaced: bool,
    pub reports: &'a Reports<'a>,
    pub request: &'a Request,
    pub placement: &'a Placement<'a>,
}

pub enum Verdict {
    /// The old plan goes on, in this mode.
    Wait(Mode, Following),
    /// The new plan may take over. The old one must read no more of these topics.
    Go { unreadable: BTreeSet<String> },
}

impl Follower<'_> {
    pub fn verdict(&self) -> Result<Verdict, Refusal> {
        let Self { previous, wanted, request, .. } = *self;
        let old = &previous.plan;
        if let Some((following, topic)) = previous.following.as_ref().zip(self.lost_topic()) {
            if request.upstreams.contains_key(topic) {
                return Ok(Verdict::Wait(previous.mode.clone(), following.clone()));
            }
            self.unless_accepted(topic, "has lost the query that knew where its columns change")?;
        }
        let (mut following, mut must_wait) = (Following::default(), false);
        // How far the old plan must read, and how far it can.
        let (mut needed, mut allowed) = (Offsets::new(), Offsets::new());
        for shapes in &current(&request.shapes, self.placement) {
            let (topic, stranded) = (&shapes.now.topic.name, shapes.strands(old));
            let plans = || previous.states().map(|state| &state.plan).chain([wanted]);
            match (stranded, &shapes.announced) {
                (Some(era), _) => merge(&mut allowed, topic, &era.until, Offset::min),
                (None, Some(next)) if plans().any(|it| shapes.threatens(it, &next.relation)) => {
                    following.held_for.insert(shapes.query.clone(), next.since);
                }
                (None, _) => {}
            }
            self.check(shapes)?;
            must_wait |=
                self.awaits(shapes) || stranded.is_some() && !can_read(wanted, &shapes.now);
            for era in shapes.eras.iter().filter(|era| self.only_old_reads(&era.relation)) {
                must_wait |= self.rebuilds && era.rewritten.is_none();
                for (topic, end) in self.end_of(era, stranded.is_some())? {
                    merge(&mut needed, &topic, &end, Offset::max);
                }
            }
        }
        for (topic, end) in &allowed {
            if needed.get(topic).is_some_and(|needed| is_any_before(end, needed)) {
                self.unless_accepted(topic, "has rows in old columns after rows in new ones")?;
                merge(&mut needed, topic, end, Offset::min);
            }
        }
        let is_begun = previous.rebuild.as_ref().is_some_and(|it| rebuild::is_of(it, request));
        if !needed.is_empty() && !is_begun && !self.reports.have_read(previous, &needed)? {
            must_wait |= !self.is_displaced;
            for topic in needed.keys().filter(|_| self.is_displaced) {
                self.unless_accepted(
                    topic,
                    "has rows in old columns that the old state cannot take",
                )?;
            }
        }

        let mode = match (following.held_for.is_empty(), must_wait) {
            (true, false) => return Ok(Verdict::Go { unreadable: allowed.into_keys().collect() }),
            (true, true) if allowed.is_empty() => Mode::Live,
            (true, true) => Mode::Draining { until: needed.into_iter().chain(allowed).collect() },
            (false, _) => Mode::Draining { until: Offsets::new() },
        };
        Ok(Verdict::Wait(mode, following))
    }

    /// A source of whose columns nothing is known now, as while its resource is being renamed.
    fn lost_topic(&self) -> Option<&str> {
        let is_lost = |topic: &&str| {
            self.previous.upstreams.contains_key(*topic)
                && self.request.shapes.iter().all(|it| it.now.topic.name != *topic)
        };
        let lost = self.wanted.sources().map(|it| it.topic.name.as_str()).find(is_lost);
        // Going back to the plan that runs, because the spec's is refused, must not forget the loss.
        let Request { origin, .. } = self.request;
        let is_fallback = !origin.is_empty() && *origin == self.previous.origin;
        lost.filter(|_| is_fallback || self.previous.plan != *self.wanted)
    }

    fn only_old_reads(&self, relation: &Relation) -> bool {
        can_read(&self.previous.plan, relation) && !can_read(self.wanted, relation)
    }

    /// Whether the writer has yet to write what the new plan reads.
    fn awaits(&self, Shapes { now, .. }: &Shapes) -> bool {
        scans(&self.previous.plan, now).next().is_some() && self.only_old_reads(now)
    }

    /// How far the old plan must have read for the new one to have no use for the rows of `era`.
    fn end_of(&self, era: &Era, is_stranded: bool) -> Result<Offsets, Refusal> {
        if looks_up(self.wanted, &era.relation) && !is_stranded {
            return after_lookups(era, self.wanted, self.placement);
        }
        // New state reads a table from its start, and shows what it has where the old one stops.
        let rewritten = era.rewritten.as_ref().filter(|_| self.rebuilds && !is_stranded);
        Ok([(era.relation.topic.name.clone(), rewritten.unwrap_or(&era.until).clone())].into())
    }

    /// Refuses what no order of steps can make right, before anything has stopped for it.
    fn check(&self, shapes: &Shapes) -> Result<(), Refusal> {
        let Some(source) = scans(self.wanted, &shapes.now).next().map(|it| &it.source) else {
            return Ok(());
        };
        let (topic, awaits) = (&source.topic.name, self.awaits(shapes));
        let is_unfit = |era: &&Era| is_misread(era, self.wanted, &shapes.now);
        let is_old = |era: &&Era| self.only_old_reads(&era.relation) || is_unfit(era);
        let mut old = shapes.eras.iter().filter(is_old).peekable();
        if self.rebuilds
            && (awaits || old.peek().is_some())
            && let Some(from) =
                history::reread(self.previous, self.wanted, source, self.reports, self.placement)?
            && (awaits || old.any(|era| is_any_before(&from, &era.until)))
        {
            self.unless_accepted(topic, "has rows in old columns, and a rebuild reads them again")?;
        }
        // The columns may have changed more than once while the query had no resource.
        for era in shapes.eras.iter().filter(is_unfit).filter(|_| is_never_rewritten(source)) {
            let until = Offsets::from([(topic.clone(), era.until.clone())]);
            if !can_read(&self.previous.plan, &era.relation)
                && begins_before(self.previous, &until, self.placement)?
                && !self.reports.have_read(self.previous, &until)?
            {
                // A first deployment's incident has the same name, so it is accepted only once.
                unless_accepted(self.request, 0, topic, "has unread rows in other columns")?;
            }
        }
        if awaits && !can_read(&self.previous.plan, source) {
            let way = match is_read_by_name(source, source) {
                true => "so add the new column in one commit and drop the old one in a later",
                false => "and its format has no names, so write the new columns to a new topic",
            };
            if looks_up(self.wanted, source) {
                self.unless_accepted(topic, &format!("is looked up as of earlier times, {way}"))?;
            }
            if self.request.shapes.iter().filter(|it| it.now.topic.name == *topic).count() > 1 {
                self.unless_accepted(topic, &format!("has several writers, {way}"))?;
            }
        }
        Ok(())
    }

    fn unless_accepted(&self, topic: &str, fact: &str) -> Result<(), Incident> {
        unless_accepted(self.request, self.previous.state_version, topic, fact)
    }
}

/// Refuses a new query whose results would rest on rows from before a column was replaced.
pub fn check_first(
    first: &Deployment,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<(), Refusal> {
    for Shapes { eras, now, .. } in current(&request.shapes, placement) {
        for era in eras.iter().filter(|era| is_misread(era, &first.plan, &now)) {
            let until = if is_never_rewritten(&now) {
                Offsets::from([(now.topic.name.clone(), era.until.clone())])
            } else if looks_up(&first.plan, &now) {
                after_lookups(era, &first.plan, placement)?
            } else {
                continue;
            };
            if begins_before(first, &until, placement)? {
                let fact = match now.window {
                    Some(_) => "has closed windows in old columns",
                    None => "has rows in old columns, which a later `startFrom` would pass over",
                };
                unless_accepted(request, 0, &now.topic.name, fact)?;
            }
        }
    }
    Ok(())
}

/// Whether `plan` reads what is written `now`, and lacks more in `era` than columns added since.
fn is_misread(era: &Era, plan: &Plan, now: &Relation) -> bool {
    can_read(plan, now) && !can_read(plan, &era.relation) && !extends(now, &era.relation)
}

/// A plain table's rows are all written again when its columns change.
fn is_never_rewritten(source: &Relation) -> bool {
    source.kind == RelationKind::Stream || source.window.is_some()
}

fn looks_up(plan: &Plan, table: &Relation) -> bool {
    drivers(plan).all(|source| source.name != table.name)
}

/// From where a stream's rows, which find a table as of their own time, find none of `era`.
fn after_lookups(era: &Era, plan: &Plan, placement: &Placement<'_>) -> Result<Offsets, Refusal> {
    locate(&Start::Time(era.time.max(Default::default())), drivers(plan), placement)
}

/// Whether the input of a query takes in anything before `until`.
fn begins_before(
    query: &Deployment,
    until: &Offsets,
    placement: &Placement<'_>,
) -> Result<bool, LogError> {
    for (topic, until) in until {
        let from = match query.history.get(topic) {
            Some(history) => history.offsets.clone(),
            None => placement.log.offsets(topic, until.len() as u32, Position::Start)?,
        };
        if is_any_before(&from, until) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn unless_accepted(request: &Request, state: u32, topic: &str, fact: &str) -> Result<(), Incident> {
    let message = format!(
        "this plan cannot read every row that it needs: `{topic}` {fact}; accepting reads a column as NULL where a row lacks it, and makes a dead letter of a row that does not fit"
    );
    let facts = format!("{topic} {state} {} {}", request.state_version, request.origin);
    Incident::new(IncidentKind::ColumnsChanged, facts, message).unless_in(&request.accepted)
}

/// Without the eras of a topic that has since been deleted.
fn current(all: &[Shapes], placement: &Placement<'_>) -> Vec<Shapes> {
    let mut all = all.to_vec();
    for Shapes { eras, now, .. } in &mut all {
        eras.retain(|era| placement.has(&now.topic.name, &era.topic_id));
    }
    all
}

fn merge(all: &mut Offsets, topic: &str, offsets: &[Offset], pick: fn(Offset, Offset) -> Offset) {
    let known = all.entry(topic.to_owned()).or_insert_with(|| offsets.to_vec());
    // A partition that was added later has no older rows.
    known.resize(known.len().max(offsets.len()), Offset(0));
    for (partition, known) in known.iter_mut().enumerate() {
        *known = pick(*known, offsets.get(partition).copied().unwrap_or(Offset(0)));
    }
}
