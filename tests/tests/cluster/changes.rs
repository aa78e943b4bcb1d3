//! Edits of a pipeline under load, after each of which every sink is exact.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use weir_tests::{Record, wait_for_value, wait_until};

use crate::cluster::{Cluster, mentions};
use crate::load::{self, ORDERS, Order, region, totals_by, under_load, wait_for_commits, written};
use crate::reader::Reader;
use crate::scenario::Scenario;

const COPIES: &str = "CREATE STREAM copies WITH (kafka_topic='{ns}.copies') AS \
    SELECT customer, region, amount FROM orders;";
const TOTALS: &str = "CREATE TABLE totals WITH (kafka_topic='{ns}.totals') AS \
    SELECT region AS bucket, COUNT(*) AS orders, SUM(amount) AS amount FROM copies GROUP BY region;";
const SOME: &str = "CREATE TABLE some_totals WITH (kafka_topic='{ns}.some') AS \
    SELECT * FROM totals WHERE bucket NOT LIKE '%0';";
const WORKERS: &str = "app.kubernetes.io/component=worker";

/// The orders so far, and what the SQL now makes of them.
struct Shop<'a> {
    cluster: &'a Cluster,
    orders: Vec<Order>,
    bucket: fn(&Order) -> String,
    /// The last digits of the buckets that `some_totals` leaves out.
    left_out: &'static [char],
}

#[test]
fn a_column_a_filter_and_a_grouping_change_under_load_and_no_pod_restarts() -> Result<()> {
    Scenario::new("changes").with_gateway().run(|cluster| {
        cluster.stream("orders", ORDERS)?;
        cluster.stream("copies", COPIES)?;
        cluster.table("totals", TOTALS)?;
        cluster.table("some", SOME)?;
        cluster.wait_until_running("mt/some")?;
        let mut shop =
            Shop { cluster, orders: vec![], bucket: |it| region(it.customer), left_out: &['0'] };
        shop.change(|| wait_for_commits(cluster))?;
        let before = cluster.lives(WORKERS)?;
        let longest = Reader::run(cluster, |reader| {
            add_and_revert_a_column(&mut shop)?;
            reader.is_answered()?;

            shop.left_out = &['0', '1'];
            shop.change(|| {
                cluster.table("some", &SOME.replace(';', " AND bucket NOT LIKE '%1';"))
            })?;

            shop.bucket = Order::key;
            shop.change(|| regroup(cluster))
        })?;
        println!("while queries changed, pull queries went unanswered for at most {longest:.2?}");
        ensure!(cluster.lives(WORKERS)? == before, "a pod was restarted");
        Ok(())
    })
}

#[test]
fn a_column_is_renamed_under_load_whether_its_writer_or_its_reader_arrives_first() -> Result<()> {
    let writer = |name| COPIES.replace("amount FROM", &format!("amount AS {name} FROM"));
    let reader = |name| {
        format!(
            "CREATE STREAM amounts WITH (kafka_topic='{{ns}}.amounts') AS \
            SELECT customer, {name} AS amount FROM copies;"
        )
    };
    Scenario::new("columns").run(|cluster| {
        cluster.stream("orders", ORDERS)?;
        cluster.stream("copies", &writer("gross"))?;
        cluster.stream("amounts", &reader("gross"))?;
        let both_run =
            || ["sq/copies", "sq/amounts"].iter().try_for_each(|it| cluster.wait_until_running(it));
        both_run()?;
        let before = cluster.lives(WORKERS)?;
        let orders = under_load(cluster, Duration::ZERO, || {
            cluster.stream("copies", &writer("net"))?;
            cluster.wait("sq/copies", "Stalled", "BreaksDependent")?;
            cluster.stream("amounts", &reader("net"))?;
            both_run()?;

            cluster.stream("amounts", &reader("total"))?;
            cluster.wait("sq/amounts", "Stalled", "InvalidSql")?;
            cluster.stream("copies", &writer("total"))?;
            both_run()?;
            let copies = cluster.topic("copies");
            wait_until("a record has the last name", || {
                let has = |it: &Record| it.value_json().is_ok_and(|row| row["TOTAL"].is_i64());
                Ok(copies.read()?.iter().any(has))
            })
        })?;
        ensure!(cluster.lives(WORKERS)? == before, "a pod was restarted");
        load::wait_for_copies(&cluster.topic("amounts"), &orders)
    })
}

fn add_and_revert_a_column(shop: &mut Shop<'_>) -> Result<()> {
    let cluster = shop.cluster;
    for (sql, has_column) in
        [(&COPIES.replace(" FROM", ", -amount AS refund FROM")[..], true), (COPIES, false)]
    {
        shop.change(|| {
            cluster.stream("copies", sql)?;
            wait_until("the newest record has the columns of the SQL", || {
                let newest =
                    cluster.topic("copies").read()?.into_iter().max_by_key(|it| it.timestamp);
                let value = newest.map(|it| it.value_json()).transpose()?.unwrap_or_default();
                Ok((value["REFUND"].as_i64().map(|it| -it) == value["AMOUNT"].as_i64())
                    == has_column)
            })
        })?;
    }
    Ok(())
}

fn regroup(cluster: &Cluster) -> Result<()> {
    cluster.table("totals", &TOTALS.replace("region", "customer"))?;
    mentions(
        &cluster.wait("mt/totals", "Stalled", "NeedsRebuild")?,
        &["GROUP BY", "stateVersion"],
    )?;
    wait_for_commits(cluster)?;
    cluster.patch("mt/totals", json!({"stateVersion": 2}))?;
    cluster.wait_until_running("mt/totals")?;
    mentions(&cluster.kubectl(&["events", "--for=materializedtable/totals"])?, &["Rebuilding"])
}

impl Shop<'_> {
    /// Makes an edit under load, and waits until every sink is as if its SQL had always been so.
    fn change(&mut self, edit: impl FnOnce() -> Result<()>) -> Result<()> {
        let cluster = self.cluster;
        self.orders.extend(under_load(cluster, Duration::ZERO, || {
            edit()?;
            ["sq/copies", "mt/totals", "mt/some"]
                .iter()
                .try_for_each(|it| cluster.wait_until_running(it))
        })?);
        load::wait_for_copies(&cluster.topic("copies"), &self.orders)?;
        let mut expected = totals_by(self.bucket, &self.orders);
        load::wait_for_totals(cluster, &expected)?;
        expected.retain(|bucket, _| !bucket.ends_with(self.left_out));
        wait_for_value("the dependent is exact", &expected, || written(&cluster.topic("some")))
    }
}
