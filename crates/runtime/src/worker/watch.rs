//! Follows the record of the query's epoch, which says whether a worker may run.

use super::Host;
use super::failure::Failure;
use crate::Reader;
use crate::deploy::epoch::EpochRecord;
use crate::latest::Latest;

pub struct Watch {
    topic: Latest,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The record has not been read to its end yet.
    Unknown,
    /// It is this worker's epoch, but the workers of the one before may still commit.
    Unfenced,
    Current,
}

impl Watch {
    pub fn open(host: &Host, reader: &mut dyn Reader) -> Result<Self, Failure> {
        let topic = Latest::open(&*host.log, reader, &host.recorded.query.epoch_topic())?;
        Ok(Self { topic, standing: Standing::Unknown })
    }

    /// Reads what has arrived, and fails once the record is not this worker's deployment.
    pub fn poll(&mut self, host: &Host) -> Result<Standing, Failure> {
        let mut has_news = self.standing == Standing::Unknown;
        while self.topic.poll()? {
            has_news = true;
        }
        if !has_news || !self.topic.is_complete() {
            return Ok(self.standing);
        }
        let (mine, missing) = (&*host.recorded, "Kafka has no record of this query's epoch");
        let EpochRecord { deployment, unfenced, .. } = EpochRecord::from_topic(&self.topic)?
            .ok_or_else(|| Failure::NotCurrent(missing.to_owned()))?;
        if deployment == *mine {
            self.standing =
                if unfenced.is_empty() { Standing::Current } else { Standing::Unfenced };
            return Ok(self.standing);
        }
        let is_ours = (&deployment.owner, &deployment.workload) == (&mine.owner, &mine.workload);
        if is_ours && deployment.epoch > mine.epoch {
            return Err(Failure::Superseded(Box::new(deployment)));
        }
        Err(Failure::NotCurrent(format!(
            "Kafka's record of epoch {} differs from this worker's, of epoch {}",
            deployment.epoch, mine.epoch
        )))
    }
}
