//! The administrative requests that the `rdkafka` crate lacks: topic ids, and offsets.

use std::ffi::c_int;
use std::ptr;

use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t::*};
use rdkafka::client::DefaultClientContext;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, TopicPartitionList};
use weir_runtime::{LogError, TopicInfo};
use weir_types::Offset;

use super::{Owned, c_text, describe, explain, slice, text};
use crate::error::{classify, from_library};
use crate::log::ADMIN_TIMEOUT;

pub struct Admin {
    pub client: AdminClient<DefaultClientContext>,
    last_failure: Mutex<String>,
}

impl Admin {
    pub fn new(config: &ClientConfig) -> Result<Self, LogError> {
        let client = config.create().map_err(|error| from_library(&error, "connecting"))?;
        Ok(Self { client, last_failure: Mutex::default() })
    }

    pub fn describe_topic(&self, name: &str) -> Result<Option<TopicInfo>, LogError> {
        let (doing, c_name) = (format!("describing `{name}`"), c_text(name)?);
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let topics = sys::rd_kafka_TopicCollection_of_topic_names(&mut c_name.as_ptr(), 1);
            let topics = Owned::made(topics, sys::rd_kafka_TopicCollection_destroy);
            let reply = self.request(
                RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
                &doing,
                |handle, options, queue| {
                    sys::rd_kafka_DescribeTopics(handle, topics.get(), options, queue);
                },
            )?;
            let mut count = 0;
            let found = sys::rd_kafka_DescribeTopics_result_topics(reply.get(), &mut count);
            let Some(&[topic]) = slice(found, count) else { return Ok(None) };
            let error = sys::rd_kafka_TopicDescription_error(topic);
            if !error.is_null() {
                let is_absent =
                    Code::from(sys::rd_kafka_error_code(error)) == Code::UnknownTopicOrPartition;
                return if is_absent { Ok(None) } else { Err(describe(error, &doing)) };
            }
            sys::rd_kafka_TopicDescription_partitions(topic, &mut count);
            let id =
                text(sys::rd_kafka_Uuid_base64str(sys::rd_kafka_TopicDescription_topic_id(topic)));
            Ok(Some(TopicInfo { id, partitions: count as u32 }))
        }
    }

    /// For each partition, the offset that `spec` names: a time, or one of librdkafka's constants.
    /// Open transactions count. An offset is absent if no record is that late.
    pub fn list_offsets(
        &self,
        topic: &str,
        partitions: u32,
        spec: i64,
    ) -> Result<Vec<Option<Offset>>, LogError> {
        let doing = format!("listing the offsets of `{topic}`");
        let asked = all_partitions(topic, partitions, spec)?;
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let reply =
                self.request(RD_KAFKA_ADMIN_OP_LISTOFFSETS, &doing, |handle, options, queue| {
                    sys::rd_kafka_ListOffsets(handle, asked.ptr(), options, queue);
                })?;
            let mut count = 0;
            let infos = sys::rd_kafka_ListOffsets_result_infos(reply.get(), &mut count);
            let infos = slice(infos, count).unwrap_or_default().iter();
            let answers =
                infos.map(|&info| &*sys::rd_kafka_ListOffsetsResultInfo_topic_partition(info));
            by_partition(answers, partitions, &doing)
        }
    }

    /// For each partition, the offset that `group` has committed, if any.
    pub fn group_offsets(
        &self,
        group: &str,
        topic: &str,
        partitions: u32,
    ) -> Result<Vec<Option<Offset>>, LogError> {
        let doing = format!("reading the offsets of group `{group}`");
        let asked = all_partitions(topic, partitions, 0)?;
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let request =
                sys::rd_kafka_ListConsumerGroupOffsets_new(c_text(group)?.as_ptr(), asked.ptr());
            let request = Owned::made(request, sys::rd_kafka_ListConsumerGroupOffsets_destroy);
            let reply = self.request(
                RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS,
                &doing,
                |handle, options, queue| {
                    // Wait for the offsets of a transaction that is still ending.
                    let error = sys::rd_kafka_AdminOptions_set_require_stable_offsets(options, 1);
                    drop(Owned::new(error, sys::rd_kafka_error_destroy));
                    sys::rd_kafka_ListConsumerGroupOffsets(
                        handle,
                        &mut request.get(),
                        1,
                        options,
                        queue,
                    );
                },
            )?;
            let mut count = 0;
            let groups =
                sys::rd_kafka_ListConsumerGroupOffsets_result_groups(reply.get(), &mut count);
            let Some(&[group]) = slice(groups, count) else {
                return Err(classify(Code::BadMessage, &doing, ""));
            };
            let error = sys::rd_kafka_group_result_error(group);
            if !error.is_null() {
                return Err(describe(error, &doing));
            }
            let list = sys::rd_kafka_group_result_partitions(group).as_ref();
            let answers = list.and_then(|list| slice(list.elems, list.cnt as usize));
            by_partition(answers.unwrap_or_default().iter(), partitions, &doing)
        }
    }

    /// Sends the request, and lets its reply be dropped.
    pub fn set_group_offsets(
        &self,
        group: &str,
        offsets: &TopicPartitionList,
    ) -> Result<(), LogError> {
        let handle = self.client.inner().native_ptr();
        // SAFETY: the request copies its arguments, and holds a reference of its own to the queue.
        unsafe {
            let request =
                sys::rd_kafka_AlterConsumerGroupOffsets_new(c_text(group)?.as_ptr(), offsets.ptr());
            let request = Owned::made(request, sys::rd_kafka_AlterConsumerGroupOffsets_destroy);
            let queue = Owned::made(sys::rd_kafka_queue_new(handle), sys::rd_kafka_queue_destroy);
            sys::rd_kafka_AlterConsumerGroupOffsets(
                handle,
                &mut request.get(),
                1,
                ptr::null(),
                queue.get(),
            );
        }
        Ok(())
    }

    /// Adds the likely cause to a failure that has none of its own.
    pub fn explain(&self, error: LogError) -> LogError {
        explain(error, &self.last_failure())
    }

    /// Sends a request with `send`, and waits for the event that holds its reply.
    fn request(
        &self,
        operation: sys::rd_kafka_admin_op_t,
        doing: &str,
        send: impl FnOnce(
            *mut sys::rd_kafka_t,
            *mut sys::rd_kafka_AdminOptions_t,
            *mut sys::rd_kafka_queue_t,
        ),
    ) -> Result<Owned<sys::rd_kafka_event_t>, LogError> {
        let (handle, timeout) =
            (self.client.inner().native_ptr(), ADMIN_TIMEOUT.as_millis() as c_int);
        // SAFETY: the handle lives, and each object is ours. An event may outlive its queue.
        unsafe {
            let options = sys::rd_kafka_AdminOptions_new(handle, operation);
            let options = Owned::made(options, sys::rd_kafka_AdminOptions_destroy);
            sys::rd_kafka_AdminOptions_set_request_timeout(
                options.get(),
                timeout,
                ptr::null_mut(),
                0,
            );
            let queue = Owned::made(sys::rd_kafka_queue_new(handle), sys::rd_kafka_queue_destroy);
            send(handle, options.get(), queue.get());
            let reply = Owned::new(
                sys::rd_kafka_queue_poll(queue.get(), 2 * timeout),
                sys::rd_kafka_event_destroy,
            );
            let code = reply
                .as_ref()
                .map_or(Code::OperationTimedOut, |it| sys::rd_kafka_event_error(it.get()).into());
            let cause = self.last_failure();
            match reply {
                Some(reply) if code == Code::NoError => {
                    self.last_failure.lock().clear();
                    Ok(reply)
                }
                _ => Err(explain(classify(code, doing, ""), &cause)),
            }
        }
    }

    /// Empties the queue that the client logs to, which nothing else reads.
    fn last_failure(&self) -> String {
        let mut last = self.last_failure.lock();
        // SAFETY: the handle lives, and each event is read before it is dropped.
        unsafe {
            let queue = sys::rd_kafka_queue_get_main(self.client.inner().native_ptr());
            let queue = Owned::made(queue, sys::rd_kafka_queue_destroy);
            while let Some(event) =
                Owned::new(sys::rd_kafka_queue_poll(queue.get(), 0), sys::rd_kafka_event_destroy)
            {
                let (mut facility, mut line, mut level) = (ptr::null(), ptr::null(), 0);
                if sys::rd_kafka_event_log(event.get(), &mut facility, &mut line, &mut level) == 0
                    && text(facility) == "FAIL"
                {
                    *last = text(line);
                }
            }
        }
        last.clone()
    }
}

fn all_partitions(
    topic: &str,
    partitions: u32,
    offset: i64,
) -> Result<TopicPartitionList, LogError> {
    let (list, topic) = (TopicPartitionList::new(), c_text(topic)?);
    for partition in 0..partitions as i32 {
        // SAFETY: the list copies the name, and gives an element that lives until it next grows.
        unsafe {
            (*sys::rd_kafka_topic_partition_list_add(list.ptr(), topic.as_ptr(), partition))
                .offset = offset
        };
    }
    Ok(list)
}

/// Puts answers in order of partition, and demands one for each.
fn by_partition<'a>(
    answers: impl Iterator<Item = &'a sys::rd_kafka_topic_partition_t>,
    partitions: u32,
    doing: &str,
) -> Result<Vec<Option<Offset>>, LogError> {
    let mut answers: Vec<_> = answers.collect();
    answers.sort_by_key(|answer| answer.partition);
    if answers.len() != partitions as usize {
        return Err(classify(Code::UnknownPartition, doing, ""));
    }
    let offset = |answer: &sys::rd_kafka_topic_partition_t| match Code::from(answer.err) {
        Code::NoError => Ok((answer.offset >= 0).then_some(Offset(answer.offset))),
        code => Err(classify(code, doing, "")),
    };
    answers.into_iter().map(offset).collect()
}
