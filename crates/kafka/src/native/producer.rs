//! Writes in transactions, without looking a topic up by name for each record.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::bindings as sys;
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::{Destination, LogError, Writer};
use weir_types::{Offset, Partition, Record};

use super::client::{Client, Setup};
use super::deliveries::{Amount, Deliveries, on_delivery};
use super::{Owned, message, take, text};
use crate::error::{Action, Call};

/// Shorter than the transaction's timeout, so that an outage is not mistaken for being fenced.
const TIMEOUT_MS: c_int = 20_000;
const ABORT_TIMEOUT_MS: c_int = 1_000;
/// How long a full batch is waited for, before all that is held is sent regardless.
const DELIVERY_MS: c_int = 200;
/// After a commit the brokers have two more writes to make. A transaction that begins before them
/// is refused, and librdkafka then waits 20 ms.
const PAUSE: Duration = Duration::from_millis(10);
/// Delivered records are freed this often, so that their memory is reused while it is in the cache.
const SENDS_PER_POLL: u64 = 1_024;

pub struct Producer {
    topics: Vec<(String, Owned<sys::rd_kafka_topic_t>)>,
    client: Client<Mutex<Deliveries>>,
    id: String,
    /// What librdkafka sends at once.
    batch: Amount,
    in_transaction: bool,
    /// When the brokers are likely to have finished with the last transaction.
    settled_at: Instant,
    sends: u64,
    failure: Option<LogError>,
}

impl Producer {
    pub fn new(setup: &Setup, id: &str) -> Result<Self, LogError> {
        let kind = sys::rd_kafka_type_t::RD_KAFKA_PRODUCER;
        // SAFETY: the callback reads the opaque pointer as this client's `Callbacks`.
        let report = |conf| unsafe { sys::rd_kafka_conf_set_dr_msg_cb(conf, Some(on_delivery)) };
        let client = Client::new(setup, kind, Mutex::default(), report)?;
        // `Client::new` has refused a value that is no number.
        let number =
            |name| setup.config.get(name).and_then(|it| it.parse().ok()).unwrap_or(usize::MAX);
        let batch = Amount { records: number("batch.num.messages"), bytes: number("batch.size") };
        let id = id.to_owned();
        let producer = Self {
            topics: Vec::new(),
            client,
            id,
            batch,
            in_transaction: false,
            settled_at: Instant::now(),
            sends: 0,
            failure: None,
        };
        let mut outcome = Ok(());
        // A call that times out is resumed by the next.
        producer.client.wait(Duration::from_millis(TIMEOUT_MS as u64), |millis| {
            // SAFETY: the handle lives, and the error is ours.
            unsafe {
                let error = sys::rd_kafka_init_transactions(producer.handle(), millis);
                let is_final = sys::rd_kafka_error_is_retriable(error) == 0;
                outcome = producer.transact(error);
                is_final.then_some(())
            }
        });
        outcome.map(|()| producer)
    }

    fn call(&self) -> Call<'_> {
        Call(Action::Transact, &self.id)
    }

    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.client.handle.get()
    }

    /// Takes the outcome of a transactional call. A record's failure says more than its own.
    ///
    /// # Safety
    /// `error` is null, or the caller owns it.
    unsafe fn transact(&self, error: *mut sys::rd_kafka_error_t) -> Result<(), LogError> {
        // SAFETY: the caller's promise.
        let outcome = unsafe { self.outcome(error) };
        outcome.map_err(|error| self.known_failure().unwrap_or_else(|| self.client.explain(error)))
    }

    /// # Safety
    /// `error` is null, or the caller owns it.
    unsafe fn outcome(&self, error: *mut sys::rd_kafka_error_t) -> Result<(), LogError> {
        // SAFETY: the caller's promise.
        let (code, outcome) =
            unsafe { (Code::from(sys::rd_kafka_error_code(error)), take(error, self.call())) };
        if code != Code::TopicAuthorizationFailed {
            return outcome;
        }
        // The error does not say which.
        let topics: Vec<_> = self.topics.iter().map(|(name, _)| name.as_str()).collect();
        Err(Call(Action::Write, &topics.join("`, `")).failed(code, ""))
    }

    fn known_failure(&self) -> Option<LogError> {
        let mut reason = [0; 512];
        // SAFETY: the handle lives, and the buffer's length is given.
        let fatal =
            unsafe { sys::rd_kafka_fatal_error(self.handle(), reason.as_mut_ptr(), reason.len()) };
        if Code::from(fatal) != Code::NoError {
            // SAFETY: librdkafka ended the text with a NUL.
            let reason = unsafe { text(reason.as_ptr()) };
            return Some(self.call().failed(fatal.into(), &reason));
        }
        let (to, code) = self.client.callbacks.own.lock().failure?;
        Some(self.send_failure(to, code))
    }

    fn send_failure(&self, to: Destination, code: Code) -> LogError {
        if matches!(code, Code::State | Code::PurgeQueue | Code::PurgeInflight) {
            // The transaction has failed, and every call that needs another state says why.
            // SAFETY: the handle lives, and the error is ours.
            let begun = unsafe { self.outcome(sys::rd_kafka_begin_transaction(self.handle())) };
            if let Err(cause) = begun {
                return self.client.explain(cause);
            }
        }
        self.client.explain(Call(Action::Write, &self.topics[to.0].0).failed(code, ""))
    }

    fn begin(&mut self) -> Result<(), LogError> {
        if !self.in_transaction {
            std::thread::sleep(self.settled_at.saturating_duration_since(Instant::now()));
            // SAFETY: the handle lives, and the error is ours.
            unsafe { self.transact(sys::rd_kafka_begin_transaction(self.handle()))? };
            self.in_transaction = true;
        }
        Ok(())
    }

    #[inline]
    fn produce(
        &mut self,
        to: Destination,
        partition: Partition,
        record: Record<'_>,
    ) -> Result<(), LogError> {
        self.begin()?;
        let mut is_flushed = false;
        loop {
            let topic = &self.topics[to.0].1;
            let opaque = std::ptr::without_provenance_mut(to.0);
            match message::queue(&self.client, topic, partition, record, opaque) {
                Ok(()) => break,
                // It does not fit an empty buffer.
                Err(Code::QueueFull) if is_flushed => {
                    return Err(self.send_failure(to, Code::MessageSizeTooLarge));
                }
                Err(Code::QueueFull) if self.deliver_a_batch() => {}
                Err(Code::QueueFull) => {
                    // SAFETY: the handle lives.
                    match Code::from(unsafe { sys::rd_kafka_flush(self.handle(), TIMEOUT_MS) }) {
                        Code::NoError => is_flushed = true,
                        code => return Err(self.send_failure(to, code)),
                    }
                }
                Err(code) => {
                    return Err(self
                        .known_failure()
                        .unwrap_or_else(|| self.send_failure(to, code)));
                }
            }
        }
        let bytes = [record.key, record.value].into_iter().flatten().map(<[u8]>::len).sum();
        self.client.callbacks.own.lock().expect(to, partition, bytes);
        Ok(())
    }

    /// Waits for deliveries, if a full batch is on its way, and says whether there were any.
    ///
    /// It comes before each flush. librdkafka sends a partition one batch at a time, and spins
    /// for as long as another is due behind it. All are due in a flush.
    fn deliver_a_batch(&self) -> bool {
        let deliveries = self.client.callbacks.own.lock();
        let is_coming = deliveries.failure.is_none() && deliveries.fill(self.batch);
        drop(deliveries);
        // SAFETY: the handle lives.
        is_coming && unsafe { sys::rd_kafka_poll(self.handle(), DELIVERY_MS) } > 0
    }
}

impl Writer for Producer {
    fn destination(&mut self, topic: &str) -> Result<Destination, LogError> {
        if let Some(known) = self.topics.iter().position(|(name, _)| name == topic) {
            return Ok(Destination(known));
        }
        self.topics.push((topic.to_owned(), self.client.topic(topic)?));
        self.client.callbacks.own.lock().add_destination();
        Ok(Destination(self.topics.len() - 1))
    }

    fn send(&mut self, to: Destination, partition: Partition, record: Record<'_>) {
        if self.failure.is_none() {
            self.failure = self.produce(to, partition, record).err();
        }
        self.sends += 1;
        if self.sends.is_multiple_of(SENDS_PER_POLL) {
            self.failure = self.poll().err();
        }
    }

    fn poll(&mut self) -> Result<(), LogError> {
        // SAFETY: the handle lives.
        unsafe { sys::rd_kafka_poll(self.handle(), 0) };
        self.failure.clone().or_else(|| self.known_failure()).map_or(Ok(()), Err)
    }

    fn commit(&mut self) -> Result<(), LogError> {
        while self.deliver_a_batch() {}
        self.poll()?;
        self.begin()?;
        // It flushes first, serving delivery reports as they come.
        // SAFETY: the handle lives, and the error is ours.
        unsafe { self.transact(sys::rd_kafka_commit_transaction(self.handle(), TIMEOUT_MS))? };
        self.in_transaction = false;
        self.settled_at = Instant::now() + PAUSE;
        Ok(())
    }

    fn written(&self, to: Destination, partition: Partition) -> Option<Offset> {
        self.client.callbacks.own.lock().written(to, partition)
    }
}

/// An open transaction would hold up every reader of its topics until it timed out.
impl Drop for Producer {
    fn drop(&mut self) {
        if self.in_transaction {
            // SAFETY: the handle lives, and the error is ours.
            let _ = unsafe {
                self.transact(sys::rd_kafka_abort_transaction(self.handle(), ABORT_TIMEOUT_MS))
            };
        }
        let everything = sys::RD_KAFKA_PURGE_F_QUEUE | sys::RD_KAFKA_PURGE_F_INFLIGHT;
        // SAFETY: the handle lives.
        unsafe {
            sys::rd_kafka_purge(self.handle(), everything | sys::RD_KAFKA_PURGE_F_NON_BLOCKING);
            sys::rd_kafka_poll(self.handle(), 0);
        }
    }
}
