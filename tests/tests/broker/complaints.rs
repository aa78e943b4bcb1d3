//! A query that cannot do its work says so, and says how to go on.

use anyhow::{Result, ensure};
use futures::executor::block_on;
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, AlterConfig, ResourceSpecifier};
use serde_json::json;
use weir_runtime::{Activity, IncidentKind};
use weir_tests::{Namespace, Record, wait_for_value, wait_until};

const COPY: &str = "
    CREATE STREAM notes (text STRING) WITH (kafka_topic='{ns}.notes', value_format='JSON');
    CREATE STREAM copies WITH (kafka_topic='{ns}.copies') AS SELECT * FROM notes;";

fn note(length: usize) -> Record {
    let text: String = std::iter::repeat_with(fastrand::alphanumeric).take(length).collect();
    Record::json("", json!({ "text": text }))
}

#[test]
fn a_record_too_large_for_the_sink_pauses_the_query_until_the_sink_takes_it() -> Result<()> {
    let mut namespace = Namespace::new()?;
    namespace.topic("notes").create(1)?.write([1, 10_000, 2].map(note))?;
    let sink = namespace.topic("copies").create_with(1, &[("max.message.bytes", "1000")])?;
    let mut request = namespace.plan(COPY)?;
    let mut query = namespace.start(&request)?;
    let incident = query.wait_for_incident()?;
    assert_eq!(incident.kind, IncidentKind::RecordTooLarge);
    let says_how = [&sink.name, "max.message.bytes"].iter().all(|it| incident.message.contains(it));
    ensure!(says_how, "{incident}");
    assert_eq!(query.workers[0].metric("weir_worker_paused", "")?, 1.0);

    let admin: AdminClient<_> =
        ClientConfig::new().set("bootstrap.servers", &namespace.broker).create()?;
    let defaults = AlterConfig::new(ResourceSpecifier::Topic(&sink.name));
    block_on(admin.alter_configs([&defaults], &AdminOptions::new()))?;
    // The broker may take the change in only after the first try.
    wait_until("the records are copied", || {
        if let Some(Activity::Paused { incident }) =
            query.workers[0].status()?.map(|it| it.activity)
        {
            request.accepted.insert(incident.name);
            namespace.deploy(&request)?;
        }
        Ok(sink.read()?.len() >= 3)
    })?;
    let length = |copy: &Record| Ok(copy.value_json()?["TEXT"].as_str().map_or(0, str::len));
    assert_eq!(sink.read()?.iter().map(length).collect::<Result<Vec<_>>>()?, [1, 10_000, 2]);
    Ok(())
}

#[test]
fn a_source_in_the_wrong_format_does_not_look_healthy() -> Result<()> {
    let mut namespace = Namespace::new()?;
    let notes = namespace.topic("notes").create(1)?;
    notes.write((0..5).map(|n| Record::new("", format!("comma,separated,{n}"))))?;
    let mut query = namespace.run(COPY)?;
    query.wait_until("the status names the source", |all| {
        all[0].undecodable.as_ref().is_some_and(|it| it.contains(&notes.name))
    })?;
    assert_eq!(query.workers[0].metric("weir_worker_undecodable", "")?, 1.0);

    notes.write([note(1)])?;
    wait_for_value("it is healthy again", &0.0, || {
        query.workers[0].metric("weir_worker_undecodable", "")
    })
}
