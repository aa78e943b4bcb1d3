//! Requests about offsets: those of partitions, and those of consumer groups.

use rdkafka::TopicPartitionList;
use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t::*};
use rdkafka::types::RDKafkaErrorCode as Code;
use weir_runtime::{LogError, Place};
use weir_types::Offset;

use super::{Admin, Reply, only};
use crate::error::{Action, Call};
use crate::native::{Owned, c_text, check, slice, take, text};

type Answer = sys::rd_kafka_topic_partition_t;

impl Admin {
    /// For each partition, the offset that `spec` names: a time, or one of librdkafka's constants.
    /// Open transactions count. An offset is absent if no record is that late.
    pub fn list_offsets(
        &self,
        topic: &str,
        partitions: u32,
        spec: i64,
    ) -> Result<Vec<Option<Offset>>, LogError> {
        let call = Call(Action::ListOffsets, topic);
        let asked = list((0..partitions).map(|partition| (topic, partition, spec)))?;
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let reply = self.request(RD_KAFKA_ADMIN_OP_LISTOFFSETS, call, |rk, options, to| {
                sys::rd_kafka_ListOffsets(rk, asked.ptr(), options, to);
            })?;
            let mut count = 0;
            let infos = sys::rd_kafka_ListOffsets_result_infos(reply.get(), &mut count);
            let infos = slice(infos, count).unwrap_or_default().iter();
            let answers =
                infos.map(|&info| &*sys::rd_kafka_ListOffsetsResultInfo_topic_partition(info));
            by_partition(answers, partitions, call)
        }
    }

    /// For each partition, the offset that `group` has committed, if any.
    pub fn group_offsets(
        &self,
        group: &str,
        topic: &str,
        partitions: u32,
    ) -> Result<Vec<Option<Offset>>, LogError> {
        let (call, group) = (Call(Action::ReadGroup, group), c_text(group)?);
        let asked = list((0..partitions).map(|partition| (topic, partition, 0)))?;
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let request = sys::rd_kafka_ListConsumerGroupOffsets_new(group.as_ptr(), asked.ptr());
            let request = Owned::made(request, sys::rd_kafka_ListConsumerGroupOffsets_destroy);
            let operation = RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS;
            let reply = self.request(operation, call, |rk, options, to| {
                // Wait for the offsets of a transaction that is still ending. It cannot fail.
                _ = take(sys::rd_kafka_AdminOptions_set_require_stable_offsets(options, 1), call);
                sys::rd_kafka_ListConsumerGroupOffsets(rk, &mut request.get(), 1, options, to);
            })?;
            let result = only(&reply, sys::rd_kafka_ListConsumerGroupOffsets_result_groups, call)?;
            check(sys::rd_kafka_group_result_error(result), call)?;
            let answers = answers(sys::rd_kafka_group_result_partitions(result));
            by_partition(answers.iter(), partitions, call)
        }
    }

    /// A group that does not exist has none.
    pub fn group_members(&self, group: &str) -> Result<usize, LogError> {
        let (call, group) = (Call(Action::DescribeGroup, group), c_text(group)?);
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let operation = RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS;
            let reply = self.request(operation, call, |rk, options, to| {
                sys::rd_kafka_DescribeConsumerGroups(rk, &mut group.as_ptr(), 1, options, to);
            })?;
            let result = only(&reply, sys::rd_kafka_DescribeConsumerGroups_result_groups, call)?;
            check_group(sys::rd_kafka_ConsumerGroupDescription_error(result), call)?;
            Ok(sys::rd_kafka_ConsumerGroupDescription_member_count(result))
        }
    }

    /// Does nothing if there is no such group.
    pub fn delete_group(&self, group: &str) -> Result<(), LogError> {
        let call = Call(Action::DeleteGroup, group);
        // SAFETY: the request copies its arguments, and the reply is read while its event lives.
        unsafe {
            let group = sys::rd_kafka_DeleteGroup_new(c_text(group)?.as_ptr());
            let group = Owned::made(group, sys::rd_kafka_DeleteGroup_destroy);
            let reply = self.request(RD_KAFKA_ADMIN_OP_DELETEGROUPS, call, |rk, options, to| {
                sys::rd_kafka_DeleteGroups(rk, &mut group.get(), 1, options, to);
            })?;
            let result = only(&reply, sys::rd_kafka_DeleteGroups_result_groups, call)?;
            check_group(sys::rd_kafka_group_result_error(result), call)
        }
    }

    /// Does not wait for the reply.
    pub fn move_group(&self, group: &str, places: &[Place]) -> Result<(), LogError> {
        let call = Call(Action::MoveGroup, group);
        let (group, places) = (c_text(group)?, list(places.iter().map(parts))?);
        // SAFETY: the request copies its arguments.
        unsafe {
            let request = sys::rd_kafka_AlterConsumerGroupOffsets_new(group.as_ptr(), places.ptr());
            let request = Owned::made(request, sys::rd_kafka_AlterConsumerGroupOffsets_destroy);
            self.post(RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS, call, |rk, options, to| {
                sys::rd_kafka_AlterConsumerGroupOffsets(rk, &mut request.get(), 1, options, to);
            });
        }
        Ok(())
    }

    /// Deletes the records before each place. It does not wait for the reply.
    pub fn purge(&self, places: &[Place]) -> Result<(), LogError> {
        let (call, places) = (Call(Action::Purge, "*"), list(places.iter().map(parts))?);
        // SAFETY: the request copies its arguments.
        unsafe {
            let request = sys::rd_kafka_DeleteRecords_new(places.ptr());
            let request = Owned::made(request, sys::rd_kafka_DeleteRecords_destroy);
            self.post(RD_KAFKA_ADMIN_OP_DELETERECORDS, call, |rk, options, to| {
                sys::rd_kafka_DeleteRecords(rk, &mut request.get(), 1, options, to);
            });
        }
        Ok(())
    }
}

/// What the broker said to `move_group` or `purge`, if it was reached.
pub(super) fn outcome(reply: &Reply) -> Result<(), LogError> {
    // SAFETY: the cast gives null for another kind of reply, and all is read while `reply` lives.
    unsafe {
        let is_purge = !sys::rd_kafka_event_DeleteRecords_result(reply.get()).is_null();
        let call = Call(if is_purge { Action::Purge } else { Action::MoveGroup }, "*");
        // A reply that failed whole has no results to read.
        call.check(sys::rd_kafka_event_error(reply.get()).into(), "")?;
        if is_purge {
            let answers = answers(sys::rd_kafka_DeleteRecords_result_offsets(reply.get()));
            let purged =
                |it: &Answer| Call(Action::Purge, &text(it.topic)).check(it.err.into(), "");
            return answers.iter().try_for_each(purged);
        }
        let results = sys::rd_kafka_AlterConsumerGroupOffsets_result_groups;
        let result = only(reply, results, call)?;
        let group = text(sys::rd_kafka_group_result_name(result));
        let call = Call(Action::MoveGroup, &group);
        check(sys::rd_kafka_group_result_error(result), call)?;
        let answers = answers(sys::rd_kafka_group_result_partitions(result));
        answers.iter().try_for_each(|answer| call.check(answer.err.into(), ""))
    }
}

/// A group that does not exist is no error.
///
/// # Safety
/// `error` is null, or a live error.
unsafe fn check_group(error: *const sys::rd_kafka_error_t, call: Call<'_>) -> Result<(), LogError> {
    // SAFETY: the caller's promise.
    unsafe {
        let is_absent = Code::from(sys::rd_kafka_error_code(error)) == Code::GroupIdNotFound;
        if is_absent { Ok(()) } else { check(error, call) }
    }
}

/// # Safety
/// `list` is null, or lives as long as `'a`.
unsafe fn answers<'a>(list: *const sys::rd_kafka_topic_partition_list_t) -> &'a [Answer] {
    // SAFETY: the caller's promise.
    unsafe { list.as_ref().and_then(|list| slice(list.elems, list.cnt as usize)) }
        .unwrap_or_default()
}

fn parts(place: &Place) -> (&str, u32, i64) {
    (&place.topic, place.partition.0, place.offset.0)
}

fn list<'a>(
    places: impl Iterator<Item = (&'a str, u32, i64)>,
) -> Result<TopicPartitionList, LogError> {
    let list = TopicPartitionList::new();
    for (topic, partition, offset) in places {
        let (topic, partition) = (c_text(topic)?, partition as i32);
        // SAFETY: the list copies the name, and gives an element that lives until it next grows.
        unsafe {
            let added =
                sys::rd_kafka_topic_partition_list_add(list.ptr(), topic.as_ptr(), partition);
            (*added).offset = offset;
        }
    }
    Ok(list)
}

/// Puts answers in order of partition, and demands one for each.
fn by_partition<'a>(
    answers: impl Iterator<Item = &'a Answer>,
    partitions: u32,
    call: Call<'_>,
) -> Result<Vec<Option<Offset>>, LogError> {
    let mut answers: Vec<_> = answers.collect();
    answers.sort_by_key(|answer| answer.partition);
    if answers.len() != partitions as usize {
        return Err(call.failed(Code::UnknownPartition, ""));
    }
    let offset = |answer: &Answer| {
        call.check(answer.err.into(), "")?;
        Ok((answer.offset >= 0).then_some(Offset(answer.offset)))
    };
    answers.into_iter().map(offset).collect()
}
