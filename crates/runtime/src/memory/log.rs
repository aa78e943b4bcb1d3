//! A log in memory that behaves as Kafka does where the runtime could tell: transactions take
//! offsets for their markers, an open one hides all that follows it, and a writer can be fenced.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use weir_types::{Header, Offset, Partition, Record, Timestamp};

use crate::{
    Cursor, Destination, Fetched, Log, LogError, Place, Position, Reader, TopicInfo, TopicSpec,
    Writer,
};

const BATCH: usize = 500;

/// Clones share one log.
#[derive(Clone, Default)]
pub struct MemoryLog(Arc<Shared>);

#[derive(Default)]
struct Shared {
    broker: Mutex<Broker>,
    changed: Condvar,
}

#[derive(Default)]
struct Broker {
    names: BTreeMap<String, usize>,
    /// By id. A deleted topic keeps its place.
    topics: Vec<Vec<Segment>>,
    producers: BTreeMap<String, Producer>,
    groups: BTreeMap<(String, String, Partition), Offset>,
    tombstone_retentions: BTreeMap<String, i64>,
    changes: u64,
}

#[derive(Default)]
struct Segment {
    start: i64,
    slots: VecDeque<Slot>,
    size: usize,
}

enum Slot {
    Open(Arc<StoredRecord>),
    Committed(Arc<StoredRecord>),
    /// A marker, or an aborted record.
    Gap,
}

#[derive(Default)]
struct Producer {
    generation: u64,
    /// The open transaction's records: topic, partition and offset.
    open: Vec<(usize, Partition, Offset)>,
}

/// A record that owns its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredRecord {
    pub partition: Partition,
    pub offset: Offset,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub timestamp: Timestamp,
    pub headers: Vec<Header>,
}

impl StoredRecord {
    pub fn borrow(&self) -> Record<'_> {
        Record {
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            timestamp: self.timestamp,
            offset: self.offset,
            headers: &self.headers,
        }
    }
}

impl MemoryLog {
    /// Every record that a consumer of committed records would see, partition by partition.
    pub fn records(&self, topic: &str) -> Vec<StoredRecord> {
        let broker = self.0.broker.lock();
        let segments = broker.id(topic).map_or(&[][..], |topic| &broker.topics[topic]);
        let slots = segments.iter().flat_map(|segment| segment.stable(segment.start));
        slots.flatten().map(|record| StoredRecord::clone(record)).collect()
    }

    /// In order of creation.
    pub fn topics(&self) -> Vec<String> {
        let broker = self.0.broker.lock();
        let by_id: BTreeMap<_, _> = broker.names.iter().map(|(name, id)| (id, name)).collect();
        by_id.into_values().cloned().collect()
    }

    /// Roughly the bytes that its records take.
    pub fn size(&self) -> usize {
        self.0.broker.lock().topics.iter().flatten().map(|segment| segment.size).sum()
    }

    pub fn add_partitions(&self, topic: &str, count: u32) -> Result<(), LogError> {
        let mut broker = self.change();
        let topic = broker.id(topic)?;
        broker.topics[topic].extend((0..count).map(|_| Segment::default()));
        Ok(())
    }

    /// Locks the broker for a change that readers must wake for.
    fn change(&self) -> MutexGuard<'_, Broker> {
        let mut broker = self.0.broker.lock();
        broker.changes += 1;
        self.0.changed.notify_all();
        broker
    }
}

impl Broker {
    fn id(&self, topic: &str) -> Result<usize, LogError> {
        let missing = || LogError::Unavailable(format!("topic `{topic}` does not exist"));
        self.names.get(topic).copied().ok_or_else(missing)
    }

    fn segment(&mut self, topic: usize, partition: Partition) -> Result<&mut Segment, LogError> {
        let missing = || LogError::Unavailable(format!("partition {partition} does not exist"));
        self.topics[topic].get_mut(partition.0 as usize).ok_or_else(missing)
    }

    /// Settles each record of `id`'s open transaction, and marks each partition that it wrote.
    fn end_transaction(&mut self, id: &str, settle: fn(Arc<StoredRecord>) -> Slot) {
        let open = std::mem::take(&mut self.producers.entry(id.to_owned()).or_default().open);
        let mut written = BTreeSet::new();
        for (topic, partition, offset) in open {
            let segment = &mut self.topics[topic][partition.0 as usize];
            let index = usize::try_from(offset.0 - segment.start);
            if let Ok(slot) = index.map(|index| &mut segment.slots[index])
                && let Slot::Open(record) = slot
            {
                *slot = settle(record.clone());
            }
            written.insert((topic, partition));
        }
        for (topic, partition) in written {
            self.topics[topic][partition.0 as usize].slots.push_back(Slot::Gap);
        }
    }
}

fn size(record: Record<'_>) -> usize {
    size_of::<StoredRecord>()
        + record.key.map_or(0, <[u8]>::len)
        + record.value.map_or(0, <[u8]>::len)
}

impl Segment {
    fn end(&self) -> Offset {
        Offset(self.start + self.slots.len() as i64)
    }

    fn push(
        &mut self,
        partition: Partition,
        record: Record<'_>,
        slot: fn(Arc<StoredRecord>) -> Slot,
    ) -> Offset {
        let offset = self.end();
        self.size += size(record);
        self.slots.push_back(slot(Arc::new(StoredRecord {
            partition,
            offset,
            key: record.key.map(Vec::from),
            value: record.value.map(Vec::from),
            timestamp: record.timestamp,
            headers: record.headers.to_vec(),
        })));
        offset
    }

    /// What each offset holds, from `from` up to the first open transaction.
    fn stable(&self, from: i64) -> impl Iterator<Item = Option<&Arc<StoredRecord>>> {
        self.slots.range((from - self.start) as usize..).map_while(|slot| match slot {
            Slot::Open(_) => None,
            Slot::Committed(record) => Some(Some(record)),
            Slot::Gap => Some(None),
        })
    }
}

impl Log for MemoryLog {
    fn topic(&self, name: &str) -> Result<Option<TopicInfo>, LogError> {
        let broker = self.0.broker.lock();
        Ok(broker.names.get(name).map(|&id| TopicInfo {
            id: id.to_string(),
            partitions: broker.topics[id].len() as u32,
        }))
    }

    fn create_topic(&self, spec: &TopicSpec) -> Result<(), LogError> {
        let broker = &mut *self.change();
        let retention = spec.config.iter().find(|(name, _)| *name == "delete.retention.ms");
        let retention = retention.and_then(|(_, millis)| millis.parse().ok());
        broker.tombstone_retentions.extend(retention.map(|millis| (spec.name.clone(), millis)));
        broker.names.entry(spec.name.clone()).or_insert_with(|| {
            broker.topics.push((0..spec.partitions).map(|_| Segment::default()).collect());
            broker.topics.len() - 1
        });
        Ok(())
    }

    fn delete_topic(&self, name: &str) -> Result<(), LogError> {
        let broker = &mut *self.change();
        broker.groups.retain(|(_, topic, _), _| topic != name);
        broker.names.remove(name);
        Ok(())
    }

    fn delete_group(&self, group: &str) -> Result<(), LogError> {
        self.0.broker.lock().groups.retain(|(name, ..), _| name != group);
        Ok(())
    }

    fn group_members(&self, _: &str) -> Result<usize, LogError> {
        Ok(0)
    }

    /// It is never compacted, but answers as a topic with the same settings would.
    fn tombstone_retention(&self, topic: &str) -> Result<Option<i64>, LogError> {
        Ok(self.0.broker.lock().tombstone_retentions.get(topic).copied())
    }

    fn offsets(
        &self,
        topic: &str,
        partitions: u32,
        position: Position<'_>,
    ) -> Result<Vec<Offset>, LogError> {
        let mut broker = self.0.broker.lock();
        let id = broker.id(topic)?;
        let offset = |partition| {
            let group = match position {
                Position::Group(group) => {
                    broker.groups.get(&(group.to_owned(), topic.to_owned(), partition)).copied()
                }
                _ => None,
            };
            let segment = broker.segment(id, partition)?;
            Ok(match position {
                Position::Start => Offset(segment.start),
                Position::Group(_) => group.unwrap_or(Offset(-1)),
                Position::End => segment.end(),
                Position::Time(time) => (segment.stable(segment.start).flatten())
                    .find(|record| record.timestamp >= time)
                    .map_or(segment.end(), |record| record.offset),
            })
        };
        (0..partitions).map(Partition).map(offset).collect()
    }

    fn append(
        &self,
        topic: &str,
        partition: Partition,
        record: Record<'_>,
    ) -> Result<Offset, LogError> {
        let mut broker = self.change();
        let topic = broker.id(topic)?;
        Ok(broker.segment(topic, partition)?.push(partition, record, Slot::Committed))
    }

    fn purge(&self, places: &[Place]) {
        let mut broker = self.0.broker.lock();
        for place in places {
            let topic = broker.id(&place.topic);
            if let Ok(segment) = topic.and_then(|topic| broker.segment(topic, place.partition)) {
                let count = (place.offset.min(segment.end()).0 - segment.start).max(0);
                for slot in segment.slots.drain(..count as usize) {
                    if let Slot::Open(record) | Slot::Committed(record) = slot {
                        segment.size -= size(StoredRecord::borrow(&record));
                    }
                }
                segment.start += count;
            }
        }
    }

    fn mirror(&self, group: &str, places: &[Place]) {
        let key = |place: &Place| (group.to_owned(), place.topic.clone(), place.partition);
        self.0.broker.lock().groups.extend(places.iter().map(|place| (key(place), place.offset)));
    }

    fn reader(&self, _buffer: usize) -> Result<Box<dyn Reader>, LogError> {
        Ok(Box::new(MemoryReader { log: self.clone(), seen: 0 }))
    }

    fn writer(&self, id: &str, _buffer: usize) -> Result<Box<dyn Writer>, LogError> {
        let mut broker = self.change();
        broker.end_transaction(id, |_| Slot::Gap);
        let producer = broker.producers.entry(id.to_owned()).or_default();
        producer.generation += 1;
        Ok(Box::new(MemoryWriter {
            log: self.clone(),
            id: id.to_owned(),
            generation: producer.generation,
            written: BTreeMap::new(),
            failure: None,
        }))
    }
}

struct MemoryReader {
    log: MemoryLog,
    seen: u64,
}

impl Reader for MemoryReader {
    fn open(
        &mut self,
        topic: &str,
        partition: Partition,
        from: Offset,
    ) -> Result<Box<dyn Cursor>, LogError> {
        let place = Place { topic: topic.to_owned(), partition, offset: from };
        Ok(Box::new(MemoryCursor { log: self.log.clone(), place, batch: Vec::new() }))
    }

    fn wait(&mut self, timeout: Duration) {
        let mut broker = self.log.0.broker.lock();
        if broker.changes == self.seen {
            self.log.0.changed.wait_for(&mut broker, timeout);
        }
        self.seen = broker.changes;
    }
}

struct MemoryCursor {
    log: MemoryLog,
    place: Place,
    batch: Vec<Arc<StoredRecord>>,
}

impl Cursor for MemoryCursor {
    fn fetch(&mut self) -> Result<Fetched, LogError> {
        let mut broker = self.log.0.broker.lock();
        let topic = broker.id(&self.place.topic)?;
        let segment = broker.segment(topic, self.place.partition)?;
        let next = &mut self.place.offset;
        if next.0 < segment.start || *next > segment.end() {
            return Err(LogError::OutOfRange);
        }
        self.batch.clear();
        for slot in segment.stable(next.0) {
            if self.batch.len() == BATCH {
                break;
            }
            self.batch.extend(slot.cloned());
            *next = next.next();
        }
        let caught_up = (self.batch.len() < BATCH).then_some(*next);
        Ok(Fetched { records: self.batch.len(), caught_up, end: Some(segment.end()) })
    }

    fn record(&self, index: usize) -> Record<'_> {
        Record { headers: &[], ..StoredRecord::borrow(&self.batch[index]) }
    }

    fn headers(&self, index: usize) -> Vec<Header> {
        self.batch[index].headers.clone()
    }
}

struct MemoryWriter {
    log: MemoryLog,
    id: String,
    generation: u64,
    written: BTreeMap<(usize, Partition), Offset>,
    failure: Option<LogError>,
}

impl MemoryWriter {
    fn producer<'a>(&self, broker: &'a mut Broker) -> Result<&'a mut Producer, LogError> {
        let producer = broker.producers.get_mut(&self.id);
        producer.filter(|producer| producer.generation == self.generation).ok_or(LogError::Fenced)
    }

    fn append(
        &self,
        topic: usize,
        partition: Partition,
        record: Record<'_>,
    ) -> Result<Offset, LogError> {
        let mut broker = self.log.0.broker.lock();
        self.producer(&mut broker)?;
        let offset = broker.segment(topic, partition)?.push(partition, record, Slot::Open);
        self.producer(&mut broker)?.open.push((topic, partition, offset));
        Ok(offset)
    }
}

impl Writer for MemoryWriter {
    fn destination(&mut self, topic: &str) -> Result<Destination, LogError> {
        self.log.0.broker.lock().id(topic).map(Destination)
    }

    fn send(&mut self, to: Destination, partition: Partition, record: Record<'_>) {
        match self.append(to.0, partition, record) {
            Ok(offset) => drop(self.written.insert((to.0, partition), offset.next())),
            Err(error) => drop(self.failure.get_or_insert(error)),
        }
    }

    fn poll(&mut self) -> Result<(), LogError> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn commit(&mut self) -> Result<(), LogError> {
        self.poll()?;
        let mut broker = self.log.change();
        self.producer(&mut broker)?;
        broker.end_transaction(&self.id, Slot::Committed);
        Ok(())
    }

    fn written(&self, to: Destination, partition: Partition) -> Option<Offset> {
        self.written.get(&(to.0, partition)).copied()
    }
}
