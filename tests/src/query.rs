//! A deployed query and its workers.

use anyhow::{Context, Result};
use weir_runtime::{Activity, Deployment, Incident, Ordinal, Status};

use crate::{Namespace, Topic, Worker, wait_for, wait_until};

/// Dropping it kills the workers.
pub struct Query {
    pub deployment: Deployment,
    pub workers: Vec<Worker>,
    pub sink: Topic,
    pub dead_letters: Topic,
}

impl Query {
    /// Its workers are not started.
    pub fn new(namespace: &Namespace, deployment: Deployment) -> Result<Self> {
        let worker = |n| Worker::new(&namespace.connection, &deployment, Ordinal(n));
        let sink = deployment.plan.sink.written().context("the query writes no topic")?;
        Ok(Self {
            workers: (0..deployment.workers).map(worker).collect::<Result<_>>()?,
            sink: namespace.topic_named(sink.topic.name.clone()),
            dead_letters: namespace.topic_named(deployment.query.dead_letter_topic()),
            deployment,
        })
    }

    /// Starts every worker, after killing any that runs.
    pub fn start(&mut self) -> Result<()> {
        self.workers.iter_mut().try_for_each(Worker::start)
    }

    /// Starts every worker again on a later deployment that has as many, with its volume.
    pub fn restart_with(&mut self, deployment: Deployment) -> Result<()> {
        self.workers.iter().try_for_each(|worker| worker.configure(&deployment))?;
        self.deployment = deployment;
        self.start()
    }

    /// Waits until `holds` is true of the statuses of all the workers.
    pub fn wait_until(&mut self, what: &str, holds: impl Fn(&[Status]) -> bool) -> Result<()> {
        wait_until(what, || Ok(self.statuses()?.is_some_and(|statuses| holds(&statuses))))
    }

    pub fn wait_until_running(&mut self) -> Result<()> {
        self.wait_until("every worker runs", |all| {
            all.iter().all(|status| status.activity == Activity::Running)
        })
    }

    /// Waits until these processes have committed the work of `records` source records.
    /// Rows may still be in a shuffle.
    pub fn wait_until_read(&mut self, records: u64) -> Result<()> {
        self.wait_until(&format!("{records} records are read"), |all| {
            all.iter().map(|status| status.totals.records_read).sum::<u64>() >= records
        })
    }

    pub fn wait_for_incident(&mut self) -> Result<Incident> {
        wait_for("a worker pauses", || {
            Ok(self.statuses()?.into_iter().flatten().find_map(|status| match status.activity {
                Activity::Paused { incident } => Some(incident),
                _ => None,
            }))
        })
    }

    fn statuses(&mut self) -> Result<Option<Vec<Status>>> {
        self.workers.iter_mut().map(Worker::status).collect()
    }
}
