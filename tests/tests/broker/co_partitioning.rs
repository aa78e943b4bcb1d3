//! Equal keys meet, or the query says why they would not.

use anyhow::{Result, bail};
use serde_json::json;
use weir_formats::{SchemaKind, SchemaText};
use weir_runtime::{CoPartitioning, IncidentKind, Refusal, Request};
use weir_tests::{Namespace, Query, Record, Topic};

/// On 4 partitions, CRC32 and murmur2 agree on the first and on neither of the others.
const KILNS: [&str; 3] = ["kiln-1", "kiln-2", "kiln-3"];

#[derive(Clone, Copy)]
enum Sites {
    Table,
    Stream,
}

/// Readings of kilns, joined to the kilns' sites.
struct Kilns {
    namespace: Namespace,
    readings: Topic,
    sites: Topic,
}

impl Kilns {
    fn new(site_partitions: i32) -> Result<Self> {
        let namespace = Namespace::new()?;
        let readings = namespace.topic("readings").create(4)?;
        let sites = namespace.topic("sites").create(site_partitions)?;
        Ok(Self { namespace, readings, sites })
    }

    /// Sites go by murmur2, and readings by librdkafka's default partitioner.
    fn write(&self) -> Result<()> {
        self.sites.write(KILNS.map(site))?;
        self.readings.producer_with(&[])?.write(KILNS.map(reading))
    }

    fn request(&mut self, sites: Sites, mode: CoPartitioning) -> Result<Request> {
        let (kind, key, within) = match sites {
            Sites::Table => ("TABLE", "PRIMARY KEY", ""),
            Sites::Stream => ("STREAM", "KEY", "WITHIN 1 HOUR"),
        };
        if mode == CoPartitioning::Repartition {
            self.namespace.allow_repartition()?;
        }
        let request = self.namespace.plan(&format!(
            "CREATE STREAM readings (kiln STRING KEY, heat INT)
               WITH (kafka_topic='{{ns}}.readings', value_format='JSON');
             CREATE {kind} sites (kiln STRING {key}, site STRING)
               WITH (kafka_topic='{{ns}}.sites', value_format='JSON');
             CREATE STREAM located WITH (kafka_topic='{{ns}}.located') AS
               SELECT r.kiln, heat, site FROM readings r JOIN sites s {within} ON r.kiln = s.kiln;"
        ))?;
        Ok(Request { co_partitioning: mode, workers: 2, ..request })
    }

    fn start(&mut self, sites: Sites, mode: CoPartitioning) -> Result<Query> {
        let request = self.request(sites, mode)?;
        self.namespace.start(&request)
    }
}

fn site(kiln: &str) -> Record {
    Record::json(kiln, json!({ "site": format!("site of {kiln}") }))
}

fn reading(kiln: &str) -> Record {
    Record::json(kiln, json!({ "heat": 900 }))
}

fn assert_joins_every_kiln(query: &Query) -> Result<()> {
    let mut joined = query.sink.wait_for_records(KILNS.len())?;
    joined.sort_by_key(Record::key_text);
    assert_eq!(joined.iter().map(Record::key_text).collect::<Vec<_>>(), KILNS);
    for (record, kiln) in joined.iter().zip(KILNS) {
        assert_eq!(record.value_json()?, json!({ "HEAT": 900, "SITE": format!("site of {kiln}") }));
    }
    Ok(())
}

fn assert_names_both_partitioners_and_the_fix(message: &str) {
    for word in ["CRC32", "murmur2", "Repartition"] {
        assert!(message.contains(word), "no `{word}` in: {message}");
    }
}

#[test]
fn two_partitioners_are_refused_under_require() -> Result<()> {
    let mut kilns = Kilns::new(4)?;
    kilns.write()?;
    let request = kilns.request(Sites::Table, CoPartitioning::Require)?;
    match kilns.namespace.deploy(&request) {
        Err(Refusal::NotCoPartitioned(why)) => assert_names_both_partitioners_and_the_fix(&why),
        other => bail!("it was not refused for its partitioners: {other:?}"),
    }
    Ok(())
}

#[test]
fn two_partitioners_pause_a_query_that_started_on_empty_topics() -> Result<()> {
    let mut kilns = Kilns::new(4)?;
    let mut query = kilns.start(Sites::Table, CoPartitioning::Require)?;
    query.wait_until_running()?;
    kilns.write()?;
    let incident = query.wait_for_incident()?;
    assert_eq!(incident.kind, IncidentKind::MisplacedRecord);
    assert_names_both_partitioners_and_the_fix(&incident.message);
    Ok(())
}

#[test]
fn two_partitioners_join_completely_under_repartition() -> Result<()> {
    for sites in [Sites::Table, Sites::Stream] {
        let mut kilns = Kilns::new(4)?;
        kilns.write()?;
        assert_joins_every_kiln(&kilns.start(sites, CoPartitioning::Repartition)?)?;
    }
    Ok(())
}

#[test]
fn two_partitioners_join_completely_under_repartition_from_empty_topics() -> Result<()> {
    let mut kilns = Kilns::new(4)?;
    // Two live streams match whichever arrives first, where a table's row could come too late.
    let mut query = kilns.start(Sites::Stream, CoPartitioning::Repartition)?;
    query.wait_until_running()?;
    kilns.write()?;
    assert_joins_every_kiln(&query)
}

#[test]
fn unequal_partition_counts_join_completely_under_repartition() -> Result<()> {
    let mut kilns = Kilns::new(6)?;
    kilns.write()?;
    assert_joins_every_kiln(&kilns.start(Sites::Table, CoPartitioning::Repartition)?)
}

#[test]
fn a_custom_partitioner_joins_in_place_under_trust() -> Result<()> {
    let mut kilns = Kilns::new(4)?;
    kilns.sites.write(KILNS.map(|kiln| site(kiln).in_partition(3)))?;
    kilns.readings.write(KILNS.map(|kiln| reading(kiln).in_partition(3)))?;
    let query = kilns.start(Sites::Table, CoPartitioning::Trust)?;
    assert_eq!(query.deployment.stages.len(), 1);
    assert_joins_every_kiln(&query)
}

#[test]
fn equal_avro_keys_under_two_schema_ids_join_completely() -> Result<()> {
    let mut namespace = Namespace::new()?;
    // Avro writes a number below 64 as one byte, of twice its value.
    let ids = 0..60u8;
    for (name, schema_id) in [("customers", 11), ("orders", 12)] {
        let topic = namespace.topic(name).create(4)?;
        let fields = [json!({ "name": "id", "type": "int" })];
        let schema =
            json!({ "type": "record", "name": "Key", "namespace": name, "fields": fields });
        let schema = SchemaText::new(SchemaKind::Avro, schema.to_string());
        namespace.registry.schemas.register_as(
            schema_id.into(),
            &format!("{}-key", topic.name),
            &schema,
        );
        topic.write(
            ids.clone().map(|id| Record::json([0, 0, 0, 0, schema_id, id * 2], json!({ "n": id }))),
        )?;
    }
    let query = namespace.run(
        "CREATE TABLE customers (k STRUCT<id INT> PRIMARY KEY, n INT)
           WITH (kafka_topic='{ns}.customers', key_format='AVRO', value_format='JSON');
         CREATE STREAM orders (k STRUCT<id INT> KEY, n INT)
           WITH (kafka_topic='{ns}.orders', key_format='AVRO', value_format='JSON');
         CREATE STREAM joined WITH (kafka_topic='{ns}.joined') AS
           SELECT o.k, o.n, c.n FROM orders o LEFT JOIN customers c ON o.k = c.k;",
    )?;
    let joined = query.sink.wait_for_records(ids.len())?;
    let mut joined = joined.iter().map(Record::value_json).collect::<Result<Vec<_>>>()?;
    joined.sort_by_key(|row| row["O_N"].as_i64());
    assert_eq!(joined, ids.map(|id| json!({ "O_N": id, "C_N": id })).collect::<Vec<_>>());
    Ok(())
}

const READINGS: &str = "CREATE STREAM readings (kiln STRING KEY, heat INT)
    WITH (kafka_topic='{ns}.readings', value_format='JSON');";

#[test]
fn a_stateless_query_picks_up_added_partitions() -> Result<()> {
    let Kilns { mut namespace, readings, .. } = Kilns::new(4)?;
    let copy = "CREATE STREAM hot WITH (kafka_topic='{ns}.hot') AS SELECT * FROM readings;";
    let request = namespace.plan(&format!("{READINGS} {copy}"))?;
    let mut query = namespace.start(&request)?;
    readings.write([reading("before")])?;
    query.wait_until_read(1)?;

    readings.grow(6)?;
    readings.write([reading("after").in_partition(5)])?;
    query.restart_with(namespace.deploy(&request)?)?;
    let mut keys: Vec<_> = query.sink.wait_for_records(2)?.iter().map(Record::key_text).collect();
    keys.sort();
    assert_eq!(keys, ["after", "before"]);
    Ok(())
}

#[test]
fn added_partitions_stall_a_keyed_query() -> Result<()> {
    let Kilns { mut namespace, readings, .. } = Kilns::new(4)?;
    let count = "CREATE TABLE counts WITH (kafka_topic='{ns}.counts') AS
        SELECT kiln, COUNT(*) FROM readings GROUP BY kiln;";
    let request = namespace.plan(&format!("{READINGS} {count}"))?;
    let mut query = namespace.start(&request)?;
    query.wait_until_running()?;

    readings.grow(6)?;
    match namespace.deploy(&request) {
        Err(Refusal::Incident(it)) => assert_eq!(it.kind, IncidentKind::PartitionsAdded),
        other => bail!("it was not refused for its partitions: {other:?}"),
    }
    query.start()?;
    assert_eq!(query.wait_for_incident()?.kind, IncidentKind::PartitionsAdded);
    Ok(())
}
