//! The ACLs in the manual's table carry a query through its whole life. Without any one of them it
//! stops, with a message that names that one.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use weir_kafka::{Connection, KafkaLog, Login, Name, Sasl};
use weir_runtime::{Log, Place, Position, Request, Start, Tail, UNSTAMPED};
use weir_tests::{Namespace, Query, wait_until};
use weir_types::{Offset, Partition, Record};

use super::secured::{PASSWORD, Secured, USERS};

const MANUAL: &str = include_str!("../../../../docs/security.md");

/// It has a stream and a table for sources, a shuffle, state, and a sink that needs more retention.
const QUERY: &str = "
    CREATE STREAM sales (till STRING KEY, amount INT)
      WITH (kafka_topic='{ns}.in.sales', value_format='JSON', partitions=1);
    CREATE TABLE tills (till STRING PRIMARY KEY, shop STRING)
      WITH (kafka_topic='{ns}.in.tills', value_format='JSON');
    CREATE TABLE takings WITH (kafka_topic='{ns}.out') AS
      SELECT shop, SUM(amount) AS total FROM sales s JOIN tills t ON s.till = t.till
      WINDOW TUMBLING (SIZE 1 HOUR, RETENTION 400 DAYS) GROUP BY shop;";

/// A row of the table.
struct Acl {
    resource: &'static str,
    operation: &'static str,
}

pub fn check_all(broker: &Secured) -> Result<()> {
    let acls = listed();
    ensure!((10..USERS).contains(&acls.len()), "the manual lists {} ACLs", acls.len());
    // User `n` lacks ACL `n`, so the last lacks none.
    let users = (0..=acls.len()).map(|_| Namespace::on(broker.open_address.clone()));
    let mut users = users.collect::<Result<Vec<_>>>()?;
    let mut grants = Vec::new();
    for (n, namespace) in users.iter().enumerate() {
        for (_, acl) in acls.iter().enumerate().filter(|(lacking, _)| *lacking != n) {
            let (kind, prefix) = acl.pattern(&namespace.name)?;
            grants.push(json!([format!("user{n}"), acl.operation, kind, prefix]));
        }
    }
    broker.administer("grant", Value::Array(grants))?;

    std::fs::write(broker.path("password"), PASSWORD)?;
    let mut faults = Vec::new();
    for (n, namespace) in users.iter_mut().enumerate().rev() {
        let username = Name::Value(format!("user{n}"));
        let sasl = Some(Sasl::Plain(Login { username, password_file: broker.path("password") }));
        namespace.connect(Connection { sasl, ..broker.connection("BARE")? })?;
        let outcome = live(namespace, n == acls.len());
        let Some(acl) = acls.get(n) else {
            outcome.context("with every ACL")?;
            continue;
        };
        let (Acl { resource, operation }, (_, prefix)) = (acl, acl.pattern(&namespace.name)?);
        let said = outcome.map_or_else(|error| format!("{error:#}"), |()| "it works".to_owned());
        let advice = said.split_once("grant the connection's user ").unwrap_or_default().1;
        if !(advice.starts_with(&format!("{operation} on")) && advice.contains(&prefix)) {
            faults.push(format!("without {operation} on {resource}: {said}"));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn listed() -> Vec<Acl> {
    let section = MANUAL.split("\n## ").find(|it| it.starts_with("ACLs")).unwrap_or_default();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| ")).skip(2);
    let rows = rows.filter_map(|row| {
        let mut cells = row.split(" | ");
        Some((cells.next()?, cells.next()?))
    });
    let acls = rows.flat_map(|(resource, operations)| {
        operations.split(", ").map(move |operation| Acl { resource, operation })
    });
    acls.collect()
}

impl Acl {
    /// The kind of resource, and how its name begins.
    fn pattern(&self, namespace: &str) -> Result<(&'static str, String)> {
        Ok(match self.resource {
            "topics with the prefix" => ("TOPIC", format!("weir.{namespace}.")),
            "groups with the prefix" => ("GROUP", format!("weir.{namespace}.")),
            "transactional ids with the prefix" => {
                ("TRANSACTIONAL_ID", format!("weir.{namespace}."))
            }
            "a source" => ("TOPIC", format!("{namespace}.in.")),
            "a sink" => ("TOPIC", format!("{namespace}.out")),
            "a group that a query starts from" => ("GROUP", format!("{namespace}.old")),
            other => bail!("the manual has ACLs on `{other}`, which this test does not know"),
        })
    }
}

/// Does all that the operator, a worker and the gateway ever ask of Kafka. A rebuild is slow, and
/// needs no ACL of its own.
fn live(namespace: &mut Namespace, rebuilds: bool) -> Result<()> {
    let log = KafkaLog::connect(&namespace.connection)?;
    let (sales, tills) = (namespace.topic("in.sales"), namespace.topic("in.tills").create(1)?);
    tills.write([weir_tests::Record::json("till", json!({ "shop": "north" })).at(1)])?;
    let request = namespace.plan(QUERY)?;
    request.plan.sources().try_for_each(|source| weir_runtime::declare(&log, source).map(drop))?;
    // A worker asks this after a long stop.
    log.tombstone_retention(&tills.name)?;

    let (old, anyone) = (format!("{}.old", namespace.name), Connection::plain(&namespace.broker));
    let anyone = KafkaLog::connect(&anyone)?;
    let start = [Place { topic: sales.name.clone(), partition: Partition(0), offset: Offset(0) }];
    let has_read = |group: &str| {
        anyone.offsets(&sales.name, 1, Position::Group(group)).is_ok_and(|it| it[0] >= Offset(0))
    };
    wait_until("the old consumer has an offset", || {
        anyone.mirror(&old, &start);
        Ok(has_read(&old))
    })?;

    let mut request = Request { start: Some(Start::Group(old)), ..request };
    let mut query = namespace.start(&request)?;
    wait_until("there is a result, and the group shows it", || {
        let sale = Record { key: Some(b"till"), value: Some(br#"{"amount": 1}"#), ..UNSTAMPED };
        log.append(&sales.name, Partition(0), sale)?;
        check_log(&query)?;
        Ok(has_read(request.query.as_str()) && !query.sink.read()?.is_empty())
    })?;

    // A push query reads the sink.
    let mut tail =
        Tail::open(&mut *log.reader(1 << 20)?, &query.sink.name, Partition(0), Offset(0))?;
    wait_until("the result is read", || Ok(tail.fill()?))?;

    request.state_version += u32::from(rebuilds);
    wait_until("the state is as asked", || {
        check_log(&query)?;
        Ok(namespace.deploy(&request)?.transition().is_none())
    })?;
    query.workers[0].kill();
    weir_runtime::remove(&log, &request.query, &|_| false)?;
    [&sales, &query.sink].iter().try_for_each(|topic| Ok(log.delete_topic(&topic.name)?))
}

fn check_log(query: &Query) -> Result<()> {
    let log = query.workers[0].log();
    log.lines().find(|line| line.contains("Kafka refused")).map_or(Ok(()), |line| bail!("{line}"))
}
