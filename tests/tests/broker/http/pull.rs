//! Pull queries find their rows from any pod, and say so when they cannot.

use anyhow::Result;
use serde_json::{Value, json};
use weir_tests::{Server, signal, wait_for, wait_for_value, wait_until};

use super::pods::{Pods, Totals, lines, payment, refusal};

fn rows(server: &Server, sql: &str) -> Result<Vec<Value>> {
    let mut rows: Vec<_> = lines(server.sql("/query-stream", sql)?).skip(1).collect();
    rows.sort_by_key(|row| row[1].as_i64());
    Ok(rows)
}

fn standby_lag(response: &reqwest::blocking::Response) -> Option<u64> {
    response.headers().get("weir-standby-lag")?.to_str().ok()?.parse().ok()
}

#[test]
fn every_pod_and_the_gateway_answer_for_every_key() -> Result<()> {
    let pods = Pods::new(2, 0)?;
    pods.payments.write((0..40).map(|n| payment(n, n)))?;
    let mut servers = pods.sidecars()?;
    servers.push(pods.gateway()?);
    let all: Vec<_> = (0..40).map(|n| json!([n.to_string(), n])).collect();
    for server in &servers {
        wait_for_value("a scan has every row", &all, || {
            rows(server, "SELECT payer, total FROM totals;")
        })?;
        for (n, row) in all.iter().enumerate() {
            let sql = format!("SELECT payer, total FROM totals WHERE payer = '{n}';");
            assert_eq!(rows(server, &sql)?, std::slice::from_ref(row));
        }
        let some =
            "SELECT payer, total FROM totals WHERE payer IN ('1', '2', '3', 'x') AND total > 1;";
        assert_eq!(rows(server, some)?, all[2..4]);
        assert_eq!(
            server.row("7")?.json::<Value>()?,
            json!({"PAYER": "7", "TOTAL": 7, "NOTE": null})
        );
        assert_eq!(server.row("nobody")?.status(), 404);
    }
    Ok(())
}

#[test]
fn a_partition_without_a_worker_is_named_and_never_taken_for_empty() -> Result<()> {
    let mut pods = Pods::new(2, 0)?;
    let ((near, _), (far, partition)) = (pods.payer_of(0)?, pods.payer_of(1)?);
    pods.payments.write([payment(&near, 1), payment(&far, 2)])?;
    let (sidecars, gateway) = (pods.sidecars()?, pods.gateway()?);
    gateway.wait_for_total(&near, 1)?;
    gateway.wait_for_total(&far, 2)?;

    for signal in ["STOP", "KILL"] {
        pods.query.workers[1].signal(signal)?;
        for server in sidecars.iter().chain([&gateway]) {
            let (status, message) = wait_for("the signal has had its effect", || {
                Ok(Some(refusal(server.row(&far)?)?).filter(|(status, _)| *status != 200))
            })?;
            assert_eq!(status, 503, "{message}");
            assert!(message.contains(&format!("partition {partition} of `TOTALS`")), "{message}");
            server.wait_for_total(&near, 1)?;
        }
    }
    assert_eq!(gateway.sql("/query", "SELECT * FROM totals;")?.status(), 503);

    std::fs::remove_dir_all(pods.query.workers[1].volume())?;
    pods.query.workers[1].start()?;
    wait_until("the row is restored", || {
        let status = gateway.row(&far)?.status();
        assert_ne!(status, 404);
        Ok(status == 200)
    })
}

#[test]
fn a_standby_answers_for_a_worker_that_is_down_and_states_its_lag() -> Result<()> {
    let mut pods = Pods::new(2, 1)?;
    let (payer, _) = pods.payer_of(1)?;
    pods.payments.write([payment(&payer, 5)])?;
    let (mut sidecars, gateway) = (pods.sidecars()?, pods.gateway()?);
    wait_until("the owner answers, and states no lag", || {
        let response = gateway.row(&payer)?;
        Ok(standby_lag(&response).is_none() && response.json::<Value>()?["TOTAL"] == 5)
    })?;

    pods.query.workers[1].kill();
    sidecars.pop();
    for server in [&sidecars[0], &gateway] {
        server.wait_for_total(&payer, 5)?;
        assert!(standby_lag(&server.row(&payer)?).is_some());
        let scan = server.sql("/query-stream", "SELECT total FROM totals;")?;
        assert!(standby_lag(&scan).is_some());
        assert_eq!(lines(scan).skip(1).collect::<Vec<_>>(), [json!([5])]);
    }
    Ok(())
}

#[test]
fn a_standby_answers_for_a_worker_or_a_whole_pod_that_is_frozen_until_it_thaws() -> Result<()> {
    let pods = Pods::new(2, 1)?;
    let (payer, _) = pods.payer_of(1)?;
    pods.payments.write([payment(&payer, 5)])?;
    let (sidecars, gateway) = (pods.sidecars()?, pods.gateway()?);
    let wait_for_answers = |by_standby: bool| {
        [&sidecars[0], &gateway].into_iter().try_for_each(|server| {
            wait_until("the right worker answers", || {
                let response = server.row(&payer)?;
                let is_right = standby_lag(&response).is_some() == by_standby;
                Ok(is_right && response.json::<Value>()?["TOTAL"] == 5)
            })
        })
    };
    wait_for_answers(false)?;
    for pid in [pods.query.workers[1].pid()?, sidecars[1].process.id()] {
        signal(pid, "STOP")?;
        wait_for_answers(true)?;
        // Had each to wait for the owner again, these would take longer than the deadline.
        let mut answers = 0;
        wait_until("many more are answered", || {
            for _ in 0..50 {
                answers += usize::from(gateway.row(&payer)?.status() == 200);
            }
            Ok(answers >= 500)
        })?;
        signal(pid, "CONT")?;
        wait_for_answers(false)?;
    }
    Ok(())
}

#[test]
fn groups_and_orders_are_merged_across_pods() -> Result<()> {
    let pods = Pods::new(2, 0)?;
    pods.payments.write((0..40).map(|n| payment(n, n)))?;
    let (_sidecars, gateway) = (pods.sidecars()?, pods.gateway()?);
    for (sql, expected) in [
        ("SELECT total FROM totals ORDER BY total DESC LIMIT 3;", json!([[39], [38], [37]])),
        (
            "SELECT total % 2 AS odd, COUNT(*), MAX(total) FROM totals GROUP BY total % 2 ORDER BY odd;",
            json!([[0, 20, 38], [1, 20, 39]]),
        ),
        ("SELECT COUNT(*), SUM(amount) FROM payments WHERE amount > 9;", json!([[30, 735]])),
    ] {
        wait_for_value(sql, &expected, || {
            Ok(lines(gateway.sql("/query-stream", sql)?).skip(1).collect::<Value>())
        })?;
    }
    Ok(())
}
