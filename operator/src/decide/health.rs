//! Says what is wrong with pods, from what Kubernetes and the workers themselves report.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use kube::ResourceExt;
use weir_runtime::{Activity, Deployment, Epoch, Status};

use super::rollout::has_revision;
use crate::instance::Instance;
use crate::problem::{Problem, Reason};

/// A pod, and its worker's answer if it gave one.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub pod: &'a Pod,
    pub status: Option<&'a Status>,
}

/// What the pods should be.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// The StatefulSet's controller has yet to say.
    Unknown,
    Revision(String),
    /// As they are, until it is the query's turn to be upgraded.
    AwaitingTurn,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Health {
    /// Why data does not flow through every worker.
    pub outage: Option<Problem>,
    /// Why the pods are not yet as they should be, although data flows.
    pub rollout: Option<Problem>,
    /// What holds up the state that is being rebuilt.
    pub rebuild: Option<Problem>,
    pub awaits_upgrade: bool,
    pub pods: u32,
    pub processing: u32,
    /// Known when every worker processes or is paused.
    pub lag: Option<u64>,
    /// The same, of the state that is being rebuilt.
    pub rebuild_lag: Option<u64>,
}

impl Health {
    pub fn suspended(pods: usize) -> Self {
        let outage = Reason::Suspended.because("the workers are stopped, because `suspend` is set");
        Self { outage: Some(outage), pods: pods as u32, ..Self::default() }
    }

    pub fn of(
        instance: &Instance,
        deployment: &Deployment,
        target: &Target,
        workers: &[Worker<'_>],
    ) -> Self {
        let by_name = BTreeMap::from_iter(workers.iter().map(|it| (it.pod.name_any(), it)));
        let (mut problems, mut statuses) = (Vec::new(), Vec::new());
        for name in (0..deployment.workers).map(|ordinal| instance.pod(ordinal)) {
            let worker = by_name.get(&name);
            problems.extend(match worker {
                Some(worker) => worker.problem(deployment.epoch),
                None => Some(Reason::Starting.because(format_args!(
                    "pod {name} does not exist yet; if that lasts, `kubectl describe statefulset {}` says why",
                    instance.name
                ))),
            });
            statuses.push(worker.and_then(|worker| worker.status));
        }
        let rollout = workers.iter().find_map(|Worker { pod, .. }| {
            let is_current = match target {
                Target::Unknown => false,
                Target::Revision(revision) => has_revision(pod, revision),
                Target::AwaitingTurn => true,
            };
            if is_current { (!is_ready(pod)).then(|| starting(pod)) } else { Some(replaced(pod)) }
        });
        Self {
            pods: workers.len() as u32,
            processing: deployment.workers - problems.len() as u32,
            outage: Problem::worst(problems),
            rollout: Problem::worst(workers.iter().filter_map(|it| trouble(it.pod)).chain(rollout)),
            rebuild: Problem::worst(workers.iter().filter_map(Worker::rebuild_problem)),
            awaits_upgrade: *target == Target::AwaitingTurn,
            lag: statuses.iter().map(|&status| lag(status?)).sum(),
            rebuild_lag: statuses.iter().map(|&status| lag(status?.rebuild.as_deref()?)).sum(),
        }
    }
}

fn lag(status: &Status) -> Option<u64> {
    matches!(status.activity, Activity::Running | Activity::Paused { .. }).then(|| status.lag())
}

impl Worker<'_> {
    fn problem(&self, epoch: Epoch) -> Option<Problem> {
        if self.pod.metadata.deletion_timestamp.is_some() {
            return Some(replaced(self.pod));
        }
        let Some(status) = self.status else {
            return Some(trouble(self.pod).unwrap_or_else(|| starting(self.pod)));
        };
        // What a worker has to say of an epoch that is over is no news, unless it is stuck there.
        if status.epoch != epoch && !matches!(status.activity, Activity::Waiting { .. }) {
            let message = format!("pod {} is moving to epoch {epoch}", self.pod.name_any());
            return Some(trouble(self.pod).unwrap_or_else(|| Reason::Updating.because(message)));
        }
        self.hindrance(status)
    }

    fn rebuild_problem(&self) -> Option<Problem> {
        let mut problem = self.hindrance(self.status?.rebuild.as_deref()?)?;
        problem.message.insert_str(0, "the rebuild is held up: ");
        Some(problem).filter(|problem| !problem.reason.is_routine())
    }

    fn hindrance(&self, status: &Status) -> Option<Problem> {
        let name = self.pod.name_any();
        match &status.activity {
            Activity::Running => status.undecodable.as_ref().map(|why| {
                Reason::Undecodable.because(format_args!(
                    "pod {name} cannot decode any record of {why}; check the source's formats and columns"
                ))
            }),
            Activity::Starting => Some(trouble(self.pod).unwrap_or_else(|| starting(self.pod))),
            Activity::Restoring { done, remaining } => {
                let tenths = done * 10 / (done + remaining).max(1);
                let message = format!("pod {name} is restoring its state: {}% done", tenths * 10);
                Some(Reason::Restoring.because(message))
            }
            Activity::Waiting { reason } | Activity::Stopped { reason } => {
                Some(Reason::WorkerWaiting.because(format_args!("pod {name}: {reason}")))
            }
            Activity::Paused { incident } => Some(incident.clone().into()),
        }
    }
}

/// What is wrong with a gateway.
pub fn gateway(gateway: &apps::Deployment, pods: &[Arc<Pod>]) -> Option<Problem> {
    let wanted = gateway.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or_default();
    let status = gateway.status.clone().unwrap_or_default();
    let counts = [status.replicas, status.updated_replicas, status.ready_replicas];
    let is_ready = status.observed_generation == gateway.metadata.generation
        && counts.iter().all(|count| count.unwrap_or_default() == wanted);
    let starting = (!is_ready).then(|| Reason::Starting.because("the gateway is starting"));
    Problem::worst(pods.iter().filter_map(|pod| trouble(pod)).chain(starting))
}

pub fn is_ready(pod: &Pod) -> bool {
    condition(pod, "Ready").is_some_and(|ready| ready.status == "True")
}

/// What keeps a pod from running, if it is more than the time that starting takes.
fn trouble(pod: &Pod) -> Option<Problem> {
    let name = pod.name_any();
    if let Some(scheduled) = condition(pod, "PodScheduled").filter(|it| it.status == "False") {
        let why = scheduled.message.as_deref().unwrap_or_default();
        return Some(Reason::Unschedulable.because(format_args!("pod {name} fits no node: {why}")));
    }
    let containers = pod.status.as_ref()?.container_statuses.as_ref()?;
    containers.iter().find_map(|container| container_trouble(&name, container))
}

fn container_trouble(pod: &str, container: &ContainerStatus) -> Option<Problem> {
    let (name, state) = (&container.name, container.state.as_ref()?);
    let waiting = state.waiting.clone().unwrap_or_default();
    let waits_for = waiting.reason.as_deref().unwrap_or_default();
    if waits_for.contains("Image") || waits_for.starts_with("CreateContainer") {
        let why = waiting.message.as_deref().unwrap_or(waits_for);
        return Some(Reason::PodCannotStart.because(format_args!("pod {pod} cannot start: {why}")));
    }
    // Between two crashes a container is not in its back-off, and no better for that.
    let keeps_ending = state.running.is_none() && container.restart_count >= 2;
    if waits_for != "CrashLoopBackOff" && !keeps_ending {
        return None;
    }
    let last = container.last_state.as_ref().and_then(|last| last.terminated.as_ref());
    let end = state.terminated.as_ref().or(last)?;
    let last_words = end.message.as_deref().and_then(|log| log.lines().rfind(|it| !it.is_empty()));
    let why = match (end.reason.as_deref(), last_words) {
        (Some("OOMKilled"), _) => "it runs out of memory; raise `resources.limits.memory`".into(),
        (_, Some(words)) => words.to_owned(),
        (_, None) => format!("exit code {}; see `kubectl logs {pod} -c {name} -p`", end.exit_code),
    };
    Some(Reason::CrashLoop.because(format_args!("the {name} of pod {pod} keeps ending: {why}")))
}

fn replaced(pod: &Pod) -> Problem {
    Reason::Updating.because(format_args!("pod {} is being replaced", pod.name_any()))
}

fn starting(pod: &Pod) -> Problem {
    Reason::Starting.because(format_args!("pod {} is starting", pod.name_any()))
}

fn condition<'a>(pod: &'a Pod, name: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == name)
}
