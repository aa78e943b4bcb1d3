//! Requests about topics and their settings.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ptr;

use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t::*};
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::{LogError, TopicInfo, TopicSpec};

use super::{Admin, TIMEOUT, only};
use crate::error::{Action, Call};
use crate::native::{Owned, c_text, check, slice, take, text};

enum Effect {
    Real,
    Rehearsal,
}

impl Admin {
    /// The names of the topics that the user may describe.
    pub fn topics(&self) -> Result<Vec<String>, LogError> {
        let (handle, millis) = (self.client.handle.get(), TIMEOUT.as_millis() as c_int);
        let mut metadata = ptr::null();
        // SAFETY: the handle lives, and the answer is ours, and read before it is destroyed.
        unsafe {
            let code = sys::rd_kafka_metadata(handle, 1, ptr::null_mut(), &mut metadata, millis);
            let answered = Call(Action::Describe, "*").check(code.into(), "");
            answered.map_err(|error| self.client.explain(error))?;
            let topics = slice((*metadata).topics, (*metadata).topic_cnt as usize);
            let names = topics.unwrap_or_default().iter().map(|it| text(it.topic)).collect();
            sys::rd_kafka_metadata_destroy(metadata);
            Ok(names)
        }
    }

    pub fn describe_topic(&self, name: &str) -> Result<Option<TopicInfo>, LogError> {
        let (call, name) = (Call(Action::Describe, name), c_text(name)?);
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let topics = sys::rd_kafka_TopicCollection_of_topic_names(&mut name.as_ptr(), 1);
            let topics = Owned::made(topics, sys::rd_kafka_TopicCollection_destroy);
            let reply =
                self.request(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, call, |rk, options, to| {
                    sys::rd_kafka_DescribeTopics(rk, topics.get(), options, to);
                })?;
            let topic = only(&reply, sys::rd_kafka_DescribeTopics_result_topics, call)?;
            let error = sys::rd_kafka_TopicDescription_error(topic);
            if Code::from(sys::rd_kafka_error_code(error)) == Code::UnknownTopicOrPartition {
                return Ok(None);
            }
            check(error, call)?;
            let mut partitions = 0;
            sys::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
            let id = sys::rd_kafka_Uuid_base64str(sys::rd_kafka_TopicDescription_topic_id(topic));
            Ok(Some(TopicInfo { id: text(id), partitions: partitions as u32 }))
        }
    }

    /// Does nothing if the topic exists.
    pub fn create_topic(&self, spec: &TopicSpec) -> Result<(), LogError> {
        let (call, name) = (Call(Action::Create, &spec.name), c_text(&spec.name)?);
        let (partitions, replicas) =
            (spec.partitions as c_int, spec.replicas.map_or(-1, i32::from));
        let mut reason = [0; 512];
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let (why, room) = (reason.as_mut_ptr(), reason.len());
            let topic = sys::rd_kafka_NewTopic_new(name.as_ptr(), partitions, replicas, why, room);
            let topic = Owned::new(topic, sys::rd_kafka_NewTopic_destroy)
                .ok_or_else(|| call.failed(Code::InvalidConfig, &text(why)))?;
            for (name, value) in &spec.config {
                let (name, value) = (c_text(name)?, c_text(value)?);
                sys::rd_kafka_NewTopic_set_config(topic.get(), name.as_ptr(), value.as_ptr());
            }
            let reply = self.request(RD_KAFKA_ADMIN_OP_CREATETOPICS, call, |rk, options, to| {
                sys::rd_kafka_CreateTopics(rk, &mut topic.get(), 1, options, to);
            })?;
            let result = only(&reply, sys::rd_kafka_CreateTopics_result_topics, call)?;
            succeeded(result, Code::TopicAlreadyExists, call)
        }
    }

    /// Does nothing if there is no such topic.
    pub fn delete_topic(&self, name: &str) -> Result<(), LogError> {
        let call = Call(Action::Delete, name);
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let topic = sys::rd_kafka_DeleteTopic_new(c_text(name)?.as_ptr());
            let topic = Owned::made(topic, sys::rd_kafka_DeleteTopic_destroy);
            let reply = self.request(RD_KAFKA_ADMIN_OP_DELETETOPICS, call, |rk, options, to| {
                sys::rd_kafka_DeleteTopics(rk, &mut topic.get(), 1, options, to);
            })?;
            let result = only(&reply, sys::rd_kafka_DeleteTopics_result_topics, call)?;
            succeeded(result, Code::UnknownTopicOrPartition, call)
        }
    }

    /// A topic's settings, with the broker's defaults.
    pub fn settings(&self, topic: &str) -> Result<BTreeMap<String, String>, LogError> {
        let (call, topic) = (Call(Action::ReadSettings, topic), resource(topic)?);
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let reply =
                self.request(RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, call, |rk, options, to| {
                    sys::rd_kafka_DescribeConfigs(rk, &mut topic.get(), 1, options, to);
                })?;
            let result = only(&reply, sys::rd_kafka_DescribeConfigs_result_resources, call)?;
            check_resource(result, call)?;
            let mut count = 0;
            let entries = slice(sys::rd_kafka_ConfigResource_configs(result, &mut count), count);
            let setting = |&entry| {
                let name = text(sys::rd_kafka_ConfigEntry_name(entry));
                (name, text(sys::rd_kafka_ConfigEntry_value(entry)))
            };
            Ok(entries.unwrap_or_default().iter().map(setting).collect())
        }
    }

    /// Changes one of a topic's settings, and leaves the others.
    pub fn configure(&self, topic: &str, name: &str, value: &str) -> Result<(), LogError> {
        self.alter(topic, name, value, Effect::Real)
    }

    /// Fails if the user may not configure the topic, which need not exist.
    pub fn check_configurable(&self, topic: &str) -> Result<(), LogError> {
        self.alter(topic, "retention.ms", "-1", Effect::Rehearsal)
    }

    fn alter(&self, topic: &str, name: &str, value: &str, effect: Effect) -> Result<(), LogError> {
        let is_rehearsal = matches!(effect, Effect::Rehearsal);
        let (call, topic) = (Call(Action::Configure, topic), resource(topic)?);
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let added = sys::rd_kafka_ConfigResource_add_incremental_config(
                topic.get(),
                c_text(name)?.as_ptr(),
                sys::rd_kafka_AlterConfigOpType_t::RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET,
                c_text(value)?.as_ptr(),
            );
            take(added, call)?;
            let operation = RD_KAFKA_ADMIN_OP_INCREMENTALALTERCONFIGS;
            let reply = self.request(operation, call, |rk, options, to| {
                let only_check = is_rehearsal.into();
                sys::rd_kafka_AdminOptions_set_validate_only(
                    options,
                    only_check,
                    ptr::null_mut(),
                    0,
                );
                sys::rd_kafka_IncrementalAlterConfigs(rk, &mut topic.get(), 1, options, to);
            })?;
            let results = sys::rd_kafka_IncrementalAlterConfigs_result_resources;
            let result = only(&reply, results, call)?;
            match Code::from(sys::rd_kafka_ConfigResource_error(result)) {
                Code::UnknownTopicOrPartition if is_rehearsal => Ok(()),
                _ => check_resource(result, call),
            }
        }
    }
}

fn resource(topic: &str) -> Result<Owned<sys::rd_kafka_ConfigResource_t>, LogError> {
    let kind = sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
    // SAFETY: the name is copied, and the resource is ours.
    let resource = unsafe {
        let resource = sys::rd_kafka_ConfigResource_new(kind, c_text(topic)?.as_ptr());
        Owned::new(resource, sys::rd_kafka_ConfigResource_destroy)
    };
    resource.ok_or_else(|| Call(Action::ReadSettings, topic).failed(Code::InvalidTopic, ""))
}

/// # Safety
/// `result` lives.
unsafe fn check_resource(
    result: *const sys::rd_kafka_ConfigResource_t,
    call: Call<'_>,
) -> Result<(), LogError> {
    // SAFETY: the caller's promise.
    unsafe {
        let detail = text(sys::rd_kafka_ConfigResource_error_string(result));
        call.check(sys::rd_kafka_ConfigResource_error(result).into(), &detail)
    }
}

/// `already_so` is the error that says that there was nothing to do.
///
/// # Safety
/// `result` lives.
unsafe fn succeeded(
    result: *const sys::rd_kafka_topic_result_t,
    already_so: Code,
    call: Call<'_>,
) -> Result<(), LogError> {
    // SAFETY: the caller's promise.
    match Code::from(unsafe { sys::rd_kafka_topic_result_error(result) }) {
        code if code == already_so => Ok(()),
        // SAFETY: as above.
        code => call.check(code, &unsafe { text(sys::rd_kafka_topic_result_error_string(result)) }),
    }
}
