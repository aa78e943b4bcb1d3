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
use crate::shape::{can_read, extends, scans};
use crate::{Deployment, Era, Following, Incident, IncidentKind, Mode, Offsets, Shapes};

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
        if let Some(following) = previous.following.as_ref().filter(|_| self.has_lost_a_writer()) {
            return Ok(Verdict::Wait(previous.mode.clone(), following.clone()));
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

    /// While a writer's resource is being renamed, nothing is known of its columns.
    fn has_lost_a_writer(&self) -> bool {
        let is_lost = |source: &Relation| {
            self.previous.upstreams.contains_key(&source.topic.name)
                && self.request.shapes.iter().all(|it| it.now.topic.name != source.topic.name)
        };
        self.previous.plan != *self.wanted && self.wanted.sources().any(is_lost)
    }

    fn only_old_reads(&self, relation: &Relation) -> bool {
        can_read(&self.previous.plan, relation) && !can_read(self.wanted, relation)
    }

    /// Whether the writer has yet to write what the new plan reads.
    fn awaits(&self, Shapes { now, .. }: &Shapes) -> bool {
        scans(&self.previous.plan, now).next().is_some() && self.only_old_reads(now)
    }

    fn looks_up(&self, table: &Relation) -> bool {
        drivers(self.wanted).all(|source| source.name != table.name)
    }

    /// How far the old plan must have read for the new one to have no use for the rows of `era`.
    fn end_of(&self, era: &Era, is_stranded: bool) -> Result<Offsets, Refusal> {
        if self.looks_up(&era.relation) && !is_stranded {
            // A stream's row finds the table as of its own time.
            let time = Start::Time(era.time.max(Default::default()));
            return locate(&time, drivers(self.wanted), self.placement);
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
        let mut old =
            shapes.eras.iter().filter(|era| self.only_old_reads(&era.relation)).peekable();
        if self.rebuilds
            && (awaits || old.peek().is_some())
            && let Some(from) =
                history::reread(self.previous, self.wanted, source, self.reports, self.placement)?
            && (awaits || old.any(|era| is_any_before(&from, &era.until)))
        {
            self.unless_accepted(topic, "has rows in old columns, and a rebuild reads them again")?;
        }
        if awaits && !can_read(&self.previous.plan, source) {
            let way = "so add the new column in one commit and drop the old one in a later";
            if self.looks_up(source) {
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

/// Refuses a new query that would begin with a stream's rows from before a column was replaced.
pub fn check_first(
    first: &Deployment,
    request: &Request,
    placement: &Placement<'_>,
) -> Result<(), Incident> {
    let is_read =
        |it: &Shapes| it.now.kind == RelationKind::Stream && can_read(&first.plan, &it.now);
    for Shapes { eras, now, .. } in current(&request.shapes, placement).into_iter().filter(is_read)
    {
        let from = first.history.get(&now.topic.name).map_or(&[][..], |it| &it.offsets);
        let is_misread = |era: &Era| {
            !can_read(&first.plan, &era.relation)
                && !extends(&now, &era.relation)
                && is_any_before(from, &era.until)
        };
        if eras.iter().any(is_misread) {
            let fact = "has rows in old columns, which a later `startFrom` would pass over";
            unless_accepted(request, 0, &now.topic.name, fact)?;
        }
    }
    Ok(())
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
