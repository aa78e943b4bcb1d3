//! Edits and rebuilds under load, by workers that go from one epoch to the next in place.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;
use weir_runtime::{Request, Transition};
use weir_tests::{Namespace, Producer, Query, Record, wait_for_value, wait_until};

use crate::LONG_AGO;

const SOURCES: &str = "
    CREATE OR REPLACE STREAM sales (till STRING KEY, id INT, shop STRING, item STRING)
      WITH (kafka_topic='{ns}.sales', value_format='JSON');
    CREATE OR REPLACE TABLE items (item STRING PRIMARY KEY, price INT)
      WITH (kafka_topic='{ns}.items', value_format='JSON');";

struct Shop {
    namespace: Namespace,
    sales: Producer,
    sold: i64,
    query: Query,
}

fn plan(broker: &Namespace, kind: &str, select: &str) -> Result<Request> {
    // A catalog of its own, since an edit may be one that CREATE OR REPLACE refuses.
    let mut namespace = Namespace::on(broker.broker.clone())?;
    namespace.name = broker.name.clone();
    let sql = format!("{SOURCES} CREATE {kind} out WITH (kafka_topic='{{ns}}.out') AS {select};");
    Ok(Request { workers: 2, ..namespace.plan(&sql)? })
}

impl Shop {
    fn open(kind: &str, select: &str) -> Result<Self> {
        let namespace = Namespace::new()?;
        let sales = namespace.topic("sales").create(4)?.producer()?;
        let item = |n| Record::json(format!("item-{n}"), json!({ "price": n })).at(LONG_AGO);
        namespace.topic("items").create(4)?.write((0..7).map(item))?;
        let mut query = namespace.start(&plan(&namespace, kind, select)?)?;
        query.wait_until_running()?;
        Ok(Self { namespace, sales, sold: 0, query })
    }

    fn sell(&mut self) -> Result<()> {
        let sale = |id: i64| {
            let (shop, item) = (format!("shop-{}", id % 5), format!("item-{}", id % 7));
            let value = json!({ "id": id, "shop": shop, "item": item });
            Record::json(format!("till-{}", id % 11), value).at(LONG_AGO + id)
        };
        self.sold += 50;
        self.sales.write((self.sold - 50..self.sold).map(sale))
    }

    /// Sells until the change is complete, and kills a worker when it first comes to `fatal`.
    fn change(&mut self, request: &Request, fatal: Transition) -> Result<()> {
        let mut has_killed = false;
        wait_until("the change is complete", || {
            self.sell()?;
            let transition = self.namespace.deploy(request)?.transition();
            if transition == Some(fatal) && !std::mem::replace(&mut has_killed, true) {
                self.query.workers[1].start()?;
            }
            Ok(transition.is_none())
        })?;
        assert!(has_killed, "the change never came to {fatal:?}");
        assert_eq!(self.query.workers[0].exit_status()?, None);
        self.sell()
    }

    fn expect_totals(&self, name: &str, groups: i64, shown: impl Fn(i64) -> bool) -> Result<()> {
        let total = |group| (0..self.sold).filter(|id| id % groups == group).sum::<i64>();
        let expected = (0..groups).filter(|&group| shown(group));
        let expected = expected.map(|group| (format!("{name}-{group}"), json!(total(group))));
        wait_for_value("the totals", &expected.collect(), || {
            let row = |it: Record| Ok((it.key_text(), it.value_json()?["TOTAL"].take()));
            self.query.sink.rows()?.into_iter().map(row).collect::<Result<BTreeMap<_, _>>>()
        })
    }
}

#[test]
fn a_table_is_corrected_and_then_rebuilt_with_another_grouping() -> Result<()> {
    let totals =
        |by, rest| format!("SELECT {by} AS k, SUM(id) AS total FROM sales GROUP BY {by} {rest}");
    let mut shop = Shop::open("TABLE", &totals("shop", ""))?;
    shop.sell()?;
    shop.expect_totals("shop", 5, |_| true)?;

    let fewer = plan(&shop.namespace, "TABLE", &totals("shop", "HAVING shop <> 'shop-3'"))?;
    shop.change(&fewer, Transition::Correcting)?;
    shop.expect_totals("shop", 5, |group| group != 3)?;

    let by_item = plan(&shop.namespace, "TABLE", &totals("item", ""))?;
    shop.change(&Request { state_version: 2, ..by_item }, Transition::HandingOver)?;
    shop.expect_totals("item", 7, |_| true)
}

#[test]
fn a_stream_has_no_gap_and_no_repeat_over_a_drain_and_a_hand_over() -> Result<()> {
    let join =
        |more| format!("SELECT s.item, id {more} FROM sales s JOIN items i ON s.item = i.item");
    let mut shop = Shop::open("STREAM", &join(""))?;
    shop.change(&plan(&shop.namespace, "STREAM", &join(", shop"))?, Transition::Draining)?;
    let priced = plan(&shop.namespace, "STREAM", &join(", shop, price"))?;
    shop.change(&priced, Transition::HandingOver)?;

    let rows = shop.query.sink.wait_for_records(shop.sold as usize)?;
    let mut rows = rows.iter().map(Record::value_json).collect::<Result<Vec<_>>>()?;
    rows.sort_by_key(|row| row["ID"].as_i64());
    assert!(rows.iter().map(|row| row["ID"].as_i64()).eq((0..shop.sold).map(Some)));
    let last = shop.sold - 1;
    let expected = json!({ "ID": last, "SHOP": format!("shop-{}", last % 5), "PRICE": last % 7 });
    assert_eq!(rows.last(), Some(&expected));
    Ok(())
}
