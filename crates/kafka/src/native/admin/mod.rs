//! Administrative requests, each about one topic or group.

mod offsets;
mod topics;

use std::collections::{BTreeSet, VecDeque};
use std::ffi::c_int;
use std::ptr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::bindings as sys;
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::LogError;

use super::client::{Client, Setup};
use super::{Owned, slice, text};
use crate::error::Call;

pub const TIMEOUT: Duration = Duration::from_secs(10);
/// librdkafka 2.16 frees a request to a group's coordinator twice, if it times out and the
/// coordinator is found afterwards. So these get the longest timeout that there is, and a client
/// that has waited [`TIMEOUT`] for one is replaced.
const GROUP_TIMEOUT: Duration = Duration::from_secs(3600);

type Options = sys::rd_kafka_AdminOptions_t;
type Reply = Owned<sys::rd_kafka_event_t>;

/// Calls the library with a client, options, and the queue for the reply.
trait Request: FnOnce(*mut sys::rd_kafka_t, *mut Options, *mut sys::rd_kafka_queue_t) {}

impl<T: FnOnce(*mut sys::rd_kafka_t, *mut Options, *mut sys::rd_kafka_queue_t)> Request for T {}

pub struct Admin {
    /// Takes the replies that nobody waits for.
    unawaited: Owned<sys::rd_kafka_queue_t>,
    owed: Mutex<Owed>,
    client: Client<()>,
}

/// What is known of the requests that nobody waits for.
#[derive(Default)]
struct Owed {
    /// When each that has no reply yet was sent.
    sent_at: VecDeque<Instant>,
    /// The refusals that have been logged.
    logged: BTreeSet<String>,
}

impl Admin {
    pub fn new(setup: &Setup) -> Result<Self, LogError> {
        let client = Client::new(setup, sys::rd_kafka_type_t::RD_KAFKA_PRODUCER, (), |_| {})?;
        Ok(Self { unawaited: queue(&client), owed: Mutex::default(), client })
    }

    /// Takes the replies that have come, and says whether a new client would do better.
    pub fn is_spent(&self) -> bool {
        let mut owed = self.owed.lock();
        while let Some(reply) = next(&self.unawaited, 0) {
            owed.sent_at.pop_front();
            // Other failures pass by themselves.
            if let Err(LogError::Refused(reason)) = offsets::outcome(&reply)
                && owed.logged.insert(reason.clone())
            {
                tracing::warn!("Kafka refused: {reason}");
            }
        }
        self.client.is_refused() || owed.sent_at.front().is_some_and(|at| at.elapsed() > TIMEOUT)
    }

    /// Sends a request with `send`, and waits for the event that holds its reply.
    fn request(
        &self,
        operation: sys::rd_kafka_admin_op_t,
        call: Call<'_>,
        send: impl Request,
    ) -> Result<Reply, LogError> {
        let queue = queue(&self.client);
        self.send(operation, call, &queue, send);
        // The library's own account of a timeout comes first, and says more.
        let reply = self.client.wait(TIMEOUT + TIMEOUT / 10, |millis| next(&queue, millis));
        let reply = reply.ok_or_else(|| call.failed(Code::OperationTimedOut, ""));
        // SAFETY: the reply lives.
        let reply = reply.and_then(|reply| unsafe {
            let detail = text(sys::rd_kafka_event_error_string(reply.get()));
            call.check(sys::rd_kafka_event_error(reply.get()).into(), &detail).map(|()| reply)
        });
        reply.map_err(|error| self.client.explain(error))
    }

    /// Sends a request with `send`, and does not wait.
    fn post(&self, operation: sys::rd_kafka_admin_op_t, call: Call<'_>, send: impl Request) {
        self.owed.lock().sent_at.push_back(Instant::now());
        self.send(operation, call, &self.unawaited, send);
    }

    fn send(
        &self,
        operation: sys::rd_kafka_admin_op_t,
        call: Call<'_>,
        reply_to: &Owned<sys::rd_kafka_queue_t>,
        send: impl Request,
    ) {
        let timeout = if call.is_about_group() { GROUP_TIMEOUT } else { TIMEOUT };
        let (handle, millis) = (self.client.handle.get(), timeout.as_millis() as c_int);
        // SAFETY: the handle lives, and the options are ours. An event may outlive its queue, and
        // a request that is given up on holds a reference of its own to the queue.
        unsafe {
            let options = sys::rd_kafka_AdminOptions_new(handle, operation);
            let options = Owned::made(options, sys::rd_kafka_AdminOptions_destroy);
            sys::rd_kafka_AdminOptions_set_request_timeout(
                options.get(),
                millis,
                ptr::null_mut(),
                0,
            );
            send(handle, options.get(), reply_to.get());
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
