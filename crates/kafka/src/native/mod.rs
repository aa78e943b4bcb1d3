//! The parts of librdkafka that the `rdkafka` crate does not wrap, or wraps too slowly.
//!
//! All of this crate's `unsafe` is here. It rests on three rules. Every pointer that librdkafka
//! hands over is held by an [`Owned`], which destroys it once. Whatever a handle made is dropped
//! before that handle, by field order or by holding its `Arc`. And borrowed pointers are read only
//! while their owner lives. librdkafka's handles may be used from any thread.
#![allow(unsafe_code)]

pub mod admin;
pub mod consumer;
pub mod producer;

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{self, NonNull};

use parking_lot::Mutex;
use rdkafka::ClientConfig;
use rdkafka::bindings as sys;
use weir_runtime::LogError;

use crate::error::{classify, from_library};

/// A pointer, and the function that destroys it.
struct Owned<T> {
    pointer: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T),
}

impl<T> Owned<T> {
    /// # Safety
    /// `pointer` is null, or the caller owns it and `destroy` is what frees it.
    unsafe fn new(pointer: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        NonNull::new(pointer).map(|pointer| Self { pointer, destroy })
    }

    /// For constructors that never fail: librdkafka aborts when it cannot allocate.
    ///
    /// # Safety
    /// As for `new`.
    unsafe fn made(pointer: *mut T, destroy: unsafe extern "C" fn(*mut T)) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(pointer, destroy) }.expect("librdkafka made an object")
    }

    #[inline]
    fn get(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the contract of `new`.
        unsafe { (self.destroy)(self.get()) }
    }
}

// SAFETY: librdkafka's objects are tied to no thread, and those that are shared lock themselves.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

/// What librdkafka's callbacks write to. `T` is the client's own part.
#[repr(C)]
struct Callbacks<T> {
    /// The last failure that was logged, which is often the cause of a later timeout.
    last_failure: Mutex<String>,
    own: T,
}

/// A consumer or a producer.
struct Client<T> {
    handle: Owned<sys::rd_kafka_t>,
    callbacks: Box<Callbacks<T>>,
}

impl<T: Sync> Client<T> {
    /// `configure` may add callbacks, whose opaque pointer is a `Callbacks<T>`.
    fn new(
        config: &ClientConfig,
        kind: sys::rd_kafka_type_t,
        own: T,
        configure: impl FnOnce(*mut sys::rd_kafka_conf_t),
    ) -> Result<Self, LogError> {
        let config = config.create_native_config().map_err(|it| from_library(&it, "connecting"))?;
        let callbacks = Box::new(Callbacks { last_failure: Mutex::default(), own });
        let mut reason = [0; 512];
        // SAFETY: the box outlives the handle, and `rd_kafka_new` takes the copy if it succeeds.
        unsafe {
            let copy = sys::rd_kafka_conf_dup(config.ptr());
            sys::rd_kafka_conf_set_opaque(copy, ptr::from_ref(&*callbacks).cast_mut().cast());
            sys::rd_kafka_conf_set_log_cb(copy, Some(on_log));
            configure(copy);
            let handle = sys::rd_kafka_new(kind, copy, reason.as_mut_ptr(), reason.len());
            let Some(handle) = Owned::new(handle, sys::rd_kafka_destroy) else {
                sys::rd_kafka_conf_destroy(copy);
                return Err(LogError::Refused(format!("connecting: {}", text(reason.as_ptr()))));
            };
            Ok(Self { handle, callbacks })
        }
    }

    fn topic(&self, name: &str) -> Result<Owned<sys::rd_kafka_topic_t>, LogError> {
        // SAFETY: the handle lives, and the name is copied.
        let topic = unsafe {
            let topic =
                sys::rd_kafka_topic_new(self.handle.get(), c_text(name)?.as_ptr(), ptr::null_mut());
            Owned::new(topic, sys::rd_kafka_topic_destroy)
        };
        topic.ok_or_else(|| LogError::Refused(format!("`{name}` is not a topic's name")))
    }

    /// Adds the likely cause to a failure that has none of its own.
    fn explain(&self, error: LogError) -> LogError {
        explain(error, &self.callbacks.last_failure.lock())
    }
}

fn explain(error: LogError, cause: &str) -> LogError {
    match error {
        // librdkafka goes on trying bad credentials, so the caller only ever sees a timeout.
        LogError::Unavailable(reason) if cause.contains("SASL authentication error") => {
            LogError::Refused(format!("{reason} ({cause})"))
        }
        LogError::Unavailable(reason) if !cause.is_empty() => {
            LogError::Unavailable(format!("{reason} ({cause})"))
        }
        error => error,
    }
}

unsafe extern "C" fn on_log(
    handle: *const sys::rd_kafka_t,
    level: c_int,
    facility: *const c_char,
    line: *const c_char,
) {
    // SAFETY: librdkafka passes C strings, and a `Callbacks<T>` starts as a `Callbacks<()>` does.
    unsafe {
        let (facility, line) = (text(facility), text(line));
        // Each client is given the settings of both roles, and would warn of the other's.
        if facility == "CONFWARN" {
            return;
        }
        // Failures to connect repeat many times a second. The one that matters is reported with
        // the operation that it made fail.
        if !matches!(facility.as_str(), "FAIL" | "ERROR") {
            tracing::warn!(target: "librdkafka", level, "{line}");
        } else if facility == "FAIL" && !handle.is_null() {
            let callbacks = sys::rd_kafka_opaque(handle).cast::<Callbacks<()>>();
            *(*callbacks).last_failure.lock() = line;
        }
    }
}

/// # Safety
/// `error` is null, or the caller owns it.
unsafe fn check(error: *mut sys::rd_kafka_error_t, doing: &str) -> Result<(), LogError> {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(error) = Owned::new(error, sys::rd_kafka_error_destroy) else { return Ok(()) };
        Err(describe(error.get(), doing))
    }
}

/// # Safety
/// `error` is a live error.
unsafe fn describe(error: *const sys::rd_kafka_error_t, doing: &str) -> LogError {
    // SAFETY: the caller's promise.
    unsafe {
        classify(
            sys::rd_kafka_error_code(error).into(),
            doing,
            &text(sys::rd_kafka_error_string(error)),
        )
    }
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// # Safety
/// `pointer` is null, or `length` items lie there for as long as `'a`.
#[inline]
unsafe fn slice<'a, T>(pointer: *const T, length: usize) -> Option<&'a [T]> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts(pointer, length) })
}

fn c_text(text: &str) -> Result<CString, LogError> {
    CString::new(text).map_err(|_| LogError::Refused(format!("{text:?} has a NUL character")))
}
