//! Tokens, TLS, and the bounds of a catalog.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use reqwest::blocking::Client;
use reqwest::{Certificate, Method, Version};
use serde_json::{Value, json};
use weir_query::Entry;
use weir_tests::{Record, TOKEN, wait_until};

use super::pods::{Pods, Totals, lines, payment, refusal};

#[test]
fn only_health_and_metrics_are_served_without_the_token() -> Result<()> {
    let pods = Pods::new(1, 0)?;
    let sidecar = pods.sidecars()?.remove(0);
    let described: Value = sidecar.get("/openapi.json").send()?.json()?;
    let mut routes =
        vec![(Method::GET, "/internal/rows", false), (Method::GET, "/openapi.json", false)];
    for (path, operations) in described["paths"].as_object().into_iter().flatten() {
        let (method, name) =
            if operations["get"].is_null() { (Method::POST, "post") } else { (Method::GET, "get") };
        routes.push((method, path, operations[name]["security"] == json!([])));
    }
    assert!(routes.len() > 10);
    for (method, path, is_open) in routes {
        assert_eq!(is_open, ["/healthcheck", "/metrics"].contains(&path));
        let request = || sidecar.http.request(method.clone(), format!("{}{path}", sidecar.url));
        for wrong in
            [request(), request().bearer_auth(&TOKEN[1..]), request().basic_auth(TOKEN, Some(""))]
        {
            assert_eq!(wrong.send()?.status(), if is_open { 200 } else { 401 }, "{path}");
        }
        for right in [request().bearer_auth(TOKEN), request().basic_auth("anyone", Some(TOKEN))] {
            let response = right.send()?;
            assert!(![401, 405].contains(&response.status().as_u16()), "{path}");
            assert!(!response.text()?.contains("no such route"), "{path}");
        }
    }
    Ok(())
}

#[test]
fn a_token_is_rotated_without_a_restart_and_its_queries_end_with_it() -> Result<()> {
    let pods = Pods::new(1, 0)?;
    pods.payments.write([payment("a", 1)])?;
    let (_sidecars, gateway) = (pods.sidecars()?, pods.gateway()?);
    let status = |token| -> Result<_> {
        let url = format!("{}/v1/tables/totals/rows/a", gateway.url);
        Ok(gateway.http.get(url).bearer_auth(token).send()?.status())
    };
    let mut changes =
        lines(gateway.sql("/query-stream", "SELECT * FROM payments EMIT CHANGES;")?).skip(1);

    pods.servers.mount("token", format!("{TOKEN}\nthe-second\n"))?;
    wait_until("both are accepted", || Ok(status("the-second")? == 200 && status(TOKEN)? == 200))?;
    pods.servers.mount("token", "the-second")?;
    wait_until("only one is", || Ok(status(TOKEN)? == 401 && status("the-second")? == 200))?;
    assert_eq!(changes.next().unwrap_or_default()["error_code"], 40100);
    Ok(())
}

#[test]
fn a_token_reaches_nothing_outside_its_catalog() -> Result<()> {
    let mut pods = Pods::new(1, 0)?;
    pods.servers.arguments.push("--allow-inserts");
    let private = pods.namespace.topic("private").create(1)?;
    private.write([Record::json("k", json!({"secret": "hidden"}))])?;
    let (sidecars, gateway) = (pods.sidecars()?, pods.gateway()?);

    let with = format!("WITH (kafka_topic='{}', value_format='JSON')", private.name);
    for sql in [
        format!("CREATE STREAM s (secret STRING) {with};"),
        format!("CREATE STREAM s (secret STRING) {with}; SELECT * FROM s;"),
        format!(
            "CREATE OR REPLACE STREAM payments (secret STRING) {with}; SELECT * FROM payments;"
        ),
        format!("CREATE STREAM copy {with} AS SELECT * FROM payments;"),
        format!("SELECT * FROM `{}`;", private.name),
        format!("PRINT '{}' FROM BEGINNING;", private.name),
        "DROP TABLE totals;".to_owned(),
        "TERMINATE ALL;".to_owned(),
    ] {
        for path in ["/ksql", "/query", "/query-stream"] {
            assert_eq!(gateway.sql(path, &sql)?.status(), 400, "{path}: {sql}");
        }
    }
    let topics = gateway.sql("/ksql", "SHOW ALL TOPICS;")?.text()?;
    assert!(topics.contains(&pods.payments.name) && !topics.contains(&private.name), "{topics}");

    // A source may be private to its resource, so a worker's sidecar has only the subject.
    let (status, message) = refusal(sidecars[0].sql("/query", "SELECT * FROM payments;")?)?;
    assert!(status == 400 && message.contains("no stream or table"), "{message}");
    Ok(())
}

#[test]
fn the_gateway_follows_a_catalog_of_a_thousand_resources() -> Result<()> {
    let pods = Pods::new(1, 0)?;
    pods.payments.write([payment("a", 1)])?;
    let (_sidecars, gateway) = (pods.sidecars()?, pods.gateway()?);
    let tables = || -> Result<_> {
        let listed = gateway.sql("/ksql", "SHOW TABLES;")?.json::<Value>()?;
        Ok(listed[0]["tables"].as_array().map(Vec::len))
    };
    assert_eq!(tables()?, Some(1));

    let mut other = Entry::running(&pods.query.deployment).context("it has no subject")?;
    assert!(serde_json::to_vec(&other)?.len() < 2000);
    other.query = None;
    for n in 1..1000 {
        other.relation.name = format!("OTHER_{n}");
        pods.servers.list(&other)?;
    }
    wait_until("all are listed", || Ok(tables()? == Some(1000)))?;
    gateway.wait_for_total("a", 1)?;

    fs::remove_file(pods.servers.path("catalog/TOTALS.json"))?;
    wait_until("the table is gone", || Ok(gateway.row("a")?.status() == 400))
}

/// Puts a new self-signed certificate for `host` in the pods' folder, and gives a client for it.
fn certify(pods: &Pods, host: &str) -> Result<Client> {
    let mut openssl = Command::new("openssl");
    openssl
        .current_dir(pods.servers.path("."))
        .args(["req", "-x509", "-nodes", "-subj", "/CN=weir"]);
    openssl.args(["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]);
    openssl.args(["-keyout", "tls.key", "-out", "tls.crt"]);
    openssl
        .args(["-addext", "basicConstraints=CA:FALSE", "-addext"])
        .arg(format!("subjectAltName=IP:{host}"));
    ensure!(openssl.output()?.status.success(), "openssl made no certificate");
    let certificate = Certificate::from_pem(&fs::read(pods.servers.path("tls.crt"))?)?;
    Ok(weir_tests::http_client().tls_certs_only([certificate]).build()?)
}

#[test]
fn tls_covers_clients_and_peers_and_its_certificate_can_be_replaced() -> Result<()> {
    let mut pods = Pods::new(1, 0)?;
    pods.payments.write([payment("a", 1)])?;
    let host = pods.servers.host.to_string();
    let first = certify(&pods, &host)?;
    pods.servers.arguments.extend(["--tls-dir", "."]);
    let (_sidecars, mut gateway) = (pods.sidecars()?, pods.gateway()?);
    assert!(gateway.row("a").is_err());

    (gateway.url, gateway.http) = (format!("https://{}", gateway.address), first);
    gateway.wait_for_total("a", 1)?;
    assert_eq!(gateway.row("a")?.version(), Version::HTTP_2);

    gateway.http = certify(&pods, &host)?;
    let scan = || gateway.sql("/query", "SELECT * FROM totals;");
    wait_until("the new certificate is served", || Ok(scan().is_ok_and(|it| it.status() == 200)))
}
