//! Writes single records outside any transaction, from any number of threads.

use std::ffi::c_void;
use std::sync::mpsc::{Sender, channel};

use rdkafka::bindings as sys;
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::LogError;
use weir_types::{Offset, Partition, Record};

use super::client::{Client, Setup};
use super::{Owned, message};
use crate::error::{Action, Call};

pub struct Appender(Client<()>);

/// A record's opaque pointer is a box of this.
type Receipt = Sender<(Code, Offset)>;

unsafe extern "C" fn on_delivery(
    _: *mut sys::rd_kafka_t,
    message: *const sys::rd_kafka_message_t,
    _: *mut c_void,
) {
    // SAFETY: librdkafka reports each record once, with the box that `append` gave up.
    let (message, receipt) =
        unsafe { (&*message, Box::from_raw((*message)._private.cast::<Receipt>())) };
    _ = receipt.send((message.err.into(), Offset(message.offset)));
}

impl Appender {
    pub fn new(setup: &Setup) -> Result<Self, LogError> {
        // SAFETY: the callback reads nothing of the client's.
        let report = |conf| unsafe { sys::rd_kafka_conf_set_dr_msg_cb(conf, Some(on_delivery)) };
        let client = Client::new(setup, sys::rd_kafka_type_t::RD_KAFKA_PRODUCER, (), report)?;
        // Nobody polls this client, so the library's own thread makes the reports.
        // SAFETY: the handle lives, and each reference to a queue is ours.
        unsafe {
            let (handle, release) = (client.handle.get(), sys::rd_kafka_queue_destroy);
            let main = Owned::made(sys::rd_kafka_queue_get_main(handle), release);
            let background = Owned::new(sys::rd_kafka_queue_get_background(handle), release)
                .ok_or_else(|| LogError::Unavailable("no thread can be started".to_owned()))?;
            sys::rd_kafka_queue_forward(main.get(), background.get());
        }
        Ok(Self(client))
    }

    pub fn is_refused(&self) -> bool {
        self.0.is_refused()
    }

    pub fn append(
        &self,
        name: &str,
        partition: Partition,
        record: Record<'_>,
    ) -> Result<Offset, LogError> {
        let (topic, (receipt, report)) = (self.0.topic(name)?, channel());
        let receipt: *mut Receipt = Box::into_raw(Box::new(receipt));
        let code = match message::queue(&self.0, &topic, partition, record, receipt.cast()) {
            // The record's own timeout bounds the wait.
            Ok(()) => match report.recv().expect("a queued record is reported") {
                (Code::NoError, offset) => return Ok(offset),
                (code, _) => code,
            },
            Err(code) => {
                // SAFETY: the record was not queued, so the box is still ours.
                drop(unsafe { Box::from_raw(receipt) });
                code
            }
        };
        Err(self.0.explain(Call(Action::Write, name).failed(code, "")))
    }
}
