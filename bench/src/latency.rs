//! The time from sending a record to reading its committed result, at a steady rate.

use std::cmp::min_by;
use std::ops::Range;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use weir_tests::{Namespace, PATIENCE, Producer, Record, Topic};

use crate::data::{Data, START};
use crate::engine::{Engine, Kind, Setup};
use crate::report::{self, median};
use crate::workloads::{self, Size};
use crate::{Options, trial};

/// Records a millisecond.
const RATE: u64 = 10;
/// Milliseconds between sends. A request for each record would swamp the broker, and this keeps in
/// step with no commit interval.
const TICK: u64 = 7;
/// Milliseconds between commits.
const USUAL_INTERVAL: i64 = 30;
const SHORTER_INTERVALS: [i64; 2] = [10, 3];
const LONG_INTERVAL: i64 = 100;
/// A peer takes these as a backlog, and then these at the rate, before any is timed.
const WARM_UP: [u64; 2] = [150_000, 200_000];
/// In each round.
const TIMED: u64 = 40_000;

/// In milliseconds.
#[derive(Clone, Copy)]
struct Delays {
    commit_interval: i64,
    median: f64,
    p99: f64,
}

pub fn measure(options: &Options) -> Result<Vec<f64>> {
    println!(
        "Milliseconds from input to committed output of `project`, at 10,000 records a second.\n"
    );
    println!("| engine        | best commit interval | median |   p99 |");
    println!("| ------------- | -------------------: | -----: | ----: |");
    report::each_engine(options.engines.iter().copied(), |kind| {
        let Delays { commit_interval, median, p99 } = best(kind, options)?;
        Ok(format!("{commit_interval:>20} | {median:>6.1} | {p99:>5.1}"))
    })
}

/// An engine falls behind if it commits too often, so the interval shortens only while that helps.
fn best(kind: Kind, options: &Options) -> Result<Delays> {
    let at = |interval| {
        let it = trial::in_namespace(|namespace| run(namespace, kind, interval, options));
        it.inspect(|it| eprintln!("latency on {} at {interval} ms: p99 {:.1}", kind.name(), it.p99))
    };
    let mut best = at(USUAL_INTERVAL)?;
    // Flink refuses less than 10 ms.
    for interval in SHORTER_INTERVALS.into_iter().filter(|&it| kind != Kind::Flink || it >= 10) {
        match at(interval)? {
            next if next.p99 < best.p99 => best = next,
            _ => break,
        }
    }
    // The p99 is never less than the interval.
    if best.p99 > LONG_INTERVAL as f64 {
        best = min_by(best, at(LONG_INTERVAL)?, |a, b| a.p99.total_cmp(&b.p99));
    }
    Ok(best)
}

fn run(
    namespace: &mut Namespace,
    kind: Kind,
    commit_interval: i64,
    options: &Options,
) -> Result<Delays> {
    let timed = options.records.unwrap_or(TIMED);
    // Weir has no JIT to wait for.
    let share = if kind == Kind::Weir { 10 } else { 1 };
    let [backlog, settling] = WARM_UP.map(|records| records * timed / TIMED / share);
    let mut data = Data::new(options.seed);
    let mut records = |ids: Range<u64>| {
        let record = |id| {
            let (key, event) = (data.key(100_000), data.event(id, START + id as i64));
            data.record(key, &event)
        };
        ids.map(record).collect::<Vec<_>>()
    };
    let [input, _] = trial::producers_of(namespace, Size::PARTITIONS, "1")?;
    let setup = Setup { commit_interval, ..Setup::default() };
    let mut engine = Engine::start(kind, namespace, &workloads::project(), setup, options)?;
    let results = follow(&engine.sink)?;
    input.write(records(0..backlog))?;
    for _ in 0..backlog {
        next_id(&results, &mut engine)?;
    }

    let paced = records(backlog..backlog + settling + timed * u64::from(options.rounds));
    let mut delays = time(&paced, backlog, &input, || next_id(&results, &mut engine))?;
    let mut rounds: Vec<_> = delays[settling as usize..].chunks_mut(timed as usize).collect();
    rounds.iter_mut().for_each(|round| round.sort_by(f64::total_cmp));
    let percentile = |n| median(rounds.iter().map(|round| round[round.len() * n / 100]));
    Ok(Delays { commit_interval, median: percentile(50), p99: percentile(99) })
}

/// Sends records, whose ids count from `first`, at the rate. Gives the milliseconds that each took.
fn time(
    records: &[Record],
    first: u64,
    input: &Producer,
    mut next_id: impl FnMut() -> Result<u64>,
) -> Result<Vec<f64>> {
    let (mut delays, start) = (vec![None; records.len()], Instant::now());
    // A record is timed from when it was due, so a driver that falls behind hides nothing.
    let due = |n: u64| start + Duration::from_millis(n / RATE / TICK * TICK);
    scope(|scope| {
        let sender = scope.spawn(|| {
            for (record, n) in records.iter().zip(0..) {
                sleep(due(n).saturating_duration_since(Instant::now()));
                input.send(record)?;
            }
            input.flush()
        });
        for _ in records {
            let n = next_id()?.wrapping_sub(first);
            let delay = delays.get_mut(n as usize).filter(|delay| delay.is_none());
            *delay.context("a result was repeated")? = Some(due(n).elapsed().as_secs_f64() * 1e3);
        }
        sender.join().expect("the sender does not panic")
    })?;
    Ok(delays.into_iter().flatten().collect())
}

fn next_id(results: &BaseConsumer, engine: &mut Engine) -> Result<u64> {
    let result = next(results, engine)?;
    let text = str::from_utf8(result.payload().unwrap_or_default())?;
    let id = text.strip_prefix(r#"{"ID":"#).and_then(|it| it.split(',').next());
    Ok(id.context("a result has no id")?.parse()?)
}

/// Waits for a result, for as long as the engine lives.
pub fn next<'a>(results: &'a BaseConsumer, engine: &mut Engine) -> Result<BorrowedMessage<'a>> {
    let start = Instant::now();
    loop {
        if let Some(result) = results.poll(Duration::from_secs(1)) {
            return Ok(result?);
        }
        engine.check_alive()?;
        ensure!(start.elapsed() < PATIENCE, "a result never came");
    }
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
