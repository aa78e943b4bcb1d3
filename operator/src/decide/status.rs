//! Writes down a resource's status, with conditions that follow kstatus.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use weir_api::{ConditionType, QueryStatus};
use weir_plan::Relation;

use super::health::Health;
use crate::instance::Instance;
use crate::problem::{Problem, Severity};
use crate::record::{Record, subject};

/// An Event's note may have 1 KiB, and it is a condition's message.
const LONGEST_MESSAGE: usize = 1020;

/// Makes the conditions of one generation.
pub struct Conditions<'a> {
    pub previous: &'a [Condition],
    pub generation: i64,
    pub now: Time,
}

/// What became of a query's spec.
pub struct Outcome<'a> {
    /// Why the spec is not what runs.
    pub refusal: Option<Problem>,
    pub declared: Option<&'a Relation>,
    pub running: Option<(&'a Record, &'a Health)>,
    pub has_newer_schema: bool,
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
fn shortened(message: &str) -> String {
    if message.len() <= LONGEST_MESSAGE {
        return message.to_owned();
    }
    let head = message.floor_char_boundary(LONGEST_MESSAGE / 2);
    let tail = message.ceil_char_boundary(message.len() - LONGEST_MESSAGE / 2);
    format!("{}…{}", &message[..head], &message[tail..])
}

pub fn query_status(instance: &Instance, outcome: Outcome<'_>, at: &Conditions<'_>) -> QueryStatus {
    let Outcome { mut refusal, declared, running, has_newer_schema } = outcome;
    let mut status = QueryStatus { observed_generation: at.generation, ..QueryStatus::default() };
    if let Some(relation) = running.map(|(it, _)| subject(&it.program.plan)).or(declared) {
        status.subject = Some(relation.name.clone());
        status.schema = relation.schema.columns.iter().map(ToString::to_string).collect();
        status.sink = Some(relation.topic.name.clone());
    }
    let Some((Record { deployment, .. }, health)) = running else {
        status.conditions = at.summary(refusal.as_ref(), ("Declared", "its topic exists"));
        status.incident = refusal.and_then(|problem| problem.incident);
        return status;
    };

    if let (Some(refusal), None) = (&mut refusal, &health.outage) {
        refusal.message.insert_str(0, "the workers run on with their stored plan: ");
    }
    let problems = [refusal, health.outage.clone(), health.rollout.clone()];
    let problem = Problem::worst(problems.into_iter().flatten());
    let running = ("Running", "every worker is processing");
    let pinned = (
        "NewerSchema",
        "every worker is processing; a source has a newer registered schema, which any edit of the SQL adopts",
    );
    status.conditions =
        at.summary(problem.as_ref(), if has_newer_schema { pinned } else { running });
    let outage = health.outage.as_ref();
    status.conditions.push(at.condition(
        ConditionType::Processing,
        outage.is_none(),
        outage,
        running,
    ));
    QueryStatus {
        sources: deployment.plan.sources().map(|source| source.name.clone()).collect(),
        dead_letter_topic: Some(deployment.query.dead_letter_topic()),
        lag: health.lag.map(|lag| lag as i64),
        endpoint: Some(instance.endpoint()),
        replicas: health.pods as i32,
        ready_replicas: health.processing as i32,
        selector: Some(instance.selector()),
        epoch: Some(deployment.epoch.0 as i64),
        incident: problem.and_then(|problem| problem.incident),
        ..status
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use weir_runtime::{Activity, Status};

    use super::*;
    use crate::decide::health::Worker;
    use crate::fixtures::{Shop, from, pod};
    use crate::problem::Reason;

    fn status(activity: Activity, refusal: Option<Problem>, before: &[Condition]) -> QueryStatus {
        let shop = Shop::running();
        let record = shop.record("totals").unwrap();
        let instance = Instance::of_query(&shop.entry("totals").query);
        let pod = pod("totals-table-0", "new", 1, activity == Activity::Running);
        let worker = Worker { pod: &pod, status: Some(&Status { activity, ..Status::default() }) };
        let health = Health::of(&instance, &record.deployment, Some("new"), &[worker]);
        let running = Some((record, &health));
        let outcome = Outcome { refusal, declared: None, running, has_newer_schema: false };
        let now = from(json!(format!("2026-01-01T00:00:0{}Z", before.len())));
        query_status(&instance, outcome, &Conditions { previous: before, generation: 3, now })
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
    fn a_long_message_fits_an_event_and_keeps_its_fix() {
        let message = shortened(&format!("x{}; do this", "é".repeat(2000)));
        assert!(message.len() <= 1024 && message.ends_with("; do this"));
    }
}
