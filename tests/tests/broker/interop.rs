//! Registry formats between Weir and an independent client, and a registry that goes down.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use weir_formats::{Registry as _, SchemaKind, SchemaText};
use weir_runtime::Activity;
use weir_tests::{Namespace, Record, Topic};

fn python(action: &str, format: &str, namespace: &Namespace, topic: &Topic) -> Result<()> {
    let python = std::env::var_os("WEIR_TEST_PYTHON").context("source scripts/env.sh first")?;
    let output = Command::new(python)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/clients/with_confluent_kafka.py"))
        .args([action, format, &namespace.broker, &namespace.registry.url, &topic.name])
        .output()?;
    ensure!(output.status.success(), "{action}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// The columns are inferred from the client's schema. `text` shows what Weir took the values for,
/// so that an error in reading cannot be undone by the same error in writing.
fn exchange_orders(format: &str) -> Result<()> {
    let mut namespace = Namespace::new()?;
    python("write", format, &namespace, &namespace.topic("orders").create(1)?)?;
    let query = namespace.run(&format!(
        "CREATE STREAM orders WITH (kafka_topic='{{ns}}.orders', value_format='{format}');
         CREATE STREAM invoices WITH (kafka_topic='{{ns}}.invoices') AS
           SELECT CAST(price AS STRING) + ' at ' + CAST(placed AS STRING) AS text,
                  price * 3 AS tripled, TIMESTAMPADD(DAYS, 1, placed) AS due,
                  CAST(placed AS DATE) AS placed_on, sizes, buyer, IFNULL(note, 'none') AS note
           FROM orders;"
    ))?;
    python("read", format, &namespace, &query.sink)
}

#[test]
fn confluents_python_client_and_weir_read_each_others_avro() -> Result<()> {
    exchange_orders("AVRO")
}

#[test]
fn confluents_python_client_and_weir_read_each_others_json_schema() -> Result<()> {
    exchange_orders("JSON_SR")
}

#[test]
fn confluents_python_client_and_weir_read_each_others_protobuf() -> Result<()> {
    exchange_orders("PROTOBUF")
}

#[test]
fn a_query_waits_while_the_registry_is_down_and_loses_nothing() -> Result<()> {
    let mut namespace = Namespace::new()?;
    let readings = namespace.topic("readings").create(1)?;
    let schemas = namespace.registry.schemas.clone();
    // Each reading has a schema of its own, which the worker has to fetch.
    let reading = |level: u8| -> Result<Record> {
        let fields = json!([{"name": "level", "type": "int"}]);
        let schema = json!({"type": "record", "name": format!("V{level}"), "fields": fields});
        let schema = SchemaText::new(SchemaKind::Avro, schema.to_string());
        let id = schemas.register(&format!("{}-value", readings.name), &schema)?;
        Ok(Record::new("tank", [&[0][..], &id.to_be_bytes(), &[level * 2]].concat()))
    };
    readings.write([reading(1)?])?;
    let mut query = namespace.run(
        "CREATE STREAM readings WITH (kafka_topic='{ns}.readings', value_format='AVRO');
         CREATE STREAM levels WITH (kafka_topic='{ns}.levels', value_format='JSON') AS
           SELECT level FROM readings;",
    )?;
    query.sink.wait_for_records(1)?;

    namespace.registry.set_down(true);
    let unknown_schema = Record::new("tank", [0, 0, 0, 0, 99, 0]);
    readings.write([reading(2)?, unknown_schema.clone(), reading(3)?])?;
    query.wait_until("it waits for the registry", |all| {
        matches!(&all[0].activity, Activity::Waiting { reason } if reason.contains("Registry"))
    })?;
    assert_eq!(query.sink.read()?.len(), 1);

    namespace.registry.set_down(false);
    let levels = query.sink.wait_for_records(3)?;
    let levels = levels.iter().map(Record::value_json).collect::<Result<Vec<_>>>()?;
    assert_eq!(levels, [1, 2, 3].map(|level| json!({ "LEVEL": level })));
    let letters = query.dead_letters.wait_for_records(1)?;
    assert_eq!(
        letters.iter().map(|letter| &letter.value).collect::<Vec<_>>(),
        [&unknown_schema.value]
    );
    Ok(())
}
