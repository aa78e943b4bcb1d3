//! Whatever clients ask for or leave unread, memory stays bounded and ingestion goes on.

use std::fs;

use anyhow::{Context, Result};
use serde_json::json;
use weir_tests::{Record, Server, wait_until};

use super::pods::{Pods, Totals, lines, payment, refusal};

const MIB: u64 = 1 << 20;
const CHANGES: &str = "SELECT * FROM payments EMIT CHANGES;";

/// A number of a process's status; sizes are in bytes.
fn status(pid: u32, field: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let value =
        status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(match value.trim().strip_suffix(" kB") {
        Some(kibibytes) => kibibytes.parse::<u64>()? << 10,
        None => value.trim().parse()?,
    })
}

fn peak_memory(server: &Server) -> Result<u64> {
    status(server.process.id(), "VmHWM:")
}

#[test]
fn abandoned_push_queries_leave_no_thread_and_no_memory() -> Result<()> {
    let mut pods = Pods::new(1, 0)?;
    let gateway = pods.gateway()?;
    let abandon = |rounds| {
        for _ in 0..rounds {
            let begin =
                || gateway.sql("/query-stream", CHANGES)?.error_for_status().map_err(Into::into);
            std::thread::scope(|scope| {
                let clients = [(); 10].map(|()| scope.spawn(begin));
                clients.into_iter().try_for_each(|it| -> Result<_> { it.join().unwrap().map(drop) })
            })?;
            gateway.wait_for_metric("weir_push_queries 0")?;
        }
        anyhow::Ok((peak_memory(&gateway)?, status(gateway.process.id(), "Threads:")?))
    };
    let (memory, threads) = abandon(5)?;
    let queries = std::env::var("WEIR_ABANDONED").map_or(Ok(300), |it| it.parse::<usize>())?;
    let (later_memory, _) = abandon(queries / 10)?;
    assert!(later_memory < memory + 24 * MIB, "{memory} bytes grew to {later_memory}");
    pods.payments.write([payment("a", 1)])?;
    pods.query.wait_until_read(1)?;
    wait_until("the threads end", || Ok(status(gateway.process.id(), "Threads:")? < threads + 10))
}

#[test]
fn a_long_scan_and_a_client_that_never_reads_are_streamed_in_bounded_memory() -> Result<()> {
    const ROWS: usize = 20_000;
    let mut pods = Pods::new(1, 0)?;
    pods.servers.arguments.extend(["--slow-reader-seconds", "2"]);
    let note = "n".repeat(200);
    pods.payments.write(
        (0..ROWS).map(|n| Record::json(n.to_string(), json!({"amount": 1, "note": note}))),
    )?;
    pods.query.wait_until_read(ROWS as u64)?;
    let sidecar = pods.sidecars()?.remove(0);
    // About 100 MB of result.
    let wide = (0..25).map(|n| format!("note AS n{n}")).collect::<Vec<_>>().join(", ");
    let before = peak_memory(&sidecar)?;

    let scan = format!("SELECT {wide} FROM totals;");
    let unread = sidecar.sql("/query-stream", &scan)?;
    sidecar.wait_for_metric("weir_slow_readers_total 1")?;
    assert_eq!(lines(unread).last().unwrap_or_default()["error_code"], 40800);
    assert!(peak_memory(&sidecar)? < before + 32 * MIB);

    let push = json!({
        "sql": format!("SELECT {wide} FROM totals EMIT CHANGES;"),
        "properties": {"auto.offset.reset": "earliest"},
    });
    let unread = sidecar.post("/query-stream", &push).send()?;
    sidecar.wait_for_metric("weir_slow_readers_total 2")?;
    assert_eq!(lines(unread).last().unwrap_or_default()["error_code"], 40800);
    assert!(peak_memory(&sidecar)? < before + 64 * MIB);
    drop(sidecar);

    pods.servers.arguments.clear();
    let sidecar = pods.sidecars()?.remove(0);
    let mut rows = lines(sidecar.sql("/query-stream", &scan)?).skip(1);
    assert!(rows.next().is_some());
    pods.payments.write([payment("0", 1)])?;
    sidecar.wait_for_total("0", 2)?;
    assert_eq!(rows.filter(|row| row[24] == note).count(), ROWS - 1);
    assert!(peak_memory(&sidecar)? < before + 32 * MIB);
    Ok(())
}

#[test]
fn each_limit_is_named_when_it_is_passed() -> Result<()> {
    let mut pods = Pods::new(1, 0)?;
    pods.servers.arguments.extend(["--max-streams", "1", "--state-bytes", "20000"]);
    pods.payments.write((0..2000).map(|n| payment(n, 1)))?;
    let gateway = pods.gateway()?;
    let grouping = json!({
        "sql": "SELECT payer, COUNT(*) FROM payments GROUP BY payer EMIT CHANGES;",
        "properties": {"auto.offset.reset": "earliest"},
    });
    let last = lines(gateway.post("/query-stream", &grouping).send()?).last().unwrap_or_default();
    assert!(last["message"].to_string().contains("limit of 20000 bytes"), "{last}");

    let _open = gateway.sql("/query-stream", CHANGES)?.error_for_status()?;
    for (sql, code, limit) in [
        (CHANGES.to_owned(), 429, "limit of 1 push queries"),
        (" ".repeat(300 << 10), 400, "limit of 256 KiB"),
        (" ".repeat(2 << 20), 413, "limit of 1 MiB"),
        (format!("SELECT {}1 FROM totals;", "(".repeat(10_000)), 400, "128"),
    ] {
        let (status, message) = refusal(gateway.sql("/query-stream", &sql)?)?;
        assert!(status == code && message.contains(limit), "{status}: {message}");
    }
    Ok(())
}
