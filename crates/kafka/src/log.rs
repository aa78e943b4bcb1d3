//! The runtime's log, on Kafka.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::admin::{AdminOptions, AlterConfig, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::KafkaResult;
use rdkafka::message::OwnedHeaders;
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::{Log, LogError, Place, Position, Reader, TopicInfo, TopicSpec, Writer};
use weir_types::{Offset, Partition, Record, Timestamp, limits};

use crate::Connection;
use crate::error::{classify, from_library, is_too_large};
use crate::native::admin::Admin;
use crate::native::consumer::Consumer;
use crate::native::producer::Producer;

pub(crate) const ADMIN_TIMEOUT: Duration = Duration::from_secs(10);
/// The largest record, with room for a dead letter's headers.
const LARGEST_MESSAGE: usize = limits::RECORD_BYTES + (1 << 20);
/// Roughly the memory that librdkafka spends on a small record that it holds.
const MESSAGE_COST: usize = 512;
/// What ListOffsets takes in place of a time.
const EARLIEST: i64 = -2;
const LATEST: i64 = -1;

pub struct KafkaLog {
    connection: Connection,
    /// Made when first needed, and again after a failure, with the credentials of that time.
    admin: Mutex<Option<Arc<Admin>>>,
    appender: Mutex<Option<FutureProducer>>,
}

impl KafkaLog {
    /// Checks the settings. Nothing is sent until the log is used.
    pub fn connect(connection: &Connection) -> Result<Self, LogError> {
        connection.config(&[])?;
        Ok(Self {
            connection: connection.clone(),
            admin: Mutex::default(),
            appender: Mutex::default(),
        })
    }

    pub fn delete_topic(&self, name: &str) -> Result<(), LogError> {
        let doing = format!("deleting `{name}`");
        self.patiently(|admin| {
            match only(admin, admin.client.delete_topics(&[name], &options()), &doing)? {
                Ok(_) | Err((_, Code::UnknownTopicOrPartition)) => Ok(()),
                Err((_, code)) => Err(classify(code, &doing, "")),
            }
        })
    }

    pub fn delete_group(&self, group: &str) -> Result<(), LogError> {
        let doing = format!("deleting group `{group}`");
        self.patiently(|admin| {
            match only(admin, admin.client.delete_groups(&[group], &options()), &doing)? {
                Ok(_) | Err((_, Code::GroupIdNotFound)) => Ok(()),
                Err((_, code)) => Err(classify(code, &doing, "")),
            }
        })
    }

    fn admin<T>(&self, ask: impl FnOnce(&Admin) -> Result<T, LogError>) -> Result<T, LogError> {
        let admin = match &mut *self.admin.lock() {
            Some(admin) => admin.clone(),
            empty => empty.insert(Arc::new(Admin::new(&self.connection.config(&[])?)?)).clone(),
        };
        ask(&admin).inspect_err(|_| *self.admin.lock() = None)
    }

    /// librdkafka does not ask again when a leader is being elected or a transaction is ending,
    /// and a client goes on believing that a topic is absent. So each try has a new client.
    fn patiently<T>(&self, ask: impl Fn(&Admin) -> Result<T, LogError>) -> Result<T, LogError> {
        let deadline = Instant::now() + ADMIN_TIMEOUT;
        loop {
            match self.admin(&ask) {
                Err(LogError::Unavailable(_)) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                answer => return answer,
            }
        }
    }

    /// A topic's settings, with the broker's defaults.
    fn config(&self, topic: &str) -> Result<BTreeMap<String, String>, LogError> {
        let (resource, doing) =
            (ResourceSpecifier::Topic(topic), format!("describing the settings of `{topic}`"));
        self.patiently(|admin| {
            let described =
                only(admin, admin.client.describe_configs([&resource], &options()), &doing)?;
            let entries = described.map_err(|code| classify(code, &doing, ""))?.entries;
            Ok(entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect())
        })
    }

    /// Lengthens a new topic's retention to `least`, if the broker gave it a shorter one.
    fn lengthen_retention(&self, spec: &TopicSpec, least: i64) -> Result<(), LogError> {
        let retention = millis(&self.config(&spec.name)?, "retention.ms");
        if retention.is_none_or(|retention| !(0..least).contains(&retention)) {
            return Ok(());
        }
        // The request replaces every setting, so the others are repeated.
        let (least, doing) = (least.to_string(), format!("configuring `{}`", spec.name));
        let config = AlterConfig::new(ResourceSpecifier::Topic(&spec.name));
        let config =
            spec.config.iter().fold(config, |config, (name, value)| config.set(name, value));
        let config = config.set("retention.ms", &least);
        let altered = self.admin(|admin| {
            only(admin, admin.client.alter_configs([&config], &options()), &doing)
        })?;
        altered.map(drop).map_err(|(_, code)| classify(code, &doing, ""))
    }
}

impl Log for KafkaLog {
    fn topic(&self, name: &str) -> Result<Option<TopicInfo>, LogError> {
        self.admin(|admin| admin.describe_topic(name))
    }

    fn create_topic(&self, spec: &TopicSpec) -> Result<(), LogError> {
        let replicas = TopicReplication::Fixed(spec.replicas.map_or(-1, i32::from));
        let topic = NewTopic::new(&spec.name, spec.partitions as i32, replicas);
        let topic = spec.config.iter().fold(topic, |topic, (name, value)| topic.set(name, value));
        let doing = format!("creating `{}`", spec.name);
        match self
            .admin(|admin| only(admin, admin.client.create_topics([&topic], &options()), &doing))?
        {
            Ok(_) | Err((_, Code::TopicAlreadyExists)) => {}
            Err((_, code)) => return Err(classify(code, &doing, "")),
        }
        // It takes a moment for a new topic to have leaders.
        self.offsets(&spec.name, spec.partitions, Position::End)?;
        spec.least_retention.map_or(Ok(()), |least| self.lengthen_retention(spec, least))
    }

    fn tombstone_retention(&self, topic: &str) -> Result<Option<i64>, LogError> {
        let config = self.config(topic)?;
        let is_compacted = config.get("cleanup.policy").is_some_and(|it| it.contains("compact"));
        Ok(millis(&config, "delete.retention.ms").filter(|_| is_compacted))
    }

    fn offsets(
        &self,
        topic: &str,
        partitions: u32,
        position: Position<'_>,
    ) -> Result<Vec<Offset>, LogError> {
        let list = |spec| self.patiently(|admin| admin.list_offsets(topic, partitions, spec));
        // The end is asked for before the time, so that no record falls between the answers.
        let otherwise = match position {
            Position::Start | Position::Group(_) => list(EARLIEST)?,
            Position::End | Position::Time(_) => list(LATEST)?,
        };
        let wanted = match position {
            Position::Start | Position::End => vec![None; otherwise.len()],
            Position::Time(time) => list(time.0.max(0))?,
            Position::Group(group) => {
                self.patiently(|admin| admin.group_offsets(group, topic, partitions))?
            }
        };
        let unknown = || LogError::Unavailable(format!("a partition of `{topic}` has no offset"));
        wanted.into_iter().zip(otherwise).map(|(a, b)| a.or(b).ok_or_else(unknown)).collect()
    }

    fn append(
        &self,
        topic: &str,
        partition: Partition,
        record: Record<'_>,
    ) -> Result<Offset, LogError> {
        let doing = format!("writing `{topic}`");
        let producer = match &mut *self.appender.lock() {
            Some(producer) => producer.clone(),
            empty => {
                let config = self.connection.config(&[
                    ("enable.idempotence", &true),
                    ("linger.ms", &0),
                    ("message.max.bytes", &LARGEST_MESSAGE),
                    ("message.timeout.ms", &ADMIN_TIMEOUT.as_millis()),
                ])?;
                empty.insert(config.create().map_err(|it| from_library(&it, &doing))?).clone()
            }
        };
        let headers = record.headers.iter().fold(OwnedHeaders::new(), |headers, header| {
            headers
                .insert(rdkafka::message::Header { key: &header.key, value: header.value.as_ref() })
        });
        let message = FutureRecord::<[u8], [u8]> {
            topic,
            partition: Some(partition.0 as i32),
            key: record.key,
            payload: record.value,
            timestamp: Some(wire_timestamp(record.timestamp)),
            headers: Some(headers),
        };
        let error = match producer.send_result(message).map(block_on) {
            Ok(Ok(Ok(delivery))) => return Ok(Offset(delivery.offset)),
            Ok(Err(_)) => return Err(classify(Code::BrokerDestroy, &doing, "")),
            Ok(Ok(Err((error, _)))) | Err((error, _)) => error,
        };
        if error.rdkafka_error_code().is_some_and(is_too_large) {
            return Err(LogError::TooLarge { topic: topic.to_owned() });
        }
        *self.appender.lock() = None;
        Err(from_library(&error, &doing))
    }

    fn purge(&self, places: &[Place]) {
        if !places.is_empty() {
            // The request is sent whether or not its reply is awaited, and the next covers it.
            let _ = self.admin(|admin| {
                drop(admin.client.delete_records(&partition_list(places), &options()));
                Ok(())
            });
        }
    }

    fn mirror(&self, group: &str, places: &[Place]) {
        if !places.is_empty() {
            let _ = self.admin(|admin| admin.set_group_offsets(group, &partition_list(places)));
        }
    }

    fn reader(&self, buffer: usize) -> Result<Box<dyn Reader>, LogError> {
        let buffer = buffer.clamp(32 << 10, 4 << 20);
        let config = self.connection.config(&[
            ("isolation.level", &"read_committed"),
            ("auto.offset.reset", &"error"),
            ("enable.auto.commit", &false),
            ("enable.auto.offset.store", &false),
            ("enable.partition.eof", &true),
            ("check.crcs", &true),
            // These hold for each cursor. What is fetched is compressed, and grows when parsed.
            ("queued.max.messages.kbytes", &(buffer >> 10)),
            ("queued.min.messages", &(buffer / MESSAGE_COST)),
            ("max.partition.fetch.bytes", &(buffer / 4)),
            ("fetch.max.bytes", &(4 << 20)),
            // A broker has one fetch at a time, so its quiet partitions hold up its busy ones.
            ("fetch.wait.max.ms", &25),
            ("fetch.queue.backoff.ms", &2),
            ("fetch.error.backoff.ms", &100),
        ])?;
        Ok(Box::new(Consumer::new(config)))
    }

    fn writer(&self, id: &str, buffer: usize) -> Result<Box<dyn Writer>, LogError> {
        let config = self.connection.config(&[
            ("transactional.id", &id),
            ("transaction.timeout.ms", &30_000),
            ("compression.type", &"lz4"),
            // A commit does not wait for it.
            ("linger.ms", &50),
            ("message.max.bytes", &LARGEST_MESSAGE),
            ("queue.buffering.max.kbytes", &(buffer.max(LARGEST_MESSAGE) >> 10)),
            ("queue.buffering.max.messages", &(buffer / MESSAGE_COST * 2).max(1024)),
            // A transaction that begins just after a commit is asked to try again.
            ("retry.backoff.ms", &5),
        ])?;
        Ok(Box::new(Producer::new(&config, id)?))
    }
}

fn millis(config: &BTreeMap<String, String>, name: &str) -> Option<i64> {
    config.get(name)?.parse().ok()
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(ADMIN_TIMEOUT)).operation_timeout(Some(ADMIN_TIMEOUT))
}

/// Waits for the reply to a request about one thing.
fn only<T>(
    admin: &Admin,
    reply: impl Future<Output = KafkaResult<Vec<T>>>,
    doing: &str,
) -> Result<T, LogError> {
    let mut results =
        block_on(reply).map_err(|error| admin.explain(from_library(&error, doing)))?;
    results.pop().ok_or_else(|| classify(Code::BadMessage, doing, ""))
}

fn partition_list(places: &[Place]) -> TopicPartitionList {
    let mut list = TopicPartitionList::with_capacity(places.len());
    for Place { topic, partition, offset } in places {
        list.add_partition_offset(topic, partition.0 as i32, rdkafka::Offset::Offset(offset.0))
            .expect("an offset is not negative");
    }
    list
}

/// librdkafka takes 0 to mean the clock, so event time 0 is written as the nearest that it can.
#[inline]
pub(crate) fn wire_timestamp(timestamp: Timestamp) -> i64 {
    if timestamp.0 < 0 { 0 } else { timestamp.0.max(1) }
}
