//! Resources that read each other, through edits of one or both.

use serde_json::{Value, json};
use weir_runtime::{IncidentKind, Log};
use weir_types::Partition;

use super::*;
use crate::fixtures::{LARGE, ORDERS, Shop, TOTALS};

const COPY: &str = "CREATE STREAM copied AS SELECT id, amount AS n FROM large;";
const WAITING: Option<Reason> = Some(Reason::DependentNotDeployed);

/// `large` and `copy`, and the number of orders so far, of which each has its own amount.
struct Pair(Shop, i64);

/// The SQL of the two, with `large` calling its amount by this name.
fn calling(name: &str) -> [String; 2] {
    [LARGE.replace("amount FROM", &format!("amount AS {name} FROM")), COPY.replace("amount", name)]
}

fn record(value: &[u8]) -> weir_types::Record<'_> {
    weir_types::Record { value: Some(value), ..Default::default() }
}

impl Pair {
    const NAMES: [&str; 2] = ["large", "copy"];

    fn running() -> Self {
        let mut shop = Shop::default();
        shop.put("orders", ORDERS).put("large", LARGE).put("copy", COPY);
        shop.start("orders").start("large").start("copy");
        Self(shop, 0)
    }

    fn put(&mut self, [large, copy]: &[String; 2]) {
        self.0.put("large", large).put("copy", copy);
    }

    /// An order arrives, and each of the two is looked at and does its work. Gives their refusals.
    fn round(&mut self) -> [Option<Reason>; 2] {
        let value = json!({"amount": 10 + self.1}).to_string();
        self.0.log.append("orders", Partition(0), record(value.as_bytes())).unwrap();
        self.1 += 1;
        Self::NAMES.map(|name| {
            let refusal = self.0.look(name);
            self.0.work(name);
            refusal
        })
    }

    fn is_exact(&self) -> bool {
        let row = |value: Vec<u8>| serde_json::from_slice::<Value>(&value).unwrap()["N"].as_i64();
        let rows = self.0.log.records("COPIED").into_iter().map(|it| row(it.value?));
        let mut rows = Vec::from_iter(rows);
        rows.sort();
        rows.into_iter().eq((10..10 + self.1).map(Some))
    }

    fn settles(&mut self) -> bool {
        let refusals = (0..12).map(|_| self.round()).last();
        let runs_its_spec = |name| {
            let deployment = &self.0.record(name).unwrap().deployment;
            deployment.origin == self.0.entry(name).origin && deployment.transition().is_none()
        };
        refusals == Some([None; 2]) && Self::NAMES.into_iter().all(runs_its_spec) && self.is_exact()
    }
}

#[test]
fn a_column_is_renamed_with_its_reader_whichever_resource_arrives_first() {
    for order in [[0, 1], [1, 0]] {
        let (mut pair, sql) = (Pair::running(), calling("net"));
        pair.0.put(Pair::NAMES[order[0]], &sql[order[0]]);
        assert!((0..3).all(|_| pair.round()[order[0]].is_some() && pair.is_exact()));
        pair.0.put(Pair::NAMES[order[1]], &sql[order[1]]);
        assert!(pair.settles(), "{order:?}");
    }
}

#[test]
fn a_rename_is_reverted_or_made_another_at_any_step() {
    for (steps, name) in (0..6).flat_map(|steps| [(steps, "amount"), (steps, "gross")]) {
        let mut pair = Pair::running();
        pair.put(&calling("net"));
        (0..steps).for_each(|_| _ = pair.round());
        pair.put(&calling(name));
        assert!(pair.settles(), "{name} after {steps} steps");
    }
}

/// Looks at each in turn, and says whether all then run their specs.
fn go_round(shop: &mut Shop, names: &[&str], rounds: usize) -> bool {
    for name in names.iter().cycle().take(rounds * names.len()) {
        shop.look(name);
        shop.work(name);
    }
    names.iter().all(|name| {
        let deployment = &shop.record(name).unwrap().deployment;
        deployment.origin == shop.entry(name).origin && deployment.transition().is_none()
    })
}

#[test]
fn a_rename_down_a_chain_is_reverted_at_any_step() {
    let put = |shop: &mut Shop, name: &str| {
        let middle = format!("CREATE STREAM middle AS SELECT id, {name} FROM large;");
        let [large, copy] = calling(name);
        shop.put("large", &large).put("middle", &middle);
        shop.put("copy", &copy.replace("large", "middle"));
    };
    for order in [["large", "middle", "copy"], ["copy", "middle", "large"]] {
        for steps in 0..9 {
            let mut shop = Shop::default();
            put(shop.put("orders", ORDERS), "amount");
            shop.start("orders").start("large").start("middle").start("copy");
            put(&mut shop, "net");
            go_round(&mut shop, &order, steps);
            put(&mut shop, "amount");
            assert!(go_round(&mut shop, &order, 20), "{order:?} after {steps} steps");
        }
    }
}

#[test]
fn a_rename_reaches_a_reader_of_both_the_writer_and_another_of_its_readers() {
    let put = |shop: &mut Shop, name: &str| {
        let both = format!(
            "CREATE STREAM copied AS SELECT id, {name} AS n FROM large \
             UNION ALL SELECT id, 0 AS n FROM middle;"
        );
        shop.put("large", &calling(name)[0]).put("copy", &both);
    };
    let mut shop = Shop::default();
    shop.put("orders", ORDERS).put("middle", "CREATE STREAM middle AS SELECT * FROM large;");
    put(&mut shop, "amount");
    shop.start("orders").start("large").start("middle").start("copy");
    put(&mut shop, "net");
    assert!(go_round(&mut shop, &["large", "middle", "copy"], 20));
}

#[test]
fn a_rename_reaches_an_insert_into_another_reader() {
    let mut shop = Shop::default();
    shop.put("orders", ORDERS).put("large", LARGE);
    shop.put("middle", "CREATE STREAM middle AS SELECT * FROM large;");
    shop.put("more", "INSERT INTO middle SELECT * FROM large;");
    shop.start("orders").start("large").start("middle").start("more");
    shop.put("large", &calling("net")[0]);
    assert!(go_round(&mut shop, &["large", "middle", "more"], 20));
}

#[test]
fn a_writer_runs_on_while_its_reader_is_suspended() {
    let mut pair = Pair::running();
    pair.put(&calling("net"));
    pair.round();
    pair.0.suspend("copy", true);
    assert_eq!(pair.0.look("large"), WAITING);
    assert_eq!(pair.0.record("large").unwrap().deployment.transition(), None);
    pair.0.suspend("copy", false);
    assert!(pair.settles());
}

#[test]
fn a_writer_that_has_stopped_names_the_reader_that_has_not() {
    let mut pair = Pair::running();
    let awaited =
        |shop: &Shop| shop.neighbours().holding_up(&shop.record("large").unwrap().deployment);
    pair.put(&calling("net"));
    pair.round();
    assert!(awaited(&pair.0).is_empty());
    pair.0.look("large");
    assert_eq!(awaited(&pair.0), ["StreamQuery `copy`"]);
    pair.0.look("copy");
    assert!(awaited(&pair.0).is_empty());
}

#[test]
fn a_source_table_is_rebuilt_although_it_reads_its_own_name() {
    let sql = "CREATE SOURCE TABLE users (id STRING PRIMARY KEY, name STRING) \
        WITH (kafka_topic='orders', value_format='JSON');";
    let mut shop = Shop::default();
    shop.put("orders", ORDERS).start("orders").put("users", sql).start("users").version("users", 2);
    assert!(go_round(&mut shop, &["users"], 10));
    assert_eq!(shop.record("users").unwrap().deployment.requested_version, 2);
}

/// `copy` reads `orders` alone, and is then to be rebuilt with this column of `totals`.
fn gaining_a_source(column: &str) -> Shop {
    let alone =
        "CREATE STREAM copied AS SELECT region, amount AS n FROM orders PARTITION BY region;";
    let joined = format!(
        "CREATE STREAM copied AS SELECT o.region AS region, t.{column} AS n \
         FROM orders o JOIN totals t ON o.region = t.region;"
    );
    let mut shop = Shop::running();
    shop.put("copy", alone).start("copy").put("copy", &joined).version("copy", 2);
    shop
}

#[test]
fn a_query_that_gains_a_source_waits_for_the_column_that_it_reads() {
    let mut shop = gaining_a_source("most");
    shop.put("totals", &TOTALS.replace(" FROM", ", MAX(amount) AS most FROM"));
    assert_eq!(shop.version("totals", 2).look("totals"), None);
    assert_eq!(shop.look("copy"), Some(Reason::SourceNotDeployed));
    assert!(go_round(&mut shop, &["totals"], 20));
    assert_eq!(shop.refusal("copy"), None);
}

#[test]
fn a_writer_keeps_a_column_that_only_a_rebuild_reads() {
    let mut shop = gaining_a_source("amount");
    assert_eq!(shop.look("copy"), None);
    assert!(shop.record("copy").unwrap().deployment.rebuild.is_some());
    shop.put("totals", &TOTALS.replace("AS amount", "AS net"));
    assert_eq!(shop.look("totals"), WAITING);
}

#[test]
fn a_reader_that_loses_its_writer_in_mid_change_stays_stalled() {
    let declared = "CREATE STREAM large (id STRING KEY, region STRING, amount INT, net INT) \
        WITH (kafka_topic='LARGE', value_format='JSON');";
    let mut pair = Pair::running();
    pair.round();
    pair.put(&[LARGE.replace(" FROM", ", amount AS net FROM"), COPY.replace("amount", "net")]);
    pair.0.log.append("orders", Partition(0), record(br#"{"amount":99}"#)).unwrap();
    go_round(pair.0.work("large"), &["large"], 5);
    pair.0.look("copy");
    assert!(pair.0.record("copy").unwrap().deployment.following.is_some());
    pair.0.delete("large").put("declared", declared);
    for _ in 0..3 {
        assert_eq!(pair.0.look("copy"), Some(Reason::Incident(IncidentKind::ColumnsChanged)));
    }
}

#[test]
fn a_query_waits_for_its_source_to_exist_and_then_to_run() {
    let mut shop = Shop::default();
    assert_eq!(shop.put("totals", TOTALS).refusal("totals"), Some(Reason::MissingSource));
    shop.put("large", LARGE).put("orders", ORDERS);
    assert_eq!(shop.refusal("totals"), Some(Reason::SourceNotDeployed));
    assert_eq!(shop.start("large").refusal("totals"), None);
}

#[test]
fn an_edit_that_breaks_a_dependent_is_refused_by_its_name() {
    let mut shop = Shop::running();
    let problem =
        shop.put("large", &LARGE.replace(", amount FROM", " FROM")).choose("large").unwrap_err();
    assert_eq!(problem.reason, Reason::BreaksDependent);
    assert!(problem.message.contains("MaterializedTable `totals`"), "{problem}");
}

#[test]
fn an_edit_that_a_dependent_cannot_follow_is_refused_although_both_compile() {
    let mut shop = Shop::running();
    shop.put("large", &LARGE.replace("amount FROM", "amount * 2 AS net FROM"));
    shop.put("totals", &TOTALS.replace("SUM(amount)", "SUM(net)"));
    assert!(shop.entry("totals").subject.is_ok());
    assert_eq!(shop.refusal("large"), Some(Reason::BreaksDependent));
}

#[test]
fn a_declaration_may_gain_a_column_and_not_lose_one_that_is_read() {
    let mut shop = Shop::running();
    shop.put("orders", &ORDERS.replace("amount INT", "amount INT, note STRING"));
    assert_eq!(shop.refusal("orders"), None);
    shop.put("orders", &ORDERS.replace(", amount INT", ""));
    assert_eq!(shop.refusal("orders"), Some(Reason::BreaksDependent));
}

#[test]
fn a_column_is_written_before_it_is_read_and_read_no_more_before_it_is_dropped() {
    let mut shop = Shop::default();
    let (narrow, reader) =
        (LARGE.replace("region, ", ""), "CREATE STREAM copied AS SELECT * FROM large;");
    shop.put("orders", ORDERS).put("large", &narrow).put("copy", reader);
    let refusals = |shop: &Shop| ["large", "copy"].map(|name| shop.refusal(name));
    shop.start("large").start("copy").put("large", LARGE);
    assert_eq!(refusals(&shop), [None, Some(Reason::SourceNotDeployed)]);
    shop.start("large").work("large").start("large");
    shop.start("copy").work("copy").start("copy").put("large", &narrow);
    assert_eq!(refusals(&shop), [WAITING, None]);
    assert_eq!(refusals(shop.start("copy").work("copy").start("copy")), [None, None]);
}

#[test]
fn a_writer_runs_on_while_its_reader_would_rebuild_from_rows_without_the_column() {
    let mut shop = Shop::running();
    shop.put("large", &LARGE.replace("amount FROM", "amount * 2 AS net FROM"));
    shop.put("totals", &TOTALS.replace("SUM(amount)", "SUM(net)")).version("totals", 2);
    assert_eq!(shop.look("totals"), Some(Reason::Incident(IncidentKind::ColumnsChanged)));
    assert_eq!(shop.look("large"), WAITING);
    let transition = |name| shop.record(name).unwrap().deployment.transition();
    assert_eq!(["large", "totals"].map(transition), [None; 2]);
}

#[test]
fn a_source_that_has_gone_is_followed_only_while_it_is_awaited() {
    let mut shop = Shop::running();
    assert_eq!(shop.neighbours().departed(shop.record("totals").unwrap()), []);
    let running = shop.delete("large").record("totals").unwrap().clone();
    let mut request = Request::new(running.deployment.query.clone(), running.running().plan);
    shop.neighbours().follow(&mut request, &shop.neighbours().departed(&running));
    assert!(request.upstreams == running.upstreams && !running.upstreams.is_empty());
    shop.neighbours().follow(&mut request, &[]);
    assert!(request.upstreams.is_empty());
}
