//! The runtime's log, on Kafka.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_runtime::{Log, LogError, Place, Position, Reader, TopicInfo, TopicSpec, Writer};
use weir_types::{Offset, Partition, Record, limits};

use crate::native::admin::{Admin, TIMEOUT};
use crate::native::appender::Appender;
use crate::native::client::Setup;
use crate::native::consumer::{Consumer, MESSAGE_COST};
use crate::native::producer::Producer;
use crate::sasl::Tokens;
use crate::{Connection, Sasl};

/// The largest record, with room for a dead letter's headers.
const LARGEST_MESSAGE: usize = limits::RECORD_BYTES + (1 << 20);
/// What ListOffsets takes in place of a time.
const EARLIEST: i64 = -2;
const LATEST: i64 = -1;

pub struct KafkaLog {
    connection: Connection,
    tokens: Option<Arc<Tokens>>,
    admin: Kept<Admin>,
    appender: Kept<Appender>,
}

/// A client that is made when first needed, and again after a failure, with the credentials of
/// that time.
struct Kept<T>(Mutex<Option<Arc<T>>>);

impl<T> Kept<T> {
    fn ask<R>(
        &self,
        is_spent: impl FnOnce(&T) -> bool,
        make: impl FnOnce() -> Result<T, LogError>,
        ask: impl FnOnce(&T) -> Result<R, LogError>,
    ) -> Result<R, LogError> {
        let client = match &mut *self.0.lock() {
            Some(client) if !is_spent(client) => client.clone(),
            kept => kept.insert(Arc::new(make()?)).clone(),
        };
        ask(&client).inspect_err(|_| self.discard())
    }

    fn discard(&self) {
        *self.0.lock() = None;
    }
}

impl KafkaLog {
    /// Checks the settings. Nothing is sent until the log is used.
    pub fn connect(connection: &Connection) -> Result<Self, LogError> {
        connection.config(&[])?;
        Ok(Self {
            connection: connection.clone(),
            tokens: connection.sasl.as_ref().and_then(Sasl::tokens).map(Arc::new),
            admin: Kept(Mutex::default()),
            appender: Kept(Mutex::default()),
        })
    }

    /// The names of the topics that the connection's user may describe.
    pub fn topics(&self) -> Result<Vec<String>, LogError> {
        self.admin(Admin::topics)
    }

    fn setup(&self, role: &[(&str, &dyn ToString)]) -> Result<Setup, LogError> {
        Ok(Setup { config: self.connection.config(role)?, tokens: self.tokens.clone() })
    }

    fn admin<T>(&self, ask: impl FnOnce(&Admin) -> Result<T, LogError>) -> Result<T, LogError> {
        self.admin.ask(Admin::is_spent, || Admin::new(&self.setup(&[])?), ask)
    }

    /// librdkafka does not ask again when a leader is being elected or a transaction is ending,
    /// and a client goes on believing that a topic is absent. So each try has a new client.
    fn patiently<T>(&self, ask: impl Fn(&Admin) -> Result<T, LogError>) -> Result<T, LogError> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            match self.admin(&ask) {
                Err(LogError::Unavailable(_)) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                answer => return answer,
            }
        }
    }

    fn settings(&self, topic: &str) -> Result<BTreeMap<String, String>, LogError> {
        self.patiently(|admin| admin.settings(topic))
    }

    /// Lengthens a new topic's retention to `least`, if the broker gave it a shorter one.
    fn lengthen_retention(&self, topic: &str, least: i64) -> Result<(), LogError> {
        let retention = millis(&self.settings(topic)?, "retention.ms");
        if retention.is_none_or(|retention| !(0..least).contains(&retention)) {
            return Ok(());
        }
        self.admin(|admin| admin.configure(topic, "retention.ms", &least.to_string()))
    }
}

impl Log for KafkaLog {
    fn topic(&self, name: &str) -> Result<Option<TopicInfo>, LogError> {
        self.admin(|admin| admin.describe_topic(name))
    }

    fn create_topic(&self, spec: &TopicSpec) -> Result<(), LogError> {
        if spec.least_retention.is_some() {
            // Nobody creates it twice, so a refusal that came afterwards would be forgotten.
            self.admin(|admin| admin.check_configurable(&spec.name))?;
        }
        self.admin(|admin| admin.create_topic(spec))?;
        // It takes a moment for a new topic to have leaders.
        self.offsets(&spec.name, spec.partitions, Position::End)?;
        spec.least_retention.map_or(Ok(()), |least| self.lengthen_retention(&spec.name, least))
    }

    fn delete_topic(&self, name: &str) -> Result<(), LogError> {
        self.patiently(|admin| admin.delete_topic(name))
    }

    fn delete_group(&self, group: &str) -> Result<(), LogError> {
        self.patiently(|admin| admin.delete_group(group))
    }

    fn group_members(&self, group: &str) -> Result<usize, LogError> {
        self.patiently(|admin| admin.group_members(group))
    }

    fn tombstone_retention(&self, topic: &str) -> Result<Option<i64>, LogError> {
        let config = self.settings(topic)?;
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
        let found = match position {
            Position::Start => list(EARLIEST)?,
            Position::End => list(LATEST)?,
            Position::Time(time) => {
                // The end is asked for first, so that no record falls between the answers.
                let ends = list(LATEST)?;
                list(time.0.max(0))?.into_iter().zip(ends).map(|(at, end)| at.or(end)).collect()
            }
            Position::Group(group) => {
                let found =
                    self.patiently(|admin| admin.group_offsets(group, topic, partitions))?;
                return Ok(found.into_iter().map(|it| it.unwrap_or(Offset(-1))).collect());
            }
        };
        let unknown = || LogError::Unavailable(format!("a partition of `{topic}` has no offset"));
        found.into_iter().map(|offset| offset.ok_or_else(unknown)).collect()
    }

    fn append(
        &self,
        topic: &str,
        partition: Partition,
        record: Record<'_>,
    ) -> Result<Offset, LogError> {
        let make = || {
            Appender::new(&self.setup(&[
                ("enable.idempotence", &true),
                ("linger.ms", &0),
                ("message.max.bytes", &LARGEST_MESSAGE),
                ("message.timeout.ms", &TIMEOUT.as_millis()),
            ])?)
        };
        self.appender.ask(Appender::is_refused, make, |it| it.append(topic, partition, record))
    }

    fn purge(&self, places: &[Place]) {
        if !places.is_empty() {
            // The next request covers one that is lost.
            _ = self.admin(|admin| admin.purge(places));
        }
    }

    fn mirror(&self, group: &str, places: &[Place]) {
        if !places.is_empty() {
            _ = self.admin(|admin| admin.move_group(group, places));
        }
    }

    fn reader(&self, buffer: usize) -> Result<Box<dyn Reader>, LogError> {
        let buffer = buffer.clamp(32 << 10, 4 << 20);
        let setup = self.setup(&[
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
        Ok(Box::new(Consumer::new(setup, buffer)))
    }

    fn writer(&self, id: &str, buffer: usize) -> Result<Box<dyn Writer>, LogError> {
        let setup = self.setup(&[
            ("transactional.id", &id),
            ("transaction.timeout.ms", &30_000),
            ("compression.type", &"lz4"),
            // So a batch goes when it is full, or at the commit, before which nobody sees it.
            ("linger.ms", &5_000),
            // Each reader of the topic has to hold a batch whole. A larger record goes by itself.
            ("batch.size", &(256 << 10)),
            ("batch.num.messages", &2_048),
            ("message.max.bytes", &LARGEST_MESSAGE),
            ("queue.buffering.max.kbytes", &(buffer.max(LARGEST_MESSAGE) >> 10)),
            ("queue.buffering.max.messages", &(buffer / MESSAGE_COST * 2).max(1024)),
            // A transaction that begins just after a commit is asked to try again.
            ("retry.backoff.ms", &5),
        ])?;
        // Through an outage this is all that a worker asks for, and what it posted must not linger.
        Ok(Box::new(Producer::new(&setup, id).inspect_err(|_| self.admin.discard())?))
    }
}

fn millis(config: &BTreeMap<String, String>, name: &str) -> Option<i64> {
    config.get(name)?.parse().ok()
}
