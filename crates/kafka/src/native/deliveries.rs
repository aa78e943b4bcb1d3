//! What a producer has handed to librdkafka, and what has become of it.

use std::ffi::c_void;

use parking_lot::Mutex;
use rdkafka::bindings as sys;
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::Destination;
use weir_types::{Offset, Partition};

use super::client::Callbacks;

#[derive(Default)]
pub struct Deliveries {
    /// By destination and partition.
    lanes: Vec<Vec<Lane>>,
    /// The first failure. It aborts the transaction, which fails the records after it.
    pub failure: Option<(Destination, Code)>,
}

#[derive(Clone, Copy, Default)]
struct Lane {
    /// The offset after the last record delivered.
    written: Option<Offset>,
    undelivered: Amount,
}

/// The bytes are those of keys and values.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub records: usize,
    pub bytes: usize,
}

impl Deliveries {
    pub fn add_destination(&mut self) {
        self.lanes.push(Vec::new());
    }

    #[inline]
    pub fn expect(&mut self, to: Destination, partition: Partition, bytes: usize) {
        let (lanes, partition) = (&mut self.lanes[to.0], partition.0 as usize);
        if lanes.len() <= partition {
            lanes.resize(partition + 1, Lane::default());
        }
        lanes[partition].undelivered.records += 1;
        lanes[partition].undelivered.bytes += bytes;
    }

    pub fn written(&self, to: Destination, partition: Partition) -> Option<Offset> {
        self.lanes[to.0].get(partition.0 as usize)?.written
    }

    /// Whether a partition has enough for librdkafka to send without being asked.
    pub fn fill(&self, batch: Amount) -> bool {
        let mut all = self.lanes.iter().flatten().map(|lane| lane.undelivered);
        all.any(|it| it.records >= batch.records || it.bytes > batch.bytes)
    }
}

pub unsafe extern "C" fn on_delivery(
    _: *mut sys::rd_kafka_t,
    message: *const sys::rd_kafka_message_t,
    callbacks: *mut c_void,
) {
    // SAFETY: librdkafka passes a live message, and the opaque pointer that `Client::new` set.
    let (message, callbacks) =
        unsafe { (&*message, &*callbacks.cast::<Callbacks<Mutex<Deliveries>>>()) };
    let (mut deliveries, to) = (callbacks.own.lock(), message._private.addr());
    let lane = deliveries.lanes[to].get_mut(message.partition as usize);
    match (Code::from(message.err), lane) {
        (Code::NoError, Some(lane)) => {
            lane.undelivered.records -= 1;
            lane.undelivered.bytes -= message.key_len + message.len;
            // A duplicate that the broker has acknowledged can come without its offset.
            if message.offset >= 0 {
                lane.written = Some(Offset(message.offset).next());
            }
        }
        (code, _) => drop(deliveries.failure.get_or_insert((Destination(to), code))),
    }
}
