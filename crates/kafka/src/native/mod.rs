//! librdkafka's clients. The `rdkafka` crate's own lack requests, drop errors, or are too slow.
//!
//! All of this crate's `unsafe` is here. It rests on three rules. Every pointer that librdkafka
//! hands over is held by an [`Owned`], which destroys it once. Whatever a handle made is dropped
//! before that handle, by field order or by holding its `Arc`. And borrowed pointers are read only
//! while their owner lives. librdkafka's handles may be used from any thread.
#![allow(unsafe_code)]

pub mod admin;
pub mod appender;
pub mod client;
pub mod consumer;
mod deliveries;
mod message;
pub mod producer;

use std::ffi::{CStr, CString, c_char};
use std::ptr::NonNull;

use rdkafka::bindings as sys;
use weir_runtime::LogError;

use crate::error::Call;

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

/// # Safety
/// `error` is null, or the caller owns it.
unsafe fn take(error: *mut sys::rd_kafka_error_t, call: Call<'_>) -> Result<(), LogError> {
    // SAFETY: the caller's promise.
    unsafe {
        let _owned = Owned::new(error, sys::rd_kafka_error_destroy);
        check(error, call)
    }
}

/// # Safety
/// `error` is null, or a live error.
unsafe fn check(error: *const sys::rd_kafka_error_t, call: Call<'_>) -> Result<(), LogError> {
    // SAFETY: the caller's promise. Both functions take null for no error.
    unsafe {
        call.check(sys::rd_kafka_error_code(error).into(), &text(sys::rd_kafka_error_string(error)))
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
