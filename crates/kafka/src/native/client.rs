//! What every kind of client does alike: connects, renews its token, and remembers what went wrong.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use rdkafka::ClientConfig;
use rdkafka::bindings as sys;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::LogError;

use super::{Owned, c_text, text};
use crate::sasl::{Token, Tokens};

/// How soon a wait notices that the client's credentials are refused.
const GLANCE_MS: c_int = 100;

/// What a client is made from.
pub struct Setup {
    pub config: ClientConfig,
    pub tokens: Option<Arc<Tokens>>,
}

/// What librdkafka's callbacks use. `T` is the client's own part.
#[repr(C)]
pub(super) struct Callbacks<T> {
    shared: Shared,
    pub own: T,
}

struct Shared {
    tokens: Option<Arc<Tokens>>,
    /// The last failure to connect, which is often the cause of a later timeout.
    last_failure: Mutex<String>,
    /// librdkafka goes on trying bad credentials, so the caller would only ever see a timeout.
    is_refused: AtomicBool,
}

/// A consumer or a producer.
pub(super) struct Client<T> {
    pub handle: Owned<sys::rd_kafka_t>,
    pub callbacks: Box<Callbacks<T>>,
}

impl<T: Sync> Client<T> {
    /// `configure` may add callbacks, whose opaque pointer is a `Callbacks<T>`.
    pub fn new(
        Setup { config, tokens }: &Setup,
        kind: sys::rd_kafka_type_t,
        own: T,
        configure: impl FnOnce(*mut sys::rd_kafka_conf_t),
    ) -> Result<Self, LogError> {
        let refused = |why: &str| LogError::Refused(format!("connecting: {why}"));
        let config = config.create_native_config().map_err(|error| match error {
            // A setting's value could be a credential, so only librdkafka's description is given.
            KafkaError::ClientConfig(_, why, ..) => refused(&why),
            _ => refused("a credential has a NUL character"),
        })?;
        // Asked for here, the issuer's refusal is the caller's error.
        tokens.as_ref().map(|tokens| tokens.at(Timestamp::now())).transpose()?;
        let (last_failure, is_refused) = Default::default();
        let shared = Shared { tokens: tokens.clone(), last_failure, is_refused };
        let callbacks = Box::new(Callbacks { shared, own });
        let mut reason = [0; 512];
        // SAFETY: the box outlives the handle, and `rd_kafka_new` takes the copy if it succeeds.
        unsafe {
            let copy = sys::rd_kafka_conf_dup(config.ptr());
            sys::rd_kafka_conf_set_opaque(copy, ptr::from_ref(&*callbacks).cast_mut().cast());
            sys::rd_kafka_conf_set_log_cb(copy, Some(on_log));
            if tokens.is_some() {
                sys::rd_kafka_conf_set_oauthbearer_token_refresh_cb(copy, Some(on_token_due));
                sys::rd_kafka_conf_enable_sasl_queue(copy, 1);
            }
            configure(copy);
            let handle = sys::rd_kafka_new(kind, copy, reason.as_mut_ptr(), reason.len());
            let Some(handle) = Owned::new(handle, sys::rd_kafka_destroy) else {
                sys::rd_kafka_conf_destroy(copy);
                return Err(refused(&text(reason.as_ptr())));
            };
            let client = Self { handle, callbacks };
            if tokens.is_some() {
                let error = sys::rd_kafka_sasl_background_callbacks_enable(client.handle.get());
                if let Some(error) = Owned::new(error, sys::rd_kafka_error_destroy) {
                    return Err(refused(&text(sys::rd_kafka_error_string(error.get()))));
                }
            }
            Ok(client)
        }
    }

    pub fn topic(&self, name: &str) -> Result<Owned<sys::rd_kafka_topic_t>, LogError> {
        // SAFETY: the handle lives, and the name is copied.
        let topic = unsafe {
            let topic =
                sys::rd_kafka_topic_new(self.handle.get(), c_text(name)?.as_ptr(), ptr::null_mut());
            Owned::new(topic, sys::rd_kafka_topic_destroy)
        };
        topic.ok_or_else(|| LogError::Refused(format!("`{name}` is not a topic's name")))
    }

    /// Whether a broker has refused its credentials, or it the broker's. Only a new client reads
    /// their files again.
    #[inline]
    pub fn is_refused(&self) -> bool {
        self.callbacks.shared.is_refused.load(Ordering::Relaxed)
    }

    /// Calls `poll`, with the milliseconds that it may block for, until it gives something.
    pub fn wait<R>(
        &self,
        timeout: Duration,
        mut poll: impl FnMut(c_int) -> Option<R>,
    ) -> Option<R> {
        let deadline = Instant::now() + timeout;
        loop {
            let answer = poll(GLANCE_MS);
            if answer.is_some() || self.is_refused() || Instant::now() > deadline {
                return answer;
            }
        }
    }

    /// Adds the likely cause to a failure that has none of its own.
    pub fn explain(&self, error: LogError) -> LogError {
        let cause = self.callbacks.shared.last_failure.lock();
        match error {
            LogError::Unavailable(_) if self.is_refused() => LogError::Refused(format!(
                "{cause}; check the connection's credentials and certificates"
            )),
            LogError::Unavailable(reason) if !cause.is_empty() => {
                LogError::Unavailable(format!("{reason} ({cause})"))
            }
            error => error,
        }
    }
}

impl Shared {
    /// # Safety
    /// `handle` is the handle of a `Client`, whose `Callbacks` start with this.
    unsafe fn of<'a>(handle: *const sys::rd_kafka_t) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*sys::rd_kafka_opaque(handle).cast() }
    }

    /// The first refusal is kept, since it says more than the disconnections that follow it.
    fn fail(&self, cause: String, is_refusal: bool) {
        let mut last = self.last_failure.lock();
        if !self.is_refused.fetch_or(is_refusal, Ordering::Relaxed) {
            *last = cause;
        }
        self.tokens.iter().filter(|_| is_refusal).for_each(|tokens| tokens.reject());
    }
}

/// A connection that is lost during a handshake is logged in much the same words.
fn is_refusal(line: &str) -> bool {
    let signs = ["SASL authentication error", "certificate verify failed", " alert "];
    let is_unsupported = line.contains("Unsupported SASL mechanism");
    is_unsupported || signs.iter().any(|sign| line.contains(sign)) && !line.contains("Local: ")
}

unsafe extern "C" fn on_log(
    handle: *const sys::rd_kafka_t,
    level: c_int,
    facility: *const c_char,
    line: *const c_char,
) {
    // SAFETY: librdkafka passes C strings, and null or the handle of a `Client`.
    unsafe {
        let line = text(line);
        // Each line starts with the thread that logged it.
        let line = line.split_once("]: ").map_or(&*line, |(_, rest)| rest);
        match text(facility).as_str() {
            // Failures to connect repeat many times a second. The one that matters is reported
            // with the operation that it made fail.
            "FAIL" if !handle.is_null() => Shared::of(handle).fail(line.into(), is_refusal(line)),
            // Each client is given the settings of both roles, and would warn of the other's.
            "ERROR" | "CONFWARN" => {}
            _ => tracing::warn!(target: "librdkafka", level, "{line}"),
        }
    }
}

/// Runs on the library's background thread, at the start and near the end of each token's life.
unsafe extern "C" fn on_token_due(handle: *mut sys::rd_kafka_t, _: *const c_char, _: *mut c_void) {
    // SAFETY: librdkafka passes the live handle of a `Client`, and copies the text.
    unsafe {
        let shared = Shared::of(handle);
        let Some(tokens) = &shared.tokens else { return };
        if let Err(error) = tokens.at(Timestamp::now()).and_then(|it| set_token(handle, &it)) {
            shared.fail(error.to_string(), matches!(error, LogError::Refused(_)));
            // It has the library ask again in a while.
            sys::rd_kafka_oauthbearer_set_token_failure(handle, c"no token".as_ptr());
        }
    }
}

/// # Safety
/// `handle` lives.
unsafe fn set_token(handle: *mut sys::rd_kafka_t, token: &Token) -> Result<(), LogError> {
    let unusable = |why: &str| LogError::Refused(format!("the token cannot be used: {why}"));
    let native = |text: &String| CString::new(&**text).map_err(|_| unusable("it has a NUL"));
    let extensions = token.extensions.iter().flat_map(|(name, value)| [name, value]);
    let extensions = extensions.map(native).collect::<Result<Vec<_>, _>>()?;
    let mut pointers: Vec<_> = extensions.iter().map(|text| text.as_ptr()).collect();
    let mut reason = [0; 512];
    // SAFETY: the caller's promise. Every argument lives through the call, which copies it.
    unsafe {
        let code = sys::rd_kafka_oauthbearer_set_token(
            handle,
            native(&token.value)?.as_ptr(),
            token.expires_at.as_millisecond(),
            c"weir".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            reason.as_mut_ptr(),
            reason.len(),
        );
        if Code::from(code) == Code::NoError {
            Ok(())
        } else {
            Err(unusable(&text(reason.as_ptr())))
        }
    }
}
