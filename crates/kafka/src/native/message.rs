//! Hands a record to a producer.

use std::ffi::c_void;
use std::ptr;

use rdkafka::bindings::{self as sys, rd_kafka_vtype_t::*, rd_kafka_vu_s__bindgen_ty_1 as Field};
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_types::{Header, Partition, Record, Timestamp};

use super::Owned;
use super::client::Client;

/// Once the record is queued, its delivery report will carry `opaque`.
#[inline]
pub(super) fn queue<T>(
    client: &Client<T>,
    topic: &Owned<sys::rd_kafka_topic_t>,
    partition: Partition,
    record: Record<'_>,
    opaque: *mut c_void,
) -> Result<(), Code> {
    let field = |vtype, u| sys::rd_kafka_vu_t { vtype, u };
    let bytes = |bytes: Option<&[u8]>| Field {
        mem: sys::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 {
            ptr: bytes.map_or(ptr::null_mut(), |bytes| bytes.as_ptr().cast_mut().cast()),
            size: bytes.map_or(0, <[u8]>::len),
        },
    };
    let headers = native_headers(record.headers);
    let fields = [
        field(RD_KAFKA_VTYPE_RKT, Field { rkt: topic.get() }),
        field(RD_KAFKA_VTYPE_PARTITION, Field { i32_: partition.0 as i32 }),
        field(RD_KAFKA_VTYPE_MSGFLAGS, Field { i: sys::RD_KAFKA_MSG_F_COPY }),
        field(RD_KAFKA_VTYPE_KEY, bytes(record.key)),
        field(RD_KAFKA_VTYPE_VALUE, bytes(record.value)),
        field(RD_KAFKA_VTYPE_TIMESTAMP, Field { i64_: wire_timestamp(record.timestamp) }),
        field(RD_KAFKA_VTYPE_OPAQUE, Field { ptr: opaque }),
        field(
            RD_KAFKA_VTYPE_HEADERS,
            Field { headers: headers.as_ref().map_or(ptr::null_mut(), Owned::get) },
        ),
    ];
    // SAFETY: the key and value are copied, and the headers are taken only on success.
    unsafe {
        let error = sys::rd_kafka_produceva(client.handle.get(), fields.as_ptr(), fields.len());
        let Some(error) = Owned::new(error, sys::rd_kafka_error_destroy) else {
            std::mem::forget(headers);
            return Ok(());
        };
        Err(sys::rd_kafka_error_code(error.get()).into())
    }
}

/// librdkafka takes 0 to mean the clock, so event time 0 is written as the nearest that it can.
#[inline]
fn wire_timestamp(timestamp: Timestamp) -> i64 {
    if timestamp.0 < 0 { 0 } else { timestamp.0.max(1) }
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
