//! One process's view of the log and its store, which fails at any step that the dice choose.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use weir_engine::{Direction, State, StateError, Visitor};
use weir_runtime::*;
use weir_types::{Header, Offset, Partition, Record};

/// A fault in the protocol, put there to show that the simulation would find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// The log reports a commit before making it, so the store is written first.
    StoreBeforeCommit,
    /// Every writer gets an id of its own, so none fences another.
    NoFencing,
}

type Interlude = Box<dyn FnOnce() + Send>;

pub struct Process {
    log: MemoryLog,
    dice: Mutex<fastrand::Rng>,
    bug: Option<Bug>,
    /// Shared by all processes, and cleared when they should be left to finish.
    stormy: Arc<AtomicBool>,
    dead: AtomicBool,
    /// What others do while this process is frozen, at some step to come.
    interlude: Mutex<Option<Interlude>>,
}

impl Process {
    pub fn new(
        log: &MemoryLog,
        seed: u64,
        bug: Option<Bug>,
        stormy: &Arc<AtomicBool>,
    ) -> Arc<Self> {
        Arc::new(Self {
            log: log.clone(),
            dice: Mutex::new(fastrand::Rng::with_seed(seed)),
            bug,
            stormy: stormy.clone(),
            dead: AtomicBool::new(false),
            interlude: Mutex::default(),
        })
    }

    pub fn is_dead(&self) -> bool {
        self.dead.load(Ordering::Relaxed)
    }

    pub fn freeze_for(&self, interlude: impl FnOnce() + Send + 'static) {
        *self.interlude.lock() = Some(Box::new(interlude));
    }

    fn chance(&self, one_in: u32) -> bool {
        self.stormy.load(Ordering::Relaxed) && self.dice.lock().u32(..one_in) == 0
    }

    /// A step at which, one time in so many, the process dies or its request fails.
    fn step(&self, one_in: u32) -> Result<(), LogError> {
        let interlude = self.interlude.lock().take_if(|_| self.chance(8));
        interlude.into_iter().for_each(|interlude| interlude());
        self.dead.fetch_or(self.chance(one_in), Ordering::Relaxed);
        if self.is_dead() || self.chance(one_in) {
            return Err(LogError::Unavailable("a simulated fault".to_owned()));
        }
        Ok(())
    }
}

/// Something that a process uses.
pub struct Faulty<T>(pub Arc<Process>, pub T);

impl Log for Faulty<()> {
    fn topic(&self, name: &str) -> Result<Option<TopicInfo>, LogError> {
        self.0.step(400).and_then(|()| self.0.log.topic(name))
    }

    fn create_topic(&self, spec: &TopicSpec) -> Result<(), LogError> {
        self.0.step(100).and_then(|()| self.0.log.create_topic(spec))
    }

    fn delete_topic(&self, name: &str) -> Result<(), LogError> {
        self.0.step(20).and_then(|()| self.0.log.delete_topic(name))
    }

    fn delete_group(&self, group: &str) -> Result<(), LogError> {
        self.0.log.delete_group(group)
    }

    fn group_members(&self, group: &str) -> Result<usize, LogError> {
        self.0.log.group_members(group)
    }

    fn tombstone_retention(&self, topic: &str) -> Result<Option<i64>, LogError> {
        self.0.log.tombstone_retention(topic)
    }

    fn offsets(&self, topic: &str, count: u32, at: Position<'_>) -> Result<Vec<Offset>, LogError> {
        self.0.step(400).and_then(|()| self.0.log.offsets(topic, count, at))
    }

    fn append(&self, topic: &str, to: Partition, record: Record<'_>) -> Result<Offset, LogError> {
        self.0.log.append(topic, to, record)
    }

    fn purge(&self, places: &[Place]) {
        if self.0.step(100).is_ok() {
            self.0.log.purge(places);
        }
    }

    fn mirror(&self, _: &str, _: &[Place]) {}

    fn reader(&self, buffer: usize) -> Result<Box<dyn Reader>, LogError> {
        Ok(Box::new(Faulty(self.0.clone(), self.0.log.reader(buffer)?)))
    }

    fn writer(&self, id: &str, buffer: usize) -> Result<Box<dyn Writer>, LogError> {
        self.0.step(30)?;
        let id = match self.0.bug {
            Some(Bug::NoFencing) if !id.ends_with("operator") => {
                format!("{id}-{}", self.0.dice.lock().u64(..))
            }
            _ => id.to_owned(),
        };
        let writer = self.0.log.writer(&id, buffer)?;
        let process = self.0.clone();
        Ok(Box::new(FaultyWriter { process, writer, id, owes_commit: false }))
    }
}

impl Reader for Faulty<Box<dyn Reader>> {
    fn open(
        &mut self,
        topic: &str,
        at: Partition,
        from: Offset,
    ) -> Result<Box<dyn Cursor>, LogError> {
        let cursor = Trickle {
            cursor: self.1.open(topic, at, from)?,
            whole: Fetched::default(),
            given: 0..0,
        };
        Ok(Box::new(Faulty(self.0.clone(), cursor)))
    }

    fn wait(&mut self, _: std::time::Duration) {}
}

/// Gives a batch out in pieces of any size, so that partitions are read at uneven speeds.
struct Trickle {
    cursor: Box<dyn Cursor>,
    whole: Fetched,
    given: std::ops::Range<usize>,
}

impl Cursor for Faulty<Trickle> {
    fn fetch(&mut self) -> Result<Fetched, LogError> {
        self.0.step(2_000)?;
        let Trickle { cursor, whole, given } = &mut self.1;
        if given.end == whole.records {
            (*whole, *given) = (cursor.fetch()?, 0..0);
        }
        let most = if self.0.chance(1) { self.0.dice.lock().usize(..6) } else { whole.records };
        *given = given.end..whole.records.min(given.end + most);
        let caught_up = whole.caught_up.filter(|_| given.end == whole.records);
        Ok(Fetched { records: given.len(), caught_up, end: whole.end })
    }

    fn record(&self, index: usize) -> Record<'_> {
        self.1.cursor.record(self.1.given.start + index)
    }

    fn headers(&self, index: usize) -> Vec<Header> {
        self.1.cursor.headers(self.1.given.start + index)
    }
}

struct FaultyWriter {
    process: Arc<Process>,
    writer: Box<dyn Writer>,
    id: String,
    owes_commit: bool,
}

impl FaultyWriter {
    fn settle(&mut self) -> Result<(), LogError> {
        if std::mem::take(&mut self.owes_commit) {
            self.process.step(10)?;
            self.writer.commit()?;
        }
        Ok(())
    }
}

impl Writer for FaultyWriter {
    fn destination(&mut self, topic: &str) -> Result<Destination, LogError> {
        self.writer.destination(topic)
    }

    fn send(&mut self, to: Destination, partition: Partition, record: Record<'_>) {
        self.process.dead.fetch_or(self.process.chance(300), Ordering::Relaxed);
        if !self.process.is_dead() {
            self.writer.send(to, partition, record);
        }
    }

    fn poll(&mut self) -> Result<(), LogError> {
        self.settle().and_then(|()| self.writer.poll())
    }

    fn commit(&mut self) -> Result<(), LogError> {
        self.process.step(25)?;
        if self.process.bug == Some(Bug::StoreBeforeCommit) && !self.id.ends_with("operator") {
            self.owes_commit = true;
            return Ok(());
        }
        self.writer.commit()?;
        // The commit has happened, but the process may never hear of it.
        self.process.step(25)
    }

    fn written(&self, to: Destination, partition: Partition) -> Option<Offset> {
        self.writer.written(to, partition)
    }
}

/// With no fencing, only the broker's timeout ends a dead writer's transaction.
impl Drop for FaultyWriter {
    fn drop(&mut self) {
        if self.process.bug == Some(Bug::NoFencing) && !self.id.ends_with("operator") {
            self.process.log.writer(&self.id, 0).unwrap();
        }
    }
}

impl Faulty<Arc<MemoryStore>> {
    fn survives(&self) -> Result<(), StateError> {
        self.0.dead.fetch_or(self.0.chance(25), Ordering::Relaxed);
        if self.0.is_dead() { Err(StateError("the process is dead".to_owned())) } else { Ok(()) }
    }
}

impl State for Faulty<Arc<MemoryStore>> {
    fn get(&self, key: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), StateError> {
        self.1.get(key, found)
    }

    fn scan(
        &self,
        from: &[u8],
        to: Option<&[u8]>,
        direction: Direction,
        visit: Visitor<'_>,
    ) -> Result<(), StateError> {
        self.1.scan(from, to, direction, visit)
    }
}

impl Store for Faulty<Arc<MemoryStore>> {
    fn write(&self, batch: &mut Batch) -> Result<(), StateError> {
        self.survives().and_then(|()| self.1.write(batch)).and_then(|()| self.survives())
    }

    fn clear(&self, from: &[u8], to: &[u8]) -> Result<(), StateError> {
        self.survives().and_then(|()| self.1.clear(from, to))
    }
}
