//! The record of a query's current epoch, and the fencing of the one before.

use serde::{Deserialize, Serialize};
use weir_plan::FORMAT_VERSION;
use weir_types::{Partition, Record};

use super::{Refusal, SMALL_BUFFER, read_until, topics};
use crate::latest::Latest;
use crate::versioned::{from_json, to_json};
use crate::{Deployment, Epoch, FormatError, Log, LogError, Ordinal, QueryId, Writer};

const KEY: &str = "epoch";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct EpochRecord {
    version: u8,
    pub deployment: Deployment,
    /// The transactional ids of the epoch before. No worker starts until they are all fenced.
    pub unfenced: Vec<String>,
}

impl EpochRecord {
    pub fn from_topic(topic: &Latest) -> Result<Option<Self>, FormatError> {
        topic.values(KEY).next().map(|json| from_json("the epoch record", json)).transpose()
    }

    fn read(log: &dyn Log, query: &QueryId) -> Result<Option<Self>, Refusal> {
        let name = query.epoch_topic();
        let mut reader = log.reader(SMALL_BUFFER)?;
        let mut topic = Latest::open(log, &mut *reader, &name)?;
        read_until(&mut *reader, &name, || {
            while topic.poll()? {}
            Ok(topic.is_complete())
        })?;
        Ok(Self::from_topic(&topic)?)
    }

    fn write(&self, writer: &mut dyn Writer) -> Result<(), LogError> {
        let query = &self.deployment.query;
        let topic = writer.destination(&query.epoch_topic())?;
        let json = to_json(self);
        let record = Record { key: Some(KEY.as_bytes()), value: Some(&json), ..crate::UNSTAMPED };
        writer.send(topic, Partition(0), record);
        writer.commit()
    }

    fn finish_fencing(&mut self, log: &dyn Log, writer: &mut dyn Writer) -> Result<(), LogError> {
        if self.unfenced.is_empty() {
            return Ok(());
        }
        for id in self.unfenced.drain(..) {
            log.writer(&id, SMALL_BUFFER)?;
        }
        self.write(writer)
    }
}

/// Takes the right to change the epoch from any other operator, and ends its transaction.
fn operator_writer(log: &dyn Log, query: &QueryId) -> Result<Box<dyn Writer>, LogError> {
    log.writer(&format!("{query}-operator"), SMALL_BUFFER)
}

/// The deployment that Kafka last recorded for `query`.
pub fn recorded(log: &dyn Log, query: &QueryId) -> Result<Option<Deployment>, Refusal> {
    if log.topic(&query.epoch_topic())?.is_none() {
        return Ok(None);
    }
    // An operator that died while writing would hold up the read until its transaction expired.
    operator_writer(log, query)?;
    Ok(EpochRecord::read(log, query)?.map(|record| record.deployment))
}

/// Makes `deployment` the current epoch. Once it returns, no earlier worker can commit.
///
/// It can be called again after any failure, and changes nothing if all is already done.
pub fn publish(log: &dyn Log, deployment: &Deployment) -> Result<(), Refusal> {
    let mut writer = operator_writer(log, &deployment.query)?;
    let (mut epoch, mut unfenced) = (Epoch(0), Vec::new());
    if let Some(mut current) = EpochRecord::read(log, &deployment.query)? {
        current.finish_fencing(log, &mut *writer)?;
        if current.deployment == *deployment {
            retire(log, deployment);
            return Ok(());
        }
        (epoch, unfenced) = (current.deployment.epoch, transactional_ids(&current.deployment));
    }
    if deployment.epoch.0 != epoch.0 + 1 {
        return Err(Refusal::Overtaken);
    }
    let mut next =
        EpochRecord { version: FORMAT_VERSION, deployment: deployment.clone(), unfenced };
    next.write(&mut *writer)?;
    next.finish_fencing(log, &mut *writer)?;
    retire(log, deployment);
    Ok(())
}

/// Fences a query's workers, and deletes its consumer group and its own topics, but for those
/// that `keep` holds back.
///
/// The record goes last, so it can be called again after any failure.
pub fn remove(log: &dyn Log, query: &QueryId, keep: &dyn Fn(&str) -> bool) -> Result<(), Refusal> {
    let delete = |name: String| if keep(&name) { Ok(()) } else { log.delete_topic(&name) };
    if let Some(deployment) = recorded(log, query)? {
        for id in transactional_ids(&deployment) {
            log.writer(&id, SMALL_BUFFER)?;
        }
        let states = topics::of_states(&deployment).into_iter().map(|spec| spec.name);
        states.chain(deployment.retired).try_for_each(delete)?;
    }
    log.delete_group(query.as_str())?;
    let others = [query.dead_letter_topic(), query.progress_topic(), query.epoch_topic()];
    Ok(others.into_iter().try_for_each(delete)?)
}

fn transactional_ids(deployment: &Deployment) -> Vec<String> {
    let ordinals = || (0..deployment.workers).map(Ordinal);
    deployment.states().flat_map(|it| ordinals().map(|n| it.transactional_id(n))).collect()
}

/// A topic that cannot be deleted does no harm, and stays on the list for the next time.
fn retire(log: &dyn Log, deployment: &Deployment) {
    for name in &deployment.retired {
        if let Err(error) = log.delete_topic(name) {
            tracing::warn!("topic `{name}` is no longer used, but cannot be deleted: {error}");
        }
    }
}
