//! Creates, writes and reads topics with librdkafka's plain clients, and none of Weir's code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use crate::{PATIENCE, Record, wait_for, wait_until};

#[derive(Clone, Debug)]
pub struct Topic {
    pub broker: String,
    pub name: String,
}

impl Topic {
    pub fn create(self, partitions: i32) -> Result<Self> {
        self.create_with(partitions, &[])
    }

    pub fn create_with(self, partitions: i32, settings: &[(&str, &str)]) -> Result<Self> {
        let topic = NewTopic::new(&self.name, partitions, TopicReplication::Fixed(-1));
        let topic = settings.iter().fold(topic, |topic, (name, value)| topic.set(name, value));
        done(block_on(self.admin()?.create_topics([&topic], &AdminOptions::new()))?)?;
        self.await_partitions(partitions)?;
        Ok(self)
    }

    pub fn grow(&self, partitions: i32) -> Result<()> {
        let more = NewPartitions::new(&self.name, partitions as usize);
        done(block_on(self.admin()?.create_partitions([&more], &AdminOptions::new()))?)?;
        self.await_partitions(partitions)
    }

    pub fn delete(&self) -> Result<()> {
        done(block_on(self.admin()?.delete_topics(&[&self.name], &AdminOptions::new()))?)
    }

    /// One that places keys as Java's clients do, by murmur2.
    pub fn producer(&self) -> Result<Producer> {
        self.producer_with(&[("partitioner", "murmur2_random")])
    }

    /// One with librdkafka's default partitioner, unless `settings` name another.
    pub fn producer_with(&self, settings: &[(&str, &str)]) -> Result<Producer> {
        let mut config = self.config();
        config.set("enable.idempotence", "true").set("compression.type", "lz4");
        for &(name, value) in settings {
            config.set(name, value);
        }
        let client = config.create_with_context(FirstFailure::default())?;
        Ok(Producer { client, topic: self.name.clone() })
    }

    /// Returns once the broker has every record.
    pub fn write(&self, records: impl IntoIterator<Item = Record>) -> Result<()> {
        self.producer()?.write(records)
    }

    /// Visits each committed record that the topic now has, in the order of its partition.
    pub fn visit(&self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let consumer = self.consumer()?;
        let mut unread: BTreeSet<_> = (0..self.partitions(&consumer)?).collect();
        let mut assignment = TopicPartitionList::new();
        for &partition in &unread {
            assignment.add_partition_offset(&self.name, partition, Offset::Beginning)?;
        }
        consumer.assign(&assignment)?;
        let mut heard = Instant::now();
        while !unread.is_empty() {
            match consumer.poll(Duration::from_millis(100)) {
                None => ensure!(heard.elapsed() < PATIENCE, "reading `{}` timed out", self.name),
                Some(Ok(message)) => {
                    visit(Record::from(&message))?;
                    heard = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => _ = unread.remove(&partition),
                Some(Err(error)) => bail!("reading `{}`: {error}", self.name),
            }
        }
        Ok(())
    }

    pub fn read(&self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.visit(|record| {
            records.push(record);
            Ok(())
        })?;
        Ok(records)
    }

    /// Waits until it has `count` committed records or more, and returns them all.
    pub fn wait_for_records(&self, count: usize) -> Result<Vec<Record>> {
        let mut seen = 0;
        let records = wait_for(&format!("`{}` has {count} records", self.name), || {
            let records = self.read()?;
            seen = records.len();
            Ok((seen >= count).then_some(records))
        });
        records.with_context(|| format!("it has {seen}"))
    }

    /// The last record of each key, unless it is a tombstone, in the order of the keys' bytes.
    pub fn rows(&self) -> Result<Vec<Record>> {
        let mut rows = BTreeMap::new();
        self.visit(|record| {
            rows.insert(record.key.clone(), record);
            Ok(())
        })?;
        Ok(rows.into_values().filter(|row| row.value.is_some()).collect())
    }

    fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.broker);
        config
    }

    fn admin(&self) -> Result<AdminClient<DefaultClientContext>> {
        Ok(self.config().create()?)
    }

    fn consumer(&self) -> Result<BaseConsumer> {
        let mut config = self.config();
        config
            .set("group.id", "never-joined")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("isolation.level", "read_committed")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "5");
        Ok(config.create()?)
    }

    fn partitions(&self, consumer: &BaseConsumer) -> Result<i32> {
        let metadata = consumer.fetch_metadata(Some(&self.name), PATIENCE)?;
        let partitions = metadata.topics().iter().map(|topic| topic.partitions().len() as i32);
        partitions.max().filter(|&count| count > 0).with_context(|| format!("no `{}`", self.name))
    }

    /// The controller answers before the broker leads the new partitions.
    fn await_partitions(&self, partitions: i32) -> Result<()> {
        let consumer = self.consumer()?;
        wait_until(&format!("`{}` has {partitions} partitions", self.name), || {
            Ok((0..partitions).all(|p| consumer.fetch_watermarks(&self.name, p, PATIENCE).is_ok()))
        })
    }
}

fn done(results: Vec<Result<String, (String, RDKafkaErrorCode)>>) -> Result<()> {
    match results.into_iter().find_map(Result::err) {
        Some((topic, code)) => bail!("topic `{topic}`: {code}"),
        None => Ok(()),
    }
}

pub struct Producer {
    client: BaseProducer<FirstFailure>,
    topic: String,
}

impl Producer {
    /// Queues the record. It is only known to be written after [`Self::flush`].
    pub fn send(&self, record: &Record) -> Result<()> {
        let mut message = BaseRecord::to(&self.topic);
        message.key = record.key.as_deref();
        message.payload = record.value.as_deref();
        message.timestamp = record.timestamp;
        message.partition = record.partition;
        loop {
            match self.client.send(message) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => {
                    message = unsent;
                    self.client.poll(Duration::from_millis(5));
                }
                Err((error, _)) => return Err(error.into()),
            }
        }
    }

    pub fn flush(&self) -> Result<()> {
        self.client.flush(PATIENCE)?;
        match self.client.context().0.get() {
            Some(error) => bail!("writing to `{}`: {error}", self.topic),
            None => Ok(()),
        }
    }

    pub fn write(&self, records: impl IntoIterator<Item = Record>) -> Result<()> {
        records.into_iter().try_for_each(|record| self.send(&record))?;
        self.flush()
    }
}

#[derive(Default)]
struct FirstFailure(OnceLock<KafkaError>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.clone());
        }
    }
}
