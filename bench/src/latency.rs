//! The time from sending a record to reading its committed result, at a steady rate.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use weir_tests::{Namespace, PATIENCE, Topic};

use crate::data::{Data, START};
use crate::engine::{Engine, Kind, Setup};
use crate::report::median;
use crate::workloads::{self, Size};
use crate::{Options, trial, watch};

/// Records a millisecond.
const RATE: u64 = 10;
const COMMIT_INTERVALS: [i64; 3] = [10, 30, 100];
/// Taken as a backlog, and then as many at the rate, before any is timed.
const WARM_UP: [u64; 2] = [300_000, 30_000];
const TIMED: u64 = 100_000;

pub fn measure(options: &Options) -> Result<Vec<f64>> {
    println!(
        "Milliseconds from input to committed output of `project`, at 10,000 records a second.\n"
    );
    println!("| engine        | best commit interval | median |   p99 |");
    println!("| ------------- | -------------------: | -----: | ----: |");
    for &kind in &options.engines {
        let mut results = Vec::new();
        for interval in COMMIT_INTERVALS {
            let rounds = (0..options.rounds).map(|_| run(kind, interval, options));
            let rounds = rounds.collect::<Result<Vec<_>>>()?;
            results.push((interval, [0, 1].map(|n| median(rounds.iter().map(|it| it[n])))));
        }
        results.sort_by(|a, b| a.1[1].total_cmp(&b.1[1]));
        let (interval, [middle, p99]) = results[0];
        println!("| {:<13} | {interval:>20} | {middle:>6.1} | {p99:>5.1} |", kind.name());
    }
    println!();
    Ok(Vec::new())
}

/// The median and the 99th percentile.
fn run(kind: Kind, commit_interval: i64, options: &Options) -> Result<[f64; 2]> {
    let scaled = |records| records * options.records.unwrap_or(TIMED) / TIMED;
    let ([backlog, settling], timed) = (WARM_UP.map(scaled), scaled(TIMED));
    let (mut namespace, mut data) = (Namespace::new()?, Data::new(options.seed));
    let mut record = |id| {
        let (key, event) = (data.key(100_000), data.event(id, START + id as i64));
        data.record(key, &event)
    };
    let [input, _] = trial::producers_of(&namespace, Size::PARTITIONS, "1")?;
    input.write((0..backlog).map(&mut record))?;
    let setup = Setup { commit_interval, ..Setup::default() };
    let mut engine = Engine::start(kind, &mut namespace, &workloads::project(), setup, options)?;
    watch::finish(&namespace, &mut engine, backlog)?;

    let records: Vec<_> = (backlog..backlog + settling + timed).map(record).collect();
    let (results, start) = (follow(&engine.sink)?, Instant::now());
    // A record is timed from when it was due, so a driver that falls behind hides nothing.
    let due = |n: u64| start + Duration::from_millis(n / RATE);
    let mut delays = Vec::new();
    scope(|scope| {
        let sender = scope.spawn(|| {
            for (record, n) in records.iter().zip(0..) {
                sleep(due(n).saturating_duration_since(Instant::now()));
                input.send(record)?;
            }
            input.flush()
        });
        for _ in &records {
            let result = results.poll(PATIENCE).context("a result never came")??;
            let text = str::from_utf8(result.payload().unwrap_or_default())?;
            let id = text.strip_prefix(r#"{"ID":"#).and_then(|it| it.split(',').next());
            let n = id.context("a result has no id")?.parse::<u64>()? - backlog;
            delays.extend((n >= settling).then(|| (n, due(n).elapsed().as_secs_f64() * 1000.0)));
        }
        sender.join().expect("the sender does not panic")
    })?;
    delays.sort_by_key(|(n, _)| *n);
    ensure!(delays.iter().map(|it| it.0).eq(settling..settling + timed), "results were repeated");
    delays.sort_by(|a, b| a.1.total_cmp(&b.1));
    Ok([50, 99].map(|percent| delays[delays.len() * percent / 100].1))
}

/// A consumer of what is committed to `sink` from now on.
pub fn follow(sink: &Topic) -> Result<BaseConsumer> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", &sink.broker)
        .set("group.id", "never-joined")
        .set("enable.auto.commit", "false")
        .set("isolation.level", "read_committed")
        .create()?;
    let mut ends = TopicPartitionList::new();
    for partition in 0..Size::PARTITIONS {
        let (_, end) = consumer.fetch_watermarks(&sink.name, partition, PATIENCE)?;
        ends.add_partition_offset(&sink.name, partition, Offset::Offset(end))?;
    }
    consumer.assign(&ends)?;
    Ok(consumer)
}
