//! Writes in transactions, without looking a topic up by name for each record.

use std::ffi::{c_int, c_void};
use std::ptr;

use parking_lot::Mutex;
use rdkafka::ClientConfig;
use rdkafka::bindings::{self as sys, rd_kafka_vtype_t::*, rd_kafka_vu_s__bindgen_ty_1 as Field};
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::{Destination, LogError, Writer};
use weir_types::{Header, Offset, Partition, Record};

use super::{Callbacks, Client, Owned, check, text};
use crate::error::{classify, is_too_large};
use crate::log::wire_timestamp;

/// Shorter than the transaction's timeout, so that an outage is not mistaken for being fenced.
const TIMEOUT_MS: c_int = 20_000;
const ABORT_TIMEOUT_MS: c_int = 1_000;

pub struct Producer {
    topics: Vec<(String, Owned<sys::rd_kafka_topic_t>)>,
    client: Client<Mutex<Deliveries>>,
    id: String,
    in_transaction: bool,
    failure: Option<LogError>,
}

#[derive(Default)]
struct Deliveries {
    /// By destination and partition, the offset after the last record delivered.
    written: Vec<Vec<Option<Offset>>>,
    /// The first failure. It aborts the transaction, which fails the records after it.
    failure: Option<(Destination, Code)>,
}

unsafe extern "C" fn on_delivery(
    _: *mut sys::rd_kafka_t,
    message: *const sys::rd_kafka_message_t,
    callbacks: *mut c_void,
) {
    // SAFETY: librdkafka passes a live message, and the opaque pointer that `Client::new` set.
    let (message, callbacks) =
        unsafe { (&*message, &*callbacks.cast::<Callbacks<Mutex<Deliveries>>>()) };
    let (mut deliveries, to) = (callbacks.own.lock(), message._private.addr());
    match Code::from(message.err) {
        // A duplicate that the broker has acknowledged can come without its offset.
        Code::NoError if message.offset < 0 => {}
        Code::NoError => {
            let (written, partition) = (&mut deliveries.written[to], message.partition as usize);
            if written.len() <= partition {
                written.resize(partition + 1, None);
            }
            written[partition] = Some(Offset(message.offset).next());
        }
        code => drop(deliveries.failure.get_or_insert((Destination(to), code))),
    }
}

impl Producer {
    pub fn new(config: &ClientConfig, id: &str) -> Result<Self, LogError> {
        let kind = sys::rd_kafka_type_t::RD_KAFKA_PRODUCER;
        // SAFETY: the callback reads the opaque pointer as this client's `Callbacks`.
        let report = |conf| unsafe { sys::rd_kafka_conf_set_dr_msg_cb(conf, Some(on_delivery)) };
        let client = Client::new(config, kind, Mutex::default(), report)?;
        let id = id.to_owned();
        let producer =
            Self { topics: Vec::new(), client, id, in_transaction: false, failure: None };
        // SAFETY: the handle lives, and the error is ours.
        unsafe {
            producer.transact(sys::rd_kafka_init_transactions(producer.handle(), TIMEOUT_MS))?
        };
        Ok(producer)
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
        let outcome = unsafe { check(error, &format!("a transaction of `{}`", self.id)) };
        outcome.map_err(|error| self.known_failure().unwrap_or_else(|| self.client.explain(error)))
    }

    fn known_failure(&self) -> Option<LogError> {
        let mut reason = [0; 512];
        // SAFETY: the handle lives, and the buffer's length is given.
        let fatal =
            unsafe { sys::rd_kafka_fatal_error(self.handle(), reason.as_mut_ptr(), reason.len()) };
        if Code::from(fatal) != Code::NoError {
            // SAFETY: librdkafka ended the text with a NUL.
            let reason = unsafe { text(reason.as_ptr()) };
            return Some(classify(
                fatal.into(),
                &format!("a transaction of `{}`", self.id),
                &reason,
            ));
        }
        let (to, code) = self.client.callbacks.own.lock().failure?;
        Some(self.send_failure(to, code))
    }

    fn send_failure(&self, to: Destination, code: Code) -> LogError {
        let topic = self.topics[to.0].0.clone();
        if is_too_large(code) {
            return LogError::TooLarge { topic };
        }
        self.client.explain(classify(code, &format!("writing `{topic}`"), ""))
    }

    fn begin(&mut self) -> Result<(), LogError> {
        if !self.in_transaction {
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
        let field = |vtype, u| sys::rd_kafka_vu_t { vtype, u };
        let bytes = |bytes: Option<&[u8]>| Field {
            mem: sys::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 {
                ptr: bytes.map_or(ptr::null_mut(), |bytes| bytes.as_ptr().cast_mut().cast()),
                size: bytes.map_or(0, <[u8]>::len),
            },
        };
        for _ in 0..2 {
            let headers = native_headers(record.headers);
            let fields = [
                field(RD_KAFKA_VTYPE_RKT, Field { rkt: self.topics[to.0].1.get() }),
                field(RD_KAFKA_VTYPE_PARTITION, Field { i32_: partition.0 as i32 }),
                field(RD_KAFKA_VTYPE_MSGFLAGS, Field { i: sys::RD_KAFKA_MSG_F_COPY }),
                field(RD_KAFKA_VTYPE_KEY, bytes(record.key)),
                field(RD_KAFKA_VTYPE_VALUE, bytes(record.value)),
                field(RD_KAFKA_VTYPE_TIMESTAMP, Field { i64_: wire_timestamp(record.timestamp) }),
                field(RD_KAFKA_VTYPE_OPAQUE, Field { ptr: ptr::without_provenance_mut(to.0) }),
                field(
                    RD_KAFKA_VTYPE_HEADERS,
                    Field { headers: headers.as_ref().map_or(ptr::null_mut(), Owned::get) },
                ),
            ];
            // SAFETY: the key and value are copied, and the headers are taken only on success.
            let code = unsafe {
                let error = sys::rd_kafka_produceva(self.handle(), fields.as_ptr(), fields.len());
                let Some(error) = Owned::new(error, sys::rd_kafka_error_destroy) else {
                    std::mem::forget(headers);
                    return Ok(());
                };
                Code::from(sys::rd_kafka_error_code(error.get()))
            };
            if code != Code::QueueFull {
                return Err(self.known_failure().unwrap_or_else(|| self.send_failure(to, code)));
            }
            // Flushing sends at once what would otherwise linger, and frees the buffer.
            // SAFETY: the handle lives.
            let flushed = Code::from(unsafe { sys::rd_kafka_flush(self.handle(), TIMEOUT_MS) });
            if flushed != Code::NoError {
                return Err(self.send_failure(to, flushed));
            }
        }
        // It did not fit an empty buffer.
        Err(self.send_failure(to, Code::MessageSizeTooLarge))
    }
}

fn native_headers(headers: &[Header]) -> Option<Owned<sys::rd_kafka_headers_t>> {
    if headers.is_empty() {
        return None;
    }
    // SAFETY: the list is ours, and it copies each name and value, whose lengths are given.
    unsafe {
        let all =
            Owned::new(sys::rd_kafka_headers_new(headers.len()), sys::rd_kafka_headers_destroy)?;
        for Header { key, value } in headers {
            let (bytes, size) =
                value.as_ref().map_or((ptr::null(), 0), |it| (it.as_ptr(), it.len()));
            sys::rd_kafka_header_add(
                all.get(),
                key.as_ptr().cast(),
                key.len() as isize,
                bytes.cast(),
                size as isize,
            );
        }
        Some(all)
    }
}

impl Writer for Producer {
    fn destination(&mut self, topic: &str) -> Result<Destination, LogError> {
        if let Some(known) = self.topics.iter().position(|(name, _)| name == topic) {
            return Ok(Destination(known));
        }
        self.topics.push((topic.to_owned(), self.client.topic(topic)?));
        self.client.callbacks.own.lock().written.push(Vec::new());
        Ok(Destination(self.topics.len() - 1))
    }

    fn send(&mut self, to: Destination, partition: Partition, record: Record<'_>) {
        if self.failure.is_none() {
            self.failure = self.produce(to, partition, record).err();
        }
    }

    fn poll(&mut self) -> Result<(), LogError> {
        // SAFETY: the handle lives.
        unsafe { sys::rd_kafka_poll(self.handle(), 0) };
        self.failure.clone().or_else(|| self.known_failure()).map_or(Ok(()), Err)
    }

    fn commit(&mut self) -> Result<(), LogError> {
        self.poll()?;
        self.begin()?;
        // It flushes first, serving delivery reports as they come.
        // SAFETY: the handle lives, and the error is ours.
        unsafe { self.transact(sys::rd_kafka_commit_transaction(self.handle(), TIMEOUT_MS))? };
        self.in_transaction = false;
        Ok(())
    }

    fn written(&self, to: Destination, partition: Partition) -> Option<Offset> {
        *self.client.callbacks.own.lock().written[to.0].get(partition.0 as usize)?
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
