//! What the runtime needs of Kafka: topics, reading what is committed, and transactions.

use std::time::Duration;

use weir_types::{Header, Offset, Partition, Record, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    /// Trying again may work. A commit that fails this way may have succeeded.
    #[error("Kafka is unavailable: {0}")]
    Unavailable(String),
    /// Trying again will not work until an ACL, a credential or a setting changes.
    #[error("Kafka refused: {0}")]
    Refused(String),
    #[error("another producer has taken over this transactional id")]
    Fenced,
    #[error("the offset is no longer in the partition")]
    OutOfRange,
    #[error("a record is larger than topic `{topic}` accepts")]
    TooLarge { topic: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicInfo {
    /// Differs between topics that had the same name.
    pub id: String,
    pub partitions: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TopicSpec {
    pub name: String,
    pub partitions: u32,
    /// The broker's default if absent.
    pub replicas: Option<u16>,
    pub config: Vec<(&'static str, String)>,
    /// The retention in milliseconds, should the broker's be shorter.
    pub least_retention: Option<i64>,
}

/// A place in each partition of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position<'a> {
    Start,
    /// After the last record, whether or not its transaction is still open.
    End,
    /// The first record stamped at or after this time, or else the end.
    Time(Timestamp),
    /// Where a consumer group has got to, or else -1.
    Group(&'a str),
}

/// An offset in a partition of a topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub topic: String,
    pub partition: Partition,
    pub offset: Offset,
}

/// An empty record with no time of its own. Kafka stamps such a record with the clock.
pub const UNSTAMPED: Record<'static> =
    Record { key: None, value: None, timestamp: Timestamp(-1), offset: Offset(0), headers: &[] };

pub trait Log: Send + Sync {
    fn topic(&self, name: &str) -> Result<Option<TopicInfo>, LogError>;

    /// Does nothing if the topic exists.
    fn create_topic(&self, spec: &TopicSpec) -> Result<(), LogError>;

    /// Does nothing if the topic is gone.
    fn delete_topic(&self, name: &str) -> Result<(), LogError>;

    /// Forgets a consumer group's offsets, if it has any.
    fn delete_group(&self, group: &str) -> Result<(), LogError>;

    /// How many consumers are in a group now.
    fn group_members(&self, group: &str) -> Result<usize, LogError>;

    /// The milliseconds that a topic keeps tombstones for, if it is compacted.
    fn tombstone_retention(&self, topic: &str) -> Result<Option<i64>, LogError>;

    /// The offset of `position` in each of the first `partitions` partitions.
    fn offsets(
        &self,
        topic: &str,
        partitions: u32,
        position: Position<'_>,
    ) -> Result<Vec<Offset>, LogError>;

    /// Writes one record outside any transaction, and waits until it is stored.
    fn append(
        &self,
        topic: &str,
        partition: Partition,
        record: Record<'_>,
    ) -> Result<Offset, LogError>;

    /// Asks for the records before each place to be deleted, and does not wait for it.
    fn purge(&self, places: &[Place]);

    /// Asks for `places` to become the offsets of a consumer group, and does not wait for it.
    fn mirror(&self, group: &str, places: &[Place]);

    /// A reader that fetches about `buffer` bytes ahead for each cursor.
    fn reader(&self, buffer: usize) -> Result<Box<dyn Reader>, LogError>;

    /// Fences every earlier writer of `id` and ends its transaction, before it returns.
    fn writer(&self, id: &str, buffer: usize) -> Result<Box<dyn Writer>, LogError>;
}

pub trait Reader: Send {
    fn open(
        &mut self,
        topic: &str,
        partition: Partition,
        from: Offset,
    ) -> Result<Box<dyn Cursor>, LogError>;

    /// Sleeps until one of its cursors may have more, or `timeout` passes.
    fn wait(&mut self, timeout: Duration);
}

/// Reads one partition's committed records, a batch at a time.
pub trait Cursor: Send {
    /// Replaces the batch with the records that have arrived since. It never waits.
    fn fetch(&mut self) -> Result<Fetched, LogError>;

    /// A record of the batch, without its headers.
    fn record(&self, index: usize) -> Record<'_>;

    /// Headers are slow to parse, so they are asked for apart.
    fn headers(&self, index: usize) -> Vec<Header>;

    /// A cursor that fetches nothing ahead is always light, and so is never released.
    fn load(&self) -> Load {
        Load::Light
    }

    /// Drops the batch and all that it has fetched ahead. The next fetch goes on from `next`.
    fn release(&mut self, _next: Offset) {}
}

/// The memory that a cursor holds, beside the buffer that its reader was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    Light,
    /// Far more, since the partition's records were written in large batches.
    Heavy,
    /// It has not heard from the partition yet.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fetched {
    pub records: usize,
    /// Set when nothing more can be read yet: where the next record will be, at the earliest.
    /// Transaction markers and compaction can put it well past the last record.
    pub caught_up: Option<Offset>,
    /// The partition's end, as last heard.
    pub end: Option<Offset>,
}

/// A topic, as one writer knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination(pub usize);

/// Writes in transactions. One opens with the first record after a commit.
pub trait Writer: Send {
    fn destination(&mut self, topic: &str) -> Result<Destination, LogError>;

    /// Waits while the buffer is full. A failure is reported by `poll` or `commit`.
    fn send(&mut self, to: Destination, partition: Partition, record: Record<'_>);

    /// Frees the buffer of what has been delivered.
    fn poll(&mut self) -> Result<(), LogError>;

    /// Commits what was sent. A writer that fails is spent.
    fn commit(&mut self) -> Result<(), LogError>;

    /// The offset after the last record that this writer has committed to a partition.
    fn written(&self, to: Destination, partition: Partition) -> Option<Offset>;
}
