//! Reads partitions in batches, each from a queue of its own, with no consumer group.

use std::collections::BTreeSet;
use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rdkafka::bindings as sys;
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::{Cursor, Fetched, Load, LogError, Reader};
use weir_types::{Header, Offset, Partition, Record, Timestamp};

use super::client::{Client, Setup};
use super::{Owned, c_text, slice, text};
use crate::error::{Action, Call};

/// Few enough that a batch is still in the processor's cache when it is freed.
const BATCH: usize = 512;
/// Roughly the memory that librdkafka spends on a small record that it holds.
pub const MESSAGE_COST: usize = 512;
/// What a cursor may hold beyond twice its buffer, and still be light.
const LEEWAY: usize = 256 << 10;

pub struct Consumer {
    setup: Setup,
    /// What each cursor is meant to fetch ahead, in bytes.
    buffer: usize,
    /// A client reads a partition into one queue, so a second cursor on it needs another client.
    /// Each is listed with the partitions that it has opened.
    clients: Vec<(Arc<Handle>, Partitions)>,
    doorbell: Arc<Doorbell>,
}

type Handle = Client<Arc<Doorbell>>;
type Partitions = BTreeSet<(String, Partition)>;

/// Rung when a queue stops being empty.
#[derive(Default)]
struct Doorbell {
    rung: Mutex<bool>,
    ringing: Condvar,
}

impl Consumer {
    pub fn new(setup: Setup, buffer: usize) -> Self {
        Self { setup, buffer, clients: Vec::new(), doorbell: Arc::default() }
    }

    fn client_for(&mut self, topic: &str, partition: Partition) -> Result<Arc<Handle>, LogError> {
        for (client, opened) in &mut self.clients {
            if opened.insert((topic.to_owned(), partition)) {
                return Ok(client.clone());
            }
        }
        let kind = sys::rd_kafka_type_t::RD_KAFKA_CONSUMER;
        let client = Client::new(&self.setup, kind, self.doorbell.clone(), |_| {})?;
        self.clients.push((Arc::new(client), BTreeSet::new()));
        self.client_for(topic, partition)
    }
}

unsafe extern "C" fn ring(_: *mut sys::rd_kafka_t, doorbell: *mut c_void) {
    // SAFETY: `open` passed the client's doorbell, which outlives its queues.
    let doorbell = unsafe { &*doorbell.cast::<Doorbell>() };
    *doorbell.rung.lock() = true;
    doorbell.ringing.notify_one();
}

impl Reader for Consumer {
    fn open(
        &mut self,
        name: &str,
        partition: Partition,
        from: Offset,
    ) -> Result<Box<dyn Cursor>, LogError> {
        let client = self.client_for(name, partition)?;
        let (topic, name, partition) = (client.topic(name)?, c_text(name)?, partition.0 as i32);
        let doorbell = Arc::as_ptr(&client.callbacks.own).cast_mut().cast();
        // SAFETY: the cursor keeps the client, topic and queue until it has stopped the partition.
        let queue = unsafe {
            let queue = sys::rd_kafka_queue_new(client.handle.get());
            let queue = Owned::made(queue, sys::rd_kafka_queue_destroy);
            sys::rd_kafka_queue_cb_event_enable(queue.get(), Some(ring), doorbell);
            queue
        };
        Ok(Box::new(PartitionCursor {
            batch: Vec::new(),
            queue,
            topic,
            client,
            name,
            partition,
            end: None,
            state: State::Stopped { next: from },
            most_light: 2 * self.buffer + LEEWAY,
        }))
    }

    fn wait(&mut self, timeout: Duration) {
        let doorbell = &self.doorbell;
        let mut rung = doorbell.rung.lock();
        if !*rung {
            doorbell.ringing.wait_for(&mut rung, timeout);
        }
        *rung = false;
    }
}

struct PartitionCursor {
    batch: Vec<Owned<sys::rd_kafka_message_t>>,
    queue: Owned<sys::rd_kafka_queue_t>,
    topic: Owned<sys::rd_kafka_topic_t>,
    client: Arc<Handle>,
    name: CString,
    partition: i32,
    end: Option<Offset>,
    state: State,
    /// The most bytes that it holds while it is light.
    most_light: usize,
}

#[derive(Clone, Copy)]
enum State {
    /// It starts with the next fetch.
    Stopped {
        next: Offset,
    },
    Asked,
    /// With the mean size of the last batch's records.
    Answered {
        record_bytes: usize,
    },
}

impl PartitionCursor {
    fn start(&mut self, from: Offset) -> Result<(), LogError> {
        let (topic, queue) = (self.topic.get(), self.queue.get());
        // SAFETY: the topic and queue live until the partition has been stopped.
        unsafe {
            if sys::rd_kafka_consume_start_queue(topic, self.partition, from.0, queue) != 0 {
                return Err(self.failed(sys::rd_kafka_last_error().into(), ""));
            }
        }
        self.state = State::Asked;
        Ok(())
    }

    fn failed(&self, code: Code, detail: &str) -> LogError {
        Call(Action::Read, &self.name.to_string_lossy()).failed(code, detail)
    }

    /// The high watermark in the last fetch's reply.
    fn high_watermark(&self) -> Option<Offset> {
        let (mut low, mut high) = (-1, -1);
        let (handle, name) = (self.client.handle.get(), self.name.as_ptr());
        // SAFETY: all arguments live through the call, which only reads a cache.
        unsafe {
            sys::rd_kafka_get_watermark_offsets(handle, name, self.partition, &mut low, &mut high)
        };
        (high >= 0).then_some(Offset(high))
    }
}

impl Cursor for PartitionCursor {
    fn fetch(&mut self) -> Result<Fetched, LogError> {
        if let State::Stopped { next } = self.state {
            self.start(next)?;
        }
        self.batch.clear();
        let mut messages = [ptr::null_mut(); BATCH];
        // SAFETY: the array has room for as many messages as are asked for.
        let count = unsafe {
            sys::rd_kafka_consume_batch_queue(self.queue.get(), 0, messages.as_mut_ptr(), BATCH)
        };
        let (mut caught_up, mut failure, mut bytes) = (None, None, 0);
        for &message in &messages[..count.max(0) as usize] {
            // SAFETY: each message is now ours, and is read before it is dropped.
            unsafe {
                let owned = Owned::new(message, sys::rd_kafka_message_destroy);
                match Code::from((*message).err) {
                    Code::NoError => {
                        caught_up = None;
                        bytes += (*message).key_len + (*message).len;
                        self.batch.extend(owned);
                    }
                    Code::PartitionEOF => caught_up = Some(Offset((*message).offset)),
                    code => {
                        let detail = text(sys::rd_kafka_message_errstr(message));
                        failure.get_or_insert(self.failed(code, &detail));
                    }
                }
            }
        }
        if let Some(failure) = failure {
            return Err(failure);
        }
        if count > 0 {
            self.end = self.high_watermark();
            self.state = State::Answered { record_bytes: bytes / count as usize };
        } else if self.client.is_refused() {
            // It would go on trying the credentials that it was made with.
            return Err(self.client.explain(self.failed(Code::AllBrokersDown, "")));
        }
        // librdkafka tells of the end only after another fetch, which waits for records.
        let next = self.batch.len().checked_sub(1).map(|last| self.record(last).offset.next());
        let caught_up = caught_up.or(next.filter(|&next| Some(next) == self.end));
        Ok(Fetched { records: self.batch.len(), caught_up, end: self.end })
    }

    #[inline]
    fn record(&self, index: usize) -> Record<'_> {
        // SAFETY: the message, and the buffer that it points into, live until the next fetch.
        unsafe {
            let message = &*self.batch[index].get();
            Record {
                key: slice(message.key.cast(), message.key_len),
                value: slice(message.payload.cast(), message.len),
                timestamp: Timestamp(sys::rd_kafka_message_timestamp(message, ptr::null_mut())),
                offset: Offset(message.offset),
                headers: &[],
            }
        }
    }

    fn headers(&self, index: usize) -> Vec<Header> {
        let (mut all, mut headers) = (ptr::null_mut(), Vec::new());
        let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
        let is_ok = |code| Code::from(code) == Code::NoError;
        // SAFETY: the headers belong to the message, and are copied while it lives.
        unsafe {
            if is_ok(sys::rd_kafka_message_headers(self.batch[index].get(), &mut all)) {
                while is_ok(sys::rd_kafka_header_get_all(
                    all,
                    headers.len(),
                    &mut name,
                    &mut value,
                    &mut size,
                )) {
                    let value = slice(value.cast::<u8>(), size).map(Vec::from);
                    headers.push(Header { key: text(name), value });
                }
            }
        }
        headers
    }

    fn load(&self) -> Load {
        let State::Answered { record_bytes } = self.state else { return Load::Unknown };
        // SAFETY: the queue lives.
        let held = self.batch.len() + unsafe { sys::rd_kafka_queue_length(self.queue.get()) };
        if held * (record_bytes + MESSAGE_COST) > self.most_light {
            Load::Heavy
        } else {
            Load::Light
        }
    }

    fn release(&mut self, next: Offset) {
        self.batch.clear();
        if let State::Stopped { .. } = std::mem::replace(&mut self.state, State::Stopped { next }) {
            return;
        }
        // SAFETY: `start` started this partition on this topic, and each message is ours.
        unsafe {
            sys::rd_kafka_consume_stop(self.topic.get(), self.partition);
            // What is in the queue is now out of date, and taking from it frees all such.
            let next = || sys::rd_kafka_consume_queue(self.queue.get(), 0);
            while Owned::new(next(), sys::rd_kafka_message_destroy).is_some() {}
        }
    }
}

impl Drop for PartitionCursor {
    fn drop(&mut self) {
        self.release(Offset(0));
    }
}
