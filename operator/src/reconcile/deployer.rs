//! Keeps Kafka in step with one query, and calls it only when there is a reason to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use weir_plan::Relation;
use weir_runtime::{Deployment, Request};

use super::{ALERT, RECHECK, RETRY};
use crate::apply::kafka;
use crate::decide::claim::conflict;
use crate::digest::Digest;
use crate::instance::Instance;
use crate::problem::{Problem, Reason, Severity};
use crate::read::link::Link;
use crate::read::world::World;
use crate::record::{Access, Claim, Program, Record};

#[derive(Default)]
pub struct Deployer {
    /// One that is refused stands beside the one that runs in its place.
    attempts: Vec<Attempt>,
}

struct Attempt {
    request: Digest,
    alarm: Option<Alarm>,
    /// When it is worth another.
    expires: Instant,
    result: Result<(), Problem>,
}

/// Something in the workers' reports that deploying again may put right.
#[derive(Clone, PartialEq)]
pub enum Alarm {
    /// Kafka may have another epoch than the record, if an operator died between the two.
    NotProcessing,
    /// The topics must be sampled anew.
    Incident(String),
}

pub struct Wish<'a> {
    pub instance: &'a Instance,
    pub program: Program,
    pub request: Request,
    pub alarm: Option<Alarm>,
}

impl Alarm {
    pub fn of(outage: &Problem) -> Option<Self> {
        match outage.reason {
            Reason::Unschedulable | Reason::PodCannotStart | Reason::Restoring => None,
            _ => Some(outage.incident.clone().map_or(Self::NotProcessing, Self::Incident)),
        }
    }
}

impl Deployer {
    /// Makes sure that a declared topic exists, and leaves it in `created` if Weir has made it.
    /// `made` are the ids of the topics that its readers have made.
    pub async fn declare(
        &mut self,
        link: &Arc<Link>,
        relation: &Relation,
        mut made: BTreeSet<String>,
        created: &mut BTreeMap<String, String>,
    ) -> Result<(), Problem> {
        let request = Digest::of(&(relation, &link.access, &made));
        if let Some(result) = self.recent(&request, None) {
            return result;
        }
        made.extend(created.values().cloned());
        let (topic, relation) = (relation.topic.name.clone(), relation.clone());
        let result = link.call(move |log| kafka::declare(log, &relation, &made)).await;
        let id = self.remember(request, None, result, |_| false)?;
        *created = id.map(|id| (topic, id)).into_iter().collect();
        Ok(())
    }

    /// The next record on the way to the wish, unless that is `running`.
    pub async fn deploy(
        &mut self,
        world: &World,
        link: &Arc<Link>,
        Wish { instance, program, request, alarm }: Wish<'_>,
        running: Option<&Arc<Record>>,
    ) -> Result<Option<Record>, Problem> {
        let access = link.access.clone();
        let digest = fingerprint(&request, &access);
        let is_current = running.is_some_and(|record| record.request == digest);
        if self.recent(&digest, alarm.as_ref()).transpose()?.is_some() && is_current {
            return Ok(None);
        }
        let (upstreams, before) = (request.upstreams.clone(), running.cloned());
        let running = running.map(Arc::as_ref);
        take(world, instance, Claim::new(&access, &request.query, &request.plan), running)?;
        let has_failed = self.attempts.iter().any(|attempt| attempt.result.is_err());
        let is_trusted = is_current && alarm.is_none() && !has_failed;
        let registry = link.registry.clone();
        let call = link.call(move |log| {
            let deployment = before.as_ref().map(|record| &record.deployment);
            match deployment.filter(|it| is_trusted && it.transition().is_none()) {
                Some(trusted) if kafka::fits_topics(log, trusted)? => return Ok(trusted.clone()),
                _ => {}
            }
            kafka::deploy(log, request, deployment, |plan| {
                let is_known = before.iter().flat_map(|it| it.plans()).any(|it| it == plan);
                if is_known { Ok(()) } else { kafka::check_sink(plan, &*registry) }
            })
        });
        let result = call.await;
        if result.is_err() {
            give_back(world, instance, running);
        }
        let is_under_way = |it: &Deployment| it.transition().is_some();
        let deployment = self.remember(digest.clone(), alarm, result, is_under_way)?;
        let record = Record::after(running, program, deployment, access, digest, upstreams);
        Ok((running != Some(&record)).then(|| Record { revision: record.revision + 1, ..record }))
    }

    /// The result of the last attempt, if it is too soon for another.
    fn recent(&self, request: &Digest, alarm: Option<&Alarm>) -> Option<Result<(), Problem>> {
        let last = self.attempts.iter().find(|it| it.request == *request)?;
        let is_news = matches!(alarm, Some(Alarm::Incident(_))) && alarm != last.alarm.as_ref();
        (Instant::now() < last.expires && !is_news).then(|| last.result.clone())
    }

    fn remember<T>(
        &mut self,
        request: Digest,
        alarm: Option<Alarm>,
        outcome: Result<T, Problem>,
        is_under_way: impl FnOnce(&T) -> bool,
    ) -> Result<T, Problem> {
        let patience = match &outcome {
            Ok(done) if is_under_way(done) => ALERT / 2,
            Err(problem) if problem.reason.severity() == Severity::Reconciling => RETRY,
            _ => RECHECK,
        };
        let (now, result) = (Instant::now(), outcome.as_ref().map(drop).map_err(Problem::clone));
        // Only the latest success still describes Kafka.
        self.attempts.retain(|it| {
            it.request != request && now < it.expires && (it.result.is_err() || result.is_err())
        });
        self.attempts.push(Attempt { request, alarm, expires: now + patience, result });
        outcome
    }
}

/// A request has no stored form. Should its `Debug` change, the cost is one needless check.
fn fingerprint(request: &Request, access: &Access) -> Digest {
    Digest::of(&(format!("{request:?}"), access))
}

fn take(
    world: &World,
    instance: &Instance,
    claim: Claim,
    running: Option<&Record>,
) -> Result<(), Problem> {
    if let Some(running) = running.filter(|it| it.deployment.query != claim.query) {
        return Err(Reason::IncompatibleEdit.because(format_args!(
            "the connection's topicPrefix would turn {} into the new query {}; revert the edit, or delete the resource and apply it again",
            running.deployment.query, claim.query
        )));
    }
    let mut claims = world.claims.lock();
    if claims.get(instance) == Some(&claim) {
        return Ok(());
    }
    let mut others = claims.iter().filter(|(holder, _)| *holder != instance);
    if let Some(problem) = others.find_map(|(holder, held)| conflict(&claim, holder, held)) {
        return Err(problem);
    }
    claims.insert(instance.clone(), claim);
    Ok(())
}

/// Leaves a query with the claim of what it runs, if it runs anything.
pub fn give_back(world: &World, instance: &Instance, running: Option<&Record>) {
    match running {
        Some(record) => world.claims.lock().insert(instance.clone(), record.claim()),
        None => world.claims.lock().remove(instance),
    };
}
