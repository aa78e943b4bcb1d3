//! What the runtime assumes of a log holds on Kafka, and on the in-memory log that simulates it.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::executor::block_on;
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use weir_kafka::{Connection, KafkaLog};
use weir_runtime::*;
use weir_tests::wait_until;
use weir_types::{Header, Offset, Partition, Record, Timestamp};

const FIRST: Partition = Partition(0);
const BUFFER: usize = 1 << 20;

fn kafka() -> Result<KafkaLog> {
    let broker = std::env::var("WEIR_TEST_KAFKA").context("WEIR_TEST_KAFKA names no broker")?;
    Ok(KafkaLog::connect(&Connection::plain(&broker))?)
}

fn new_topic(log: &dyn Log) -> Result<String> {
    let name = format!("log-{:08x}", fastrand::u32(..));
    assert_eq!(log.topic(&name)?, None);
    let spec = TopicSpec { name: name.clone(), partitions: 1, ..TopicSpec::default() };
    log.create_topic(&spec)?;
    Ok(name)
}

/// Runs `check` on a new topic of each log.
fn on_both(check: impl Fn(&dyn Log, &str) -> Result<()>) -> Result<()> {
    let logs: [&dyn Log; 2] = [&MemoryLog::default(), &kafka()?];
    logs.into_iter().try_for_each(|log| check(log, &new_topic(log)?))
}

fn record(value: &str) -> Record<'_> {
    Record { value: Some(value.as_bytes()), timestamp: Timestamp(1_000), ..UNSTAMPED }
}

/// Steps through a topic until `is_done`, and gives the values on the way.
fn read(
    log: &dyn Log,
    topic: &str,
    from: i64,
    is_done: impl Fn(&Tail) -> bool,
) -> Result<Vec<String>> {
    let mut reader = log.reader(BUFFER)?;
    let mut tail = Tail::open(&mut *reader, topic, FIRST, Offset(from))?;
    let (mut values, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(60));
    while !is_done(&tail) {
        ensure!(Instant::now() < deadline, "only {values:?} were read");
        reader.wait(Duration::from_millis(10));
        tail.read(|record| {
            values.push(String::from_utf8(record.value.unwrap_or_default().to_vec())?);
            anyhow::Ok(ControlFlow::Continue(()))
        })?;
    }
    Ok(values)
}

#[test]
fn a_new_writer_fences_the_old_one_and_ends_its_transaction() -> Result<()> {
    on_both(|log, topic| {
        let mut old = log.writer(topic, BUFFER)?;
        let to = old.destination(topic)?;
        old.send(to, FIRST, record("committed"));
        old.commit()?;
        assert_eq!(old.written(to, FIRST), Some(Offset(1)));

        // An open transaction hides what follows it, but counts towards the end.
        old.send(to, FIRST, record("aborted"));
        wait_until("the record is stored", || {
            old.poll()?;
            Ok(log.offsets(topic, 1, Position::End)? == [Offset(3)])
        })?;
        log.append(topic, FIRST, record("plain"))?;
        assert_eq!(read(log, topic, 0, Tail::is_caught_up)?, ["committed"]);

        log.writer(topic, BUFFER)?;
        let end = log.offsets(topic, 1, Position::End)?[0];
        assert_eq!(read(log, topic, 0, |tail| tail.position() >= end)?, ["committed", "plain"]);
        old.send(to, FIRST, record("late"));
        assert_eq!(old.commit(), Err(LogError::Fenced));
        Ok(())
    })
}

#[test]
fn reading_purged_offsets_is_an_error_and_never_a_skip() -> Result<()> {
    on_both(|log, topic| {
        log.append(topic, FIRST, record("gone"))?;
        log.append(topic, FIRST, Record { timestamp: Timestamp(2_000), ..record("kept") })?;
        let at = |millis| log.offsets(topic, 1, Position::Time(Timestamp(millis)));
        assert_eq!([at(1_001)?, at(2_001)?], [[Offset(1)], [Offset(2)]]);

        let second = [Place { topic: topic.to_owned(), partition: FIRST, offset: Offset(1) }];
        wait_until("the group has moved", || {
            log.mirror(topic, &second);
            Ok(log.offsets(topic, 1, Position::Group(topic)).is_ok_and(|it| it == [Offset(1)]))
        })?;
        log.purge(&second);
        wait_until("it is purged", || Ok(log.offsets(topic, 1, Position::Start)? == [Offset(1)]))?;
        assert_eq!(read(log, topic, 1, Tail::is_caught_up)?, ["kept"]);
        let error = read(log, topic, 0, Tail::is_caught_up).unwrap_err();
        assert_eq!(error.downcast::<LogError>()?, LogError::OutOfRange);
        Ok(())
    })
}

#[test]
fn empty_and_null_parts_of_a_record_stay_apart() -> Result<()> {
    on_both(|log, topic| {
        let header = |key: &str, value: Option<&[u8]>| Header {
            key: key.to_owned(),
            value: value.map(Vec::from),
        };
        let headers = [header("a", None), header("a", Some(b"")), header("é", Some(b"\0x"))];
        let sent = [
            Record { key: Some(b""), value: None, ..record("") },
            Record {
                key: None,
                value: Some(b""),
                offset: Offset(1),
                headers: &headers,
                ..record("")
            },
        ];
        let mut writer = log.writer(topic, BUFFER)?;
        let to = writer.destination(topic)?;
        sent.iter().for_each(|record| writer.send(to, FIRST, *record));
        writer.commit()?;

        let mut reader = log.reader(BUFFER)?;
        let mut tail = Tail::open(&mut *reader, topic, FIRST, Offset(0))?;
        for expected in sent {
            while !tail.fill()? {
                reader.wait(Duration::from_millis(10));
            }
            assert_eq!(tail.peek().map(|it| it == Record { headers: &[], ..expected }), Some(true));
            assert_eq!(tail.headers(), expected.headers);
            tail.pass(expected.offset);
        }
        Ok(())
    })
}

#[test]
fn a_record_that_is_too_large_names_its_topic() -> Result<()> {
    let log = kafka()?;
    let topic = new_topic(&log)?;
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(2 << 20).collect();
    let mut writer = log.writer(&topic, BUFFER)?;
    let to = writer.destination(&topic)?;
    writer.send(to, FIRST, Record { value: Some(&noise), ..UNSTAMPED });
    assert_eq!(writer.commit(), Err(LogError::TooLarge { topic }));
    Ok(())
}

#[test]
fn only_a_compacted_topic_has_a_retention_for_tombstones() -> Result<()> {
    on_both(|log, topic| {
        let config = [("cleanup.policy", "compact"), ("delete.retention.ms", "5000")];
        let config = config.map(|(name, value)| (name, value.to_owned())).into();
        let name = format!("{topic}-table");
        log.create_topic(&TopicSpec {
            name: name.clone(),
            partitions: 1,
            config,
            ..TopicSpec::default()
        })?;
        assert_eq!(
            (log.tombstone_retention(topic)?, log.tombstone_retention(&name)?),
            (None, Some(5_000))
        );
        Ok(())
    })
}

#[test]
fn two_cursors_on_one_partition_each_read_it_all() -> Result<()> {
    on_both(|log, topic| {
        log.append(topic, FIRST, record("both"))?;
        let mut reader = log.reader(BUFFER)?;
        let mut open = || Tail::open(&mut *reader, topic, FIRST, Offset(0));
        let mut tails = [open()?, open()?];
        tails.iter_mut().try_for_each(|tail| wait_until("it has the record", || Ok(tail.fill()?)))
    })
}

#[test]
fn a_new_topics_retention_is_lengthened_but_never_shortened() -> Result<()> {
    let broker = std::env::var("WEIR_TEST_KAFKA")?;
    let admin: AdminClient<_> = ClientConfig::new().set("bootstrap.servers", broker).create()?;
    let log = kafka()?;
    for (given, expected) in [("1000", "5000"), ("9000", "9000"), ("-1", "-1")] {
        let name = format!("log-{:08x}", fastrand::u32(..));
        let config = [("cleanup.policy", "compact,delete"), ("retention.ms", given)];
        log.create_topic(&TopicSpec {
            name: name.clone(),
            partitions: 1,
            config: config.map(|(name, value)| (name, value.to_owned())).into(),
            least_retention: Some(5_000),
            ..TopicSpec::default()
        })?;
        wait_until("the topic has its retention, and its other settings", || {
            let topic = [ResourceSpecifier::Topic(&name)];
            let described =
                block_on(admin.describe_configs(&topic, &AdminOptions::new()))?.remove(0)?;
            let has = |name, value| {
                described.get(name).is_some_and(|it| it.value.as_deref() == Some(value))
            };
            Ok(has("retention.ms", expected) && has("cleanup.policy", "compact,delete"))
        })?;
    }
    Ok(())
}
