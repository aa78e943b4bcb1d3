//! Writes down a resource's status, with conditions that follow kstatus.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use weir_api::{ConditionType, QueryStatus};
use weir_plan::Relation;

use super::health::Health;
use crate::instance::Instance;
use crate::problem::{Problem, Reason, Severity};
use crate::record::Record;

/// An Event's note may have 1 KiB, and it is a condition's message.
const LONGEST_MESSAGE: usize = 1020;

const RUNNING: (&str, &str) = ("Running", "every worker is processing");
const NEWER_SCHEMA: (&str, &str) = (
    "NewerSchema",
    "every worker is processing; a source has a newer registered schema, which any edit of the SQL adopts",
);
const AWAITING_UPGRADE: (&str, &str) = (
    "AwaitingUpgrade",
    "every worker is processing; its pods are replaced once other queries have been upgraded",
);

/// Makes the conditions of one generation.
pub struct Conditions<'a> {
    pub previous: &'a [Condition],
    pub generation: i64,
    pub now: Time,
}

/// What became of a query's spec.
#[derive(Default)]
pub struct Outcome<'a> {
    /// Why the spec is not what runs.
    pub refusal: Option<Problem>,
    pub declared: Option<&'a Relation>,
    pub running: Option<(&'a Record, &'a Health)>,
    pub has_newer_schema: bool,
    /// The readers that it has stopped for.
    pub awaited: Vec<String>,
    pub created_topics: BTreeMap<String, String>,
}

impl Conditions<'_> {
    /// Ready, Reconciling and Stalled. `well` is the reason and message if there is no problem.
    pub fn summary(&self, problem: Option<&Problem>, well: (&str, &str)) -> Vec<Condition> {
        let ready = self.condition(ConditionType::Ready, problem.is_none(), problem, well);
        let abnormal = |kind, severity| {
            let problem = problem.filter(|problem| problem.reason.severity() == severity);
            self.condition(kind, problem.is_some(), problem, (&ready.reason, ""))
        };
        let reconciling = abnormal(ConditionType::Reconciling, Severity::Reconciling);
        let stalled = abnormal(ConditionType::Stalled, Severity::Stalled);
        vec![ready, reconciling, stalled]
    }

    fn condition(
        &self,
        kind: ConditionType,
        holds: bool,
        problem: Option<&Problem>,
        otherwise: (&str, &str),
    ) -> Condition {
        let status = if holds { "True" } else { "False" }.to_owned();
        let unchanged = kind.find(self.previous).filter(|previous| previous.status == status);
        let (reason, message) = match problem {
            Some(problem) => (problem.reason.to_string(), problem.message.as_str()),
            None => (otherwise.0.to_owned(), otherwise.1),
        };
        Condition {
            type_: kind.to_string(),
            last_transition_time: unchanged
                .map_or(&self.now, |it| &it.last_transition_time)
                .clone(),
            observed_generation: Some(self.generation),
            status,
            reason,
            message: shortened(message),
        }
    }
}

/// Keeps both ends, since a message ends in its fix.
pub fn shortened(message: &str) -> String {
    if message.len() <= LONGEST_MESSAGE {
        return message.to_owned();
    }
    let head = message.floor_char_boundary(LONGEST_MESSAGE / 2);
    let tail = message.ceil_char_boundary(message.len() - LONGEST_MESSAGE / 2);
    format!("{}…{}", &message[..head], &message[tail..])
}

/// The status, and the reason that it gives for not being Ready.
pub fn query_status(
    instance: &Instance,
    outcome: Outcome<'_>,
    at: &Conditions<'_>,
) -> (QueryStatus, Option<Reason>) {
    let Outcome { mut refusal, declared, running, has_newer_schema, awaited, created_topics } =
        outcome;
    let mut status = QueryStatus {
        observed_generation: at.generation,
        created_topics,
        ..QueryStatus::default()
    };
    if let Some(relation) = running.map(|(record, _)| record.subject()).or(declared) {
        status.subject = Some(relation.name.clone());
        status.schema = relation.schema.columns.iter().map(ToString::to_string).collect();
        status.sink = Some(relation.topic.name.clone());
    }
    let Some((Record { deployment, access, .. }, health)) = running else {
        status.conditions = at.summary(refusal.as_ref(), ("Declared", "its topic exists"));
        status.incident = refusal.as_ref().and_then(|problem| problem.incident.clone());
        return (status, refusal.map(|problem| problem.reason));
    };

    if let (Some(refusal), None) = (&mut refusal, &health.outage) {
        refusal.message.insert_str(0, "the workers run on with their stored plan: ");
    }
    let is_suspended = health.outage.as_ref().is_some_and(|it| it.reason == Reason::Suspended);
    let transition = deployment.transition().filter(|_| !is_suspended);
    let changing = transition.map(|it| match awaited.join(", ") {
        readers if readers.is_empty() => Reason::Transition(it).because(it),
        readers => Reason::Transition(it).because(format_args!(
            "stopped to change its columns, until these readers have stopped too: {readers}; if that lasts, see their status"
        )),
    });
    let (outage, rollout) = (health.outage.clone(), health.rollout.clone());
    let problems = [refusal, health.rebuild.clone(), changing, outage, rollout];
    let problem = Problem::worst(problems.into_iter().flatten());
    let well = match (has_newer_schema, health.awaits_upgrade) {
        (_, true) => AWAITING_UPGRADE,
        (true, _) => NEWER_SCHEMA,
        _ => RUNNING,
    };
    status.conditions = at.summary(problem.as_ref(), well);
    let outage = health.outage.as_ref();
    let processing = at.condition(ConditionType::Processing, outage.is_none(), outage, RUNNING);
    status.conditions.push(processing);
    let sources = BTreeSet::from_iter(deployment.plan.sources().map(|source| source.name.clone()));
    let reason = problem.as_ref().map(|problem| problem.reason);
    let status = QueryStatus {
        sources: sources.into_iter().collect(),
        query_id: Some(deployment.query.to_string()),
        dead_letter_topic: Some(deployment.query.dead_letter_topic()),
        lag: health.lag.map(|lag| lag as i64),
        transition: transition.map(|transition| transition.to_string()),
        rebuild_lag: health.rebuild_lag.map(|lag| lag as i64),
        endpoint: Some(instance.endpoint(access.is_secure())),
        replicas: health.pods as i32,
        ready_replicas: health.processing as i32,
        selector: Some(instance.selector()),
        epoch: Some(deployment.epoch.0 as i64),
        incident: problem.and_then(|problem| problem.incident),
        ..status
    };
    (status, reason)
}

/// What was last seen of a resource, with what its deletion waits for.
pub fn deleting(last: &QueryStatus, problem: &Problem, at: &Conditions<'_>) -> QueryStatus {
    QueryStatus {
        observed_generation: at.generation,
        conditions: at.summary(Some(problem), RUNNING),
        ready_replicas: 0,
        lag: None,
        ..last.clone()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use weir_runtime::{Activity, Epoch, Status};

    use super::*;
    use crate::decide::health::{Target, Worker};
    use crate::fixtures::{Shop, TOTALS, from, pod};

    fn status(activity: Activity, refusal: Option<Problem>, before: &[Condition]) -> QueryStatus {
        reported(
            &Shop::running(),
            Status { activity, epoch: Epoch(1), ..Status::default() },
            refusal,
            before,
        )
    }

    fn reported(
        shop: &Shop,
        worker: Status,
        refusal: Option<Problem>,
        before: &[Condition],
    ) -> QueryStatus {
        let (record, instance) =
            (shop.record("totals").unwrap(), Instance::of_query(shop.query("totals")));
        let pod = pod("totals-table-0", "new", worker.activity == Activity::Running);
        let (worker, target) =
            (Worker { pod: &pod, status: Some(&worker) }, Target::Revision("new".into()));
        let health = Health::of(&instance, &record.deployment, &target, &[worker]);
        let outcome = Outcome { refusal, running: Some((record, &health)), ..Outcome::default() };
        let now = from(json!(format!("2026-01-01T00:00:0{}Z", before.len())));
        query_status(&instance, outcome, &Conditions { previous: before, generation: 3, now }).0
    }

    fn holding(status: &QueryStatus) -> Vec<String> {
        let holding = status.conditions.iter().filter(|condition| condition.status == "True");
        holding.map(|condition| format!("{} {}", condition.type_, condition.reason)).collect()
    }

    #[test]
    fn a_healthy_query_is_described_the_same_at_every_look() {
        let first = status(Activity::Running, None, &[]);
        assert_eq!(status(Activity::Running, None, &first.conditions), first);
        insta::assert_yaml_snapshot!("healthy", first);
    }

    #[test]
    fn processing_tells_a_refused_edit_from_an_outage() {
        let refusal = || Some(Reason::InvalidSql.because("line 1:1: no"));
        let restoring = || Activity::Restoring { done: 1, remaining: 1 };
        let refused = status(Activity::Running, refusal(), &[]);
        assert_eq!(holding(&refused), ["Stalled InvalidSql", "Processing Running"]);
        assert_eq!(holding(&status(restoring(), None, &[])), ["Reconciling Restoring"]);
        assert_eq!(holding(&status(restoring(), refusal(), &[])), ["Stalled InvalidSql"]);
    }

    #[test]
    fn a_paused_worker_stalls_the_query_with_its_incident() {
        let incident = from(json!({"kind": "InputExpired", "name": "this-one", "message": "lost"}));
        let status = status(Activity::Paused { incident }, None, &[]);
        assert_eq!(holding(&status), ["Stalled InputExpired"]);
        assert_eq!(status.incident.as_deref(), Some("this-one"));
    }

    #[test]
    fn a_worker_of_another_epoch_is_not_ready() {
        let behind = Status { activity: Activity::Running, epoch: Epoch(0), ..Status::default() };
        assert_eq!(
            holding(&reported(&Shop::running(), behind, None, &[])),
            ["Reconciling Updating"]
        );
    }

    #[test]
    fn a_rebuild_shows_beside_the_query_that_runs_and_so_does_its_incident() {
        let mut shop = Shop::running();
        shop.put("totals", &TOTALS.replace("(amount)", "(-amount)")).version("totals", 2);
        let epoch = shop.start("totals").record("totals").unwrap().deployment.epoch;
        let with = |activity| {
            let rebuild = Some(Box::new(Status { activity, ..Status::default() }));
            let worker =
                Status { activity: Activity::Running, epoch, rebuild, ..Status::default() };
            reported(&shop, worker, None, &[])
        };
        let status = with(Activity::Running);
        assert_eq!(holding(&status), ["Reconciling Rebuilding", "Processing Running"]);
        assert_eq!(status.rebuild_lag, Some(0));
        let incident = from(json!({"kind": "BadRecord", "name": "this-one", "message": "bad"}));
        let status = with(Activity::Paused { incident });
        assert_eq!(holding(&status), ["Stalled BadRecord", "Processing Running"]);
    }

    #[test]
    fn a_long_message_fits_an_event_and_keeps_its_fix() {
        let message = shortened(&format!("x{}; do this", "é".repeat(2000)));
        assert!(message.len() <= 1024 && message.ends_with("; do this"));
    }

    #[test]
    fn a_query_that_is_suspended_during_a_rebuild_is_not_reconciling() {
        let mut shop = Shop::running();
        let record = shop.version("totals", 2).start("totals").record("totals").unwrap().clone();
        assert!(record.deployment.transition().is_some());
        let health = Health::suspended(0);
        let outcome = Outcome { running: Some((&record, &health)), ..Outcome::default() };
        let now = from(json!("2026-01-01T00:00:00Z"));
        let at = Conditions { previous: &[], generation: 3, now };
        let (status, reason) =
            query_status(&Instance::of_query(shop.query("totals")), outcome, &at);
        assert_eq!((holding(&status), reason), (vec![], Some(Reason::Suspended)));
    }
}
