//! The HTTP API while workers are lost, and over TLS.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use reqwest::Certificate;
use serde_json::json;
use tempfile::TempDir;
use weir_tests::{http_client, output, wait_for, wait_for_value};

use crate::cluster::{Cluster, mentions};
use crate::load::{self, ORDERS, Order, TOTALS, region, under_load, wait_for_commits};
use crate::reader::Reader;
use crate::scenario::Scenario;

#[test]
fn a_standby_answers_for_a_lost_worker_and_without_one_the_partition_is_named() -> Result<()> {
    Scenario::new("standby").with_gateway().run(|cluster| {
        cluster.stream("orders", ORDERS)?;
        let spec = json!({"sql": TOTALS, "replicas": 2, "standbyReplicas": 1});
        cluster.put("MaterializedTable", "totals", spec)?;
        cluster.wait_until_running("mt/totals")?;
        cluster.wait("kconn/default", "Ready", "Connected")?;
        let orders = under_load(cluster, Duration::ZERO, || {
            // The second time, a standby has had time to copy the rows of the first.
            (0..2).try_for_each(|_| wait_for_commits(cluster))?;
            let longest = Reader::run(cluster, |reader| {
                cluster.kill("totals-table-1", "worker")?;
                reader.is_answered()?;
                cluster.wait_until_running("mt/totals")?;
                wait_for_commits(cluster)?;
                // Pods are replaced one at a time, so this loses one for good and leaves the other.
                let nowhere = json!({"nodeSelector": {"example.com/pool": "none"}});
                cluster.patch("mt/totals", json!({"pod": nowhere}))?;
                cluster.wait("mt/totals", "Reconciling", "Unschedulable").map(drop)
            })?;
            println!("with a standby, pull queries went unanswered for at most {longest:.2?}");

            cluster.patch("mt/totals", json!({"standbyReplicas": 0}))?;
            names_the_partition(cluster)?;
            cluster.patch("mt/totals", json!({"pod": null}))?;
            cluster.wait_until_running("mt/totals")
        })?;
        load::wait_for_totals(cluster, &load::totals(&orders))
    })
}

fn names_the_partition(cluster: &Cluster) -> Result<()> {
    let (port, token) = (cluster.forward("service/default-gateway", 8088)?, cluster.token()?);
    let (message, took) = wait_for("a row of the lost worker is refused", || {
        for region in (0..12).map(region) {
            let (start, path) = (Instant::now(), format!("/v1/tables/TOTALS/rows/{region}"));
            let response = port.get(&path).bearer_auth(&token).send()?;
            if response.status() == 503 {
                return Ok(Some((response.text()?, start.elapsed())));
            }
            ensure!(response.status() == 200, "{region} was answered {}", response.status());
        }
        Ok(None)
    })?;
    println!("without a standby, the 503 took {took:.2?}");
    mentions(&message, &["partition"])
}

#[test]
fn pods_serve_tls_behind_a_network_policy_and_their_volumes_grow() -> Result<()> {
    let values = json!({"networkPolicy": {"enabled": true}});
    Scenario::new("tls").with_values(values).run(|cluster| {
        let gateway = json!({"replicas": 1, "tls": {"secretName": "serving"}});
        cluster.patch("kconn/default", json!({"gateway": gateway}))?;
        mentions(&cluster.wait("kconn/default", "Reconciling", "MissingSecret")?, &["`serving`"])?;
        let client = http_client().tls_certs_only([certify(cluster)?]).build()?;
        cluster.stream("orders", ORDERS)?;
        cluster.table("totals", TOTALS)?;
        cluster.wait_until_running("mt/totals")?;
        cluster.wait("kconn/default", "Ready", "Connected")?;
        mentions(&cluster.get("mt/totals")?["status"]["endpoint"].to_string(), &["https://"])?;
        cluster.kubectl(&[
            "get",
            "networkpolicies",
            "weir-operator",
            "default-gateway",
            "totals-table",
        ])?;

        cluster.topic("orders").write([Order { customer: 1, amount: 5 }.record()])?;
        let (port, token) = (
            cluster.forward_with("service/default-gateway", 8088, "https", client)?,
            cluster.token()?,
        );
        let rows = Some(vec![json!(["region-1", 1, 5])]);
        wait_for_value("the gateway has the row", &rows, || {
            port.pull(&token, "SELECT * FROM totals;")
        })?;

        grows_its_volume(cluster)
    })
}

/// Makes the Secret `serving`, with a certificate for loopback that signs itself.
fn certify(cluster: &Cluster) -> Result<Certificate> {
    let folder = TempDir::new()?;
    let request = "req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout key -out crt \
        -subj /CN=weir -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    output(Command::new("openssl").current_dir(&folder).args(request.split_whitespace()))?;
    let [certificate, key] =
        ["crt", "key"].map(|name| folder.path().join(name).display().to_string());
    cluster.kubectl(&[
        "create",
        "secret",
        "tls",
        "serving",
        "--cert",
        &certificate,
        "--key",
        &key,
    ])?;
    Ok(Certificate::from_pem(&std::fs::read(certificate)?)?)
}

fn grows_its_volume(cluster: &Cluster) -> Result<()> {
    let claim = || Ok(cluster.get("pvc/state-totals-table-0")?["spec"].take());
    let class = claim()?["storageClassName"].as_str().unwrap_or_default().to_owned();
    cluster.patch("mt/totals", json!({"storage": {"size": "2Gi"}}))?;
    if cluster.get(&format!("storageclass/{class}"))?["allowVolumeExpansion"] != true {
        return mentions(&cluster.wait("mt/totals", "Stalled", "ObjectRefused")?, &["resize"]);
    }
    let size = || claim().map(|spec| spec["resources"]["requests"]["storage"].clone());
    wait_for_value("the claim has grown", &json!("2Gi"), size)
}
