//! Administrative requests, each about one topic or group.

mod offsets;
mod topics;

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::ptr;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::bindings as sys;
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::LogError;

use super::client::{Client, Setup};
use super::{Owned, slice, text};
use crate::error::Call;

pub const TIMEOUT: Duration = Duration::from_secs(10);

type Reply = Owned<sys::rd_kafka_event_t>;

pub struct Admin {
    /// Takes the replies that nobody waits for.
    unawaited: Owned<sys::rd_kafka_queue_t>,
    /// The refusals in those replies that have been logged.
    logged: Mutex<BTreeSet<String>>,
    client: Client<()>,
}

impl Admin {
    pub fn new(setup: &Setup) -> Result<Self, LogError> {
        let client = Client::new(setup, sys::rd_kafka_type_t::RD_KAFKA_PRODUCER, (), |_| {})?;
        Ok(Self { unawaited: queue(&client), logged: Mutex::default(), client })
    }

    pub fn is_refused(&self) -> bool {
        self.client.is_refused()
    }

    /// Sends a request with `send`, and waits for the event that holds its reply.
    fn request(
        &self,
        operation: sys::rd_kafka_admin_op_t,
        call: Call<'_>,
        send: impl FnOnce(
            *mut sys::rd_kafka_t,
            *mut sys::rd_kafka_AdminOptions_t,
            *mut sys::rd_kafka_queue_t,
        ),
    ) -> Result<Reply, LogError> {
        self.log_refusals();
        let (handle, millis) = (self.client.handle.get(), TIMEOUT.as_millis() as c_int);
        let queue = queue(&self.client);
        // SAFETY: the handle lives, and each object is ours. An event may outlive its queue, and a
        // request that is given up on holds a reference of its own to the queue.
        unsafe {
            let options = sys::rd_kafka_AdminOptions_new(handle, operation);
            let options = Owned::made(options, sys::rd_kafka_AdminOptions_destroy);
            sys::rd_kafka_AdminOptions_set_request_timeout(
                options.get(),
                millis,
                ptr::null_mut(),
                0,
            );
            send(handle, options.get(), queue.get());
            let reply = self.client.wait(2 * TIMEOUT, |millis| next(&queue, millis));
            let reply = reply.ok_or_else(|| call.failed(Code::OperationTimedOut, ""));
            let reply = reply.and_then(|reply| {
                let detail = text(sys::rd_kafka_event_error_string(reply.get()));
                call.check(sys::rd_kafka_event_error(reply.get()).into(), &detail).map(|()| reply)
            });
            reply.map_err(|error| self.client.explain(error))
        }
    }

    /// Says once what each unawaited request was refused for. Other failures pass by themselves.
    fn log_refusals(&self) {
        while let Some(reply) = next(&self.unawaited, 0) {
            if let Err(LogError::Refused(reason)) = offsets::outcome(&reply)
                && self.logged.lock().insert(reason.clone())
            {
                tracing::warn!("Kafka refused: {reason}");
            }
        }
    }
}

fn queue(client: &Client<()>) -> Owned<sys::rd_kafka_queue_t> {
    // SAFETY: the handle lives, and the queue is ours.
    unsafe {
        Owned::made(sys::rd_kafka_queue_new(client.handle.get()), sys::rd_kafka_queue_destroy)
    }
}

fn next(queue: &Owned<sys::rd_kafka_queue_t>, millis: c_int) -> Option<Reply> {
    // SAFETY: the queue lives, and the event is ours.
    unsafe {
        Owned::new(sys::rd_kafka_queue_poll(queue.get(), millis), sys::rd_kafka_event_destroy)
    }
}

/// The result in a reply about one thing. It lives as long as the reply.
///
/// # Safety
/// `results` is the function that lists the results of this kind of reply.
unsafe fn only<T>(
    reply: &Reply,
    results: unsafe extern "C" fn(*const sys::rd_kafka_event_t, *mut usize) -> *mut *const T,
    call: Call<'_>,
) -> Result<*const T, LogError> {
    let mut count = 0;
    // SAFETY: the caller's promise.
    match unsafe { slice(results(reply.get(), &mut count), count) } {
        Some(&[result]) => Ok(result),
        _ => Err(call.failed(Code::BadMessage, "")),
    }
}
