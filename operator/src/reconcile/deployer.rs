//! Keeps Kafka in step with one query, and calls it only when there is a reason to.

use std::sync::Arc;
use std::time::Instant;

use weir_plan::Relation;
use weir_runtime::Request;

use super::{RECHECK, RETRY};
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
    last: Option<Attempt>,
}

struct Attempt {
    request: Digest,
    alarm: Option<Alarm>,
    at: Instant,
    result: Result<(), Problem>,
}

/// Something in the workers' reports that deploying again may put right.
#[derive(Clone, PartialEq)]
pub enum Alarm {
    /// Kafka may have an epoch that the operator recorded, and did not live to give the pods.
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

impl Deployer {
    /// Makes sure that a declared topic exists.
    pub async fn declare(&mut self, link: &Arc<Link>, relation: &Relation) -> Result<(), Problem> {
        let request = Digest::of(&(relation, &link.access));
        if let Some(result) = self.recent(&request, None) {
            return result;
        }
        let relation = relation.clone();
        let result = link.call(move |log| weir_runtime::declare(log, &relation)).await;
        self.remember(request, None, result.map(drop).map_err(Problem::from))
    }

    /// The record that fulfils the wish, which is `running` if that already does.
    pub async fn deploy(
        &mut self,
        world: &World,
        link: &Arc<Link>,
        Wish { instance, program, request, alarm }: Wish<'_>,
        running: Option<&Record>,
    ) -> Result<Record, Problem> {
        let access = link.access.clone();
        let digest = fingerprint(&request, &access);
        let upstreams = request.upstreams.clone();
        let current = running.filter(|record| record.request == digest);
        let recent = self.recent(&digest, alarm.as_ref()).transpose()?;
        let deployment = match current {
            Some(current) if recent.is_some() => current.deployment.clone(),
            _ => {
                let claim = Claim::new(&access, &request.query, &request.plan);
                take(world, instance, claim, running)?;
                let has_failed = self.last.as_ref().is_some_and(|last| last.result.is_err());
                let trusted = current.filter(|_| alarm.is_none() && !has_failed);
                let trusted = trusted.map(|record| record.deployment.clone());
                let before = running.map(|record| record.deployment.clone());
                let call = link.call(move |log| match trusted {
                    Some(trusted) if kafka::fits_topics(log, &trusted)? => Ok(trusted),
                    _ => kafka::deploy(log, request, before.as_ref()),
                });
                let result = call.await;
                if result.is_err() {
                    give_back(world, instance, running);
                }
                self.remember(digest.clone(), alarm, result)?
            }
        };
        let revision = running.map_or(0, |record| record.revision);
        let mut record =
            Record { revision, program, access, request: digest, upstreams, deployment };
        record.revision += u64::from(running != Some(&record));
        Ok(record)
    }

    /// The result of the last attempt, if it was the same and it is too soon for another.
    fn recent(&self, request: &Digest, alarm: Option<&Alarm>) -> Option<Result<(), Problem>> {
        let last = self.last.as_ref().filter(|last| last.request == *request)?;
        let may_pass = |it: &Problem| it.reason.severity() == Severity::Reconciling;
        let patience = if last.result.as_ref().is_err_and(may_pass) { RETRY } else { RECHECK };
        let is_news = matches!(alarm, Some(Alarm::Incident(_))) && alarm != last.alarm.as_ref();
        (last.at.elapsed() < patience && !is_news).then(|| last.result.clone())
    }

    fn remember<T>(
        &mut self,
        request: Digest,
        alarm: Option<Alarm>,
        outcome: Result<T, Problem>,
    ) -> Result<T, Problem> {
        let result = outcome.as_ref().map(drop).map_err(Problem::clone);
        self.last = Some(Attempt { request, alarm, at: Instant::now(), result });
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
