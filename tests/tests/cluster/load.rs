//! A steady stream of orders, and the totals that they must add up to.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use weir_tests::{Record, Topic, wait_for_value, wait_until};

use crate::cluster::Cluster;

pub const CUSTOMERS: u32 = 60;
pub const ORDERS: &str = "CREATE STREAM orders (customer STRING KEY, region STRING, amount BIGINT) \
    WITH (kafka_topic='{ns}.orders', value_format='JSON', partitions=4);";
/// Behind a shuffle, since the region is not the key.
pub const TOTALS: &str = "CREATE TABLE totals WITH (kafka_topic='{ns}.totals') AS \
    SELECT region, COUNT(*) AS orders, SUM(amount) AS amount FROM orders GROUP BY region;";

pub struct Order {
    pub customer: u32,
    pub amount: i64,
}

/// By region, the number of orders and their sum.
pub type Totals = BTreeMap<String, (i64, i64)>;

pub fn region(customer: u32) -> String {
    format!("region-{}", customer % 12)
}

/// Writes a hundred orders a second for as long as `meanwhile` takes, and for `at_least`.
pub fn under_load(
    cluster: &Cluster,
    at_least: Duration,
    meanwhile: impl FnOnce() -> Result<()>,
) -> Result<Vec<Order>> {
    let (producer, is_done) = (cluster.topic("orders").producer()?, &AtomicBool::new(false));
    let write = move || {
        let (start, mut random, mut orders) = (Instant::now(), fastrand::Rng::with_seed(7), vec![]);
        while !is_done.load(Ordering::Relaxed) || start.elapsed() < at_least {
            let batch = [(); 10]
                .map(|()| Order { customer: random.u32(..CUSTOMERS), amount: random.i64(1..100) });
            producer.write(batch.iter().map(Order::record))?;
            orders.extend(batch);
            thread::sleep(Duration::from_millis(100));
        }
        Ok(orders)
    };
    thread::scope(|scope| {
        let writer = scope.spawn(write);
        let result = meanwhile();
        is_done.store(true, Ordering::Relaxed);
        result.and(writer.join().expect("the writer does not panic"))
    })
}

impl Order {
    pub fn record(&self) -> Record {
        let value = json!({"REGION": region(self.customer), "AMOUNT": self.amount});
        Record::json(self.key(), value)
    }

    pub fn key(&self) -> String {
        format!("customer-{}", self.customer)
    }
}

pub fn totals<'a>(orders: impl IntoIterator<Item = &'a Order>) -> Totals {
    totals_by(|order| region(order.customer), orders)
}

pub fn totals_by<'a>(
    key: fn(&Order) -> String,
    orders: impl IntoIterator<Item = &'a Order>,
) -> Totals {
    let mut totals = Totals::new();
    for order in orders {
        let (count, sum) = totals.entry(key(order)).or_default();
        (*count, *sum) = (*count + 1, *sum + order.amount);
    }
    totals
}

pub fn total(row: Record) -> Result<(String, (i64, i64))> {
    let value = row.value_json()?;
    let number = |column: &str| value[column].as_i64().context("a total is missing");
    Ok((row.key_text(), (number("ORDERS")?, number("AMOUNT")?)))
}

pub fn written(sink: &Topic) -> Result<Totals> {
    sink.rows()?.into_iter().map(total).collect()
}

/// Waits until a stream has each order once, and in the order of its customer.
pub fn wait_for_copies(sink: &Topic, orders: &[Order]) -> Result<()> {
    let amounts = |records: Vec<Record>| {
        let mut amounts = BTreeMap::<_, Vec<_>>::new();
        for record in records {
            amounts
                .entry(record.key_text())
                .or_default()
                .push(record.value_json()?["AMOUNT"].as_i64());
        }
        Ok(amounts)
    };
    let expected = amounts(orders.iter().map(Order::record).collect())?;
    wait_for_value("the stream has each order once", &expected, || amounts(sink.read()?))
}

pub fn wait_for_totals(cluster: &Cluster, expected: &Totals) -> Result<()> {
    wait_for_value("the sink has the exact totals", expected, || written(&cluster.topic("totals")))
}

/// Waits until every region's total has grown, which takes a commit from each worker that has one.
pub fn wait_for_commits(cluster: &Cluster) -> Result<()> {
    let sink = cluster.topic("totals");
    let before = written(&sink)?;
    wait_until("every total has grown", || {
        let now = written(&sink)?;
        Ok((0..CUSTOMERS).map(region).all(|region| now.get(&region) > before.get(&region)))
    })
}
