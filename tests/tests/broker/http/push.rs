//! Push queries on Kafka: where they start, how they go on, and how they end.

use anyhow::Result;
use serde_json::{Value, json};
use weir_tests::Server;

use super::pods::{Pods, Totals, lines, payment, refusal};

const AMOUNTS: &str = "SELECT amount FROM payments EMIT CHANGES;";

fn subscribe(
    server: &Server,
    sql: &str,
    properties: Value,
) -> Result<(Value, impl Iterator<Item = Value> + use<>)> {
    let response =
        server.post("/query-stream", &json!({"sql": sql, "properties": properties})).send()?;
    let mut lines = lines(response.error_for_status()?);
    Ok((lines.next().unwrap_or_default(), lines))
}

#[test]
fn a_push_query_starts_at_the_latest_offset_and_ends_when_closed() -> Result<()> {
    let pods = Pods::new(1, 0)?;
    pods.payments.write([payment("a", 1)])?;
    let gateway = pods.gateway()?;
    let (header, mut rows) = subscribe(&gateway, AMOUNTS, json!({}))?;
    pods.payments.write([payment("a", 2)])?;
    assert_eq!(rows.next(), Some(json!([2])));

    let close = || gateway.post("/close-query", &json!({"queryId": header["queryId"]})).send();
    assert_eq!(close()?.status(), 200);
    assert_eq!(rows.next(), None);
    assert_eq!(close()?.status(), 400);
    Ok(())
}

#[test]
fn an_aggregate_over_all_partitions_gives_every_update() -> Result<()> {
    let pods = Pods::new(1, 0)?;
    pods.payments.write((0..20).map(|n| payment(n, 1)))?;
    let sql = "SELECT SUM(amount) FROM payments EMIT CHANGES LIMIT 20;";
    let gateway = pods.gateway()?;
    let (_, rows) = subscribe(&gateway, sql, json!({"auto.offset.reset": "earliest"}))?;
    assert_eq!(rows.collect::<Vec<_>>(), (1..=20).map(|n| json!([n])).collect::<Vec<_>>());

    let (_, existing) = subscribe(&gateway, "SELECT payer FROM payments;", json!({}))?;
    assert_eq!(existing.count(), 20);
    Ok(())
}

#[test]
fn a_query_goes_on_from_its_token_with_no_gap_and_no_repeat() -> Result<()> {
    let pods = Pods::new(1, 0)?;
    let gateway = pods.gateway()?;
    let with_tokens = json!({"ksql.query.push.v2.continuation.tokens.enabled": true});
    let (_, rows) = subscribe(&gateway, AMOUNTS, with_tokens.clone())?;
    pods.payments.write([payment("a", 1)])?;
    let token = rows.skip_while(|line| *line != json!([1])).nth(1).unwrap_or_default();
    pods.payments.write((2..10).map(|n| payment(n, n)))?;

    let resume = json!({"request.ksql.query.push.continuation.token": token["continuationToken"]});
    let (_, rows) = subscribe(&gateway, AMOUNTS, resume.clone())?;
    let mut amounts: Vec<_> = rows.take(8).filter_map(|row| row[0].as_i64()).collect();
    amounts.sort_unstable();
    assert_eq!(amounts, Vec::from_iter(2..10));

    for (sql, properties, reason) in [
        ("SELECT * FROM totals EMIT CHANGES;", resume, "not from a query on this source"),
        ("SELECT COUNT(*) FROM payments EMIT CHANGES;", with_tokens, "filters and projects"),
    ] {
        let request = json!({"sql": sql, "properties": properties});
        let (status, message) = refusal(gateway.post("/query-stream", &request).send()?)?;
        assert!(status == 400 && message.contains(reason), "{message}");
    }
    Ok(())
}

#[test]
fn inserts_reach_the_table_where_the_connection_allows_them() -> Result<()> {
    let mut pods = Pods::new(1, 0)?;
    let insert = "INSERT INTO payments (payer, amount) VALUES ('a', 4);";
    let stream = |server: &Server, rows: &str| {
        let body = format!("{{\"target\": \"payments\"}}\n{rows}");
        server.post("/inserts-stream", &Value::Null).body(body).send()
    };
    let gateway = pods.gateway()?;
    assert_eq!(gateway.sql("/ksql", insert)?.status(), 403);
    assert_eq!(stream(&gateway, "{}")?.status(), 403);
    drop(gateway);

    pods.servers.arguments.push("--allow-inserts");
    let (_sidecars, gateway) = (pods.sidecars()?, pods.gateway()?);
    assert_eq!(gateway.sql("/ksql", insert)?.status(), 200);
    let rows = r#"{"payer": "a", "amount": 5}
        {"payer": "a", "amount": 0.5}
        {"payer": "a", "amount": 100}"#;
    let statuses: Vec<_> =
        lines(stream(&gateway, rows)?).map(|ack| ack["status"].clone()).collect();
    assert_eq!(statuses, ["ok", "error"]);
    gateway.wait_for_total("a", 9)?;
    assert_eq!(pods.payments.read()?.len(), 2);

    let (status, message) =
        refusal(gateway.sql("/ksql", "INSERT INTO totals (payer) VALUES ('b');")?)?;
    assert!(status == 400 && message.contains("its query alone"), "{message}");
    Ok(())
}

#[test]
fn a_server_that_is_told_to_stop_tells_its_subscribers() -> Result<()> {
    let pods = Pods::new(1, 0)?;
    let mut gateway = pods.gateway()?;
    let (_, mut rows) = subscribe(&gateway, AMOUNTS, json!({}))?;
    weir_tests::signal(gateway.process.id(), "TERM")?;
    assert_eq!(rows.next().unwrap_or_default()["error_code"], 50300);
    assert!(gateway.process.wait()?.success());
    Ok(())
}
