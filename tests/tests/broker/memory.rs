//! A worker stays well within a real limit of 256 MiB, whatever its state and its backlog.
//!
//! `STATE_MIB` and `BACKLOG` choose the size. Values are large, so that a debug build gets through
//! gigabytes, and the backlog's records are small, since those cost the most memory for their size.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use weir_tests::{MemoryLimit, Namespace, Query, Record, optional, setting, wait_until};

const LIMIT: u64 = 256 << 20;
const PARTITIONS: i32 = 64;
const VALUE_BYTES: u64 = 8 << 10;

const QUERY: &str = "
    CREATE STREAM notes (id STRING KEY, text STRING)
      WITH (kafka_topic='{ns}.notes', value_format='KAFKA');
    CREATE TABLE firsts WITH (kafka_topic='{ns}.firsts', value_format='JSON') AS
      SELECT id, COUNT(*) AS n, SUBSTRING(EARLIEST_BY_OFFSET(text), 1, 12) AS head
      FROM notes GROUP BY id;";

/// The first note of a key, which does not compress.
fn text(key: u64) -> String {
    let mut dice = fastrand::Rng::with_seed(key);
    let mut bytes = vec![0; VALUE_BYTES as usize / 4 * 3];
    dice.fill(&mut bytes);
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)
}

/// Starts the worker, and gives the most memory that it has had once it has read `records`.
fn run(query: &mut Query, limit: Option<&MemoryLimit>, records: u64) -> Result<u64> {
    let worker = &mut query.workers[0];
    worker.start()?;
    limit.map(|limit| limit.confine(worker.pid()?)).transpose()?;
    // It may take long, but never stands still.
    let mut last = None;
    while last.as_ref().is_none_or(|(read, _)| *read < records) {
        wait_until("the worker gets further", || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            let now = worker.status()?.map(|it| (it.totals.records_read, it.activity));
            Ok(now.is_some() && std::mem::replace(&mut last, now) != last)
        })?;
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", worker.pid()?))?;
    let kibibytes = |name: &str| -> Result<u64> {
        let line = status.lines().find_map(|line| line.strip_prefix(name));
        Ok(line.context("the kernel does not say")?.trim_end_matches("kB").trim().parse()?)
    };
    // The kernel takes pages of code back before it kills, and a debug build has many.
    let peak = (kibibytes("VmHWM:")? - kibibytes("RssFile:")?) << 10;
    println!("a peak of {} MiB, besides code", peak >> 20);
    Ok(peak)
}

#[test]
fn state_a_backlog_and_a_restore_fit_in_256_mib() -> Result<()> {
    let keys = (setting("STATE_MIB", 64)? << 20) / VALUE_BYTES;
    let backlog = setting("BACKLOG", 320_000)?;
    let limit = optional("the kernel's memory limit", MemoryLimit::new(LIMIT))?;
    let mut namespace = Namespace::new()?;
    let notes = namespace.topic("notes").create(PARTITIONS)?;
    // Batches are as large as the client's defaults let them be.
    let producer = notes.producer_with(&[
        ("partitioner", "murmur2_random"),
        ("linger.ms", "20000"),
        ("queue.buffering.max.kbytes", "131072"),
        ("queue.buffering.max.messages", "1000000"),
    ])?;
    producer.write((0..keys).map(|key| Record::new(key.to_string(), text(key))))?;
    let request = namespace.plan(QUERY)?;
    let mut query = Query::new(&namespace, namespace.deploy(&request)?)?;
    query.workers[0].arguments = vec!["--memory".to_owned(), LIMIT.to_string()];
    let building = run(&mut query, limit.as_ref(), keys)?;
    ensure!(query.workers[0].terminate()?.success(), "it did not stop cleanly");

    // The backlog begins with a note for every key, so all of the restored state is read.
    let key_of = |n: u64| if n < keys { n } else { n % 1_000 };
    producer.write((0..keys + backlog).map(|n| Record::new(key_of(n).to_string(), "")))?;
    std::fs::remove_dir_all(query.workers[0].volume())?;
    let restoring = run(&mut query, limit.as_ref(), keys + backlog)?;
    let state = query.workers[0].metric("weir_worker_state_bytes", "")? as u64;
    println!("{} MiB of state on disk", state >> 20);
    ensure!(state > keys * VALUE_BYTES * 3 / 4, "the state is only {state} bytes");

    let mut counts = vec![1; keys as usize];
    (0..keys + backlog).for_each(|n| counts[key_of(n) as usize] += 1);
    let rows = query.sink.rows()?;
    assert_eq!(rows.len() as u64, keys);
    for row in rows {
        let key = row.key_text().parse()?;
        assert_eq!(
            row.value_json()?,
            json!({ "N": counts[key as usize], "HEAD": text(key)[..12] })
        );
    }
    ensure!(building.max(restoring) < LIMIT / 8 * 7, "less than an eighth of the limit was left");
    notes.delete()
}
