//! Weir takes over from a Kafka Streams program that stands in for ksqlDB, and hands back.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use weir_runtime::{Log, Position, QueryId};
use weir_tests::{PATIENCE, wait_until};
use weir_types::Offset;

use super::load::{Load, Payments};
use super::stand_in::StandIn;
use super::{PARTITIONS, World, group, places, weir};

/// Each query's id, its sink, its resource and its sources.
const QUERIES: [(&str, &str, &str, &[&str]); 3] = [
    ("CSAS_LARGE_ORDERS_3", "LARGE_ORDERS", "large-orders", &["orders"]),
    ("CTAS_BALANCES_5", "BALANCES", "balances", &["payments"]),
    ("CSAS_SHIPPED_7", "SHIPPED", "shipped", &["orders", "shipments"]),
];

impl World {
    fn sink_ends(&self) -> Result<Vec<Vec<Offset>>> {
        let end = |sink| self.offsets(&self.sink(&self.old, sink).name, Position::End);
        QUERIES.iter().map(|(_, sink, ..)| end(sink)).collect()
    }

    /// The repartition topic is looked at second, as reading payments fills it.
    fn is_drained(&self, service: &str) -> Result<bool> {
        let group = group(service, QUERIES[1].0);
        Ok(self.has_read(&group, &self.ns.topic("payments").name)?
            && self.has_read(&group, &format!("{group}-Aggregate-GroupBy-repartition"))?)
    }

    fn wait_until_done(&self, service: &str) -> Result<()> {
        for (id, _, _, sources) in QUERIES {
            for source in sources {
                let (group, topic) = (group(service, id), self.ns.topic(source).name);
                wait_until(&format!("{group} has read {topic}"), || self.has_read(&group, &topic))?;
            }
        }
        wait_until("its repartition topic is drained", || self.is_drained(service))
    }

    /// By key and value, in the order of their text.
    fn contents(&self, service: &str, sink: &str) -> Result<Vec<(String, String)>> {
        let topic = self.sink(service, sink);
        let records = if sink == "BALANCES" { topic.rows()? } else { topic.read()? };
        let rows = records.iter().map(|it| Ok((it.key_text(), it.value_json()?.to_string())));
        let mut rows = rows.collect::<Result<Vec<_>>>()?;
        rows.sort();
        Ok(rows)
    }

    /// By `weir compare`, and by a reading that has none of Weir's code.
    fn expect_equal(&self, sink: &str) -> Result<()> {
        let shape = if sink == "BALANCES" { "table" } else { "stream" };
        self.compare(sink, &format!("--as {shape} --timestamps"))?;
        let Self { old, reference, .. } = self;
        ensure!(self.contents(old, sink)? == self.contents(reference, sink)?, "{sink} differs");
        Ok(())
    }
}

/// Does `work` while records keep coming, for at most the time that a test waits.
fn under_load(
    load: &mut Load,
    payments: Payments,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    const PACE: Duration = Duration::from_millis(50);
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let steps = 0..PATIENCE.as_millis() / PACE.as_millis();
            steps.take_while(|_| !is_over.load(Ordering::Relaxed)).try_for_each(|_| {
                thread::sleep(PACE);
                load.write(10, payments)
            })
        });
        let outcome = work();
        is_over.store(true, Ordering::Relaxed);
        outcome.and(writer.join().expect("the writer does not panic"))
    })
}

#[test]
fn a_filter_a_total_and_a_join_are_taken_over_under_load_and_handed_back() -> Result<()> {
    let world = World::new(include_str!("../../../takeover/queries.sql"))?;
    for (service, (_, sink, ..)) in
        QUERIES.iter().flat_map(|it| [(&world.old, it), (&world.reference, it)])
    {
        world.sink(service, sink).create(PARTITIONS as i32)?;
    }
    let (mut load, mut stand_in) = (Load::new(&world.ns)?, StandIn::new(&world.ns)?);
    load.write(600, Payments::Flow)?;
    stand_in.tell("start", &world.reference)?;
    stand_in.tell("start", &world.old)?;
    world.wait_until_done(&world.reference)?;
    world.wait_until_done(&world.old)?;
    let payments = world.ns.topic("payments").name;
    let early = world.offsets(&payments, Position::End)?;
    wait_until("the early payments are deleted", || {
        world.log.purge(&places(&payments, &early));
        Ok(world.offsets(&payments, Position::Start)? == early)
    })?;

    load.write(200, Payments::Flow)?;
    under_load(&mut load, Payments::Held, || {
        wait_until("the repartition topic is drained", || world.is_drained(&world.old))?;
        stand_in.tell("stop", &world.old)
    })?;
    load.write(200, Payments::Flow)?;

    let stopped_at = world.sink_ends()?;
    world.import("unplaced", &world.old, "")?;
    for (_, _, resource, sources) in QUERIES {
        let files = sources.iter().chain([&resource]).map(|name| format!("unplaced/{name}.yaml"));
        let (code, printed) =
            weir(world.folder.path(), &world.run(&Vec::from_iter(files).join(" ")))?;
        ensure!(code != 0 && printed.contains("already has records"), "{resource}: {printed}");
    }
    ensure!(world.sink_ends()? == stopped_at, "a query with no start has written");

    let ids = QUERIES.map(|(id, ..)| id).join(",");
    world.import("placed", &world.old, &format!("--service-id {} --query-id {ids}", world.old))?;
    // A run that is to exit may never catch up under load, so the load stops once it has written.
    thread::scope(|scope| {
        let run = scope.spawn(|| world.weir(&world.run("placed")));
        let has_written = || {
            anyhow::Ok(world.sink_ends()?.iter().zip(&stopped_at).all(|(now, then)| now != then))
        };
        let loaded = under_load(&mut load, Payments::Flow, || {
            wait_until("Weir writes each sink", || Ok(run.is_finished() || has_written()?))
        });
        run.join().expect("the run does not panic").and(loaded)
    })?;
    // The second run must neither warm up nor seed again.
    load.write(200, Payments::Flow)?;
    world.weir(&world.run("placed"))?;
    world.wait_until_done(&world.reference)?;
    QUERIES.iter().try_for_each(|(_, sink, ..)| world.expect_equal(sink))?;

    // The way back: the filter gets Weir's offsets, and the others go on from their own state.
    let (orders, filter) = (world.ns.topic("orders").name, group(&world.old, QUERIES[0].0));
    let mirror = QueryId::new("", &format!("{}-placed", world.ns.name), QUERIES[0].1);
    wait_until("Weir's group has its offsets", || world.has_read(mirror.as_str(), &orders))?;
    let reached = world.offsets(&orders, Position::Group(mirror.as_str()))?;
    wait_until("the filter's group has them", || {
        world.log.mirror(&filter, &places(&orders, &reached));
        world.has_read(&filter, &orders)
    })?;
    load.write(200, Payments::Flow)?;
    stand_in.tell("start", &world.old)?;
    world.wait_until_done(&world.old)?;
    world.wait_until_done(&world.reference)?;
    world.expect_equal("LARGE_ORDERS")?;
    world.expect_equal("BALANCES")?;
    let pairs = |service| world.contents(service, "SHIPPED").map(BTreeSet::from_iter);
    ensure!(pairs(&world.old)? == pairs(&world.reference)?, "the join has lost or invented pairs");
    Ok(())
}
